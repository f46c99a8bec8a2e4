import math
import random
from collections import Counter

import pytest
from scipy import stats

from upsi_bench.nightly.judge import judge
from upsi_bench.nightly.ratios import log_ratio


def noisy(level, count=30, noise=0.01, seed=0):
    generator = random.Random(seed)
    return [level * generator.lognormvariate(0, noise) for _ in range(count)]


def test_independent_samples_get_yuens_interval():
    old, new = noisy(1, 11, 0.1), noisy(1.2, 17, 0.3, seed=1)
    expected = stats.ttest_ind(*([math.log(x) for x in each] for each in (new, old)), equal_var=False, trim=0.2)
    assert log_ratio(old, new, paired=False).bounds(0.025) == pytest.approx(tuple(expected.confidence_interval()))


@pytest.mark.parametrize(
    ("level", "noise", "verdict"),
    [(1, 0.01, "same"), (1.02, 0.01, "same"), (1.1, 0.01, "slower"), (0.9, 0.01, "faster"), (1, 0.3, "inconclusive")],
)
def test_each_verdict_has_its_ratio_and_interval(timed, level, noise, verdict):
    outcome = judge("case", timed(noisy(1, noise=noise)), timed(noisy(level, noise=noise, seed=1)), cases=10)
    assert outcome.verdict == verdict
    assert outcome.ci_low < outcome.ratio < outcome.ci_high
    assert outcome.ratio == pytest.approx(level, rel=noise)


def test_pairs_cancel_a_drift_but_only_within_one_run(timed):
    drift = noisy(1, noise=0.5)
    slower = [a * b for a, b in zip(drift, noisy(1.1, seed=1), strict=True)]
    assert judge("", timed(drift, interleaved="a"), timed(slower, interleaved="a"), 1).verdict == "slower"
    assert judge("", timed(drift, interleaved="a"), timed(slower, interleaved="b"), 1).verdict == "inconclusive"


def test_many_cases_do_not_bring_many_false_alarms(timed):
    pairs = [(timed(noisy(1, 8, 0.2, seed)), timed(noisy(1, 8, 0.2, 1000 + seed))) for seed in range(300)]
    alarms = {cases: Counter(judge("", *pair, cases).verdict for pair in pairs)["slower"] for cases in (1, 300)}
    assert alarms[1] > 0
    assert alarms[300] == 0


def test_a_slow_server_setup_shows_though_the_total_is_the_same(timed):
    old, new = timed(noisy(1)), timed(noisy(1, seed=1))
    old.phases["server_setup"].seconds, new.phases["server_setup"].seconds = noisy(1), noisy(1.1, seed=1)
    outcome = judge("", old, new, 1)
    assert (outcome.verdict, outcome.measure) == ("slower", "server_setup")


def with_phase(timed, name, seconds, factor):
    """Two records of about 1 s in all, of which the newer has one phase that takes `factor` times as long."""
    records = timed(noisy(1)), timed(noisy(1 + seconds * (factor - 1) * (name != "server_setup"), seed=1))
    for seed, (record, level) in enumerate(zip(records, (seconds, seconds * factor), strict=True)):
        record.phases[name].seconds = noisy(level, noise=0.03, seed=2 + seed)
    return records


@pytest.mark.parametrize(
    ("name", "seconds", "factor", "verdict"),
    [
        ("online", 0.002, 1.5, "slower"),
        ("online", 0.002, 1.15, "same"),
        ("online", 0.0005, 1.5, "same"),
        ("base", 0.02, 0.6, "faster"),
        ("setup", 0.1, 1.15, "slower"),
        ("setup", 0.1, 1.05, "same"),
        ("server_setup", 0.002, 1.5, "slower"),
    ],
)
def test_each_phase_that_is_long_enough_is_gated_with_its_margin(timed, name, seconds, factor, verdict):
    outcome = judge("", *with_phase(timed, name, seconds, factor), cases=70)
    assert (outcome.verdict, outcome.measure) == (verdict, "total" if verdict == "same" else name)


def test_a_large_doubt_about_the_total_is_not_hidden_by_a_wider_interval_of_a_short_phase(timed):
    old, new = timed(noisy(1, 10, 0.3)), timed(noisy(1, 10, 0.3))
    old.phases["online"].seconds = new.phases["online"].seconds = noisy(0.002, 10, 0.7)
    outcome = judge("", old, new, 1)
    assert (outcome.verdict, outcome.measure, outcome.is_tolerable) == ("inconclusive", "total", False)
    old.total.seconds = new.total.seconds = noisy(1, 10)
    short = judge("", old, new, 1)
    assert (short.verdict, short.measure, short.is_tolerable) == ("inconclusive", "online", True)
    assert short.ci_high > outcome.ci_high


def test_the_times_of_a_disturbed_record_are_not_compared(timed):
    outcome = judge("", timed(noisy(1)), timed(noisy(2), flags=["disturbed"]), 1)
    assert (outcome.verdict, outcome.ratio) == ("inconclusive", None)
    assert "flagged disturbed" in outcome.note


@pytest.mark.parametrize("key", ["to_client", "to_server", "between_servers", "rounds"])
def test_one_more_in_one_sample_is_a_regression_whatever_the_time(timed, key):
    old, new = timed(noisy(1)), timed(noisy(0.5))
    getattr(new.phases["setup"], key)[3] += 1
    outcome = judge("", old, new, 1)
    assert (outcome.verdict, outcome.larger) == ("slower", True)
    assert "(+1)" in outcome.note


def test_a_random_size_may_move_within_its_bound(timed):
    def sized(level, seed):
        record = timed(noisy(1, seed=seed))
        record.phases["setup"].to_client = list(map(round, noisy(level, noise=0.001, seed=seed)))
        return record

    assert judge("", sized(1e6, 0), sized(1.003e6, 1), 1).verdict == "same"
    assert judge("", sized(1e6, 0), sized(1.01e6, 1), 1).verdict == "slower"


@pytest.mark.parametrize(("key", "value"), [("cpu", "Z80"), ("code_path", "other"), ("fingerprint", "0123")])
def test_times_of_other_hardware_are_not_compared_but_bytes_are(timed, key, value):
    old, new = timed(noisy(1)), timed(noisy(2))
    setattr(new.client, key, value)
    outcome = judge("", old, new, 1)
    assert (outcome.verdict, outcome.ratio) == ("inconclusive", None)
    assert value in outcome.note
    new.phases["online"].to_server[0] += 1
    assert judge("", old, new, 1).verdict == "slower"


def test_times_of_another_shaper_are_not_compared(timed):
    assert "the shaper was None and is tc" in judge("", timed(noisy(1)), timed(noisy(2), shaper="tc"), 1).note
