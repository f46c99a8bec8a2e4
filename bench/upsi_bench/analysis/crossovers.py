"""Where one line of a plot overtakes another."""

import itertools
import math
from collections.abc import Iterator
from dataclasses import dataclass

from upsi_bench.analysis.findings import Filled
from upsi_bench.analysis.lines import Line, lines_of
from upsi_bench.analysis.results import same_hardware
from upsi_bench.analysis.values import Value
from upsi_bench.model.metrics import METRICS


@dataclass(frozen=True)
class Crossover:
    panel: str
    # The line that is the lower one from here on, and the one that was before.
    lower: str
    higher: str
    # The nearest sizes on either side at which the lines' intervals are apart.
    between: tuple[int, int]
    # Where the lines through the means cross.
    size: float
    value: float


@dataclass(frozen=True)
class _Pair:
    """Two lines at one size."""

    size: int
    first_mean: float
    # The logarithm of the first mean over the second.
    gap: float
    is_apart: bool


def crossovers(filled: Filled) -> list[Crossover]:
    """Of a table that asks for them: those of each two lines of a panel that share either their column or rows."""
    if not filled.table.crossovers or filled.table.plot_over in (None, "row"):
        return []
    found = [
        crossover
        for one, other in itertools.combinations(lines_of(filled), 2)
        if one.panel == other.panel and (one.column == other.column or one.rows == other.rows)
        for crossover in _crossings(one, other)
    ]
    return sorted(found, key=lambda crossover: (crossover.panel, crossover.size))


def _crossings(one: Line, other: Line) -> Iterator[Crossover]:
    theirs = dict(other.points)
    pairs = [
        _Pair(size, value.ours.mean, math.log(value.ours.mean / rival.ours.mean), _are_apart(value, rival))
        for size, value in one.points
        if value.ours and value.ours.mean and (rival := theirs.get(size)) and rival.ours and rival.ours.mean
    ]
    for start, end in itertools.pairwise(at for at, pair in enumerate(pairs) if pair.is_apart):
        one_wins = pairs[start].gap > 0
        if one_wins == (pairs[end].gap > 0):
            continue
        before, after = next(each for each in itertools.pairwise(pairs[start:]) if (each[1].gap > 0) != one_wins)
        # Between two sizes, a line is straight on logarithmic axes.
        share = before.gap / (before.gap - after.gap)
        lower, higher = (one, other) if one_wins else (other, one)
        yield Crossover(
            one.panel,
            lower.label,
            higher.label,
            between=(pairs[start].size, pairs[end].size),
            size=before.size * (after.size / before.size) ** share,
            value=before.first_mean * (after.first_mean / before.first_mean) ** share,
        )


def _are_apart(one: Value, other: Value) -> bool:
    if not (one.bounds and other.bounds) or one.distortions or other.distortions:
        return False
    if not (METRICS[one.cell.metric].exact or same_hardware([*one.records, *other.records])):
        return False
    return one.bounds[1] < other.bounds[0] or other.bounds[1] < one.bounds[0]
