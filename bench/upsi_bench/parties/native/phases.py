"""Joins the parties' replies to one command into the sample of a phase."""

from collections.abc import Mapping, Sequence
from dataclasses import replace

from upsi_bench.model.metrics import CLIENT_PHASES
from upsi_bench.parties.native.replies import Done
from upsi_bench.parties.sample import PhaseSample
from upsi_netem.shaper import Traffic


def phase_of(servers: Sequence[Done], client: Done, on_link: Traffic | None) -> PhaseSample:
    """From the first party's start to the last one's end. The times must be on one clock."""
    everyone = [*servers, client]
    return PhaseSample(
        seconds=max(done.ended for done in everyone) - min(done.started for done in everyone),
        client_cpu_seconds=client.cpu_seconds,
        server_cpu_seconds=sum(done.cpu_seconds for done in servers),
        sent=Traffic(sum(done.sent for done in servers), client.sent),
        received=Traffic(client.received, sum(done.received for done in servers)),
        on_link=on_link,
        between_servers=sum(done.between_servers for done in servers),
        rounds=sum(each.rounds for each in client.phases.values()) if client.phases else client.rounds,
        # Parties that have the same timer ran it at the same time.
        timers={name: max(done.timers.get(name, 0) for done in everyone) for each in everyone for name in each.timers},
    )


def streamed_phases(servers: Sequence[Done], client: Done) -> dict[str, PhaseSample]:
    """Each phase of a `stream` has its bytes and rounds, and no time."""
    return {
        name: PhaseSample(
            seconds=None,
            sent=Traffic(sum(done.phases[name].sent for done in servers), client.phases[name].sent),
            received=Traffic(client.phases[name].received, sum(done.phases[name].received for done in servers)),
            between_servers=sum(done.between_servers for done in servers) if name == "setup" else 0,
            rounds=client.phases[name].rounds,
        )
        for name in CLIENT_PHASES
    }


def server_phase(work: Done, mirrors: Sequence[Done]) -> PhaseSample:
    """The first server's work, and the copying to a second server as if that had followed at once."""
    mirror_seconds = max((done.seconds for done in mirrors), default=0)
    return PhaseSample(
        seconds=work.seconds + mirror_seconds,
        server_cpu_seconds=work.cpu_seconds + sum(done.cpu_seconds for done in mirrors),
        between_servers=sum(done.between_servers for done in mirrors),
        timers=work.timers | ({"mirror": mirror_seconds} if mirrors else {}),
    )


def with_change(exchange: PhaseSample, change: PhaseSample) -> PhaseSample:
    """An update is the server's change of its set, and then the exchange with the client."""
    timed = replace(exchange, timers={**exchange.timers, "exchange": exchange.seconds or 0})
    return replace(in_sequence(timed, change), on_link=exchange.on_link)


def in_sequence(first: PhaseSample, second: PhaseSample) -> PhaseSample:
    return PhaseSample(
        seconds=(first.seconds or 0) + (second.seconds or 0),
        client_cpu_seconds=first.client_cpu_seconds + second.client_cpu_seconds,
        server_cpu_seconds=first.server_cpu_seconds + second.server_cpu_seconds,
        sent=_sum(first.sent, second.sent),
        received=_sum(first.received, second.received),
        on_link=_sum(first.on_link, second.on_link) if first.on_link and second.on_link else None,
        between_servers=first.between_servers + second.between_servers,
        rounds=first.rounds + second.rounds,
        timers=_summed_timers(first.timers, second.timers),
    )


def _sum(first: Traffic, second: Traffic) -> Traffic:
    return Traffic(first.to_client + second.to_client, first.to_server + second.to_server)


def _summed_timers(first: Mapping[str, float], second: Mapping[str, float]) -> dict[str, float]:
    return {name: first.get(name, 0) + second.get(name, 0) for name in {**first, **second}}
