"""A user's own sets: clean copies for the parties, the true intersection, and the file of matches."""

import os
import tempfile
from collections.abc import Callable, Iterator, Set
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import IO

from upsi_bench.errors import UsageError
from upsi_bench.runner.items import read_items
from upsi_bench.runner.sample import Files
from upsi_bench.store import write_atomically

# As in upsi-party.
MAX_CLIENT_ITEMS = 1 << 24


@dataclass(frozen=True)
class OwnSets:
    files: Files
    # Duplicates included: the server's set is never held here, so only the server can count distinct items.
    server_lines: int
    client_items: list[str]
    truth: Set[int]

    def write_matches(self, path: Path, positions: list[int]) -> None:
        write_atomically(path.resolve(), _as_lines([self.client_items[n] for n in sorted(positions)]), mode=0o600)


@contextmanager
def open_own_sets(
    server_set: Path, client_set: Path, read: Callable[[Path], Iterator[list[str]]] = read_items
) -> Iterator[OwnSets]:
    """The copies are private files without a name, so not even `kill -9` leaves them behind."""
    with tempfile.TemporaryFile() as server_copy, tempfile.TemporaryFile() as client_copy:
        client_items = _distinct(client_set, read(client_set))
        client_copy.write(_as_lines(client_items))
        unmatched, server_lines = set(client_items), 0
        for batch in read(server_set):
            unmatched.difference_update(batch)
            server_lines += len(batch)
            server_copy.write(_as_lines(batch))
        truth = {position for position, item in enumerate(client_items) if item not in unmatched}
        yield OwnSets(Files(_share(server_copy), _share(client_copy)), server_lines, client_items, truth)


def check_matches_path(path: Path, inputs: list[Path]) -> None:
    """Refuses now what would otherwise fail, or destroy an input, after the run."""
    target = path.resolve()
    if path.exists() and not path.is_file():
        problem = "it is not a regular file"
    elif any(path.exists() and other.exists() and path.samefile(other) for other in inputs):
        problem = "it is one of the input files"
    elif not target.parent.is_dir():
        problem = "its folder does not exist"
    else:
        try:
            tempfile.TemporaryFile(dir=target.parent).close()
        except OSError as error:
            problem = str(error.strerror)
        else:
            return
    raise UsageError(f"cannot write the matches to {path}: {problem}")


def _distinct(path: Path, batches: Iterator[list[str]]) -> list[str]:
    items: dict[str, None] = {}
    for batch in batches:
        items |= dict.fromkeys(batch)
        if len(items) > MAX_CLIENT_ITEMS:
            raise UsageError(f"{path} holds more than {MAX_CLIENT_ITEMS} items, which is the most for a client")
    return list(items)


def _as_lines(items: list[str]) -> bytes:
    return "\n".join([*items, ""]).encode()


def _share(file: IO[bytes]) -> Path:
    file.flush()
    return Path(f"/proc/{os.getpid()}/fd/{file.fileno()}")
