"""Takes one sample of upsi-party: fresh parties on a fresh connection, steered from barrier to barrier."""

import secrets
import time
from collections.abc import Mapping, Sequence
from contextlib import ExitStack
from dataclasses import dataclass, replace
from pathlib import Path

from upsi_bench.model.case import Case, Setting
from upsi_bench.model.metrics import CLIENT_PHASES
from upsi_bench.parties.backend import CheckedCase, SampleRequest
from upsi_bench.parties.native.phases import in_sequence, phase_of, server_phase, streamed_phases, with_change
from upsi_bench.parties.native.replies import CoreReport, Done, FilterCheck, Ready, Result, core_use
from upsi_bench.parties.sample import FalsePositives, Matches, PartySample, PhaseSample, Sample, StateCost
from upsi_bench.parties.state import loading
from upsi_bench.parties.warm_memory import warm_memory_for, warm_memory_for_the_database
from upsi_devices.clock import Clock
from upsi_devices.pipe import JsonPipe, Message, await_answers
from upsi_devices.target import Address, Placement, RunningParty, Target, bring
from upsi_netem.shaper import Traffic

_PEER_SILENCE_SECONDS = 60
# For each of the server's items and 4,096 contacts. A server is silent while it makes hints or scans its table.
_SCAN_SILENCE_SECONDS = 4e-6
# Pings leave the connection idle, so clocks are read between phases only when they may have drifted.
_CLOCK_LIFE_SECONDS = 5
# For sending a command to each party, on top of the time that it travels.
_NOTICE_SECONDS = 0.001
# Each estimate has 32 MiB for the program itself and as a margin. A run takes little of that once it has started.
_PROGRAM_BYTES = 24 << 20


def job_of(case: Case, settings: Mapping[str, Setting]) -> Message:
    """What the jobs of all parties have in common. `settings` have their full names."""
    keys = {"protocol", "filter", "lookup", "ot", "server_size", "client_size", "seed", "padded", "schedule"}
    return case.model_dump(include=keys) | {"settings": dict(settings)}


def take_sample(request: SampleRequest, local: Target) -> Sample:
    """`local` runs upsi-party on this machine, to verify a run on a user's sets."""
    with ExitStack() as stack:
        return _Run(request, stack).sample(local)


@dataclass(frozen=True)
class _Started:
    party: RunningParty
    ready: Ready

    @property
    def pipe(self) -> JsonPipe:
        return self.party.pipe

    def summary(self, result: Result, state: StateCost | None = None) -> PartySample:
        ready, party = self.ready, self.party
        return PartySample(
            ready.size,
            ready.ingest_seconds,
            ready.startup_seconds,
            result.peak_memory,
            party.pinned_cores,
            party.memory_limit,
            state,
        )


class _Run:
    def __init__(self, request: SampleRequest, stack: ExitStack) -> None:
        """Starts the parties and the shaper, which last until `stack` is closed."""
        self._request, self._checked, self._stack = request, request.checked, stack
        self._running: list[JsonPipe] = []
        self._was_stopped = False
        # The client's, before and after each timed phase.
        self._before: list[CoreReport] = []
        self._after: list[CoreReport] = []
        case, cost, testbed, link = self._checked.case, self._checked.info.estimate, request.testbed, request.link
        job = job_of(case, self._checked.info.settings) | {"sample": request.number, "token": secrets.token_hex(16)}
        job["timeout_seconds"] = timeout_seconds(self._checked)
        servers_job = job | {"threads": case.server_threads, "servers_token": secrets.token_hex(16)}

        placement = Placement(link.listen_address, (), case.server_threads, cost.server_memory)
        self._server = self._start("server", testbed.server, placement, servers_job | self._files_of("server"))
        address = self._server.party.address(self._server.ready.port)
        size = {"server_size": self._server.ready.size}
        self._servers, second_address = [self._server], None
        if self._checked.info.servers == 2:
            placement = placement._replace(memory_bytes=cost.second_server_memory, is_second=True)
            # The second server is not given the seed, from which the synthetic sets follow.
            second_job = servers_job | size | {"seed": None} | _other(self._server.party.peer_address or address)
            self._servers.append(second := self._start("second-server", testbed.server, placement, second_job))
            second_address = second.party.address(second.ready.port)

        self._route = stack.enter_context(link.route(address, second_address))
        self._running += self._route.processes
        placement = Placement(None, link.client_prefix, case.client_threads, cost.client_memory)
        client_job = job | size | {"threads": case.client_threads} | self._files_of("client")
        client_job |= self._route.address._asdict() | _other(self._route.second)
        self._client = self._start("client", testbed.client, placement, client_job)

    def sample(self, local: Target) -> Sample:
        server, client, is_stored = self._server, self._client, self._request.state is not None
        loaded = []
        if is_stored:
            # The server first, or two runs at once could each get hold of one party's folder.
            with loading():
                loaded = [*self._command("load", [server]), *self._command("load", [client])]
        warm_memory_for_the_database(self._request, _PROGRAM_BYTES)
        setup_reply, server_setup = self._on_servers("server_setup")
        phases, stream, uncertainty = self._run_phases()
        disturbed = any([self._was_stopped, *(pipe.take_stop() for pipe in self._running)])

        on_client = self._finish(client)
        second_servers = [each.summary(self._finish(each)) for each in self._servers[1:]]
        # Neither a user's items nor the client's key may reach the server, so the server hands over its own key.
        sets = self._request.sets
        on_server = self._finish(server, {} if sets else {"witness": on_client.witness})
        expected = self._digest(local, sets.client_file, on_server, on_client) if sets else on_server.outputs_digest
        costs: Sequence[StateCost | None] = [None, None]
        # A wrong value would stay in the client's cache for good.
        if is_stored and on_client.outputs_digest == expected:
            stored = zip(loaded, self._command("store", [server, client]), strict=True)
            costs = [StateCost(load.seconds, store.seconds, store.bytes) for load, store in stored]

        holder = on_server if on_client.false_positive_rate is None else on_client
        checks = filter(None, (on_server.filter, on_client.filter))
        matches, after_update = self._matches(on_client, holder, setup_reply)
        return Sample(
            server=server.summary(on_server, costs[0]),
            client=replace(client.summary(on_client, costs[1]), cores=core_use(self._before, self._after)),
            second_server=next(iter(second_servers), None),
            total_seconds=sum(
                each.seconds or 0 for each in ([stream] if stream else map(phases.__getitem__, CLIENT_PHASES))
            ),
            matches=matches,
            matches_after_update=after_update,
            phases=phases,
            server_setup=server_setup,
            stream=stream,
            has_wrong_outputs=on_client.outputs_digest != expected,
            random_lookups=[FalsePositives(each.hits, each.lookups, each.rate) for each in checks],
            facts=on_client.facts | on_server.facts,
            client_storage=on_client.storage,
            clock_uncertainty=uncertainty,
            disturbed=disturbed,
        )

    def _run_phases(self) -> tuple[dict[str, PhaseSample], PhaseSample | None, float]:
        """The client's phases, all of them together if they were streamed, and the clocks' uncertainty."""
        everyone = [*self._servers, self._client]
        clocks = [Clock(each.pipe) for each in everyone]

        def together(command: str) -> tuple[list[Done], Traffic | None]:
            start = _common_start(clocks)
            replies = self._command(command, everyone, [{"not_before": clock.to_theirs(start)} for clock in clocks])
            return replies, self._route.take_count()

        def timed(command: str) -> tuple[list[Done], Traffic | None]:
            if not (order := self._client.party.warm_up):
                return together(command)
            self._before.append(self._ping_client({"warm_up": order}))
            outcome = together(command)
            self._after.append(self._ping_client({}))
            return outcome

        warm_memory_for(self._request, _PROGRAM_BYTES)
        together("connect")
        barriers = {command: timed(command) for command in self._commands()}
        change = None
        if self._checked.updates and not self._request.state:
            change = self._on_servers("change")[1]
            barriers["update"] = timed("update")
            together("recheck")
        for clock in clocks:
            clock.read()

        phases: dict[str, PhaseSample] = {}
        for command, (replies, on_link) in barriers.items():
            *servers, client = map(_on_our_clock, replies, clocks)
            phases |= streamed_phases(servers, client) if command == "stream" else {}
            phases[command] = phase_of(servers, client, on_link)
        # An OPRF that had to run before the setup counts as the beginning of the online phase.
        if evaluate := phases.pop("evaluate", None):
            phases["online"] = in_sequence(evaluate, phases["online"])
        if change:
            phases["update"] = with_change(phases["update"], change)
        stream = phases.pop("stream", None)
        return phases, stream, sum(clock.uncertainty for clock in clocks)

    def _ping_client(self, more: Message) -> CoreReport:
        # Not through `_ask`, whose report of the stage may read the phone's health and let the core cool again.
        self._client.pipe.send({"command": "ping", **more})
        return CoreReport.parse(await_answers([self._client.pipe], self._running)[0])

    def _commands(self) -> tuple[str, ...]:
        """The commands that all parties get together."""
        if self._checked.case.schedule == "streamed":
            return ("stream",)
        if self._request.state:
            return "base", "setup", "update", "online"  # A returning client catches up before it looks anything up.
        return ("base", "evaluate", "setup", "online") if self._server.ready.key_per_client else CLIENT_PHASES

    def _matches(self, client: Result, holder: Result, server_setup: Done) -> tuple[Matches, Matches | None]:
        """The matches of the online phase, and after an update. Regions and updates change the planned rate."""

        def found(positions: list[int], stated: float | None, built: FilterCheck | None) -> Matches:
            planned = self._checked.info.false_positive_rate if stated is None else stated
            return Matches(positions, planned, built.rate if built else planned)

        if client.matches_after_update is None:
            stated = holder.false_positive_rate if self._request.state else server_setup.false_positive_rate
            return found(client.matches, stated, holder.filter), None
        return (
            found(client.matches, server_setup.false_positive_rate, holder.filter_before_update),
            found(client.matches_after_update, holder.false_positive_rate, holder.filter),
        )

    def _digest(self, local: Target, client_file: Path, server: Result, client: Result) -> str:
        """The digest of the PRF values that the client must have got."""
        job = job_of(self._checked.case, self._checked.info.settings)
        job |= {"role": "verify", "set_file": str(client_file), "key": server.key, "witness": client.witness}
        with local.start_party("the verifier") as verifier:
            return str(verifier.pipe.ask(job)["outputs_digest"])

    def _files_of(self, role: str) -> Message:
        request, is_server = self._request, role == "server"
        target = request.testbed.server if is_server else request.testbed.client
        job = request.state.job(role, target) if request.state else {}
        if sets := request.sets:
            job["set_file"] = bring(target, sets.server_file if is_server else sets.client_file)
        databases = {"load_database": request.database.load, "store_database": request.database.store}
        return job | {key: str(path) for key, path in databases.items() if path and is_server}

    def _start(self, role: str, target: Target, placement: Placement, job: Message) -> _Started:
        party = self._stack.enter_context(target.start_party(f"the {role.replace('-', ' ')}", placement))
        self._running.append(party.pipe)
        listen = {} if role == "client" else party.listen
        return _Started(party, Ready.parse(self._ask("starting", {party.pipe: job | listen | {"role": role}})[0]))

    def _on_servers(self, command: str) -> tuple[Done, PhaseSample]:
        """The first server's reply, and its work together with bringing a second server up to date."""
        (work,) = self._command(command, [self._server])
        return work, server_phase(work, self._command("mirror", self._servers) if self._servers[1:] else [])

    def _command(self, command: str, parties: Sequence[_Started], more: Sequence[Message] = ()) -> list[Done]:
        orders = zip(parties, more or [{}] * len(parties), strict=True)
        answers = self._ask(command, {each.pipe: {"command": command, **keys} for each, keys in orders})
        replies = list(map(Done.parse, answers))
        self._was_stopped |= any(reply.stopped for reply in replies)
        return replies

    def _finish(self, party: _Started, more: Message | None = None) -> Result:
        (answer,) = self._ask("finish", {party.pipe: {"command": "finish", **(more or {})}})
        self._running.remove(party.pipe)  # It may exit now.
        return Result.parse(answer)

    def _ask(self, stage: str, messages: Mapping[JsonPipe, Message]) -> list[Message]:
        def report_stage() -> None:
            share = f" {self._server.pipe.last_progress.get('fraction', 0):.0%}" if stage == "server_setup" else ""
            self._request.on_stage(stage + share)

        for pipe, message in messages.items():
            pipe.send(message)
        return await_answers(list(messages), self._running, report_stage)


def _common_start(clocks: list[Clock]) -> float:
    """A moment by which a command has reached every party, so that its way through ssh or Docker is in no phase."""
    for clock in clocks:
        if clock.age > _CLOCK_LIFE_SECONDS:
            clock.read()
    return time.monotonic() + _NOTICE_SECONDS + 2 * max(clock.round_trip for clock in clocks)


def timeout_seconds(checked: CheckedCase) -> int:
    """How long a party waits for its peer. It receives nothing while its own upload drains, or while the peer computes.

    The harness notices a dead party sooner.
    """
    batches = checked.case.client_size / 4096
    seconds = _PEER_SILENCE_SECONDS + checked.transfer_seconds + checked.outage_seconds
    seconds += _SCAN_SILENCE_SECONDS * (checked.case.server_size + checked.updates) * max(1, batches)
    if checked.info.servers == 2:
        seconds += _PEER_SILENCE_SECONDS * batches  # The second server waits while the client runs the OPRF.
    return round(min(seconds, 1e7))


def _other(server: Address | None) -> Message:
    return {"other_host": server.host, "other_port": server.port} if server else {}


def _on_our_clock(done: Done, clock: Clock) -> Done:
    return done.model_copy(update={"started": clock.to_ours(done.started), "ended": clock.to_ours(done.ended)})
