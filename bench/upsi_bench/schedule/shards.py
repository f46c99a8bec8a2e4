"""Splits a plan's cases into shards. The split depends on the plan and the build, never on the machine."""

import re
from collections.abc import Hashable, Iterable, Sequence, Set
from dataclasses import dataclass

from upsi_bench.base.errors import UsageError
from upsi_bench.measure.database_cache import database_key
from upsi_bench.model.case import Task
from upsi_bench.parties.backend import CheckedCase
from upsi_bench.parties.catalogue import Catalogue

MAX_SHARDS = 1000

# Rough seconds for each item of the server and of the client. They only balance the shards, and cannot come from a
# calibration, since every machine must arrive at the same split.
_ITEM_SECONDS = {
    "gc-aes": (3e-8, 5e-4),
    "gc-lowmc": (1e-7, 2e-4),
    "ecc-nr": (7e-6, 2e-4),
    "nr": (1e-4, 5e-4),
    "rsa": (7e-4, 8e-4),
    "dh": (7e-4, 7e-4),
    "ecc-dh": (1e-3, 1e-3),
    "ecc-dh-oprf": (6e-5, 2e-4),
    "apsi": (7e-5, 3e-4),
}
_UNKNOWN_ITEM_SECONDS = (1e-5, 5e-4)
_SAMPLE_SECONDS = 0.1


@dataclass(frozen=True)
class Shard:
    # From 1.
    index: int
    count: int

    def __str__(self) -> str:
        return f"{self.index}/{self.count}"

    @property
    def folder_name(self) -> str:
        return f"shard-{self.index}-of-{self.count}"


def parse_shards(text: str) -> list[Shard]:
    """The one shard I/N, or all of N."""
    if match := re.fullmatch("(?:([0-9]{1,9})/)?([0-9]{1,9})", text):
        index, count = int(match[1] or 1), int(match[2])
        if 1 <= index <= count <= MAX_SHARDS:
            return [Shard(index, count)] if match[1] else all_shards(count)
    raise UsageError(f"--shard wants I/N, with I from 1 to N and N at most {MAX_SHARDS}, not {text!r}")


def all_shards(count: int) -> list[Shard]:
    return [Shard(index, count) for index in range(1, count + 1)]


@dataclass(frozen=True)
class Group:
    """Cases that must run on one machine: a cell is fitted through them, or they share a cached database."""

    tasks: list[Task]
    seconds: float


def group_tasks(all_tasks: Sequence[Task], cells: Iterable[Set[str]], catalogue: Catalogue) -> list[Group]:
    """The smallest such groups, the costliest first. `cells` has the keys of each cell's cases."""
    checked = {task.case.key: catalogue.check_named(task.case) for task in all_tasks}
    ties = [checked.keys() & keys for keys in cells]
    loaded = {database_key(case) for case in checked.values() if not case.times_server_setup}
    sharing: dict[Hashable, set[str]] = {}
    for key, case in checked.items():
        sharing.setdefault(database_key(case) if database_key(case) in loaded else (key,), set()).add(key)

    groups = []
    for keys in _merged([*ties, *sharing.values()]):
        tasks = [task for task in all_tasks if task.case.key in keys]
        groups.append(Group(tasks, _seconds([(checked[task.case.key], task.repeat) for task in tasks])))
    return sorted(groups, key=lambda group: (-group.seconds, min(task.case.key for task in group.tasks)))


def split(groups: Sequence[Group], count: int) -> list[list[Task]]:
    """Each group in turn goes to the shard with the least work so far. Shards beyond the groups stay empty."""
    shards: list[list[Task]] = [[] for _ in range(count)]
    loads = [0] * count
    for group in groups:
        lightest = loads.index(min(loads))
        shards[lightest] += group.tasks
        loads[lightest] += round(group.seconds * 1000)
    return shards


def _merged(sets: Sequence[set[str]]) -> list[set[str]]:
    """Joins the sets that overlap."""
    merged: list[set[str]] = []
    for keys in filter(None, sets):
        touched = [other for other in merged if other & keys]
        merged = [other for other in merged if not other & keys] + [keys.union(*touched)]
    return merged


def _seconds(work: Sequence[tuple[CheckedCase, int]]) -> float:
    total = 0.0
    built: set[str] = set()
    for checked, repeat in sorted(work, key=lambda pair: (not pair[0].times_server_setup, pair[0].case.key)):
        case, database = checked.case, database_key(checked)
        per_server_item, per_client_item = _ITEM_SECONDS.get(case.protocol, _UNKNOWN_ITEM_SECONDS)
        builds = repeat if checked.times_server_setup else 0 if database in built else 1
        built.add(database)
        # Padding draws tags instead of encrypting, which costs about what AES does.
        total += builds * case.server_size * (_ITEM_SECONDS["gc-aes"][0] if case.padded else per_server_item)
        total += repeat * (_SAMPLE_SECONDS + max(per_client_item * case.client_size, checked.transfer_seconds))
    # Rounded, so that the last bits of a sum cannot reorder the groups on another machine.
    return round(total, 3)
