"""A user's own sets: clean copies for the parties, and their true intersection."""

import hashlib
import time
from collections.abc import Callable, Iterator, Sequence, Set
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from upsi_bench.base.errors import UsageError
from upsi_bench.base.temporary import append, path_of, scratch_file
from upsi_bench.inputs.items import read_items

# As in upsi-party.
MAX_CLIENT_ITEMS = 1 << 24

# Gives a file's items in batches.
ItemReader = Callable[[Path], Iterator[list[str]]]


@dataclass(frozen=True)
class OwnSets:
    server_file: Path
    client_file: Path
    # Duplicates included: the harness never holds the server's set, so only the server can count distinct items.
    server_lines: int
    client_items: list[str]
    truth: Set[int]

    def lines_at(self, positions: list[int]) -> bytes:
        """The client's items at these positions, in the order of its file."""
        return _as_lines([self.client_items[n] for n in sorted(positions)])


@contextmanager
def open_own_sets(server_set: Path, client_set: Path, read: ItemReader = read_items) -> Iterator[OwnSets]:
    with scratch_file() as server_copy, scratch_file() as client_copy:
        client_items = _distinct(client_set, read(client_set))
        append(client_copy, _as_lines(client_items))
        unmatched, server_lines = set(client_items), 0
        for batch in read(server_set):
            unmatched.difference_update(batch)
            server_lines += len(batch)
            append(server_copy, _as_lines(batch))
        truth = {position for position, item in enumerate(client_items) if item not in unmatched}
        yield OwnSets(path_of(server_copy), path_of(client_copy), server_lines, client_items, truth)


def seed_of_files(paths: Sequence[Path], read_as: str) -> int:
    """A number that changes with the files, so that no run resumes on other items. A pipe is new every time.

    It does not depend on their contents, since a record must not help to guess a small set.
    """
    stamps = [
        (path.resolve(), path.stat().st_size, path.stat().st_mtime_ns) if path.is_file() else time.time_ns()
        for path in paths
    ]
    return int.from_bytes(hashlib.sha256(repr((stamps, read_as)).encode()).digest()[:7])


def _distinct(path: Path, batches: Iterator[list[str]]) -> list[str]:
    items: dict[str, None] = {}
    for batch in batches:
        items |= dict.fromkeys(batch)
        if len(items) > MAX_CLIENT_ITEMS:
            raise UsageError(f"{path} holds more than {MAX_CLIENT_ITEMS} items, which is the most for a client")
    return list(items)


def _as_lines(items: list[str]) -> bytes:
    return "\n".join([*items, ""]).encode()
