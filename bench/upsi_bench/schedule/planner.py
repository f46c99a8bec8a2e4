"""Chooses the runs that give cells the best status for a budget. It measures nothing itself.

After the cheapest runs that give every cell a value, the budget is spent in this order:

1. Up to half builds filters at their real size, each within a third and within 90 s.
2. From the long scale on, up to four fifths of the rest gives the cells with priority their real size.
3. Up to a fifth of the rest goes to one end-to-end run of each protocol, as large as fits or as its cells with
   priority.
4. Then come the sizes with the most gain for each second, up to the real one. A cell's gain is multiplied by its
   weight, which model/component.py gives. A cell whose sum of components cannot reach the precision may get a run
   from end to end here.
5. The precision's samples follow, and last the other cells' own runs.
"""

import heapq
import math
from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field
from functools import partial

from upsi_bench.model.case import Case, Task
from upsi_bench.model.component import Budgeted, Component, Need
from upsi_bench.model.metrics import METRICS

# What a cell gains, where its components at their real sizes are worth 1. A fit is worth at most the first, and less
# the further it reaches. So is a lower bound, with the second.
_WORTH_OF_A_FIT, _WORTH_OF_A_BOUND = 0.35, 0.15
# What a run from end to end adds, and what it adds if the cell cannot reach the precision without it.
_WORTH_OF_THE_WHOLE, _WORTH_OF_A_NEEDED_WHOLE = 0.12, 0.5
# The most that the filters, one filter, the cells with priority and the end-to-end checks may take, each of what is
# left of a budget by then. A filter that takes longer than so many seconds competes with all other upgrades.
_SHARE_FOR_FILTERS, _SHARE_FOR_A_FILTER, _SHARE_FOR_PRIORITY, _SHARE_FOR_CHECKS = 0.5, 1 / 3, 0.8, 0.2
_SECONDS_FOR_A_FILTER = 90
_SHARE_TO_START_HIGHER = 0.3
# A sample that takes longer makes its case a slow one.
_SLOW_SECONDS = 2.0

# The seconds for so many samples of a case; infinite if it cannot run.
Price = Callable[[Case, int], float]
# The samples that the folder has of a case or, for a count, of any case that has the same counts.
Samples = Callable[[Case, bool], int]
# Whether such a case got its share of this budget before.
IsSettled = Callable[[Case, bool], bool]
# Whether the sum of the cell's components stays too imprecise, however many samples they get.
NeedsWhole = Callable[[Need], bool]
_Run = tuple[Case, int]


@dataclass
class _Ladder:
    """Components that have the same cases. Each level is a size, and the last is the real one."""

    cases: list[Case]
    sizes: list[int]
    fewest_steps: int
    is_exact: bool
    builds_a_filter: bool
    weight: float = 0
    has_priority: bool = False
    level: int = -1
    # The runs that this level still needs.
    runs: list[_Run] = field(default_factory=list)

    @property
    def is_real(self) -> bool:
        return self.level == len(self.cases) - 1

    @property
    def gives_a_bound(self) -> bool:
        """Below its real size."""
        return self.fewest_steps == 1 and not self.is_exact

    def worth(self, level: int) -> float:
        reach = math.log(self.sizes[-1] / self.sizes[level], 4)
        most = _WORTH_OF_A_BOUND if self.gives_a_bound else _WORTH_OF_A_FIT
        return self.weight * (most * 0.8**reach if reach else 1)


@dataclass
class _Whole:
    """A run from end to end: one of the cells that read it, and what all of them gain."""

    need: Need
    worth: float = 0


class Planner:
    """One plan. It starts from the cheapest runs that give every cell a value, or nearly so, whatever they cost."""

    def __init__(
        self,
        work: Budgeted,
        price: Price,
        samples: Samples,
        is_settled: IsSettled = lambda *_: False,
        needs_whole: NeedsWhole = lambda _: False,
    ) -> None:
        """A component with a settled case gets no more of the budget."""
        self._work, self._price, self._samples = work, price, samples
        self._is_settled, self._needs_whole = is_settled, needs_whole
        self._ladders: dict[tuple[object, ...], _Ladder] = {}
        # For each case, how many choices want each number of samples.
        self._wanted: dict[str, Counter[int]] = {}
        self._cases: dict[str, Case] = {}
        self._wholes: set[tuple[str, bool]] = set()
        # The counts that planned runs at a real size will give, as a count key and whether the server's setup is timed.
        self._counted: set[tuple[str, bool]] = set()
        self.seconds = 0.0
        # The run keys of the cases that may do with one sample. The steps of a fit need more, for its interval.
        every = [*work.needs, *(need for needs in work.checks.values() for need in needs)]
        self._may_be_single = {case.run_key for need in every for case in need.real_cases} - {
            case.run_key for need in every if need.needs_interval and not need.is_exact for case in need.cases
        }
        for need in work.needs:
            for component in need.components:
                ladder = self._ladder(component)
                ladder.weight += need.weight / len(need.components)
                ladder.has_priority |= need.has_priority
            if need.whole and not need.components:
                self._buy_whole(need)
        # Times first, since their runs give the counts too.
        for ladder in sorted(self._ladders.values(), key=lambda each: each.is_exact):
            self._start(ladder)

    def spend(self, budget: float, share: float = 1, is_first: bool = False, with_wholes: bool = True) -> None:
        """Buys upgrades for this share of what is left. A first plan buys filters, priorities and checks before.

        Without `with_wholes`, only the cells that need their own run may get it.
        """
        ladders = [ladder for ladder in self._ladders.values() if not self._holds_settled(ladder)]

        def left() -> float:
            return max(budget - self.seconds, 0)

        if math.isfinite(budget):
            # Smaller filters give only a bound, and all OPRFs share them.
            filters = [ladder for ladder in ladders if ladder.builds_a_filter]
            self._make_real(
                filters, left() * _SHARE_FOR_FILTERS, min(left() * _SHARE_FOR_A_FILTER, _SECONDS_FOR_A_FILTER)
            )
            if is_first:
                self._make_real([ladder for ladder in ladders if ladder.has_priority], left() * _SHARE_FOR_PRIORITY)
                self._add_checks(left() * _SHARE_FOR_CHECKS)
        self._climb(self.seconds + share * left(), ladders, with_wholes)

    def _make_real(self, ladders: Sequence[_Ladder], seconds: float, most_for_one: float = math.inf) -> None:
        """The cheapest for their weight first. Counts come last, since the runs for times give them too."""

        def cost(ladder: _Ladder) -> float:
            return self._added(self._runs_at(ladder, len(ladder.cases) - 1))

        limit = self.seconds + seconds
        for ladder in sorted(ladders, key=lambda each: (each.is_exact, cost(each) / each.weight)):
            if cost(ladder) <= min(most_for_one, limit - self.seconds):
                self._move(ladder, len(ladder.cases) - 1)

    def _add_checks(self, seconds: float) -> None:
        """For each protocol, the largest run from end to end, with its components, that fits an equal share.

        A run with priority need not fit, if the plan has its components already.
        """
        share = seconds / max(len(self._work.checks), 1)
        for candidates in self._work.checks.values():
            if any(need.whole and self._is_settled(need.whole, False) for need in candidates):
                continue
            fitting: list[_Run] = []
            may_fit = True
            for need in candidates:
                if may_fit or need.has_priority:
                    whole, parts = self._whole_run(need), [self._run(each.case, False) for each in need.components]
                    runs = [run for run in (whole, *parts) if not self._is_there(run[0], False)]
                    cost = self._added(runs)
                    may_fit = cost <= share or (need is candidates[0] and math.isfinite(cost))
                    if may_fit or (need.has_priority and cost - self._added([whole]) <= share and math.isfinite(cost)):
                        fitting = runs
            self._add(fitting)

    def tasks(self) -> list[Task]:
        """Without the runs for a count that another run gives too."""
        counting = Counter(case.key for each in self._ladders.values() if each.is_exact for case, _ in each.runs)
        tasks = [Task(case=self._cases[key], repeat=max(wanted)) for key, wanted in self._wanted.items() if wanted]
        timed = [task for task in tasks if self._wanted[task.case.key].total() > counting[task.case.key]]
        counted = {(task.case.count_key, task.case.times_server_setup) for task in timed}
        return timed + [
            task
            for task in tasks
            if not {(task.case.count_key, True), (task.case.count_key, task.case.times_server_setup)} & counted
        ]

    def left_out(self) -> list[Case]:
        """The components' cases that the folder lacks at their real size."""
        return [ladder.cases[-1] for ladder in self._ladders.values() if not ladder.is_real or ladder.runs]

    def statuses(self) -> dict[str, int]:
        """Of the cells, once the tasks have run."""
        return dict(Counter(map(self._status, self._work.needs)))

    def _status(self, need: Need) -> str:
        if need.whole and self._has_whole(need):
            return "measured"
        ladders = [self._ladder(component) for component in need.components]
        if not ladders or any(math.isinf(self._price(*run)) for ladder in ladders for run in ladder.runs):
            return "missing"
        return "composed" if all(ladder.is_real for ladder in ladders) else "extrapolated"

    def _ladder(self, component: Component) -> _Ladder:
        fit = component.fit
        key = (component.case.key, component.is_exact, fit and (fit.over, fit.fewest_steps))
        if key not in self._ladders:
            sizes = [*(step.size for step in fit.steps), getattr(component.case, fit.over)] if fit else [1]
            cases = [*component.smaller, component.case]
            builds_a_filter = component.has_stand_in and METRICS[component.metric].work == "filter"
            self._ladders[key] = _Ladder(
                cases, sizes, fit.fewest_steps if fit else 0, component.is_exact, builds_a_filter
            )
        return self._ladders[key]

    def _holds_settled(self, ladder: _Ladder) -> bool:
        return any(self._is_settled(case, ladder.is_exact) for case in ladder.cases)

    def _start(self, ladder: _Ladder) -> None:
        """At the highest level that the folder has already, or else at the cheapest."""
        real = len(ladder.cases) - 1
        levels = range(max(ladder.fewest_steps - 1, 0), real + 1)
        if free := [level for level in levels if not self._runs_at(ladder, level)]:
            ladder.level = free[-1]
            return
        costs = {real: self._added(self._runs_at(ladder, real))}
        for level in levels:
            costs[level] = self._added(self._runs_at(ladder, level))
            if math.isfinite(costs[level]):
                break
        cheapest = min(costs, key=lambda level: (costs[level], -level))
        self._move(ladder, cheapest)
        # Starting the parties takes most of a small run, so much larger ones cost little more.
        if (
            self._work.seconds
            and math.isfinite(costs[cheapest])
            and (cheap := self._affordable_levels(ladder, costs[cheapest] * _SHARE_TO_START_HIGHER))
        ):
            self._move(ladder, cheap[-1][0])

    def _runs_at(self, ladder: _Ladder, level: int) -> list[_Run]:
        """A fit takes that level's size and the next smaller ones, unless the folder has enough of those."""
        is_there = partial(self._is_there, is_exact=ladder.is_exact)
        cases = [ladder.cases[level]]
        if level < len(ladder.cases) - 1:
            below = ladder.cases[:level]
            lacking = max(ladder.fewest_steps - 1 - sum(map(is_there, below)), 0)
            cases += [case for case in reversed(below) if not is_there(case)][:lacking]
            # A bound grows as it does between its two largest sizes.
            if ladder.gives_a_bound and below and not is_there(below[-1]):
                cases.append(below[-1])
        return [self._run(case, ladder.is_exact) for case in cases if not is_there(case)]

    def _run(self, case: Case, is_exact: bool) -> _Run:
        if is_exact or self._is_single(case):
            return case, 1
        return case, self._work.repeat_if_slow if self._sample_seconds(case) > _SLOW_SECONDS else self._work.repeat

    def _sample_seconds(self, case: Case) -> float:
        """Once its database is in the cache."""
        return self._price(case, 2) - self._price(case, 1)

    def _is_single(self, case: Case) -> bool:
        return self._sample_seconds(case) > self._work.single_sample_seconds and case.run_key in self._may_be_single

    def _is_there(self, case: Case, is_exact: bool) -> bool:
        if is_exact and (case.count_key, case.times_server_setup) in self._counted:
            return True
        samples = self._samples(case, is_exact)
        return samples >= self._work.repeat_if_slow or (samples > 0 and (is_exact or self._is_single(case)))

    def _whole_run(self, need: Need) -> _Run:
        """A padded filter saves the encryption, where the cell does not read the server's setup."""
        assert need.whole
        case, padded = need.whole, need.whole.model_copy(update={"padded": True})
        can_pad = need.components and not case.times_server_setup
        if can_pad and self._price(case, 1) > _SLOW_SECONDS and self._price(padded, 1) < self._price(case, 1) * 2 / 3:
            case = padded
        return self._run(case, need.is_exact and bool(need.components))

    def _has_whole(self, need: Need) -> bool:
        assert need.whole
        key = need.whole.run_key
        if {(key, True), (key, need.whole.times_server_setup)} & self._wholes or self._samples(need.whole, False):
            return True
        return any(each.case.run_key == key and self._ladder(each).is_real for each in need.components)

    def _buy_whole(self, need: Need) -> None:
        case, repeat = self._whole_run(need)
        self._add([(case, repeat)])
        if math.isfinite(self._price(case, repeat)):
            self._wholes.add((case.run_key, case.times_server_setup))

    def _climb(self, budget: float, ladders: Sequence[_Ladder], with_wholes: bool) -> None:
        wholes: dict[str, _Whole] = {}
        for need in self._work.needs:
            is_open = any(not self._holds_settled(self._ladder(each)) for each in need.components)
            if need.whole and is_open and not need.is_exact:
                # A cell prefers its components to an own run with one sample.
                is_needed = self._needs_whole(need) and self._whole_run(need)[1] > 1
                if is_needed or with_wholes:
                    worth = _WORTH_OF_A_NEEDED_WHOLE if is_needed else _WORTH_OF_THE_WHOLE
                    wholes.setdefault(need.whole.key, _Whole(need)).worth += worth * need.weight
        choices: list[_Ladder | _Whole] = [*ladders, *wholes.values()]
        # A choice's rate changes as others are taken, so it is worked out again when its turn comes.
        queue = [(-math.inf, number) for number in range(len(choices))]
        while queue:
            _, number = heapq.heappop(queue)
            rate, take = self._best_upgrade(choices[number], budget - self.seconds)
            if take and queue and rate < -queue[0][0]:
                heapq.heappush(queue, (-rate, number))
            elif take:
                take()
                heapq.heappush(queue, (-rate, number))

    def _best_upgrade(self, choice: _Ladder | _Whole, left: float) -> tuple[float, Callable[[], None] | None]:
        """Its gain for each second, and the call that takes it."""
        if isinstance(choice, _Whole):
            if self._has_whole(choice.need) or (cost := self._added([self._whole_run(choice.need)])) > left:
                return 0, None
            return choice.worth / (cost + 1e-3), partial(self._buy_whole, choice.need)
        rates = {
            level: (choice.worth(level) - choice.worth(choice.level)) / max(cost, 1e-3)
            for level, cost in self._affordable_levels(choice, left)
        }
        if not rates:
            return 0, None
        best = max(rates, key=lambda level: (rates[level], level))
        return rates[best], lambda: self._move(choice, best)

    def _affordable_levels(self, ladder: _Ladder, left: float) -> list[tuple[int, float]]:
        before = self.seconds
        self._remove(ladder.runs)
        refund = before - self.seconds
        costs, real, may_fit = [], len(ladder.cases) - 1, True
        for level in range(ladder.level + 1, real + 1):
            # A larger size costs more, but the real one needs no smaller ones.
            if may_fit or level == real:
                cost = self._added(self._runs_at(ladder, level)) - refund
                if may_fit := cost <= max(left, 0):
                    costs.append((level, cost))
        self._add(ladder.runs)
        return costs

    def _move(self, ladder: _Ladder, level: int) -> None:
        self._remove(ladder.runs)
        ladder.level, ladder.runs = level, self._runs_at(ladder, level)
        self._add(ladder.runs)
        if ladder.is_real and not ladder.is_exact:
            case = ladder.cases[-1]
            if math.isfinite(self._price(case, 1)):
                self._counted |= {(case.count_key, False), (case.count_key, case.times_server_setup)}

    def _added(self, runs: Iterable[_Run]) -> float:
        """What these runs would add to the plan."""
        total = 0.0
        for case, repeat in runs:
            planned = max(self._wanted.get(case.key) or [0])
            if repeat > planned:
                total += self._price(case, repeat) - (self._cost(case, planned) if planned else 0)
        return total

    def _cost(self, case: Case, repeat: int) -> float:
        """A case that cannot run takes no time. It stays in the plan, so that a record says why."""
        return price if repeat and math.isfinite(price := self._price(case, repeat)) else 0

    def _add(self, runs: Iterable[_Run]) -> None:
        self._change(runs, 1)

    def _remove(self, runs: Iterable[_Run]) -> None:
        self._change(runs, -1)

    def _change(self, runs: Iterable[_Run], step: int) -> None:
        for case, repeat in runs:
            key = case.key
            self._cases[key] = case
            wanted = self._wanted.setdefault(key, Counter())
            self.seconds -= self._cost(case, max(wanted or [0]))
            wanted[repeat] += step
            self._wanted[key] = wanted = +wanted
            self.seconds += self._cost(case, max(wanted or [0]))
