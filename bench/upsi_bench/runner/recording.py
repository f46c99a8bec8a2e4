"""Fills in records."""

import hashlib
import math
from datetime import UTC, datetime

from upsi_bench.errors import RunError
from upsi_bench.record import Link, LinkFigures, Party, Phase, Record, Storage
from upsi_bench.runner import links
from upsi_bench.runner.answers import CLIENT_PHASES, STREAM, Answers
from upsi_bench.runner.provenance import Provenance
from upsi_bench.runner.resolve import Resolved
from upsi_bench.runner.sample import Sample, seconds_of
from upsi_bench.runner.verify import FalsePositives, false_positive_rate
from upsi_devices.pipe import Message, PipeError
from upsi_netem.probe import Probe, ProbeError
from upsi_netem.profiles import LinkProfile
from upsi_netem.shaper import ShaperError
from upsi_netem.trace import Trace

# What makes one case fail, as against the whole run.
SAMPLE_FAILURES = (RunError, PipeError, ProbeError, ShaperError)


def new_record(resolved: Resolved, provenance: Provenance) -> Record:
    """A record without samples."""
    case, checked, profile = resolved.case, resolved.checked, resolved.link
    link = Link(name=profile.name, asked=asked_figures(profile), note=profile.note) if profile else Link(name="none")
    emulated = provenance.server.emulated or provenance.client.emulated
    flags = {"padded": case.padded, "stored": case.stored, "emulated": emulated}
    server = provenance.server_of(case.protocol).model_copy(update={"threads": case.server_threads}, deep=True)
    return Record(
        id=provenance.record_id(resolved),
        case=case,
        created=datetime.now(UTC).isoformat(timespec="seconds"),
        protocol=checked["protocol"],
        filter=checked["filter"],
        lookup=checked["lookup"],
        ot=checked["ot"],
        parameters=checked["parameters"],
        server_size=case.server_size,
        client_size=case.client_size,
        schedule=case.schedule,
        status="missing",
        flags=[flag for flag, holds in flags.items() if holds],
        verified=False,
        false_positive_rate=checked["false_positive_rate"],
        threat_model=checked["threat_model"],
        link=link,
        shaper=None,
        server=server,
        second_server=server.model_copy(deep=True) if resolved.has_two_servers else None,
        client=provenance.client.model_copy(update={"threads": case.client_threads}, deep=True),
        build=provenance.build,
        external=resolved.external.identity() if resolved.external else None,
    )


def asked_figures(profile: LinkProfile | None) -> LinkFigures | None:
    if profile is None:
        return None
    traces = {"down": profile.down_trace, "up": profile.up_trace}
    return LinkFigures(
        **{name: getattr(profile, name) for name in ("down_mbit", "up_mbit", "rtt_ms", "jitter_ms", "loss_percent")},
        traces={way: _digest(trace) for way, trace in traces.items() if trace},
    )


def add_link(record: Record, link: links.Link, provenance: Provenance) -> None:
    """Notes what the link really gives. Once a sample was taken off the profile, that probe stays, with its flag."""
    record.shaper = link.shaper
    if "off-link" in record.flags:
        return
    record.link.probed, record.link.unshaped = _figures(link.probed), _figures(link.unshaped)
    record.link.tcp = link.probed.tcp if link.probed else {}
    if link.off_link:
        record.flags.append("off-link")
        record.link.note = provenance.anonymous(link.note)


def _digest(trace: Trace) -> str:
    return hashlib.sha256("".join(f"{time}\n" for time in trace.times_ms).encode()).hexdigest()


def _figures(probe: Probe | None) -> LinkFigures | None:
    return LinkFigures(down_mbit=probe.down_mbit, up_mbit=probe.up_mbit, rtt_ms=probe.rtt_ms) if probe else None


def _at_least_once(rate: float, trials: int) -> float:
    return -math.expm1(trials * math.log1p(-rate)) if rate < 1 else float(trials > 0)


def add_sample(record: Record, resolved: Resolved, sample: Sample, false_positives: FalsePositives) -> None:
    """Adds a sample that has been verified."""
    _set_aside_failure(record)
    record.status, record.verified, record.note = "measured", True, ""
    server, client = sample.result.server, sample.result.client
    record.matches.append(len(client["matches"]))
    record.false_positives.append(false_positives.found)
    record.built_false_positive_rates.append(false_positives.rate)
    record.false_positive_rate = false_positive_rate(sample, resolved)
    record.run_false_positive_rate = _at_least_once(record.false_positive_rate, record.client_size)
    if resolved.external:
        record.external = resolved.external.identity()  # Its environment may be newer than the record.
    else:
        record.client_storage.append(client["storage"])
    _add_use(record.server, server | sample.limits.server)
    _add_use(record.client, client | sample.limits.client)
    if record.second_server and sample.second_server:
        _add_use(record.second_server, sample.second_server)
    oversubscribed = record.server.is_oversubscribed or record.client.is_oversubscribed
    flags = {"oversubscribed": oversubscribed, "disturbed": sample.disturbed}
    record.flags += [flag for flag, holds in flags.items() if holds and flag not in record.flags]
    record.clock_uncertainty.seconds.append(sample.clock_uncertainty)
    record.total.seconds.append(
        sum(sample.phases[name].seconds for name in (*CLIENT_PHASES, STREAM) if name in sample.phases)
    )
    record.ingest.seconds.append(sample.ready.server["ingest_seconds"] + sample.ready.client["ingest_seconds"])
    if not resolved.external:
        record.startup.seconds.append(
            max(sample.ready.server["startup_seconds"], sample.ready.client["startup_seconds"])
        )
    _append(record.facts, client["facts"] | server["facts"])

    phases = dict(sample.phases)
    if resolved.times_server_setup:
        phases = {"server_setup": _without_client(sample.server_setup), **phases}
    for name, answers in phases.items():
        if name == STREAM:
            _add_stream(record, answers)
        else:
            _add_phase(record.phases.setdefault(name, Phase()), answers)
    if sample.change:
        _add_change(record.phases["update"], sample.change)
    if sample.loaded and sample.stored:
        _add_storage(record.state.setdefault("server", Storage()), sample.loaded.server, sample.stored.server)
        _add_storage(record.state.setdefault("client", Storage()), sample.loaded.client, sample.stored.client)
    fresh = True
    for name, answers in sample.phases.items():
        for part in CLIENT_PHASES if name == STREAM else (name,):  # Each stream has a connection of its own.
            record.phases[part].fresh_connection.append(fresh)
        fresh = fresh and not (answers.server["sent"] or answers.client["sent"])


def mark_failed(record: Record, note: str) -> None:
    """The samples taken so far stay, for the next attempt to build on."""
    _set_aside_failure(record)
    record.status, record.verified, record.note = "failed", False, note


def false_positives_of(record: Record) -> list[FalsePositives]:
    samples = zip(record.matches, record.false_positives, record.built_false_positive_rates, strict=False)
    return [FalsePositives(false, record.client_size - (matches - false), rate) for matches, false, rate in samples]


def sample_count(record: Record) -> int:
    return len(record.total.seconds)


def _set_aside_failure(record: Record) -> None:
    if record.status == "failed":
        record.earlier_failures.append(record.note)


def _add_use(party: Party, said: Message) -> None:
    party.peak_memory.append(said["peak_memory"])
    party.pinned_cores, party.memory_limit = said.get("pinned_cores"), said.get("memory_limit")


def _without_client(done: Message) -> Answers:
    idle = {"cpu_seconds": 0.0, "sent": 0, "rounds": 0, "timers": {}}
    return Answers(server=done, client={**done, **idle})


def _add_phase(phase: Phase, answers: Answers) -> None:
    server, client = answers.server, answers.client
    phase.seconds.append(answers.seconds)
    phase.client_cpu_seconds.append(client["cpu_seconds"])
    phase.server_cpu_seconds.append(server["cpu_seconds"])
    phase.to_client.append(server["sent"])
    phase.to_server.append(client["sent"])
    phase.between_servers.append(server["between_servers"])
    phase.rounds.append(client["rounds"])
    if answers.link:
        phase.link_to_client.append(answers.link.to_client)
        phase.link_to_server.append(answers.link.to_server)
    # Where both parties have a timer, they ran it side by side.
    names = server["timers"] | client["timers"]
    _append(phase.timers, {name: max(party["timers"].get(name, 0) for party in (server, client)) for name in names})


def _add_stream(record: Record, answers: Answers) -> None:
    """Each phase has its bytes and rounds. Times exist only for all three together."""
    record.stream = record.stream or Phase()
    _add_phase(record.stream, answers)
    record.stream.rounds[-1] = sum(phase["rounds"] for phase in answers.client["phases"].values())
    for name in CLIENT_PHASES:
        phase, client = record.phases.setdefault(name, Phase()), answers.client["phases"][name]
        phase.to_client.append(answers.server["phases"][name]["sent"])
        phase.to_server.append(client["sent"])
        phase.between_servers.append(answers.server["between_servers"] if name == "setup" else 0)
        phase.rounds.append(client["rounds"])


def _add_change(update: Phase, change: Message) -> None:
    """The server's own part of an update comes before the exchange with the client, and counts with it."""
    _append(update.timers, {"exchange": update.seconds[-1], **change["timers"]})
    update.seconds[-1] += seconds_of(change)
    update.server_cpu_seconds[-1] += change["cpu_seconds"]
    update.between_servers[-1] += change["between_servers"]


def _add_storage(storage: Storage, loaded: Message, stored: Message) -> None:
    storage.load_seconds.append(seconds_of(loaded))
    storage.store_seconds.append(seconds_of(stored))
    storage.bytes.append(stored["bytes"])


def _append(lists: dict[str, list[float]], values: Message) -> None:
    for name, value in values.items():
        lists.setdefault(name, []).append(value)
