"""Measures cells within a budget: it plans, measures, and plans again with what the samples really took."""

import dataclasses
import math
import statistics
import time
from collections.abc import Callable, Iterator, Sequence
from functools import cache, partial

from upsi_bench.base.errors import UsageError
from upsi_bench.base.sizes import format_bytes, format_duration
from upsi_bench.base.terminal import say
from upsi_bench.inputs.own_sets import OwnSets
from upsi_bench.model.case import Case, Scale, Task
from upsi_bench.model.component import Budgeted, Need, Work
from upsi_bench.model.metrics import METRICS, split_phases
from upsi_bench.model.record import Record
from upsi_bench.model.result_folder import ResultFolder
from upsi_bench.model.slow_start import lost_to_slow_start
from upsi_bench.parties.catalogue import Catalogue
from upsi_bench.schedule.costs import Costs, rough_seconds
from upsi_bench.schedule.estimate import Outlook, RunEstimate
from upsi_bench.schedule.planner import Planner, Price
from upsi_bench.schedule.precision import Reading, more_samples
from upsi_bench.schedule.round_robin import RoundRobin
from upsi_bench.testbed.testbed import Testbed

# What each stage may plan of the time that its cheapest runs leave. The precision's samples come after the second.
_FIRST_SHARE, _SECOND_SHARE, _LAST_SHARE = 0.4, 0.6, 0.9
# What each pass for the precision's samples may plan of the time that is left.
_SHARES_OF_THE_PASSES = (0.8, 0.8, 0.8, 1)
# The first stage counts on this share of the time, since the links' probes and the samples may take longer.
_TRUST_IN_CALIBRATION = 0.85
_SECONDS_TO_REPORT, _SECONDS_TO_REPORT_A_CELL = 5, 0.03
# A dry run also shows what these multiples of the budget would buy.
_LARGER_BUDGETS = (3, 10)


class BudgetedRun(RoundRobin):
    """The budget is for the folder: the samples that it has of these cells count against it."""

    def __init__(
        self, work: Budgeted, testbed: Testbed, out: ResultFolder, scale: Scale | None, sets: OwnSets | None
    ) -> None:
        self._started = time.monotonic()
        self._work = work = work if testbed.device else work.without_phone()
        self._needs = [*work.needs, *(need for needs in work.checks.values() for need in needs)]
        # Checking the largest case of each component finds a mistake in any of the smaller ones.
        largest = {each.case.key: each.case for need in work.needs for each in need.components}
        largest |= {need.whole.key: need.whole for need in work.needs if need.whole and not need.components}
        super().__init__([Task(case=case, repeat=1) for case in largest.values()], testbed, out, scale, sets)
        # They may take much of the budget, so a rough estimate would leave out some that fit.
        important = {each.case.key: each.case for need in work.needs if need.has_priority for each in need.components}
        self._costs = Costs(testbed, map(self._catalogue.check, important.values()))
        self._run_keys = {case.run_key for need in self._needs for case in need.cases}

    def estimate(self) -> RunEstimate:
        self._kept, foreign = self._sort_records()
        self._out.announce_move(foreign)
        budget = self._work.seconds - self._spent()
        planner = self._plan(budget, _LAST_SHARE, is_first=True)
        budgets = [self._work.seconds * factor for factor in _LARGER_BUDGETS if 0 < budget < math.inf]
        outlook = [Outlook(self._work.seconds, planner.statuses())] if 0 < self._work.seconds < math.inf else []
        outlook += [
            Outlook(each, self._plan(each - self._spent(), _LAST_SHARE, is_first=True).statuses()) for each in budgets
        ]
        return dataclasses.replace(self._estimate(self._entries(planner.tasks())), outlook=outlook)

    def _complete(self) -> None:
        reserve = min(_SECONDS_TO_REPORT + _SECONDS_TO_REPORT_A_CELL * len(self._work.needs), self._work.seconds / 10)
        deadline = self._started + self._work.seconds - self._spent() - reserve

        def left() -> float:
            return deadline - time.monotonic()

        failed = [Task(case=record.case, repeat=1) for record in self._own_records() if record.status == "failed"]
        if self._work.seconds:
            say("Calibrating and planning.")
            self._plan(0)  # It calibrates, which takes some of the time.
        first = self._plan(left() * _TRUST_IN_CALIBRATION, _FIRST_SHARE, is_first=True, with_wholes=math.isinf(left()))
        self._stage([*first.tasks(), *failed], deadline)
        if 0 < left() < math.inf:
            self._stage(self._plan(left(), _SECOND_SHARE, with_wholes=False).tasks(), deadline)
        self._refine(deadline)
        if 0 < left() < math.inf:
            # A cell's own run may need more samples too, so it waits until the other cells have theirs.
            is_precise = not self._more_samples(math.inf)
            self._stage(self._plan(left(), _LAST_SHARE, with_wholes=is_precise).tasks(), deadline)
            self._refine(deadline)
        self._stage(self._for_precision(left(), with_unreachable=True), deadline)
        if self._work.seconds and -left() > self._work.seconds / 10 + reserve:
            say(f"The smallest runs that give every cell a value took more than {format_duration(self._work.seconds)}.")
        if self._work.seconds:
            self.left_out = {case.key: self._demand_of(case) for case in self._plan(0).left_out()}
        for record in self._own_records():
            if record.planning.finished_budget < self._work.seconds < math.inf:
                record.planning.finished_budget = self._work.seconds
                self._out.save(record)

    def _demand_of(self, case: Case) -> str:
        if isinstance(cost := self._costs.of(checked := self._catalogue.check(case)), str):
            return f"The real size cannot run on this machine: {self._provenance.anonymous(cost)}."
        needs = f"{format_duration(cost.of(1))} and {format_bytes(checked.memory_bytes)} of memory"
        return f"By the planner's estimate, one sample at the real size takes {needs}."

    def _refine(self, deadline: float) -> None:
        """A time whose mean has fallen needs a few more samples, so each pass leaves some time for the next."""
        for share in _SHARES_OF_THE_PASSES:
            self._stage(self._for_precision(share * (deadline - time.monotonic())), deadline)

    def _stage(self, tasks: Sequence[Task], deadline: float) -> None:
        # The smoke scale has no budget, and takes all that it has planned.
        self._take(tasks, deadline if self._work.seconds else math.inf)

    @property
    def records(self) -> list[Record]:
        return list(self._own_records())

    @property
    def _could_take_a_budget(self) -> bool:
        return math.isinf(self._work.seconds) and not self._sets

    def _own_records(self) -> Iterator[Record]:
        return (record for record in self._kept.values() if record.case.run_key in self._run_keys)

    def _spent(self) -> float:
        """By earlier commands."""
        return sum(record.planning.seconds for record in self._own_records())

    def _plan(self, seconds: float, share: float = 1, is_first: bool = False, with_wholes: bool = True) -> Planner:
        samples: dict[tuple[str, bool], int] = {}
        settled = set()
        for record in self._kept.values():
            if record.status == "measured":
                for key in (keys := [_key_of(record.case, is_exact) for is_exact in (False, True)]):
                    for has_setup in {False, "server_setup" in record.phases}:
                        samples[key, has_setup] = max(samples.get((key, has_setup), 0), record.samples)
                if self._is_settled(record):
                    settled.update(keys)
        # A settled case has all the samples that it will get.
        enough = self._work.repeat

        def count(case: Case, is_exact: bool) -> int:
            found = samples.get((_key_of(case, is_exact), case.times_server_setup), 0)
            return enough if found and case.run_key in settled else found

        def is_settled(case: Case, is_exact: bool) -> bool:
            return _key_of(case, is_exact) in settled

        is_imprecise = partial(needs_whole, self._by_run(), self._work.precision, self._catalogue)
        planner = Planner(self._work, self._price(), count, is_settled, is_imprecise)
        if seconds > 0:
            planner.spend(seconds, share, is_first, with_wholes)
        return planner

    def _is_finished(self, record: Record) -> bool:
        return record.samples >= self._work.repeat_if_slow

    def _is_settled(self, record: Record) -> bool:
        return record.planning.finished_budget >= self._work.seconds > 0

    def _price(self) -> Price:
        for record in self._own_records():
            if record.status == "measured" and self._work.seconds:
                self._costs.observe(self._catalogue.check(record.case), record.samples, record.planning.seconds)
        failed = {entry.record.case.key for entry in self._pending.values() if entry.has_failed}
        cases: dict[str, Case] = {}

        @cache
        def price_by_key(key: str) -> Callable[[int], float]:
            try:
                checked = self._catalogue.check(cases[key])
            except UsageError:  # A part may refuse a small size, or padding.
                return lambda _: math.inf
            if not self._work.seconds:
                return lambda samples: samples * rough_seconds(checked)
            cost = self._costs.of(checked)
            return (lambda _: math.inf) if isinstance(cost, str) or key in failed else cost.of

        def price(case: Case, samples: int) -> float:
            cases[key := case.key] = case
            return price_by_key(key)(samples)

        return price

    def _by_run(self) -> dict[str, list[Record]]:
        """The records that can give an interval."""
        by_run: dict[str, list[Record]] = {}
        for record in self._own_records():
            if record.status == "measured" and record.samples > 1:
                by_run.setdefault(record.case.run_key, []).append(record)
        return by_run

    def _more_samples(self, seconds: float, with_unreachable: bool = False) -> list[tuple[Record, int]]:
        """Of the runs that cells read, as far as they fit."""
        if not self._work.precision:
            return []
        by_run = self._by_run()
        cells = [readings(need, by_run) for need in self._work.needs]
        wanted = more_samples(cells, self._work.precision, seconds, with_unreachable)
        return [(record, count) for record, count in wanted if not self._is_settled(record)]

    def _for_precision(self, seconds: float, with_unreachable: bool = False) -> list[Task]:
        tasks = []
        for record, count in self._more_samples(seconds, with_unreachable):
            record.planning.pilot_samples = record.planning.pilot_samples or record.samples
            tasks.append(Task(case=record.case, repeat=count))
        return tasks


def runner(
    work: Work, testbed: Testbed, out: ResultFolder, scale: Scale | None, sets: OwnSets | None = None
) -> RoundRobin:
    if isinstance(work, Budgeted):
        return BudgetedRun(work, testbed, out, scale, sets)
    return RoundRobin(work, testbed, out, scale, sets)


def needs_whole(by_run: dict[str, list[Record]], precision: float | None, catalogue: Catalogue, need: Need) -> bool:
    """Whether the components lose more to TCP's slow start, beyond what the whole would, than the precision allows.

    The interval of their sum includes that difference.
    """
    if not (precision and need.whole and need.whole.link != "none" and need.metric == "time"):
        return False
    seconds = surplus = 0.0
    for each in need.components:
        if not (reading := _read(by_run, each.case, each.phase, each.metric)):
            return False
        record = reading.record
        seconds += statistics.fmean(reading.samples)
        surplus += lost_to_slow_start(record, record.planning.expected_bytes, split_phases(each.phase))
    try:
        traffic = catalogue.check(need.whole).info.estimate.bytes_by_phase
    except UsageError:  # Its components may run even if the whole cannot.
        return False
    surplus -= lost_to_slow_start(record, traffic, split_phases(need.phase))
    return surplus > precision * (seconds - surplus)


def _key_of(case: Case, is_exact: bool) -> str:
    """Equal for the cases that give the same time or, for an exact metric, the same count."""
    return f"count {case.count_key}" if is_exact else case.run_key


def readings(need: Need, by_run: dict[str, list[Record]]) -> list[Reading]:
    """The times that the cell shows: that of its whole run, or else of each component at its real size.

    A sum with an extrapolated component, or with one sample of a component, has none: more samples of the others would
    not make it precise.
    """
    if need.whole and (whole := _read(by_run, need.whole, need.phase, need.metric)):
        return [whole]
    parts = [found for each in need.components if (found := _read(by_run, each.case, each.phase, each.metric))]
    return parts if len(parts) == len(need.components) else []


def _read(by_run: dict[str, list[Record]], case: Case, phase: str, metric: str) -> Reading | None:
    """From the case's own record, or else from the one with the most samples among those that do the same."""
    if METRICS[metric].dimension != "time":
        return None
    records = sorted(
        by_run.get(case.run_key, []),
        key=lambda record: (record.case.key != case.key, -record.samples, record.case.padded, record.case.key),
    )
    found = (Reading(record, METRICS[metric].read(record, split_phases(phase))) for record in records)
    return next((reading for reading in found if len(reading.samples) > 1), None)
