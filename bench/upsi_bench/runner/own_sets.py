"""A user's own sets: clean copies for the parties, the true intersection, and the file of matches."""

from collections.abc import Callable, Iterator, Set
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from upsi_bench.errors import UsageError
from upsi_bench.runner.items import read_items
from upsi_bench.runner.sample import Files
from upsi_bench.scratch import append, path_of, scratch_file

# As in upsi-party.
MAX_CLIENT_ITEMS = 1 << 24


@dataclass(frozen=True)
class OwnSets:
    files: Files
    # Duplicates included: the server's set is never held here, so only the server can count distinct items.
    server_lines: int
    client_items: list[str]
    truth: Set[int]

    def lines_at(self, positions: list[int]) -> bytes:
        """The client's items at these positions, in the order of its file."""
        return _as_lines([self.client_items[n] for n in sorted(positions)])


@contextmanager
def open_own_sets(
    server_set: Path, client_set: Path, read: Callable[[Path], Iterator[list[str]]] = read_items
) -> Iterator[OwnSets]:
    """The copies are private files without a name, so not even `kill -9` leaves them behind."""
    with scratch_file() as server_copy, scratch_file() as client_copy:
        client_items = _distinct(client_set, read(client_set))
        append(client_copy, _as_lines(client_items))
        unmatched, server_lines = set(client_items), 0
        for batch in read(server_set):
            unmatched.difference_update(batch)
            server_lines += len(batch)
            append(server_copy, _as_lines(batch))
        truth = {position for position, item in enumerate(client_items) if item not in unmatched}
        yield OwnSets(Files(path_of(server_copy), path_of(client_copy)), server_lines, client_items, truth)


def _distinct(path: Path, batches: Iterator[list[str]]) -> list[str]:
    items: dict[str, None] = {}
    for batch in batches:
        items |= dict.fromkeys(batch)
        if len(items) > MAX_CLIENT_ITEMS:
            raise UsageError(f"{path} holds more than {MAX_CLIENT_ITEMS} items, which is the most for a client")
    return list(items)


def _as_lines(items: list[str]) -> bytes:
    return "\n".join([*items, ""]).encode()
