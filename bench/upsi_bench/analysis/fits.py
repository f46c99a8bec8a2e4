"""Carries measurements at rising sizes to a size that was not run. docs/method.md gives the reasons."""

import math
import statistics
from collections.abc import Sequence
from dataclasses import dataclass

from scipy import optimize

from upsi_bench.analysis.estimate import Estimate, estimate, lower_bound

# What no smaller size can show, as shares of a time: that the machine differs between runs and TCP between short and
# long transfers, and that caches fill with each doubling.
_DRIFT, _DRIFT_OF_A_DOUBLING = 0.03, 0.02
# A count differs from its law in the rounding of its framing.
_COUNT_MARGIN = 0.001
_NEAR = 16
# Growth with a smaller exponent may be a logarithm's, which flattens.
_LEAST_EXPONENT = 0.25


@dataclass(frozen=True)
class LinearFit:
    fixed: float
    per_item: float

    def at(self, size: float) -> float:
        return self.fixed + self.per_item * size


def fit_line(sizes: Sequence[float], values: Sequence[float]) -> LinearFit:
    """Least squares with neither term negative. Unweighted, so that the largest sizes set the slope."""
    largest = max(sizes)
    (fixed, slope), _ = optimize.nnls([[1.0, size / largest] for size in sizes], list(values))
    return LinearFit(float(fixed), float(slope) / largest)


def shows_growth(sizes: Sequence[int], times: Sequence[float], target: int) -> bool:
    """Whether a line may be carried that far. A large constant hides the slope, and work that overlaps with it."""
    line = fit_line(sizes, times)
    return target <= _NEAR * sizes[-1] or line.per_item * sizes[-1] >= line.fixed


@dataclass(frozen=True)
class Extrapolation:
    estimate: Estimate
    line: LinearFit
    # By how much, as a share, a fit without the largest size misses that size.
    left_out_error: float


def extrapolate(
    sizes: Sequence[float],
    samples: Sequence[Sequence[float]],
    target: float,
    is_exact: bool = False,
    growth_only: bool = False,
    known: Sequence[float] = (),
    waiting: float = 0,
) -> Extrapolation:
    """Fits a line through the means of three or more rising sizes, and reads it at `target`.

    The i-th samples of all sizes give one prediction each, and a size's only sample counts in all of them. The interval
    is as wide as theirs, plus the error on the size left out, plus a margin that grows with the distance. With
    `growth_only`, the value lacks the line's constant. `known` is a part of the value at each size and then at
    `target`, which the line leaves out. For `waiting` seconds of the value the parties wait for the link, so full
    caches cannot lengthen those.
    """
    *known_there, known_at_target = [0.0] * (len(sizes) + 1) if growth_only or not known else known
    rests = [[value - part for value in values] for values, part in zip(samples, known_there, strict=True)]

    def read(line: LinearFit) -> float:
        return line.per_item * target if growth_only else line.at(target) + known_at_target

    means = [statistics.fmean(values) for values in rests]
    line, shorter = fit_line(sizes, means), fit_line(sizes[:-1], means[:-1])
    miss, largest = shorter.at(sizes[-1]) - means[-1], statistics.fmean(samples[-1])
    error = miss / largest if largest else float(miss > 0)
    repetitions = min((len(values) for values in rests if len(values) > 1), default=1)
    spread = estimate([read(fit_line(sizes, [each[n % len(each)] for each in rests])) for n in range(repetitions)])
    value, interval = read(line), None
    if spread.interval or is_exact:
        for_caches = _DRIFT_OF_A_DOUBLING * math.log2(target / sizes[-1]) * max(value - waiting, 0)
        margin = _COUNT_MARGIN * value if is_exact else _DRIFT * value + for_caches
        half = spread.high - spread.mean + abs(error) * value + margin
        # Whatever the noise, the work does not shrink as its size grows.
        least = 0.0 if growth_only else min(*samples[-1], value)
        interval = (max(value - half, least), value + half)
    return Extrapolation(Estimate(value, spread.n, interval), line, error)


def by_formula(measured: Estimate, expected: float, expected_at_target: float) -> Estimate:
    """The formula's value, with what the formula missed at the measured size. That may also grow in proportion."""
    value = max(expected_at_target + measured.mean - expected, 0)
    ends = [value, *(end * expected_at_target / expected for end in (measured.low, measured.high) if expected)]
    return Estimate(value, measured.n, (min(ends) * (1 - _COUNT_MARGIN), max(ends) * (1 + _COUNT_MARGIN)))


def bound(sizes: Sequence[int], values: Sequence[Estimate], target: int, is_exact: bool) -> tuple[Estimate, float]:
    """A lower bound for a value that grows by an unknown law, and the exponent with which it takes it to grow.

    A sum of powers of the size is convex on logarithmic axes, and more so where it outgrows caches. So the line
    through its two largest points stays below it. The line is the flattest that their intervals allow, and at most
    linear.
    """
    top, exponent = values[-1], 0.0
    if len(values) > 1 and top.low > values[-2].high > 0:
        exponent = min(math.log(top.low / values[-2].high) / math.log(sizes[-1] / sizes[-2]), 1)
        exponent *= exponent >= _LEAST_EXPONENT
    low = top.low * (target / sizes[-1]) ** exponent * (1 if is_exact else 1 - _DRIFT)
    return lower_bound(low, top.n, is_exact or top.interval is not None), exponent
