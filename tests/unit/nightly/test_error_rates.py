"""Whole nights of made-up times, through the gate's real looks and stopping rule."""

import math
import random
from collections import Counter

import pytest

from upsi_bench.model.record import Phase
from upsi_bench.nightly.judge import ERROR_RATE, judge
from upsi_bench.nightly.sampling import CaseAcrossBuilds, sample_until_decided

# Each phase's seconds, and the standard deviation of their logarithm. The online phase is as short as Checklist's.
PHASES = {"server_setup": (0.03, 0.04), "base": (0.06, 0.06), "setup": (0.02, 0.15), "online": (0.002, 0.2)}
# One sample in 50 of each phase takes three times as long.
STALL_RATE, STALL = 0.02, 3


class MadeUp:
    def __init__(self, record, generator, phases=PHASES):
        self.record, self._generator, self._phases = record, generator, phases
        record.phases = {name: Phase() for name in phases}

    def sample(self):
        for name, (level, noise) in self._phases.items():
            stall = STALL if self._generator.random() < STALL_RATE else 1
            self.record.phases[name].seconds.append(level * stall * self._generator.lognormvariate(0, noise))
        self.record.total.seconds.append(sum(self.record.phases[name].seconds[-1] for name in list(PHASES)[1:]))


@pytest.fixture
def nights(timed):
    def run(count, cases, head=PHASES):
        def contest(night, case):
            sides = {"head": head, "base": PHASES}
            seeded = {side: random.Random(f"{night} {case} {side}") for side in sides}
            return CaseAcrossBuilds(str(case), {side: MadeUp(timed([]), seeded[side], sides[side]) for side in sides})

        return [
            sample_until_decided([contest(night, n) for n in range(cases)], math.inf, lambda *_: None)
            for night in range(count)
        ]

    return run


def has_alarm(outcomes):
    return any(outcome.verdict in ("slower", "faster") for outcome in outcomes)


def test_nights_without_a_change_keep_the_false_alarm_rate_and_are_decided(nights):
    results = nights(100, cases=2)
    assert sum(map(has_alarm, results)) <= ERROR_RATE * len(results)
    verdicts = Counter(outcome.verdict for outcomes in results for outcome in outcomes)
    assert verdicts["inconclusive"] <= 0.02 * verdicts.total()


def test_an_online_phase_that_takes_50_percent_longer_is_caught_though_the_total_moves_by_1_percent(nights):
    level, noise = PHASES["online"]
    found = Counter((o.verdict, o.measure) for (o,) in nights(40, 1, head=PHASES | {"online": (1.5 * level, noise)}))
    assert found == {("slower", "online"): 40}


def test_the_false_alarm_rate_holds_where_the_noise_exceeds_every_margin(timed):
    """Only the division of the error rate among the five times keeps the alarms rare here."""
    generator, wild = random.Random(0), {name: (level, 1.0) for name, (level, _) in PHASES.items()}

    def record():
        series = MadeUp(timed([]), generator, wild)
        for _ in range(10):
            series.sample()
        return series.record

    assert sum(has_alarm([judge("", record(), record(), cases=1)]) for _ in range(500)) <= ERROR_RATE * 500
