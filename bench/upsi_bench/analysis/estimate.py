"""The estimator, its interval, and the model that carries both to a size that was not run."""

import math
import statistics
from collections.abc import Sequence
from dataclasses import dataclass

from scipy import optimize, special

CONFIDENCE = 0.95


@dataclass(frozen=True)
class Estimate:
    mean: float
    n: int
    # None for one sample, which says nothing about the spread.
    interval: tuple[float, float] | None

    def at_least(self, floor: float) -> "Estimate":
        interval = self.interval and (max(self.interval[0], floor), max(self.interval[1], floor))
        return Estimate(max(self.mean, floor), self.n, interval)

    def over(self, unit: float) -> "Estimate":
        return Estimate(self.mean / unit, self.n, self.interval and (self.interval[0] / unit, self.interval[1] / unit))


def estimate(samples: Sequence[float]) -> Estimate:
    """The mean with Student's t interval, cut off at zero."""
    n, mean = len(samples), float(statistics.mean(samples))
    if n == 1:
        return Estimate(mean, n, None)
    half = float(special.stdtrit(n - 1, (1 + CONFIDENCE) / 2)) * statistics.stdev(samples) / math.sqrt(n)
    return Estimate(mean, n, (max(mean - half, 0.0), mean + half))


def ratio(over: Estimate, under: Estimate) -> Estimate | None:
    """Of two independent means, with Welch's interval on its logarithm by the delta method. None if `under` is 0."""
    if not under.mean:
        return None
    value, n = over.mean / under.mean, min(over.n, under.n)
    if not (over.interval and under.interval and over.mean):
        return Estimate(value, n, None)
    quantile = (1 + CONFIDENCE) / 2
    # Of each mean's logarithm. The upper end of an interval is never cut off.
    variances = [
        (((high / each.mean - 1) / float(special.stdtrit(each.n - 1, quantile))) ** 2, each.n - 1)
        for each, high in ((over, over.interval[1]), (under, under.interval[1]))
    ]
    if not (total := sum(variance for variance, _ in variances)):
        return Estimate(value, n, (value, value))
    freedom = total**2 / sum(variance**2 / degrees for variance, degrees in variances)
    factor = math.exp(float(special.stdtrit(freedom, quantile)) * math.sqrt(total))
    return Estimate(value, n, (value / factor, value * factor))


def summed(parts: Sequence[Estimate]) -> Estimate:
    """The ends of the intervals add up, which is never too narrow."""
    intervals = [part.interval for part in parts if part.interval]
    ends = (sum(low for low, _ in intervals), sum(high for _, high in intervals))
    n = min(part.n for part in parts)
    return Estimate(sum(part.mean for part in parts), n, ends if len(intervals) == len(parts) else None)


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


@dataclass(frozen=True)
class Extrapolation:
    estimate: Estimate
    line: LinearFit
    # By how much, as a share, a fit without the largest size misses that size.
    left_out_error: float


def extrapolate(
    sizes: Sequence[float], samples: Sequence[Sequence[float]], target: float, growth_only: bool = False
) -> Extrapolation:
    """Fits a line through the means of three or more rising sizes, and reads it at `target`.

    The i-th samples of all sizes give one independent prediction each. The interval is as wide as theirs, plus the
    error on the size left out. It cannot cover a change of regime beyond the largest size. With `growth_only`,
    the value lacks the line's constant.
    """

    def read(line: LinearFit) -> float:
        return line.per_item * target if growth_only else line.at(target)

    means = [statistics.fmean(values) for values in samples]
    line = fit_line(sizes, means)
    miss = fit_line(sizes[:-1], means[:-1]).at(sizes[-1]) - means[-1]
    error = miss / means[-1] if means[-1] else float(miss > 0)
    spread = estimate([read(fit_line(sizes, values)) for values in zip(*samples, strict=False)])
    value, interval = read(line), None
    if spread.interval:
        half = spread.interval[1] - spread.mean + abs(error) * value
        interval = (max(value - half, 0.0), value + half)
    return Extrapolation(Estimate(value, spread.n, interval), line, error)
