"""One night: the head against the last commit that passed, and against the pinned commit."""

import hashlib
import re
import time
from collections.abc import Mapping, Sequence
from contextlib import ExitStack
from dataclasses import dataclass, replace
from datetime import UTC, datetime
from functools import partial
from pathlib import Path
from statistics import median, median_low

from upsi_bench.base.errors import UsageError
from upsi_bench.base.terminal import say
from upsi_bench.model.case import Case
from upsi_bench.model.metrics import CLIENT_PHASES
from upsi_bench.model.record_files import save_record
from upsi_bench.model.result_folder import ResultFolder
from upsi_bench.nightly import history
from upsi_bench.nightly.bisect import bisect
from upsi_bench.nightly.builds import BuildError, Commit, Repository
from upsi_bench.nightly.judge import LEAST_SECONDS, VERDICTS, Outcome, exit_code, flaw, times_of
from upsi_bench.nightly.sampling import HEAD, CaseAcrossBuilds, sample_until_decided
from upsi_bench.nightly.suite import case_name, suite_cases
from upsi_bench.nightly.summary import Summary
from upsi_bench.nightly.testbeds import BuildTestbeds, TargetPair
from upsi_bench.parties.micro import MICRO
from upsi_bench.testbed.options import TestbedOptions
from upsi_bench.testbed.targets import AUTO

# Of the time limit: what is kept for the second run, and what each step of a bisection may take on top.
_CONFIRMING_SHARE = 0.15
_KEPT_RUNS = 30


@dataclass(frozen=True)
class NightPlan:
    repository: Repository
    options: TestbedOptions
    only: re.Pattern[str]
    # The commits of "head" and, where there are such, of "base" and "pinned".
    sides: Mapping[str, str]
    minutes: float
    bisect: bool


def scope_of(options: TestbedOptions, only: re.Pattern[str]) -> str:
    return _digest(
        repr([options.server, options.client, only.pattern, *(each.name for each in options.programs.plugins)])
    )


def _digest(text: str) -> str:
    """Replaces text that may name a host or a user, since the history may be published."""
    return hashlib.sha256(text.encode()).hexdigest()[:8]


def choose_sides(
    repository: Repository, entries: Sequence[history.HistoryEntry], scope: str, named: Mapping[str, str | None]
) -> dict[str, str]:
    """`named` has the user's choice for each side, or None to ask the history."""
    remembered = dict(zip(("base", "pinned"), history.baselines(entries, scope), strict=True))
    remedy = ", which the history names: fetch it, or start anew with `upsi accept`"
    sides = {}
    for side, name in named.items():
        if chosen := name or remembered.get(side):
            sides[side] = repository.commit(chosen, "" if name else remedy)
    if sides.get("pinned") == sides.get("base"):
        sides.pop("pinned", None)
    return sides


def run_night(plan: NightPlan, out: Path, store: Path) -> Summary:
    """Adds the night to the history in `store`, and keeps its records under out/runs."""
    started = time.monotonic()
    folder = out / "runs" / f"{datetime.now(UTC):%Y%m%dT%H%M%S.%f}"
    cases_across: list[CaseAcrossBuilds] = []
    with ExitStack() as stack:
        night = _Night(plan, BuildTestbeds(plan.options, stack))
        try:
            cases_across = night.cases_across(plan.sides)
            if not cases_across:
                raise UsageError(f"--only matches no case: {plan.only.pattern}")
            outcomes = night.run(cases_across, started + 60 * plan.minutes * (1 - _CONFIRMING_SHARE), folder)
            outcomes = night.confirmed(outcomes, folder / "second")
            outcomes = night.bisected(outcomes) if plan.bisect else outcomes
        except BuildError as error:
            outcomes = [Outcome("build", "failed", " ".join(str(error).split()))]
    titles = {each: plan.repository.title(each) for outcome in outcomes for each in outcome.culprits}
    titles |= {commit: plan.repository.title(commit) for commit in plan.sides.values()}
    summary = Summary(outcomes, plan.sides, titles, night.left_out, time.monotonic() - started)
    entry = history.HistoryEntry(
        kind="night",
        commit=plan.sides[HEAD],
        scope=scope_of(plan.options, plan.only),
        passed=has_passed(outcomes),
        note=summary.headline,
        rows=[row for across in cases_across for row in _rows(across, outcomes)],
    )
    history.append(store, entry)
    ResultFolder(out).remove_old_nights(_KEPT_RUNS)
    return summary


def has_passed(outcomes: Sequence[Outcome]) -> bool:
    """Inconclusive cases pass if they rule out large slowdowns. The pinned baseline finds sums of small ones."""
    return exit_code(outcomes) != 1 and all(each.is_tolerable for each in outcomes if each.verdict == "inconclusive")


class _Night:
    def __init__(self, plan: NightPlan, testbeds: BuildTestbeds) -> None:
        self._plan, self._testbeds = plan, testbeds
        self._pairs: list[TargetPair] = []
        self._suites: dict[str, dict[str, tuple[TargetPair, Case]]] = {}
        self.left_out: list[str] = []

    def cases_across(self, sides: Mapping[str, str], names: Sequence[str] | None = None) -> list[CaseAcrossBuilds]:
        """With no samples yet: the cases of `names`, or all that any side has."""
        suites = {side: self._suite(commit) for side, commit in sides.items()}
        cases_across = []
        for name in names or dict.fromkeys(name for suite in suites.values() for name in suite):
            series = dict.fromkeys(sides)
            for side, suite in suites.items():
                if name in suite:
                    pair, case = suite[name]
                    build = self._testbeds.at(pair, self._source(sides[side]), name.startswith(MICRO))
                    series[side] = build.series(case)
            cases_across.append(CaseAcrossBuilds(name, series))
        return cases_across

    def run(self, cases_across: list[CaseAcrossBuilds], deadline: float, folder: Path | None = None) -> list[Outcome]:
        try:
            return sample_until_decided(
                cases_across, deadline, lambda look, cases: say(f"Sampling {cases} cases up to {look} times.")
            )
        finally:
            for side, series in (each for across in cases_across for each in across.series.items()):
                if folder and series:
                    save_record(folder / side, series.record)

    def confirmed(self, outcomes: list[Outcome], folder: Path) -> list[Outcome]:
        """A regression stands only if fresh samples show it again. Their verdict replaces the first."""
        if not (suspects := [outcome for outcome in outcomes if outcome.verdict == "slower"]):
            return outcomes
        say(f"Confirming {len(suspects)} regressions by a second run.")
        cases_across = []
        for name in dict.fromkeys(outcome.case for outcome in suspects):
            wanted = {HEAD, *(outcome.against for outcome in suspects if outcome.case == name)}
            cases_across += self.cases_across(
                {side: each for side, each in self._plan.sides.items() if side in wanted}, [name]
            )
        second = {(each.case, each.against): each for each in self.run(cases_across, self._short_deadline(), folder)}
        for key, outcome in second.items():
            if outcome.verdict != "slower":
                second[key] = replace(outcome, note=f"slower in the first run only; {outcome.note}".strip("; "))
        return [second.get((outcome.case, outcome.against), outcome) for outcome in outcomes]

    def bisected(self, outcomes: list[Outcome]) -> list[Outcome]:
        culprits: dict[str, tuple[str, ...]] = {}
        for side in ("base", "pinned"):
            slower = [each for each in outcomes if each.verdict == "slower" and each.against == side]
            if regressions := [each for each in slower if each.case not in culprits]:
                good = self._plan.sides[side]
                commits = self._plan.repository.between(good, self._plan.sides[HEAD])
                culprits |= bisect(commits, regressions, partial(self._probe, good))
        return [replace(each, culprits=culprits[each.case]) if each.verdict == "slower" else each for each in outcomes]

    def _probe(self, good: str, commit: str, names: list[str]) -> dict[str, Outcome]:
        say(f"Bisecting: {self._plan.repository.title(commit)}")
        try:
            cases_across = self.cases_across({HEAD: commit, "base": good}, names)
        except BuildError as error:
            say(f"Skipped, since {error}")
            return {}
        return {outcome.case: outcome for outcome in self.run(cases_across, self._short_deadline())}

    def _source(self, commit: str) -> Commit:
        return Commit(self._plan.repository, commit, self._plan.options.programs.plugins)

    def _short_deadline(self) -> float:
        return time.monotonic() + 60 * self._plan.minutes * _CONFIRMING_SHARE

    def _suite(self, commit: str) -> dict[str, tuple[TargetPair, Case]]:
        if commit not in self._suites:
            source, testbeds = self._source(commit), self._testbeds
            self._pairs = self._pairs or testbeds.pairs(source)
            found = []
            for pair in self._pairs:
                build = testbeds.at(pair, source, micro=False)
                cases, left_out = suite_cases(build.catalogue, build.testbed)
                found += [(pair, case) for case in cases]
                self.left_out = left_out if commit == self._plan.sides[HEAD] else self.left_out
            server = "local" if self._plan.options.server == AUTO else self._plan.options.server
            for pair in [TargetPair(server, server), *(each.for_micro() for each in self._pairs)]:
                found += [(pair, case) for case in testbeds.at(pair, source, micro=True).micro_cases()]
            named = {_name(pair, case): (pair, case) for pair, case in found}
            self._suites[commit] = {name: each for name, each in named.items() if self._plan.only.search(name)}
        return self._suites[commit]


def _name(pair: TargetPair, case: Case) -> str:
    if pair.device:
        return f"{case_name(case)} @{pair.device.target.facts.model} {pair.device.target.facts.fingerprint[:4]}"
    where = pair.client if pair.client in ("local", "docker", "qemu") else f"host {_digest(pair.client)}"
    return case_name(case) if where == "local" else f"{case_name(case)} @{where}"


def _rows(across: CaseAcrossBuilds, outcomes: Sequence[Outcome]) -> list[history.HistoryRow]:
    series = across.series[HEAD]
    own = [outcome for outcome in outcomes if outcome.case == across.name]
    if not series or not own or flaw(record := series.record):
        return []
    ratios = {(outcome.against, outcome.measure): outcome.ratio for outcome in own}
    phases = record.phases.values()
    sizes = [each for phase in phases for each in (phase.to_client, phase.to_server, phase.between_servers) if each]
    return [
        history.HistoryRow(
            case=across.name,
            measure=measure,
            machine=" / ".join(
                dict.fromkeys(f"{each.cpu}, {each.code_path}" for each in (record.server, record.client))
            ),
            seconds=median(seconds),
            samples=len(seconds),
            bytes=sum(map(median_low, sizes)),
            rounds=sum(max(phase.rounds, default=0) for phase in phases),
            verdict=min((outcome.verdict for outcome in own), key=VERDICTS.index),
            ratio=ratios.get(("base", measure)),
            pinned_ratio=ratios.get(("pinned", measure)),
        )
        for measure, seconds in times_of(record).items()
        if median(seconds) > (LEAST_SECONDS if measure in CLIENT_PHASES else 0)
    ]
