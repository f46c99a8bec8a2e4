"""How many samples a time needs, by Stein's two-stage rule (Annals of Mathematical Statistics, 1945).

The spread of the first samples alone decides how many are taken, and later gives the interval its width. Sampling until
an interval happens to look narrow would make it cover the mean less often than it says.
"""

import math
import statistics
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass

from scipy import special

from upsi_bench.model.record import Record

CONFIDENCE = 0.95
MOST_SAMPLES = 250


@dataclass(frozen=True)
class Reading:
    """A time in one record, with two samples or more."""

    record: Record
    samples: Sequence[float]

    @property
    def spread(self) -> float:
        """Half the width of the interval, times the root of the number of samples."""
        pilot = self.samples[: self.record.planning.pilot_samples or None]
        return float(special.stdtrit(len(pilot) - 1, (1 + CONFIDENCE) / 2)) * statistics.stdev(pilot)

    @property
    def sample_seconds(self) -> float:
        return self.record.planning.seconds / self.record.samples


def samples_needed(parts: Sequence[Reading], precision: float) -> list[int]:
    """For each part of a sum, so that its interval is within ± `precision` of its mean. They may exceed MOST_SAMPLES.

    The parts' intervals add up. The widest gets samples first, for what they cost.
    """
    allowed = precision * sum(statistics.fmean(part.samples) for part in parts)
    counts, spreads = [part.record.samples for part in parts], [part.spread for part in parts]

    def gain(n: int) -> float:
        narrowing = 1 / math.sqrt(counts[n]) - 1 / math.sqrt(counts[n] + 1)
        return spreads[n] * narrowing / max(parts[n].sample_seconds, 1e-3)

    while sum(spread / math.sqrt(count) for spread, count in zip(spreads, counts, strict=True)) > allowed:
        if not (unfinished := [n for n, count in enumerate(counts) if count <= MOST_SAMPLES and spreads[n]]):
            break
        counts[max(unfinished, key=gain)] += 1
    return counts


def more_samples(
    cells: Sequence[Sequence[Reading]], precision: float, seconds: float, with_unreachable: bool
) -> list[tuple[Record, int]]:
    """Records with the number of samples that each is to have, within that time. A cell is the sum of its readings.

    The cells that cost least come first, and those that cannot reach the precision last, if at all.
    """

    def is_unreachable(cell: list[tuple[Reading, int]]) -> bool:
        return all(count > MOST_SAMPLES for part, count in cell if part.spread)

    wanted = [list(zip(cell, samples_needed(cell, precision), strict=True)) for cell in cells]
    wanted = [cell for cell in wanted if with_unreachable or not is_unreachable(cell)]
    readers = Counter(part.record.id for cell in wanted for part, count in cell if count > part.record.samples)
    granted: dict[str, tuple[Record, int]] = {}

    def added(part: Reading, count: int) -> float:
        _, planned = granted.get(part.record.id, (part.record, part.record.samples))
        return max(min(count, MOST_SAMPLES) - planned, 0) * part.sample_seconds

    def rank(cell: list[tuple[Reading, int]]) -> tuple[bool, float]:
        shared_cost = sum(added(part, count) / max(readers[part.record.id], 1) for part, count in cell)
        return is_unreachable(cell), shared_cost

    for cell in sorted(wanted, key=rank):
        if (cost := sum(added(part, count) for part, count in cell)) <= seconds:
            seconds -= cost
            for part, count in cell:
                _, planned = granted.get(part.record.id, (part.record, part.record.samples))
                if min(count, MOST_SAMPLES) > planned:
                    granted[part.record.id] = part.record, min(count, MOST_SAMPLES)
    return list(granted.values())
