"""Finds the commit that brought each regression."""

import math
from collections.abc import Callable, Mapping, Sequence

from upsi_bench.nightly.judge import Outcome

# The outcomes of some cases at a commit, against the good commit. A commit that does not build has none.
JudgeCommit = Callable[[str, list[str]], Mapping[str, Outcome]]


def bisect(commits: Sequence[str], regressions: Sequence[Outcome], probe: JudgeCommit) -> dict[str, tuple[str, ...]]:
    """By case, its first bad commit, or several if those before the last cannot be measured.

    `commits` follow the good one, and the last is known to be bad. Cases share a probe for as long as they agree.
    """
    at_head = {outcome.case: outcome for outcome in regressions}

    def search(span: Sequence[str], cases: list[str], tried: frozenset[str]) -> dict[str, tuple[str, ...]]:
        untried = [n for n, commit in enumerate(span[:-1]) if commit not in tried]
        if not cases or not untried:
            return dict.fromkeys(cases, tuple(span))
        middle = min(untried, key=lambda n: abs(n + 1 - len(span) / 2))
        outcomes = probe(span[middle], cases)
        is_bad = {case: _is_bad(outcomes.get(case), at_head[case]) for case in cases}
        found: dict[str, tuple[str, ...]] = {}
        for answer, rest in ((True, span[: middle + 1]), (False, span[middle + 1 :]), (None, span)):
            found |= search(rest, [case for case in cases if is_bad[case] is answer], tried | {span[middle]})
        return found

    return search(commits, list(at_head), frozenset())


def _is_bad(outcome: Outcome | None, at_head: Outcome) -> bool | None:
    if outcome is None or outcome.verdict == "failed":
        return None
    if at_head.larger:
        return outcome.larger
    if outcome.verdict != "inconclusive":
        return outcome.verdict == "slower"
    # A ratio that is undecided within 4% may still lie clearly on one side of half the head's slowdown.
    halfway = math.sqrt(at_head.ratio or 1)
    return True if (outcome.ci_low or 0) > halfway else False if (outcome.ci_high or math.inf) < halfway else None
