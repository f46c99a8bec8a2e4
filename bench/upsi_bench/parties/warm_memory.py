"""Gives every sample the same cost for new memory, whatever ran before it.

A virtual machine may hand its free pages back to its host. The first write to such a page then costs about ten times
as much as one to a page that was freed a moment ago, so the first case of each size would pay for those after it.
"""

import mmap
from contextlib import suppress

from upsi_bench.parties.backend import SampleRequest

_MOST_BYTES, _MOST_BYTES_FOR_A_DATABASE = 512 << 20, 2 << 30
_ON_THIS_MACHINE = ("local", "docker")


def warm_memory_for(request: SampleRequest, resident_bytes: int = 0) -> None:
    """For those of the parties that run on this machine. Call it just before their first common phase.

    So much of each party's estimate is in memory already.
    """
    cost, testbed = request.checked.info.estimate, request.testbed
    needs = ((testbed.server, cost.server_memory), (testbed.client, cost.client_memory))
    sizes = [max(size - resident_bytes, 0) for target, size in needs if target.name in _ON_THIS_MACHINE]
    if size := sum(sizes):
        warm_memory(min(size, _MOST_BYTES))


def warm_memory_for_the_database(request: SampleRequest, resident_bytes: int = 0) -> None:
    """Call it just before a server's setup."""
    size = request.checked.info.estimate.server_memory - resident_bytes
    if size > 0 and request.checked.times_server_setup and request.testbed.server.name in _ON_THIS_MACHINE:
        warm_memory(min(size, _MOST_BYTES_FOR_A_DATABASE))


def warm_memory(size: int) -> None:
    """Writes to that many bytes and frees them. The kernel hands out the most recently freed pages first."""
    with mmap.mmap(-1, size, flags=mmap.MAP_PRIVATE) as memory:
        with suppress(OSError):  # The parties ask for huge pages too, which a kernel may lack.
            memory.madvise(mmap.MADV_HUGEPAGE)
        for offset in range(0, len(memory), mmap.PAGESIZE):
            memory[offset] = 1
