"""What the tests of targets and leases share."""

import time
from collections.abc import Callable
from pathlib import Path
from typing import TypeVar

import pytest

from support.harness import plain_testbed, run_tasks
from support.plans import plan_sweep, tasks_of
from upsi_bench.model.case import Task
from upsi_devices.engine import engine_version
from upsi_devices.host import Host
from upsi_devices.pipe import JsonPipe, Message
from upsi_devices.target import TargetError

SMALL = ("gc-aes", "--server-size", "1000", "--client-size", "10")
# It goes on until it is ended.
ENDLESS = (*SMALL, "--repeat", "10000")

# Two servers, and new and returning clients.
UNDER_LOAD = ("load", *SMALL, "--lookup=batch-dpf", "--clients=1,3", "--seconds=0.2", "--returning=0.5")

# Two cases with one database, which neither of them times.
SHARED_DATABASE = """
title = "One database"
[defaults]
protocol = "gc-aes"
server_size = 500
times_server_setup = false
[[rows]]
heading = "Contacts"
key = "client_size"
values = [2, 4]
[[columns]]
label = "online"
phase = "online"
"""

Value = TypeVar("Value")


def need_docker() -> None:
    try:
        engine_version(Host())
    except TargetError as error:
        pytest.skip(str(error))


def wait_for(condition: Callable[[], Value]) -> Value:
    deadline = time.monotonic() + 120
    while not (value := condition()):
        assert time.monotonic() < deadline
        time.sleep(0.05)
    return value


def own_sets(folder: Path, users: int = 100_000) -> list[object]:
    """Options for a run on set files, the larger of which is sent in several pieces. See `found`."""
    server = ["zoë", 'a "quoted" \\ item', *(f"user-{n:012}" for n in range(users))]
    (folder / "server.txt").write_text("\n".join(server), encoding="utf-8")
    (folder / "client.txt").write_text("\n".join([server[-1], "stranger", *server[:2]]), encoding="utf-8")
    files = {"--server-set": "server.txt", "--client-set": "client.txt", "--matches": "found.txt"}
    return [word for option, name in files.items() for word in (option, folder / name)]


def found(folder: Path, users: int = 100_000) -> bool:
    return (folder / "found.txt").read_text(encoding="utf-8") == f'user-{users - 1:012}\nzoë\na "quoted" \\ item\n'


def database_use(target: str, folder: Path, monkeypatch: pytest.MonkeyPatch, seeds: int = 1) -> list[str]:
    """What each server of SHARED_DATABASE was told to do with its database. Each seed gives another database."""
    uses, send = [], JsonPipe.send

    def watch(pipe: JsonPipe, message: Message) -> None:
        if message.get("role") == "server":
            uses.append(next((key for key in message if key.endswith("_database")), "build"))
        send(pipe, message)

    monkeypatch.setattr(JsonPipe, "send", watch)
    (folder / "grid.toml").write_text(SHARED_DATABASE)
    tasks = [
        Task(case=task.case.model_copy(update={"seed": seed}), repeat=1)
        for seed in range(seeds)
        for task in tasks_of(plan_sweep(folder / "grid.toml", "smoke", 1))
    ]
    with plain_testbed(target) as testbed:
        records = run_tasks(tasks, testbed, folder)
    assert all(record.verified for record in records)
    return uses


def check_returning_client(run: Callable[..., Message], folder: Path) -> None:
    """`run` takes the arguments of `upsi` and gives its JSON. The client must pay only for its new contacts."""
    (folder / "users.txt").write_text("".join(f"user-{n}\n" for n in range(1000)))

    def visit(contacts: int) -> Message:
        (folder / "contacts.txt").write_text("".join(f"user-{n}\n" for n in range(990, 990 + contacts)))
        files = [f"--server-set={folder}/users.txt", f"--client-set={folder}/contacts.txt", f"--state={folder}/state"]
        return run("run", "gc-lowmc", *files, "--set=precomputed=64")

    first, second = visit(40), visit(42)
    assert [record["matches"] for record in (first, second)] == [[10], [10]]
    facts = [second["facts"][name] for name in ("evaluated_items", "queries", "precomputed_left", "inserted")]
    assert facts == [[2], [42], [22], [0]]
    for phase in ("base", "setup", "online"):
        assert second["phases"][phase]["to_client"][0] < first["phases"][phase]["to_client"][0] / 10
