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
        return as_lines([self.client_items[n] for n in sorted(positions)])


@contextmanager
def open_own_sets(server_set: Path, client_set: Path, read: ItemReader = read_items) -> Iterator[OwnSets]:
    with open_client_set(client_set, read) as (client_copy, client_items):
        unmatched, server_lines = set(client_items), 0

        def read_and_match(path: Path) -> Iterator[list[str]]:
            nonlocal server_lines
            for batch in read(path):
                unmatched.difference_update(batch)
                server_lines += len(batch)
                yield batch

        with open_server_set(server_set, read_and_match) as server_copy:
            truth = {position for position, item in enumerate(client_items) if item not in unmatched}
            yield OwnSets(server_copy, client_copy, server_lines, client_items, truth)


@contextmanager
def open_client_set(path: Path, read: ItemReader) -> Iterator[tuple[Path, list[str]]]:
    """A clean copy, and its distinct items."""
    with scratch_file() as copy:
        items = _distinct(path, read(path))
        append(copy, as_lines(items))
        yield path_of(copy), items


@contextmanager
def open_server_set(path: Path, read: ItemReader) -> Iterator[Path]:
    """A clean copy, which may hold duplicates."""
    with scratch_file() as copy:
        for batch in read(path):
            append(copy, as_lines(batch))
        yield path_of(copy)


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


def as_lines(items: list[str]) -> bytes:
    return "\n".join([*items, ""]).encode()
