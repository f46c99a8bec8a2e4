"""Mahimahi traces. Each line is a time in ms at which one packet may leave; after the last, the trace starts again."""

import math
from dataclasses import dataclass, field

PACKET_BYTES = 1500


@dataclass(frozen=True)
class Trace:
    name: str
    times_ms: tuple[int, ...] = field(repr=False)

    @property
    def mean_mbit(self) -> float:
        return len(self.times_ms) * PACKET_BYTES * 8 / self.times_ms[-1] / 1000

    def floor_seconds(self, size: int) -> float:
        """The time that `size` bytes need where the trace is at its best."""
        times, period = self.times_ms, self.times_ms[-1]
        laps, gaps = divmod(max(math.ceil(size / PACKET_BYTES) - 1, 0), len(times))
        ends = [*times[gaps:], *(time + period for time in times[:gaps])]
        return (laps * period + min(end - start for start, end in zip(times, ends, strict=True))) / 1000


def parse_trace(name: str, text: str) -> Trace:
    """Raises ValueError, which names the line."""
    times: list[int] = []
    for number, line in enumerate(map(str.strip, text.split("\n")), start=1):
        if not line:
            continue
        if not (line.isascii() and line.isdigit()) or len(line) > 9:
            raise ValueError(f"line {number}: expected a time in whole milliseconds, below 10^9")
        if times and int(line) < times[-1]:
            raise ValueError(f"line {number}: the times must not decrease")
        times.append(int(line))
    if not times or times[-1] == 0:
        raise ValueError("the trace must last at least a millisecond")
    return Trace(name, tuple(times))
