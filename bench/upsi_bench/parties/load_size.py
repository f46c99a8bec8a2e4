"""How many simulated clients a load has, and what they take."""

import math
from dataclasses import dataclass

from upsi_bench.model.load import Load

# An open loop has a thread for each discovery that may be under way. They take at most this much memory together.
_MOST_THREADS, _MOST_BYTES = 1024, 2 << 30
_FEWEST_THREADS = 8
# Its returning clients are those of one second, or this many.
_FEWEST_STORED = 16
# The buffers and the stack of one end of a connection.
CONNECTION_BYTES = 1 << 20


@dataclass(frozen=True)
class LoadSize:
    # The most discoveries that are under way at once.
    at_once: int
    # The returning clients, each of whom has one discovery before the timed ones.
    stored: int


def size_of(load: Load, discovery_bytes: int) -> LoadSize:
    """`discovery_bytes` is the memory that one more discovery takes, in all parties together."""
    if load.clients:
        return LoadSize(load.clients, load.clients if load.returning else 0)
    at_once = min(load.arrivals, _MOST_THREADS, max(_MOST_BYTES // discovery_bytes, _FEWEST_THREADS))
    wanted = max(math.ceil(load.rate * load.returning), _FEWEST_STORED)
    return LoadSize(at_once, min(at_once, wanted, math.ceil(load.arrivals * load.returning)))
