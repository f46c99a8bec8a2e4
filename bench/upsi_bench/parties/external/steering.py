"""Takes one sample of an external party. We trust it only for its port, the ends of its phases and its matches.

Times come from our clock, bytes from a meter in front of the server, and CPU time and memory from the kernel.
"""

import time
from collections.abc import Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, replace
from pathlib import Path

from upsi_bench.base.errors import RunError
from upsi_bench.model.metrics import CLIENT_PHASES
from upsi_bench.parties.backend import CheckedCase, OnStage, SampleRequest
from upsi_bench.parties.external.manifest import PartyManifest, RoleName
from upsi_bench.parties.external.sets import open_sets
from upsi_bench.parties.sample import Matches, PartySample, PhaseSample, Sample
from upsi_bench.parties.warm_memory import warm_memory_for, warm_memory_for_the_database
from upsi_devices.external import ExternalProgram, Usage, read_usage
from upsi_devices.machine import Reader, read_here
from upsi_devices.pipe import JsonPipe, Message, PipeError, StallError, await_answers
from upsi_devices.target import LOOPBACK, Placement, RunningParty, Target
from upsi_netem.meter import Count, Meter, open_meter
from upsi_netem.shaper import Route, Traffic

_STAGE_SECONDS = 0.5
_ALL_MEMORY = 1 << 60


@dataclass(frozen=True)
class _Running:
    party: RunningParty
    ready: Message
    # From its start until it was ready.
    seconds: float
    read: Reader
    pid: int

    def usage(self) -> Usage:
        return read_usage(self.read, self.pid)

    def summary(self, size: int) -> PartySample:
        party = self.party
        return PartySample(size, self.seconds, None, self.usage().peak_memory, party.pinned_cores, party.memory_limit)


def take_sample(
    request: SampleRequest,
    manifest: PartyManifest,
    on_server: Target,
    server_program: ExternalProgram,
    client_program: ExternalProgram,
) -> Sample:
    checked, link = request.checked, request.link
    case, info = checked.case, checked.info
    with ExitStack() as stack:
        sets = stack.enter_context(open_sets(case, request.sets, request.number))
        steering = _Steering(checked, manifest, stack.enter_context(_in_background(request.on_stage)))
        settings = {name.removeprefix("oprf."): value for name, value in info.parameters.items()}
        shared_job = {"server_size": sets.server_size, "client_size": len(sets.positions), "settings": settings}

        def start(role: RoleName, target: Target, placement: Placement, path: Path, address: Message) -> _Running:
            scratch = target.scratch
            set_file = stack.enter_context(scratch.lend(path)) if scratch else str(path)
            started = time.monotonic()
            party = stack.enter_context(target.start_party(f"the {role}", placement))
            job = {"role": role, **(address or party.listen), "set_file": set_file, "threads": placement.threads}
            steering.watched.append(party.pipe)
            (ready,), _ = steering.ask([party.pipe], job | shared_job, "starting", "ready")
            seconds = time.monotonic() - started
            if not (pid := party.pipe.pid_there or party.find_pid()):
                raise PipeError(f"the {role} ended once it was ready")
            return _Running(party, ready, seconds, scratch.read if scratch else read_here, pid)

        # A party that declares no memory gets no memory limit.
        memory = info.estimate.server_memory or _ALL_MEMORY
        placement = Placement(None, (), case.server_threads, memory, external=server_program)
        server = start("server", on_server, placement, sets.server_file, {})
        # A shaper's rules and devices are for whatever listens at this address.
        front = link.listen_address or on_server.address or LOOPBACK
        address = server.party.address(_port(server.ready))
        meter = stack.enter_context(open_meter(on_server.host, request.testbed.options.programs.link(), front, address))
        route = stack.enter_context(link.route(meter.address))
        steering.watch(meter, route)
        memory = info.estimate.client_memory or _ALL_MEMORY
        placement = Placement(None, link.client_prefix, case.client_threads, memory, external=client_program)
        client = start("client", request.testbed.client, placement, sets.client_file, route.address._asdict())

        warm_memory_for_the_database(request)
        server_setup, _ = steering.phase("server_setup", server)
        steering.require_quiet("before the base phase")
        warm_memory_for(request)
        phases = {}
        for name in CLIENT_PHASES:
            phase, last_answer = steering.phase(name, server, client)
            count = steering.take_count()
            traffic = Traffic(count.to_client, count.to_server)
            phases[name] = replace(
                phase, sent=traffic, received=traffic, rounds=count.rounds, on_link=route.take_count()
            )
        rate = info.false_positive_rate
        sample = Sample(
            disturbed=any([*(pipe.take_stop() for pipe in steering.watched)]),
            server=server.summary(sets.server_size),
            client=client.summary(len(sets.positions)),
            total_seconds=sum(phase.seconds or 0 for phase in phases.values()),
            matches=Matches(_matches(last_answer, sets.positions), rate, rate),
            phases=phases,
            server_setup=server_setup,
        )
        _, seconds = steering.ask([server.party.pipe, client.party.pipe], {"command": "finish"}, "finish")
        steering.require_quiet("after the online phase")
    # Every phase includes a command's round trip, and `finish` should take no more than that.
    return replace(sample, clock_uncertainty=seconds)


class _Steering:
    """Gives commands, and waits for their answers no longer than the manifest and the link allow."""

    def __init__(self, checked: CheckedCase, manifest: PartyManifest, on_stage: OnStage) -> None:
        items = checked.case.server_size + checked.case.client_size
        self._timeout = manifest.timeout_seconds + manifest.timeout_seconds_per_item * items + checked.outage_seconds
        self._link, self._on_stage = checked.link, on_stage
        self._meter: Meter | None = None
        self._count = Count(0, 0, 0)
        self.watched: list[JsonPipe] = []

    def watch(self, meter: Meter, route: Route) -> None:
        self._meter = meter
        self.watched += [meter.pipe, *route.processes]

    def ask(
        self, pipes: list[JsonPipe], message: Message, stage: str, event: str = "done"
    ) -> tuple[list[Message], float]:
        """The answers, and the seconds until the last one came."""
        started = time.monotonic()

        def on_activity() -> None:
            self._on_stage(stage)
            waited, late = time.monotonic() - started, [pipe.name for pipe in pipes if not pipe.has_answer]
            if late and waited > self._timeout and waited > self._timeout + self._link_seconds():
                raise StallError(
                    f"{' and '.join(late)} gave no answer in {waited:.0f} s, at {stage}: "
                    "flush standard output after each line, or raise timeout_seconds in party.toml"
                )

        for pipe in pipes:
            pipe.send(message)
        answers = await_answers(pipes, self.watched, on_activity)
        ended = time.monotonic()
        for pipe, answer in zip(pipes, answers, strict=True):
            if answer["event"] != event:
                raise PipeError(f"{pipe.name} said {answer['event']!r:.40} at {stage}, where {event!r} is due")
        return answers, ended - started

    def phase(self, name: str, *parties: _Running) -> tuple[PhaseSample, Message]:
        """The times of a phase of the server, and of the client if it takes part; and the last party's answer."""
        before = [each.usage().cpu_seconds for each in parties]
        answers, seconds = self.ask([each.party.pipe for each in parties], {"command": name}, name)
        server, *client = (
            round(max(each.usage().cpu_seconds - earlier, 0), 2) for each, earlier in zip(parties, before, strict=True)
        )
        return PhaseSample(seconds, client_cpu_seconds=sum(client), server_cpu_seconds=server), answers[-1]

    def take_count(self) -> Count:
        count, self._count = self._peek(), Count(0, 0, 0)
        return count

    def require_quiet(self, when: str) -> None:
        if stray := sum(self.take_count()[:2]):
            raise RunError(f"the parties sent {stray} bytes {when}, where no time is taken for them")

    def _peek(self) -> Count:
        if self._meter:
            self._count = Count(*map(sum, zip(self._count, self._meter.take_count(), strict=True)))
        return self._count

    def _link_seconds(self) -> float:
        """What the link needs, at most, for the traffic of this phase so far."""
        if not self._link:
            return 0.0
        count, link = self._peek(), self._link
        one_way_at_a_time = link.floor_seconds(count.to_client, 0) + link.floor_seconds(0, count.to_server)
        return one_way_at_a_time + count.rounds * link.rtt_ms / 1000


@contextmanager
def _in_background(on_stage: OnStage) -> Iterator[OnStage]:
    """`on_stage` in another thread: it may ask a phone for its health, and an answer must not wait to be timed."""
    latest: Future[None] | None = None
    due = 0.0

    def tell(stage: str) -> None:
        nonlocal latest, due
        if time.monotonic() >= due and (latest is None or latest.done()):
            if latest:
                latest.result()
            latest, due = pool.submit(on_stage, stage), time.monotonic() + _STAGE_SECONDS

    with ThreadPoolExecutor(1) as pool:
        yield tell
    if latest:
        latest.result()


def _port(ready: Message) -> int:
    if type(port := ready.get("port")) is not int or not 0 < port < 1 << 16:
        raise PipeError(f'the server\'s "ready" needs the "port" at which it listens, not {port!r:.40}')
    return port


def _matches(done: Message, positions: list[int]) -> list[int]:
    lines = done.get("matches")
    if not isinstance(lines, list) or not all(type(line) is int and 0 <= line < len(positions) for line in lines):
        raise RunError('the client\'s answer to online needs "matches": a list of lines of its set file, from 0')
    return [positions[line] for line in lines]
