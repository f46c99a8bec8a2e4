"""Takes one sample of an external party. Its word counts for its port, the ends of its phases and its matches.

Times come from our clock, bytes from a meter in front of the server, and CPU time and memory from the kernel.
"""

import time
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass

from upsi_bench.errors import RunError
from upsi_bench.external.party import ExternalParty, RoleName
from upsi_bench.external.sets import open_sets
from upsi_bench.runner.links import Link
from upsi_bench.runner.programs import find_program
from upsi_bench.runner.resolve import Resolved
from upsi_bench.runner.sample import CLIENT_PHASES, Answers, Files, Sample
from upsi_bench.runner.testbed import Testbed
from upsi_devices.guest import Usage, read_usage
from upsi_devices.machine import Reader, read_here
from upsi_devices.pipe import JsonPipe, Message, PipeError, StallError, await_answers
from upsi_devices.target import LOOPBACK, Party, Placement, Target
from upsi_netem.meter import Count, Meter, open_meter
from upsi_netem.shaper import Route

_STAGE_SECONDS = 0.5
_ALL_MEMORY = 1 << 60


@dataclass(frozen=True)
class _Running:
    party: Party
    ready: Message
    # From its start until it was ready.
    seconds: float
    read: Reader
    pid: int

    def usage(self) -> Usage:
        return read_usage(self.read, self.pid)


def take_external_sample(
    resolved: Resolved,
    external: ExternalParty,
    testbed: Testbed,
    link: Link,
    files: Files,
    on_stage: Callable[[str], None],
    number: int,
) -> Sample:
    """As take_sample."""
    if reason := testbed.obstacle(external) or external.prepare():
        raise RunError(reason)
    external.check_unchanged()
    case, on_server = resolved.case, testbed.server_for(external)
    with ExitStack() as stack:
        sets = stack.enter_context(open_sets(case, files.server_set, files.client_set, number))
        steering = _Steering(resolved, external, stack.enter_context(_aside(on_stage)))
        sizes = {"server_size": sets.server_size, "client_size": len(sets.positions)}

        def start(role: RoleName, target: Target, prefix: Sequence[str], address: Message | None) -> _Running:
            is_server, keeper = role == "server", target.keeper
            path, threads = (
                (sets.server_file, case.server_threads) if is_server else (sets.client_file, case.client_threads)
            )
            set_file = stack.enter_context(keeper.lend(path)) if keeper else str(path)
            # A party that declares no memory is not held to a guess.
            memory = resolved.memory_of(role) or _ALL_MEMORY
            placement = Placement(None, prefix, threads, memory, guest=external.guest(role, target))
            started = time.monotonic()
            party = stack.enter_context(target.start_party(f"the {role}", placement))
            job = {"role": role, **(address or party.listen), "set_file": set_file, **sizes, "threads": threads}
            steering.watched.append(party.pipe)
            (ready,), _, ended = steering.ask([party.pipe], job | resolved.job, "starting", "ready")
            if not (pid := party.pipe.pid_there or party.find_pid()):
                raise PipeError(f"the {role} ended once it was ready")
            return _Running(party, ready, ended - started, keeper.read if keeper else read_here, pid)

        server = start("server", on_server, (), None)
        # A shaper's rules and devices are for whatever listens at this address.
        front = link.listen_address or on_server.address or LOOPBACK
        address = server.party.address(_port(server.ready))
        meter = stack.enter_context(open_meter(on_server.host, find_program("upsi-link"), front, address))
        route = stack.enter_context(link.route(meter.address))
        steering.watch(meter, route)
        client = start("client", testbed.client, link.client_prefix, route.address._asdict())

        server_setup = steering.phase("server_setup", [server])[0]
        steering.require_quiet("before the base phase")
        phases = {}
        for name in CLIENT_PHASES:
            on_each = steering.phase(name, [server, client])
            count = steering.take_count()
            phases[name] = Answers(
                on_each[0] | {"sent": count.to_client, "received": count.to_server},
                on_each[1] | {"sent": count.to_server, "received": count.to_client, "rounds": count.rounds},
                route.take_count(),
            )
        disturbed = any([*(pipe.take_stop() for pipe in steering.watched)])
        used = [{"peak_memory": each.usage().peak_memory, "facts": {}} for each in (server, client)]
        matches = _matches(phases["online"].client.pop("said"), sets.positions)
        _, started, ended = steering.ask([server.party.pipe, client.party.pipe], {"command": "finish"}, "finish")
        steering.require_quiet("after the online phase")
    external.check_unchanged()
    ready = [
        {"size": size, "ingest_seconds": each.seconds, "startup_seconds": each.seconds}
        for each, size in zip((server, client), sizes.values(), strict=True)
    ]
    return Sample(
        ready=Answers(ready[0], ready[1]),
        server_setup=server_setup,
        phases=phases,
        result=Answers(used[0], used[1] | {"matches": matches}),
        limits=Answers(server.party.limits, client.party.limits),
        # Every phase holds the way of a command and its answer, which is all that `finish` should take.
        clock_uncertainty=ended - started,
        disturbed=disturbed,
    )


class _Steering:
    """Gives commands, and waits for their answers no longer than the manifest and the link allow."""

    def __init__(self, resolved: Resolved, external: ExternalParty, on_stage: Callable[[str], None]) -> None:
        manifest, case = external.manifest, resolved.case
        items = case.server_size + case.client_size
        self._patience = manifest.timeout_seconds + manifest.timeout_seconds_per_item * items + resolved.outage_seconds
        self._link, self._on_stage = resolved.link, on_stage
        self._meter: Meter | None = None
        self._count = Count(0, 0, 0)
        self.watched: list[JsonPipe] = []

    def watch(self, meter: Meter, route: Route) -> None:
        self._meter = meter
        self.watched += [meter.pipe, *route.processes]

    def ask(
        self, pipes: list[JsonPipe], message: Message, stage: str, event: str = "done"
    ) -> tuple[list[Message], float, float]:
        """The answers, when the question left, and when the last answer came."""
        started = time.monotonic()

        def on_activity() -> None:
            self._on_stage(stage)
            waited, late = time.monotonic() - started, [pipe.name for pipe in pipes if not pipe.has_answer]
            if late and waited > self._patience and waited > self._patience + self._link_seconds():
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
        return answers, started, ended

    def phase(self, name: str, parties: list[_Running]) -> list[Message]:
        """For each party, what upsi-party would answer, but for the bytes. Its own answer is under `said`."""
        before = [each.usage().cpu_seconds for each in parties]
        answers, started, ended = self.ask([each.party.pipe for each in parties], {"command": name}, name)
        alike = {"started": started, "ended": ended, "sent": 0, "between_servers": 0, "rounds": 0, "timers": {}}
        return [
            alike | {"cpu_seconds": round(max(each.usage().cpu_seconds - earlier, 0), 2), "said": answer}
            for each, earlier, answer in zip(parties, before, answers, strict=True)
        ]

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
def _aside(on_stage: Callable[[str], None]) -> Iterator[Callable[[str], None]]:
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
