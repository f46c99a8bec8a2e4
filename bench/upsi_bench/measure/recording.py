"""Fills in records, for a Series."""

import math
from collections.abc import Mapping
from datetime import UTC, datetime

from upsi_bench.measure.provenance import Provenance, asked_figures
from upsi_bench.model.record import Link, LinkFigures, PartyRecord, Phase, Record, Storage, UnderLoad
from upsi_bench.parties.backend import CheckedCase
from upsi_bench.parties.sample import FalsePositives, LoadSample, PartySample, PhaseSample, Sample
from upsi_bench.testbed.links import OpenLink
from upsi_devices.guard import Condition
from upsi_netem.probe import Probe


def new_record(checked: CheckedCase, provenance: Provenance) -> Record:
    """A record without samples."""
    case, info, profile = checked.case, checked.info, checked.link
    link = Link(name=profile.name, asked=asked_figures(profile), note=profile.note) if profile else Link(name="none")
    server = provenance.server_of(checked.backend).model_copy(update={"threads": case.server_threads}, deep=True)
    emulated = server.emulated or provenance.client.emulated
    flags = {"padded": case.padded, "stored": case.stored, "emulated": emulated, "ideal": info.is_ideal}
    return Record(
        id=provenance.record_id(checked),
        case=case,
        created=datetime.now(UTC).isoformat(timespec="seconds"),
        **info.model_dump(include={"protocol", "filter", "lookup", "ot", "parameters", "false_positive_rate"}),
        server_size=case.server_size,
        client_size=case.client_size,
        schedule=case.schedule,
        status="missing",
        flags=[flag for flag, holds in flags.items() if holds],
        verified=False,
        threat_model=info.threat_model.model_copy(deep=True),
        link=link,
        shaper=None,
        server=server,
        second_server=server.model_copy(deep=True) if info.servers == 2 else None,
        client=provenance.client.model_copy(update={"threads": case.client_threads}, deep=True),
        build=provenance.build,
        plugin_sha256=provenance.plugin_sha256(info),
        external=checked.backend.identity(),
    )


def add_link(record: Record, link: OpenLink, provenance: Provenance) -> None:
    """Notes what the link really gives. Once a sample was taken off the profile, that probe stays, with its flag."""
    record.shaper = link.shaper
    if "off-link" in record.flags:
        return
    record.link.probed, record.link.unshaped = _figures(link.probed), _figures(link.unshaped)
    record.link.tcp = link.probed.tcp if link.probed else {}
    if link.off_link:
        record.flags.append("off-link")
        record.link.note = provenance.anonymous(link.note)


def add_sample(record: Record, checked: CheckedCase, sample: Sample, false_positives: FalsePositives | None) -> None:
    """Adds a sample that has been verified."""
    _set_aside_failure(record)
    record.status, record.verified, record.note = "measured", True, ""
    record.external = checked.backend.identity()  # Its environment may be newer than the record.
    record.total.seconds.append(sample.total_seconds)
    record.clock_uncertainty.seconds.append(sample.clock_uncertainty)
    record.ingest.seconds.append(sample.server.ingest_seconds + sample.client.ingest_seconds)
    if sample.server.startup_seconds is not None and sample.client.startup_seconds is not None:
        record.startup.seconds.append(max(sample.server.startup_seconds, sample.client.startup_seconds))
    if sample.client_storage is not None:
        record.client_storage.append(sample.client_storage)
    if false_positives and sample.matches:
        _add_matches(record, len(sample.matches.positions), false_positives, sample.matches.planned_rate)
    if false_positives and sample.load:
        _add_matches(record, sample.load.members + false_positives.found, false_positives, sample.load.planned_rate)
        _add_load(record, sample.load)
    _append(record.facts, sample.facts)
    _add_phases(record, sample, checked.times_server_setup)

    for role in ("server", "second_server", "client"):
        if (party := getattr(record, role)) and (used := getattr(sample, role)):
            _add_party(record, role, party, used)
    _flag(record, "oversubscribed", record.server.is_oversubscribed or record.client.is_oversubscribed)
    _flag(record, "disturbed", sample.disturbed)
    if record.client.pin in ("big", "little"):
        _flag(record, "unpinned", not sample.client.got_its_cores)


def add_condition(record: Record, condition: Condition) -> None:
    """Adds the condition of the client's device during the last sample."""
    for name, value in condition.figures.items():
        record.client.health.setdefault(name, []).append(value)
    record.client.ignored_guards = sorted({*record.client.ignored_guards, *condition.ignored})
    record.client.unknown_guards = sorted({*record.client.unknown_guards, *condition.unknown})
    _flag(record, "throttled", bool(condition.throttling or condition.overridden))


def mark_failed(record: Record, note: str) -> None:
    """The samples taken so far stay, for the next attempt to build on."""
    _set_aside_failure(record)
    record.status, record.verified, record.note = "failed", False, note


def false_positives_of(record: Record) -> list[FalsePositives]:
    found = record.false_positives
    lookups = [record.client_size - (matches - false) for matches, false in zip(record.matches, found, strict=False)]
    lookups = record.load.strangers if record.load else lookups
    return list(map(FalsePositives, found, lookups, record.built_false_positive_rates))


def _add_matches(record: Record, matches: int, false_positives: FalsePositives, planned_rate: float) -> None:
    record.matches.append(matches)
    record.false_positives.append(false_positives.found)
    record.built_false_positive_rates.append(false_positives.rate)
    record.false_positive_rate = planned_rate
    record.run_false_positive_rate = _at_least_once(planned_rate, record.client_size)


def _add_load(record: Record, load: LoadSample) -> None:
    record.load = record.load or UnderLoad()
    values = vars(load) | load.traffic._asdict() | {"strangers": load.false_positives.lookups}
    for name in UnderLoad.model_fields:
        getattr(record.load, name).append(values[name])
    _flag(record, "generator-limited", bool(load.generator_limit))
    _flag(record, "errors", bool(load.errors))


def _set_aside_failure(record: Record) -> None:
    if record.status == "failed":
        record.earlier_failures.append(record.note)


def _flag(record: Record, flag: str, holds: bool) -> None:
    if holds and flag not in record.flags:
        record.flags.append(flag)


def _add_party(record: Record, role: str, party: PartyRecord, used: PartySample) -> None:
    if used.peak_memory is not None:
        party.peak_memory.append(used.peak_memory)
    party.pinned_cores, party.memory_limit = used.pinned_cores, used.memory_limit
    if used.cores.ran_on:
        party.ran_on.append(list(used.cores.ran_on))
    if used.state:
        storage = record.state.setdefault(role, Storage())
        storage.load_seconds.append(used.state.load_seconds)
        storage.store_seconds.append(used.state.store_seconds)
        storage.bytes.append(used.state.bytes)


def _add_phases(record: Record, sample: Sample, times_server_setup: bool) -> None:
    if sample.server_setup and times_server_setup:
        _add_phase(record.phases.setdefault("server_setup", Phase()), sample.server_setup)
    if sample.stream:
        record.stream = record.stream or Phase()
        _add_phase(record.stream, sample.stream)
    has_sent = False
    for name, taken in sample.phases.items():
        _add_phase(phase := record.phases.setdefault(name, Phase()), taken)
        # A streamed phase has a connection of its own.
        phase.fresh_connection.append(taken.seconds is None or not has_sent)
        has_sent |= any(taken.sent)


def _add_phase(phase: Phase, taken: PhaseSample) -> None:
    if taken.seconds is not None:
        phase.seconds.append(taken.seconds)
        phase.client_cpu_seconds.append(taken.client_cpu_seconds)
        phase.server_cpu_seconds.append(taken.server_cpu_seconds)
        _append(phase.timers, taken.timers)
    phase.to_client.append(taken.sent.to_client)
    phase.to_server.append(taken.sent.to_server)
    phase.between_servers.append(taken.between_servers)
    phase.rounds.append(taken.rounds)
    if taken.on_link:
        phase.link_to_client.append(taken.on_link.to_client)
        phase.link_to_server.append(taken.on_link.to_server)


def _append(lists: dict[str, list[float]], values: Mapping[str, float]) -> None:
    for name, value in values.items():
        lists.setdefault(name, []).append(value)


def _figures(probe: Probe | None) -> LinkFigures | None:
    return LinkFigures(down_mbit=probe.down_mbit, up_mbit=probe.up_mbit, rtt_ms=probe.rtt_ms) if probe else None


def _at_least_once(rate: float, trials: int) -> float:
    return -math.expm1(trials * math.log1p(-rate)) if rate < 1 else float(trials > 0)
