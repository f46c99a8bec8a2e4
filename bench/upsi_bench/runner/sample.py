"""Takes one sample: fresh parties on a fresh connection, steered from barrier to barrier as in docs/party.md."""

import secrets
import time
from collections.abc import Callable
from contextlib import ExitStack
from dataclasses import dataclass
from pathlib import Path

from upsi_bench.runner.answers import CLIENT_PHASES as CLIENT_PHASES
from upsi_bench.runner.answers import Answers as Answers
from upsi_bench.runner.answers import as_one, as_phases, barriers
from upsi_bench.runner.links import Link
from upsi_bench.runner.resolve import Resolved
from upsi_bench.runner.state import State, loading
from upsi_bench.runner.testbed import Testbed
from upsi_devices.clock import Clock
from upsi_devices.pipe import JsonPipe, Message, await_answers
from upsi_devices.target import Address, Placement, Target, bring
from upsi_netem.shaper import Traffic

_PEER_SILENCE_SECONDS = 60
# For each of the servers' items and 4,096 contacts. PIR servers are silent while they make hints or scan.
_PIR_SILENCE_SECONDS = 4e-6
# Pings leave the connection idle, so clocks are read between phases only when they may have drifted.
_CLOCK_LIFE_SECONDS = 5
# For sending a command to each party, on top of the time that it travels.
_NOTICE_SECONDS = 0.001

# Each server's answer and then the client's, and the link's count.
Barrier = tuple[list[Message], Traffic | None]


@dataclass(frozen=True)
class Files:
    """The files that parties read or write; without them the sets are synthetic and the database is built anew."""

    # On this machine.
    server_set: Path | None = None
    client_set: Path | None = None
    # On the server's target.
    load_database: Path | None = None
    store_database: Path | None = None
    # On this machine, where both parties then run.
    state: State | None = None


@dataclass(frozen=True)
class Sample:
    ready: Answers
    server_setup: Message
    phases: dict[str, Answers]
    result: Answers
    # Each party's limits, as its target set them.
    limits: Answers
    # By how many seconds the difference between the parties' clocks may falsify a phase.
    clock_uncertainty: float
    # How the server applied the changes that `psi.updates` asks for, before the update phase.
    change: Message | None = None
    # Where the parties keep state. They store none unless the client's outputs were right.
    loaded: Answers | None = None
    stored: Answers | None = None
    # Its result and its limits.
    second_server: Message | None = None
    # A party, the shaper or the harness was stopped for a time, so the times may be too long.
    disturbed: bool = False


def take_sample(
    resolved: Resolved,
    testbed: Testbed,
    link: Link,
    files: Files,
    on_stage: Callable[[str], None] = lambda _: None,
    number: int = 0,
) -> Sample:
    """Raises PipeError if a party or the shaper fails, dies or stalls. No process outlives the call.

    `on_stage` hears what is going on, at least once a second. The sample's `number` picks the unshared synthetic items.
    """
    if resolved.external:
        from upsi_bench.external.sample import take_external_sample  # It builds on this module.

        return take_external_sample(resolved, resolved.external, testbed, link, files, on_stage, number)
    case = resolved.case
    job = {**resolved.job, "sample": number, "token": secrets.token_hex(16), "timeout_seconds": _patience(resolved)}
    servers_job = {**job, "threads": case.server_threads, "servers_token": secrets.token_hex(16)}
    server_job = servers_job | {"role": "server"} | _brought(testbed.server, set_file=files.server_set)
    databases = {"load_database": files.load_database, "store_database": files.store_database}
    server_job |= {key: str(path) for key, path in databases.items() if path}
    client_job = {**job, "role": "client", "threads": case.client_threads}
    client_job |= _brought(testbed.client, set_file=files.client_set)
    if files.state:
        server_job |= files.state.job("server")
        client_job |= files.state.job("client")
    finish = {"command": "finish"}
    running: list[JsonPipe] = []
    said: list[Message] = []

    def ask(messages: dict[JsonPipe, Message]) -> list[Message]:
        for party, message in messages.items():
            party.send(message)
        command = message.get("command", "starting")
        answers = await_answers(list(messages), running, lambda: on_stage(_stage(command, server.pipe)))
        said.extend(answers)
        return answers

    with ExitStack() as stack:
        placement = Placement(link.listen_address, (), case.server_threads, resolved.memory_of("server"))
        server = stack.enter_context(testbed.server.start_party("the server", placement))
        running.append(server.pipe)
        (server_ready,) = ask({server.pipe: server_job | server.listen})

        address, size = server.address(server_ready["port"]), {"server_size": server_ready["size"]}

        second = second_address = None
        if resolved.has_two_servers:
            placement = placement._replace(memory_bytes=resolved.memory_of("second_server"), is_second=True)
            second = stack.enter_context(testbed.server.start_party("the second server", placement))
            running.append(second.pipe)
            # The seed would give it the synthetic sets.
            second_job = (
                servers_job | {"role": "second-server", "seed": None} | size | _other(server.neighbourly or address)
            )
            second_address = second.address(ask({second.pipe: second_job | second.listen})[0]["port"])

        route = stack.enter_context(link.route(address, second_address))
        running.extend(route.processes)

        placement = Placement(None, link.client_prefix, case.client_threads, resolved.memory_of("client"))
        client = stack.enter_context(testbed.client.start_party("the client", placement))
        running.append(client.pipe)
        (client_ready,) = ask({client.pipe: client_job | route.address._asdict() | _other(route.second) | size})

        def on_servers(command: str) -> Message:
            """The first server's work, and then what it takes to bring the second up to date."""
            (done,) = ask({server.pipe: {"command": command}})
            if second is None:
                return done
            return _with_mirror(done, *ask({party.pipe: {"command": "mirror"} for party in (server, second)}))

        loaded = stored = change = None
        if files.state:
            # The server first, or two runs at once could each get hold of one party's folder.
            with loading():
                loaded = Answers(ask({server.pipe: {"command": "load"}})[0], ask({client.pipe: {"command": "load"}})[0])
        server_setup = on_servers("server_setup")
        clocks = {party.pipe: Clock(party.pipe) for party in (server, second, client) if party}

        def together(command: str) -> Barrier:
            start = _common_start(list(clocks.values()))
            orders = {
                pipe: {"command": command, "not_before": clock.to_theirs(start)} for pipe, clock in clocks.items()
            }
            return ask(orders), route.take_count()

        together("connect")
        commands = barriers(case.schedule, files.state is not None, server_ready.get("key_per_client", False))
        phases = {name: together(name) for name in commands}
        if resolved.updates and not files.state:
            change = on_servers("change")
            phases["update"] = together("update")
            together("recheck")
        for clock in clocks.values():
            clock.read()
        disturbed = any([*(answer.get("stopped") for answer in said), *(pipe.take_stop() for pipe in running)])
        (client_result,) = ask({client.pipe: finish})
        running.remove(client.pipe)
        second_result = None
        if second:
            second_result = ask({second.pipe: finish})[0] | second.limits
            running.remove(second.pipe)
        witness = {"witness": client_result.pop("witness")}
        if files.client_set:
            # Neither a user's items nor the client's key may reach the server, so its key comes here instead.
            (server_result,) = ask({server.pipe: finish})
            secrets_and_items = witness | {"key": server_result.pop("key"), "set_file": str(files.client_set)}
            server_result["outputs_digest"] = testbed.catalogue.expected_digest(resolved.job | secrets_and_items)
        else:
            (server_result,) = ask({server.pipe: finish | witness})
        # A wrong value would stay in the client's cache for good.
        if files.state and client_result["outputs_digest"] == server_result["outputs_digest"]:
            running.remove(server.pipe)
            server_stored, client_stored = ask({party.pipe: {"command": "store"} for party in (server, client)})
            stored = Answers(server_stored, client_stored)
    return Sample(
        ready=Answers(server_ready, client_ready),
        server_setup=server_setup,
        phases=as_phases({name: _on_our_clock(barrier, list(clocks.values())) for name, barrier in phases.items()}),
        result=Answers(server_result, client_result),
        limits=Answers(server.limits, client.limits),
        clock_uncertainty=sum(clock.uncertainty for clock in clocks.values()),
        change=change,
        loaded=loaded,
        stored=stored,
        second_server=second_result,
        disturbed=disturbed,
    )


def seconds_of(done: Message) -> float:
    """The time of a command that one party ran alone."""
    return float(done["ended"] - done["started"])


def _common_start(clocks: list[Clock]) -> float:
    """A moment by which a command has reached every party, so that its way through ssh or Docker is in no phase."""
    for clock in clocks:
        if clock.age > _CLOCK_LIFE_SECONDS:
            clock.read()
    return time.monotonic() + _NOTICE_SECONDS + 2 * max(clock.round_trip for clock in clocks)


def _patience(resolved: Resolved) -> int:
    """A party hears nothing while its own upload is still draining. The harness notices a dead one sooner."""
    seconds = _PEER_SILENCE_SECONDS + resolved.transfer_seconds + resolved.outage_seconds
    if resolved.has_two_servers:
        items = resolved.case.server_size + resolved.updates
        seconds += _PIR_SILENCE_SECONDS * items * max(1, resolved.case.client_size / 4096)
        # The second server waits while the client runs the OPRF.
        seconds += _PEER_SILENCE_SECONDS * resolved.case.client_size / 4096
    return round(min(seconds, 1e7))


def _other(server: Address | None) -> Message:
    return {"other_host": server.host, "other_port": server.port} if server else {}


def _with_mirror(done: Message, first: Message, second: Message) -> Message:
    """The mirroring counts as if it had followed at once."""
    mirror = as_one([first, second])
    seconds = max(seconds_of(first), seconds_of(second))
    return done | {
        "ended": done["ended"] + seconds,
        "cpu_seconds": done["cpu_seconds"] + mirror["cpu_seconds"],
        "between_servers": mirror["between_servers"],
        "timers": done["timers"] | {"mirror": seconds},
    }


def _on_our_clock(barrier: Barrier, clocks: list[Clock]) -> Answers:
    *servers, client = (
        done | {key: clock.to_ours(done[key]) for key in ("started", "ended")}
        for done, clock in zip(barrier[0], clocks, strict=True)
    )
    return Answers(as_one(servers), client, barrier[1])


def _stage(command: str, server: JsonPipe) -> str:
    return f"{command} {server.last_progress.get('fraction', 0):.0%}" if command == "server_setup" else command


def _brought(target: Target, **paths: Path | None) -> Message:
    return {key: bring(target, path) for key, path in paths.items() if path}
