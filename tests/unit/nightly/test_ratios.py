import math
import random

import numpy as np
import pytest
from scipy.stats import ttest_ind

from upsi_bench.nightly.ratios import log_ratio


@pytest.mark.parametrize(("old_count", "new_count"), [(2, 3), (10, 10), (17, 40)])
def test_independent_samples_get_yuens_test_as_scipy_has_it(old_count, new_count):
    source = random.Random(0)
    old = [source.lognormvariate(0, 0.1) for _ in range(old_count)]
    new = [source.lognormvariate(0.1, 0.3) for _ in range(new_count)]
    ours, theirs = log_ratio(old, new, paired=False), ttest_ind(np.log(new), np.log(old), equal_var=False, trim=0.2)
    assert (ours.estimate / ours.error, ours.freedom) == pytest.approx((theirs.statistic, theirs.df))
    assert ours.bounds(0.025) == pytest.approx(tuple(theirs.confidence_interval()))


def test_pairs_cancel_what_both_sides_share():
    old = [1, 5, 2, 9, 3]
    ratio = log_ratio(old, [2 * seconds for seconds in old], paired=True)
    assert ratio.bounds(0.025) == pytest.approx((math.log(2), math.log(2)))
