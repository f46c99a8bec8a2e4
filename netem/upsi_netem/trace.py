"""Mahimahi traces. Each line is a time in ms at which one packet may leave; after the last, the trace starts again."""

import codecs
import math
from dataclasses import dataclass, field
from pathlib import Path

PACKET_BYTES = 1500

_MAX_FILE_BYTES = 32 << 20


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


def read_trace(path: Path) -> Trace:
    """Raises ValueError, which names the file and the line."""
    try:
        with path.open("rb") as file:
            data = file.read(_MAX_FILE_BYTES + 1)
    except OSError as error:
        raise ValueError(f"cannot read the trace {path}: {error.strerror}") from error
    if len(data) > _MAX_FILE_BYTES:
        raise ValueError(f"the trace {path} is larger than {_MAX_FILE_BYTES >> 20} MiB")
    times: list[int] = []
    for number, line in enumerate(map(bytes.strip, data.removeprefix(codecs.BOM_UTF8).rstrip().splitlines()), start=1):
        if not line.isdigit() or len(line) > 9:
            raise ValueError(f"{path}, line {number}: expected a time in whole milliseconds, below 10^9")
        if times and int(line) < times[-1]:
            raise ValueError(f"{path}, line {number}: the times must not decrease")
        times.append(int(line))
    if not times or times[-1] == 0:
        raise ValueError(f"the trace {path} must last at least a millisecond")
    return Trace(path.name, tuple(times))
