"""One night: the head against the last commit that passed, and against the pinned one."""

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

from upsi_bench.case import Case
from upsi_bench.errors import UsageError
from upsi_bench.nightly import history
from upsi_bench.nightly.bisect import bisect
from upsi_bench.nightly.builds import BuildError, Commit, Repository
from upsi_bench.nightly.duel import HEAD, Contest, duel
from upsi_bench.nightly.judge import LEAST_SECONDS, VERDICTS, Outcome, exit_code, flaw, times_of
from upsi_bench.nightly.micro import micro_place
from upsi_bench.nightly.series import micro_cases, new_series
from upsi_bench.nightly.stations import Place, Stations
from upsi_bench.nightly.suite import MICRO, case_name, suite_cases
from upsi_bench.nightly.summary import Summary
from upsi_bench.result_folder import ResultFolder
from upsi_bench.runner.targets import AUTO
from upsi_bench.runner.testbed import Setup
from upsi_bench.store import save_record
from upsi_bench.tables.metrics import CLIENT_PHASES
from upsi_bench.terminal import say

# Of the time limit: what is kept for the second run, and what each step of a bisection may take on top.
_CONFIRMING_SHARE = 0.15
_KEPT_RUNS = 30


@dataclass(frozen=True)
class Plan:
    repository: Repository
    setup: Setup
    only: re.Pattern[str]
    # The commits of "head" and, where there are such, of "base" and "pinned".
    sides: Mapping[str, str]
    minutes: float
    bisect: bool


def scope_of(setup: Setup, only: re.Pattern[str]) -> str:
    return _digest(repr([setup.server, setup.client, only.pattern, *(each.name for each in setup.plugins.folders)]))


def _digest(text: str) -> str:
    """In place of what may name a host or a user, since the history may be published."""
    return hashlib.sha256(text.encode()).hexdigest()[:8]


def choose_sides(
    repository: Repository, entries: Sequence[history.Entry], scope: str, named: Mapping[str, str | None]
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


def run_night(plan: Plan, out: Path, store: Path) -> Summary:
    """Adds the night to the history in `store`, and keeps its records under out/runs."""
    started = time.monotonic()
    folder = out / "runs" / f"{datetime.now(UTC):%Y%m%dT%H%M%S.%f}"
    contests: list[Contest] = []
    with ExitStack() as stack:
        night = _Night(plan, Stations(plan.setup, stack))
        try:
            contests = night.contests(plan.sides)
            if not contests:
                raise UsageError(f"--only matches no case: {plan.only.pattern}")
            outcomes = night.run(contests, started + 60 * plan.minutes * (1 - _CONFIRMING_SHARE), folder)
            outcomes = night.confirmed(outcomes, folder / "second")
            outcomes = night.bisected(outcomes) if plan.bisect else outcomes
        except BuildError as error:
            outcomes = [Outcome("build", "failed", " ".join(str(error).split()))]
    titles = {each: plan.repository.title(each) for outcome in outcomes for each in outcome.culprits}
    titles |= {commit: plan.repository.title(commit) for commit in plan.sides.values()}
    summary = Summary(outcomes, plan.sides, titles, night.left_out, time.monotonic() - started)
    entry = history.Entry(
        kind="night",
        commit=plan.sides[HEAD],
        scope=scope_of(plan.setup, plan.only),
        passed=has_passed(outcomes),
        note=summary.headline,
        rows=[row for contest in contests for row in _rows(contest, outcomes)],
    )
    history.append(store, entry)
    ResultFolder(out).remove_old_nights(_KEPT_RUNS)
    return summary


def has_passed(outcomes: Sequence[Outcome]) -> bool:
    """An inconclusive night passes if its doubts are small. The pinned baseline catches the steps that add up."""
    return exit_code(outcomes) != 1 and all(each.is_tolerable for each in outcomes if each.verdict == "inconclusive")


class _Night:
    def __init__(self, plan: Plan, stations: Stations) -> None:
        self._plan, self._stations = plan, stations
        self._places: list[Place] = []
        self._suites: dict[str, dict[str, tuple[Place, Case]]] = {}
        self.left_out: list[str] = []

    def contests(self, sides: Mapping[str, str], names: Sequence[str] | None = None) -> list[Contest]:
        """With no samples yet: the cases of `names`, or all that any side has."""
        suites = {side: self._suite(commit) for side, commit in sides.items()}
        contests = []
        for name in names or dict.fromkeys(name for suite in suites.values() for name in suite):
            series = dict.fromkeys(sides)
            for side, suite in suites.items():
                if name in suite:
                    place, case = suite[name]
                    programs = Commit(self._plan.repository, sides[side])
                    series[side] = new_series(self._stations.at(place, programs, name.startswith(MICRO)), case)
            contests.append(Contest(name, series))
        return contests

    def run(self, contests: list[Contest], deadline: float, folder: Path | None = None) -> list[Outcome]:
        try:
            return duel(contests, deadline, lambda look, cases: say(f"Sampling {cases} cases up to {look} times."))
        finally:
            for side, series in (each for contest in contests for each in contest.series.items()):
                if folder and series:
                    save_record(folder / side, series.record)

    def confirmed(self, outcomes: list[Outcome], folder: Path) -> list[Outcome]:
        """A regression stands only if fresh samples show it again. Their verdict replaces the first."""
        if not (suspects := [outcome for outcome in outcomes if outcome.verdict == "slower"]):
            return outcomes
        say(f"Confirming {len(suspects)} regressions by a second run.")
        contests = []
        for name in dict.fromkeys(outcome.case for outcome in suspects):
            wanted = {HEAD, *(outcome.against for outcome in suspects if outcome.case == name)}
            contests += self.contests({side: each for side, each in self._plan.sides.items() if side in wanted}, [name])
        second = {(each.case, each.against): each for each in self.run(contests, self._short_deadline(), folder)}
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
            contests = self.contests({HEAD: commit, "base": good}, names)
        except BuildError as error:
            say(f"Skipped, since {error}")
            return {}
        return {outcome.case: outcome for outcome in self.run(contests, self._short_deadline())}

    def _short_deadline(self) -> float:
        return time.monotonic() + 60 * self._plan.minutes * _CONFIRMING_SHARE

    def _suite(self, commit: str) -> dict[str, tuple[Place, Case]]:
        if commit not in self._suites:
            programs, stations = Commit(self._plan.repository, commit), self._stations
            self._places = self._places or stations.places(programs)
            found = []
            for place in self._places:
                cases, left_out = suite_cases(stations.at(place, programs, micro=False).testbed.catalogue)
                found += [(place, case) for case in cases]
                self.left_out = left_out if commit == self._plan.sides[HEAD] else self.left_out
            server = "local" if self._plan.setup.server == AUTO else self._plan.setup.server
            for place in [Place(server, server), *map(micro_place, self._places)]:
                found += [(place, case) for case in micro_cases(stations.at(place, programs, micro=True))]
            named = {_name(place, case): (place, case) for place, case in found}
            self._suites[commit] = {name: each for name, each in named.items() if self._plan.only.search(name)}
        return self._suites[commit]


def _name(place: Place, case: Case) -> str:
    if place.phone:
        return f"{case_name(case)} @{place.phone.target.facts.model} {place.phone.target.facts.fingerprint[:4]}"
    where = place.client if place.client in ("local", "docker", "qemu") else f"host {_digest(place.client)}"
    return case_name(case) + f" @{where}" * (where != "local")


def _rows(contest: Contest, outcomes: Sequence[Outcome]) -> list[history.Row]:
    series = contest.series[HEAD]
    own = [outcome for outcome in outcomes if outcome.case == contest.name]
    if not series or not own or flaw(record := series.record):
        return []
    ratios = {(outcome.against, outcome.measure): outcome.ratio for outcome in own}
    phases = record.phases.values()
    sizes = [each for phase in phases for each in (phase.to_client, phase.to_server, phase.between_servers) if each]
    return [
        history.Row(
            case=contest.name,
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
