"""Builds that take turns on the same cases until each comparison is decided."""

import random
import secrets
import time
from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace

from upsi_bench.measure.series import Series
from upsi_bench.nightly.judge import PAIRING_KEY, Outcome, judge

# The numbers of samples at which a case is judged. Each look gets an equal share of the error rate.
LOOKS = (10, 20, 40, 80, 160, 320)
HEAD = "head"
# Even after the deadline a case gets this many samples, so that its result and its bytes are checked.
_LEAST_SAMPLES = 2


@dataclass(frozen=True)
class CaseAcrossBuilds:
    """One case, under the head and under each build that it is compared with. None where a build lacks the case."""

    name: str
    series: Mapping[str, Series | None]


def sample_until_decided(
    cases: list[CaseAcrossBuilds], deadline: float, on_look: Callable[[int, int], None]
) -> list[Outcome]:
    """An outcome for each case and each build but the head; with the head alone, one for each case.

    At `deadline`, on the monotonic clock, the look that is under way is taken with the samples so far. Before each
    look, `on_look` is called with the number of samples and of open cases.
    """
    pairing = secrets.token_hex(8)
    for series in (each for case in cases for each in case.series.values() if each):
        setattr(series.record, PAIRING_KEY, pairing)
    others: dict[str, list[str | None]] = {
        case.name: [side for side in case.series if side != HEAD] or [None] for case in cases
    }
    comparisons = sum(map(len, others.values()))
    outcomes: dict[tuple[str, str | None], Outcome] = {}
    taken, undecided = 0, list(cases)
    for look in LOOKS:
        on_look(look, len(undecided))
        while taken < look and (taken < _LEAST_SAMPLES or time.monotonic() < deadline):
            # A case's builds run back to back, so that they see the same machine load. Their order is random, so
            # that neither always finds the caches as the other left them.
            for case in random.sample(undecided, len(undecided)):
                sides = [HEAD, *filter(None, others[case.name])]
                for series in filter(None, map(case.series.get, random.sample(sides, len(sides)))):
                    if series.record.status != "failed":
                        series.sample()
            taken += 1
        for case in undecided:
            records = {side: series.record for side, series in case.series.items() if series}
            for other in others[case.name]:
                outcome = judge(case.name, records.get(other or ""), records.get(HEAD), comparisons, len(LOOKS))
                outcomes[case.name, other] = replace(outcome, against=other)
            others[case.name] = [other for other in others[case.name] if _is_open(outcomes[case.name, other])]
        undecided = [case for case in undecided if others[case.name]]
        if not undecided or time.monotonic() >= deadline:
            break
    return list(outcomes.values())


def _is_open(outcome: Outcome) -> bool:
    """More samples cannot help times that are not compared."""
    return outcome.verdict == "inconclusive" and outcome.ratio is not None
