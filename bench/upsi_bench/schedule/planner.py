"""Chooses the runs that give cells the best status for a budget. It measures nothing itself."""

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
# the further it reaches. So is a lower bound, with the second. A run from end to end adds the third.
_WORTH_OF_A_FIT, _WORTH_OF_A_BOUND, _WORTH_OF_THE_WHOLE = 0.7, 0.3, 0.12
# The most that the filters, one filter and the end-to-end checks may take of what the cheapest runs leave of a budget.
_SHARE_FOR_FILTERS, _SHARE_FOR_A_FILTER, _SHARE_FOR_CHECKS = 0.5, 1 / 3, 0.2
_SHARE_TO_START_HIGHER = 0.3
# A sample that takes longer makes its case a slow one.
_SLOW_SECONDS = 2.0

# The seconds for so many samples of a case; infinite if it cannot run.
Price = Callable[[Case, int], float]
# The samples that the folder has of a case or, for a count, of any case that has the same counts.
Samples = Callable[[Case, bool], int]
# Whether such a case got its share of this budget before.
IsSettled = Callable[[Case, bool], bool]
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


class Planner:
    """One plan. It starts from the cheapest runs that give every cell a value, or nearly so, whatever they cost."""

    def __init__(
        self, work: Budgeted, price: Price, samples: Samples, is_settled: IsSettled = lambda *_: False
    ) -> None:
        """A component with a settled case gets no more of the budget."""
        self._work, self._price, self._samples = work, price, samples
        self._is_settled = is_settled
        self._ladders: dict[tuple[object, ...], _Ladder] = {}
        # For each case, how many choices want each number of samples.
        self._wanted: dict[str, Counter[int]] = {}
        self._cases: dict[str, Case] = {}
        self._wholes: set[tuple[str, bool]] = set()
        self.seconds = 0.0
        for need in work.needs:
            for component in need.components:
                self._ladder(component).weight += need.weight / len(need.components)
            if need.whole and not need.components:
                self._buy_whole(need)
        # Times first, since their runs give the counts too.
        for ladder in sorted(self._ladders.values(), key=lambda each: each.is_exact):
            self._start(ladder)

    def spend(self, budget: float, share: float = 1, with_checks: bool = False) -> None:
        """Buys filters at their real size, then the checks, and then upgrades for this share of what is left."""
        ladders = [ladder for ladder in self._ladders.values() if not self._holds_settled(ladder)]
        if math.isfinite(spare := max(budget - self.seconds, 0)):
            self._build_filters([ladder for ladder in ladders if ladder.builds_a_filter], spare)
            if with_checks:
                self._add_checks(spare * _SHARE_FOR_CHECKS)
        self._climb(self.seconds + share * max(budget - self.seconds, 0), ladders)

    def _build_filters(self, ladders: Sequence[_Ladder], spare: float) -> None:
        """They come first, since smaller filters give only a bound, and all OPRFs share them."""

        def cost(ladder: _Ladder) -> float:
            return self._added(self._runs_at(ladder, len(ladder.cases) - 1))

        limit = self.seconds + spare * _SHARE_FOR_FILTERS
        for ladder in sorted(ladders, key=lambda each: cost(each) / each.weight):
            if cost(ladder) <= min(spare * _SHARE_FOR_A_FILTER, limit - self.seconds):
                self._move(ladder, len(ladder.cases) - 1)

    def _add_checks(self, seconds: float) -> None:
        """For each protocol, the largest run from end to end, with its components, that fits an equal share."""
        share = seconds / max(len(self._work.checks), 1)
        for candidates in self._work.checks.values():
            if any(need.whole and self._is_settled(need.whole, False) for need in candidates):
                continue
            fitting: list[_Run] = []
            for need in candidates:
                runs = [self._whole_run(need), *(self._run(each.case, False) for each in need.components)]
                if self._added(runs) > share and (fitting or math.isinf(self._added(runs))):
                    break
                fitting = runs
            self._add(run for run in fitting if not self._is_there(run[0], False))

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
        if is_exact:
            return case, 1
        is_slow = self._price(case, 2) - self._price(case, 1) > _SLOW_SECONDS
        return case, self._work.repeat_if_slow if is_slow else self._work.repeat

    def _is_there(self, case: Case, is_exact: bool) -> bool:
        return self._samples(case, is_exact) >= (1 if is_exact else self._work.repeat_if_slow)

    def _whole_run(self, need: Need) -> _Run:
        """A padded filter saves the encryption, where the cell does not read the server's setup."""
        assert need.whole
        case, padded = need.whole, need.whole.model_copy(update={"padded": True})
        can_pad = need.components and not case.times_server_setup
        if can_pad and self._price(case, 1) > _SLOW_SECONDS and self._price(padded, 1) < self._price(case, 1) * 2 / 3:
            case = padded
        return self._run(case, METRICS[need.metric].exact and bool(need.components))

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

    def _climb(self, budget: float, ladders: Sequence[_Ladder]) -> None:
        wholes: dict[str, list[Need]] = {}
        for need in self._work.needs:
            is_open = any(not self._holds_settled(self._ladder(each)) for each in need.components)
            if need.whole and is_open and not METRICS[need.metric].exact:
                wholes.setdefault(need.whole.key, []).append(need)
        choices: list[_Ladder | list[Need]] = [*ladders, *wholes.values()]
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

    def _best_upgrade(self, choice: _Ladder | list[Need], left: float) -> tuple[float, Callable[[], None] | None]:
        """Its gain for each second, and the call that takes it."""
        if isinstance(choice, list):
            need = choice[0]
            if self._has_whole(need) or (cost := self._added([self._whole_run(need)])) > left:
                return 0, None
            return _WORTH_OF_THE_WHOLE * sum(each.weight for each in choice) / (cost + 1e-3), lambda: self._buy_whole(
                need
            )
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
