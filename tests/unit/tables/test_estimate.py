import math
import random
from types import SimpleNamespace

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from upsi_bench.analysis.estimate import estimate
from upsi_bench.analysis.fits import bound, extrapolate
from upsi_bench.model.record import Planning
from upsi_bench.schedule.precision import MOST_SAMPLES, Reading, more_samples, samples_needed


def test_one_sample_has_no_interval():
    assert estimate([2.0]).interval is None
    assert extrapolate([1, 2, 4], [[1.0], [2.0], [4.0]], 8).estimate.interval is None


def test_three_samples_get_students_wide_interval():
    half = 4.3027 / 3**0.5  # From a table of t, for two degrees of freedom.
    assert estimate([9.0, 10.0, 11.0]).interval == pytest.approx((10 - half, 10 + half), abs=1e-3)


def test_the_interval_covers_the_true_mean_as_often_as_it_says():
    generator = random.Random(1)
    intervals = [estimate([generator.gauss(10, 1) for _ in range(3)]).interval for _ in range(2000)]
    assert sum(low <= 10 <= high for low, high in intervals) / 2000 == pytest.approx(0.95, abs=0.015)


def test_a_line_is_found_again():
    sizes = [2**20, 2**22, 2**24]
    fitted = extrapolate(sizes, [[0.5 + 1e-7 * size] for size in sizes], 2**28)
    assert fitted.estimate.mean == pytest.approx(0.5 + 1e-7 * 2**28)
    assert fitted.left_out_error == pytest.approx(0, abs=1e-9)


def test_a_bend_shows_in_the_error_and_widens_the_interval():
    fitted = extrapolate([1, 2, 4], [[1.0, 1.0], [2.0, 2.0], [8.0, 8.0]], 100)
    assert fitted.left_out_error == pytest.approx(-0.5)
    assert fitted.estimate.low < 0.5 * fitted.estimate.mean < 1.5 * fitted.estimate.mean < fitted.estimate.high


@settings(max_examples=60, derandomize=True, deadline=None, database=None)
@given(st.lists(st.lists(st.integers(0, 10**6), min_size=2, max_size=4), min_size=3, max_size=3))
def test_no_noise_makes_an_extrapolation_negative(microseconds):
    fitted = extrapolate([1, 4, 16], [[n / 1e6 for n in size] for size in microseconds], 2**28).estimate
    assert 0 <= fitted.interval[0] <= fitted.mean <= fitted.interval[1]


def test_the_growth_alone_lacks_the_constant():
    fitted = extrapolate([1, 2, 3], [[12, 12], [14, 14], [16, 16]], 100, growth_only=True)
    assert fitted.estimate.mean == pytest.approx(200)


def test_the_interval_of_a_time_widens_with_the_distance():
    near, far = (extrapolate([1, 2, 4], [[1, 1], [2, 2], [4, 4]], size).estimate for size in (8, 8192))
    assert 1.03 < near.high / near.mean < far.high / far.mean


@pytest.mark.parametrize(
    "law", [lambda n: 5 + n, lambda n: n**0.5 + 3, lambda n: n + n**1.3 / 100, math.log2, lambda _: 7]
)
def test_a_bound_stays_under_sums_of_powers_and_a_logarithm(law):
    found, _ = bound([2**8, 2**10], [estimate([law(2**bits)] * 2) for bits in (8, 10)], 2**20, is_exact=False)
    assert found.is_bound
    assert 0.9 * law(2**10) < found.mean <= law(2**20)


def reading(samples, name="a", seconds_each=1, pilot_samples=0):
    planning = Planning(seconds=seconds_each * len(samples), pilot_samples=pilot_samples)
    return Reading(SimpleNamespace(id=name, samples=len(samples), planning=planning), samples)


def test_more_samples_for_precision_keep_the_coverage():
    generator, found = random.Random(2), []
    for _ in range(2000):
        samples = [generator.gauss(10, 0.4) for _ in range(3)]
        for _ in range(2):
            (needed,) = samples_needed([reading(samples, pilot_samples=3)], 0.05)
            samples += [generator.gauss(10, 0.4) for _ in range(needed - len(samples))]
        found.append(estimate(samples, pilot_samples=3))
    assert sum(each.low <= 10 <= each.high for each in found) / 2000 == pytest.approx(0.95, abs=0.015)
    assert sum(each.high <= 1.053 * each.mean for each in found) / 2000 > 0.95


def test_a_small_noisy_part_of_a_sum_gets_no_more_samples():
    large, small = reading([99.9, 100, 100.1]), reading([0.5, 1, 1.5], "b")
    assert samples_needed([large, small], 0.05) == [3, 3]
    assert samples_needed([small], 0.05)[0] > MOST_SAMPLES


def test_the_cheapest_cells_get_their_samples_first_and_the_hopeless_last():
    cheap, dear = reading([9.7, 10, 10.3], "cheap"), reading([9.7, 10, 10.3], "dear", seconds_each=50)
    cells = [[reading([1, 5, 9], "hopeless", seconds_each=2)], [dear], [cheap]]

    def granted(seconds, with_unreachable=True):
        return {record.id: count for record, count in more_samples(cells, 0.05, seconds, with_unreachable)}

    assert granted(10) == {"cheap": 7}
    assert granted(210) == {"cheap": 7, "dear": 7}
    assert granted(210 + 2 * MOST_SAMPLES) == {"cheap": 7, "dear": 7, "hopeless": MOST_SAMPLES}
    assert granted(210 + 2 * MOST_SAMPLES, with_unreachable=False) == {"cheap": 7, "dear": 7}


def test_a_size_with_one_sample_leaves_a_line_its_interval():
    found = extrapolate([1, 4, 16], [[0.9, 1, 1.1], [3.9, 4, 4.1], [17]], 64).estimate
    assert (found.n, found.low < 64 < found.high) == (3, True)
    assert extrapolate([1, 4, 16], [[1], [4], [17]], 64).estimate.interval is None
