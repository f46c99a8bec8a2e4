"""The sets as an external party gets them: files of distinct items, the client's in an order that nobody can guess."""

import os
import random
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import IO

from upsi_bench.base.temporary import append, path_of, scratch_file
from upsi_bench.inputs.own_sets import OwnSets
from upsi_bench.inputs.synthetic import shared_numbers
from upsi_bench.model.case import Case

_ITEM_BYTES = 16
_LINE_BYTES = 2 * _ITEM_BYTES + 1
_BATCH_ITEMS = 1 << 16


@dataclass(frozen=True)
class SetFiles:
    server_file: Path
    client_file: Path
    server_size: int
    # For each line of the client's file, the item's position in the case's own set.
    positions: list[int]


@contextmanager
def open_sets(case: Case, own: OwnSets | None, sample: int = 0) -> Iterator[SetFiles]:
    """The sets are synthetic unless `own` is given. The files have no name, so a crash leaves none behind."""
    with scratch_file() as server, scratch_file() as client:
        if own:
            with own.server_file.open("rb") as lines:
                append(server, b"".join(distinct := dict.fromkeys(lines)))
            with own.client_file.open("rb") as lines:
                size, items = len(distinct), list(lines)
            del distinct
        else:
            size, items = case.server_size, _synthetic(case, server, sample)
        # Otherwise a party that named every second position would pass.
        positions = random.SystemRandom().sample(range(len(items)), len(items))
        append(client, b"".join(items[position] for position in positions))
        yield SetFiles(path_of(server), path_of(client), size, positions)


def _synthetic(case: Case, server: IO[bytes], sample: int) -> list[bytes]:
    """Writes the server's items and gives the client's: 128 bits each in hex, shared as in inputs/synthetic.py."""
    source = random.Random(case.seed)

    def lines(count: int) -> bytes:
        return source.randbytes(count * _ITEM_BYTES).hex("\n", _ITEM_BYTES).encode() + b"\n"

    for done in range(0, case.server_size, _BATCH_ITEMS):
        append(server, lines(min(_BATCH_ITEMS, case.server_size - done)))
    source.seed(f"{case.seed} {sample}")
    items = [lines(1) for _ in range(case.client_size)]
    for n, number in enumerate(shared_numbers(case)):
        items[2 * n] = os.pread(server.fileno(), _LINE_BYTES, number * _LINE_BYTES)
    return items
