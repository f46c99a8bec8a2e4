"""Whether the generator, and not a server, was the limit of a load."""

from collections.abc import Sequence, Set
from dataclasses import dataclass

from upsi_bench.parties.native.replies import LoadDone

# Cores that are busy for this share of the time count as saturated.
_BUSY = 0.85
# Other programs may take the cores too. The generator lacks them if it waits for this share of the time.
_STARVED_SHARE = 0.25
# Arrivals are late if their delay is this share of their latency, and more than the scheduler's usual.
_LATE_SHARE, _LATE_SECONDS = 0.1, 0.02


@dataclass(frozen=True)
class CpuUse:
    generator_cores: Set[int]
    # For each server.
    server_cores: Sequence[Set[int]]
    server_seconds: Sequence[float]
    server_threads: int
    on_one_machine: bool


def generator_limit(done: LoadDone, use: CpuUse, is_open_loop: bool) -> str:
    """How the generator held the load back; empty if it did not."""
    servers = list(zip(use.server_cores, use.server_seconds, strict=True))
    busiest = max(seconds / min(use.server_threads, len(cores)) for cores, seconds in servers) / done.seconds
    # Two servers may have to share their cores.
    together = sum(use.server_seconds) / len(set().union(*use.server_cores)) / done.seconds
    if max(busiest, together) >= _BUSY:
        return ""
    idle = f", and the server was busy for {busiest:.0%} of the time"
    shared = sum(seconds * len(cores & use.generator_cores) / len(cores) for cores, seconds in servers)
    left = len(use.generator_cores) * done.seconds - (shared if use.on_one_machine else 0)
    if done.generator_cpu_seconds >= _BUSY * left:
        return f"it used all the CPU time that it could get{idle}"
    latencies = done.mean_latency * done.discoveries
    if done.seconds_without_core > _STARVED_SHARE * max(latencies, done.seconds):
        return f"its threads had to wait for a core{idle}"
    if is_open_loop and done.p99_delay > max(_LATE_SHARE * done.p99_latency, _LATE_SECONDS):
        return f"it began arrivals {done.p99_delay:.2g} s late (p99){idle}"
    if not is_open_loop and done.own_seconds > latencies / 2 > 0:
        return f"its clients' own work was {done.own_seconds / latencies:.0%} of their latency{idle}"
    return ""
