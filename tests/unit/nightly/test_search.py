"""The sequential sampling and the bisection, on made-up times."""

import math
import random
from types import SimpleNamespace

import pytest

from upsi_bench.nightly.bisect import bisect
from upsi_bench.nightly.judge import Outcome
from upsi_bench.nightly.night import _rows, has_passed
from upsi_bench.nightly.sampling import LOOKS, CaseAcrossBuilds, sample_until_decided

COMMITS = list("abcdefghijklmnop")


class MadeUp:
    def __init__(self, record, level, noise, turns, seed):
        self.record, self._level, self._noise, self._turns = record, level, noise, turns
        self._generator = random.Random(seed)
        record.phases = {}

    def sample(self):
        self._turns.append(self)
        self.record.total.seconds.append(self._level * self._generator.lognormvariate(0, self._noise))


def contest(timed, name, level, noise, turns):
    sides = {"head": MadeUp(timed([]), level, noise, turns, 1), "base": MadeUp(timed([]), 1, noise, turns, 2)}
    return CaseAcrossBuilds(name, sides)


def test_only_open_cases_get_more_samples_and_the_order_is_random(timed):
    turns = []
    contests = [contest(timed, *each, turns) for each in (("calm", 1, 0.005), ("noisy", 1, 0.1), ("slow", 1.1, 0.1))]
    calm, noisy, slow = sample_until_decided(contests, math.inf, lambda *_: None)
    assert (calm.verdict, noisy.verdict, slow.verdict) == ("same", "same", "slower")
    assert calm.samples == LOOKS[0]
    assert noisy.samples in LOOKS[1:]
    pairs = set(zip(turns[::2], turns[1::2], strict=True))
    assert pairs >= {tuple(contests[1].series.values())[::way] for way in (1, -1)}
    assert {frozenset(pair) for pair in pairs} == {frozenset(each.series.values()) for each in contests}


def test_past_the_deadline_a_case_is_still_sampled_and_stays_open(timed):
    (outcome,) = sample_until_decided([contest(timed, "noisy", 1, 0.1, [])], -math.inf, lambda *_: None)
    assert (outcome.verdict, outcome.samples, outcome.paired) == ("inconclusive", 2, True)


def test_the_history_gets_a_row_for_each_phase_of_the_total_that_is_gated(timed):
    record = timed([1, 1])
    record.phases["online"].seconds = [0.002, 0.002]
    slower = Outcome("x", "slower", measure="online", ratio=1.5, against="base")
    rows = _rows(CaseAcrossBuilds("x", {"head": SimpleNamespace(record=record)}), [slower])
    assert {row.measure: row.ratio for row in rows} == {"total": None, "server_setup": None, "online": 1.5}


def prober(first_bad, probed, broken=""):
    def probe(commit, cases):
        probed.append(commit)
        verdicts = {case: "slower" if commit >= first_bad[case] else "same" for case in cases}
        return {} if commit in broken else {case: Outcome(case, verdict) for case, verdict in verdicts.items()}

    return probe


@pytest.mark.parametrize("planted", COMMITS)
def test_bisection_takes_four_steps_among_sixteen(planted):
    probed = []
    assert bisect(COMMITS, [Outcome("x", "slower")], prober({"x": planted}, probed)) == {"x": (planted,)}
    assert len(probed) == 4


def test_cases_have_their_own_culprits_and_a_broken_commit_widens_the_answer():
    regressions = [Outcome("x", "slower"), Outcome("y", "slower")]
    found = bisect(COMMITS, regressions, prober({"x": "c", "y": "i"}, [], broken="h"))
    assert found == {"x": ("c",), "y": ("h", "i")}


def test_an_inconclusive_night_moves_the_base_only_if_it_rules_out_ten_percent():
    assert has_passed([Outcome("x", "same"), Outcome("y", "inconclusive", ci_high=1.06)])
    for outcomes in ([Outcome("y", "inconclusive", ci_high=1.2)], [Outcome("y", "inconclusive")], []):
        assert not has_passed(outcomes)
