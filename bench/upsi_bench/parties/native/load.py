"""Takes one sample of a load: a fresh generator against the role "serve", whose CPU time is read before and after."""

import secrets
import tempfile
import time
from collections.abc import Callable, Sequence
from contextlib import ExitStack, closing, suppress
from dataclasses import dataclass, fields, replace

from upsi_bench.base.terminal import say
from upsi_bench.model.load import Load
from upsi_bench.parties.backend import CheckedCase, SampleRequest
from upsi_bench.parties.native.load_limit import CpuUse, generator_limit
from upsi_bench.parties.native.replies import CoreReport, LoadDone, Serving, Stats, core_use
from upsi_bench.parties.native.steering import job_of, timeout_seconds
from upsi_bench.parties.sample import FalsePositives, LoadSample, PartySample, Sample
from upsi_bench.testbed.testbed import Testbed
from upsi_devices.pipe import JsonPipe, Message, PipeError, await_answers
from upsi_devices.scratch import RemoteScratch
from upsi_devices.target import Address, Placement, RunningParty, Target, on_one_machine
from upsi_netem.shaper import Traffic

_SERVER_NAME = "load.upsi.invalid"
_UNLIMITED_BYTES = 2**50
_IDLE_POLL_SECONDS, _LONGEST_WAIT_FOR_IDLE_SECONDS = 0.01, 60


@dataclass(frozen=True)
class _Server:
    party: RunningParty
    ready: Serving

    @property
    def address(self) -> Address:
        return self.party.address(self.ready.port)

    def remote(self, address: Address) -> Message:
        ready = self.ready
        return address._asdict() | {"authorities": ready.certificate, "name": _SERVER_NAME, "protocol": ready.protocol}

    def summary(self, stats: Stats) -> PartySample:
        party = self.party
        return PartySample(self.ready.size, 0, None, stats.peak_memory, party.pinned_cores, party.memory_limit)


class LoadServers:
    """The servers of loads. They start with the first sample, and serve until `close` or until a sample fails."""

    def __init__(self, largest: CheckedCase) -> None:
        """The cases of all samples may differ from `largest` only in the level of their load."""
        self._largest = largest
        self._stack = ExitStack()
        self._servers: list[_Server] = []

    def sample(self, request: SampleRequest) -> Sample:
        try:
            if not self._servers:
                self._start(request)
            with ExitStack() as stack:
                return _Run(request, self._servers, stack).sample()
        except BaseException:
            self.close()
            raise

    def close(self) -> None:
        self._servers = []
        self._stack.close()

    def _start(self, request: SampleRequest) -> None:
        case, info, target = self._largest.case, self._largest.info, request.testbed.server
        job = _common_job(self._largest) | {"role": "serve", "threads": case.server_threads}
        service = _service_of(self._largest)
        placement = Placement(request.link.listen_address, (), case.server_threads, info.estimate.server_memory)

        def start(name: str, placement: Placement, job: Message) -> _Server:
            state = _scratch_folder(request.testbed, target, self._stack)
            party = self._stack.enter_context(target.start_party(name, placement))
            party.pipe.send(job | party.listen | {"state": state})

            def report_stage() -> None:
                request.on_stage(f"server_setup {party.pipe.last_progress.get('fraction', 0):.0%}")

            ready = _next_reply(party.pipe, [each.party.pipe for each in self._servers], report_stage)
            self._servers.append(server := _Server(party, Serving.parse(ready)))
            return server

        first = start("the server", placement, job | {"service": service})
        if info.servers == 2:
            placement = placement._replace(memory_bytes=info.estimate.second_server_memory, is_second=True)
            follow = {"follow": first.remote(first.party.peer_address or first.address)}
            # The second server is not given the seed, from which the synthetic sets follow.
            start("the second server", placement, job | {"seed": None, "service": service | follow})


def _service_of(checked: CheckedCase) -> Message:
    """The limits leave room for the whole load, unless it asks for fewer connections."""
    # A client may be back before the server has closed its last connection. A second server holds one too.
    clients = _load_of(checked).most_connections or 2 * checked.info.load.at_once
    return {
        "self_signed": _SERVER_NAME,
        "most_connections": clients + checked.info.servers - 1,
        "most_items": checked.case.client_size,
        **dict.fromkeys(("client_memory", "clients_memory"), _UNLIMITED_BYTES),
        # A generator that is short of cores may take long even over a handshake.
        **dict.fromkeys(("request_seconds", "idle_seconds", "discovery_seconds"), _patience_seconds(checked)),
    }


class _Run:
    def __init__(self, request: SampleRequest, servers: Sequence[_Server], stack: ExitStack) -> None:
        """Starts the generator and the shaper, which last until `stack` is closed."""
        self._request, self._servers = request, servers
        checked, link = request.checked, request.link
        load, size = _load_of(checked), checked.info.load
        folder = _scratch_folder(request.testbed, request.testbed.client, stack) if size.stored else ""
        route = stack.enter_context(link.route(*(server.address for server in servers)))
        placement = Placement(None, link.client_prefix, self._free_cores(), checked.info.estimate.client_memory)
        self._generator = stack.enter_context(request.testbed.client.start_party("the generator", placement))
        self._running = [*(server.party.pipe for server in servers), *route.processes, self._generator.pipe]
        addresses = filter(None, [route.address, route.second])
        plan = load.model_dump(include={"seconds", "returning", "new_contacts"}) | {
            "at_once": size.at_once,
            "arrivals": load.arrivals,
            "stored_clients": size.stored,
            "folder": folder,
            "servers": [server.remote(address) for server, address in zip(servers, addresses, strict=True)],
        }
        job = {"role": "load", "threads": checked.case.client_threads, "sample": request.number, "load": plan}
        self._ask("preparing clients", self._generator.pipe, _common_job(checked) | job)

    def sample(self) -> Sample:
        generator, case = self._generator, self._request.checked.case
        before = self._stats_when_idle()
        for pipe in self._running:
            pipe.take_stop()  # A stop before the timed part does no harm.
        cores_before = self._ping({"warm_up": generator.warm_up})
        done = LoadDone.parse(self._ask(_load_of(self._request.checked).level, generator.pipe, {"command": "run"}))
        cores_after = self._ping({})
        if done.errors and done.discoveries:
            say(f"The first of {sum(done.errors.values())} errors: {done.first_error}.")
        after = self._stats_when_idle()
        cpu_seconds = [late.cpu_seconds - early.cpu_seconds for early, late in zip(before, after, strict=True)]
        first, *second = map(_Server.summary, self._servers, after)
        client = PartySample(
            case.client_size, 0, None, done.peak_memory, generator.pinned_cores, generator.memory_limit
        )
        ready, answers = self._servers[0].ready, done.answers
        load = LoadSample(
            **done.model_dump(include={field.name for field in fields(LoadSample)}),
            server_cpu_seconds=sum(cpu_seconds),
            traffic=Traffic(done.received, done.sent),
            missed=answers.missed,
            members=answers.members,
            false_positives=FalsePositives(answers.false_positives, answers.strangers, ready.built_rate),
            planned_rate=ready.false_positive_rate,
            generator_limit=generator_limit(
                done, self._cpu_use(cpu_seconds), bool(_load_of(self._request.checked).rate)
            ),
        )
        return Sample(
            server=first,
            second_server=next(iter(second), None),
            client=replace(client, cores=core_use(cores_before, cores_after)),
            total_seconds=done.mean_latency,
            matches=None,
            random_lookups=[
                FalsePositives(each.hits, each.lookups, each.rate) for each in filter(None, [ready.filter])
            ],
            load=load,
            disturbed=any([pipe.take_stop() for pipe in self._running]),  # noqa: C419 (each pipe must be asked)
        )

    def _free_cores(self) -> int:
        """For a target that confines the generator: all that the servers leave."""
        testbed, case = self._request.testbed, self._request.checked.case
        taken = case.server_threads * len(self._servers) if on_one_machine(testbed.server, testbed.client) else 0
        return max(len(testbed.client.cores) - taken, case.client_threads)

    def _cpu_use(self, cpu_seconds: Sequence[float]) -> CpuUse:
        testbed = self._request.testbed
        return CpuUse(
            generator_cores=set(self._generator.pinned_cores or testbed.client.cores),
            server_cores=[set(each.party.pinned_cores or testbed.server.cores) for each in self._servers],
            server_seconds=cpu_seconds,
            server_threads=self._request.checked.case.server_threads,
            on_one_machine=on_one_machine(testbed.server, testbed.client),
        )

    def _stats_when_idle(self) -> list[Stats]:
        """No discovery is under way at either reading, so all CPU time between them is that of the timed ones."""
        deadline = time.monotonic() + _LONGEST_WAIT_FOR_IDLE_SECONDS
        while time.monotonic() < deadline:
            stats = [Stats.parse(self._ask("stats", each.party.pipe, {"command": "stats"})) for each in self._servers]
            # A second server stays connected to the first.
            if sum(each.connections for each in stats) < len(stats):
                return stats
            time.sleep(_IDLE_POLL_SECONDS)
        raise PipeError(f"a server still has connections {_LONGEST_WAIT_FOR_IDLE_SECONDS} s after the last discovery")

    def _ping(self, more: Message) -> list[CoreReport]:
        """Only a phone's cores need to be warmed up and watched."""
        if not self._generator.warm_up:
            return []
        self._generator.pipe.send({"command": "ping", **more})
        return [CoreReport.parse(await_answers([self._generator.pipe], self._running)[0])]

    def _ask(self, stage: str, pipe: JsonPipe, message: Message) -> Message:
        pipe.send(message)
        return _next_reply(pipe, self._running, lambda: self._request.on_stage(stage))


def _load_of(checked: CheckedCase) -> Load:
    assert checked.case.load
    return checked.case.load


def _common_job(checked: CheckedCase) -> Message:
    return job_of(checked.case, checked.info.settings) | {"timeout_seconds": _patience_seconds(checked)}


def _patience_seconds(checked: CheckedCase) -> int:
    """A client may have to wait for all others."""
    return min(timeout_seconds(checked) * checked.info.load.at_once, 10**7)


def _next_reply(pipe: JsonPipe, watched: Sequence[JsonPipe], on_activity: Callable[[], None]) -> Message:
    """A server also reports its own faults, such as a full disk."""
    while (reply := await_answers([pipe], watched, on_activity)[0])["event"] == "log":
        say(f"Warning from {pipe.name}: {reply.get('message')}")
    return reply


def _scratch_folder(testbed: Testbed, target: Target, stack: ExitStack) -> str:
    """Where a party may make a folder on the target. It is removed with `stack`, or if the harness is killed."""
    if not (scratch := target.scratch):
        command = [str(testbed.options.programs.party())]
        scratch = stack.enter_context(closing(RemoteScratch("the local file server", command, tempfile.gettempdir())))
    name = secrets.token_hex(8)

    @stack.callback
    def remove() -> None:
        with suppress(PipeError):  # A file server that has died has removed its files.
            if scratch.alive:
                scratch.remove(name)

    return f"{scratch.folder}/{name}"
