"""A component: a share of a cell's value that is measured by itself, and once for all cells that have it."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Literal

from pydantic import BaseModel, ConfigDict, Field

from upsi_bench.base.sizes import MAX_SIZE
from upsi_bench.model.case import Case, Setting, Task
from upsi_bench.model.metrics import METRICS

SizeName = Literal["server_size", "client_size"]
# How a value follows a size n. The first three are a + b·n, a + b·√n and a + b·log n. "declared" is the party's own
# formula for its bytes. "unknown" allows only a lower bound.
Law = Literal["linear", "sqrt", "log", "declared", "unknown"]
# How much the planner values a cell, where one with a published figure has the weight 1. A claim's cells weigh more,
# since only a narrow interval decides the claim.
WEIGHT_OF_A_CLAIM, WEIGHT_OF_A_TARGET, WEIGHT_UNPUBLISHED = 4, 1, 0.25


class _Frozen(BaseModel):
    model_config = ConfigDict(frozen=True, allow_inf_nan=False)


class Dependencies(_Frozen):
    """What a case's parts declare about their work."""

    # "separate-sets" is a driver whose phases each depend on one set. With "everything" there is one component.
    kind: Literal["server-key", "client-key", "separate-sets", "everything"] = "everything"
    # The lookup's online phase sends nothing.
    is_local_lookup: bool = False
    # The OPRF's phases may be timed around a padded download, which opens TCP's window as the cell's own would.
    has_padded_download: bool = False
    # Its database cannot be cached, so every run times the server's setup.
    always_builds: bool = False
    # The case's parts, with None for a default, and its settings by full name.
    filter: str | None = None
    lookup: str | None = None
    ot: str | None = None
    settings: dict[str, Setting] = {}
    # The figures of the case's links from a lab file, as DOWN/UP/RTT, since a report is made without that file.
    lab_links: dict[str, str] = {}


class Step(_Frozen):
    """A smaller size, with the settings that shrink with it."""

    size: int = Field(ge=1, le=MAX_SIZE)
    settings: dict[str, Setting] = {}


class Fit(_Frozen):
    """The smaller sizes from which a component may be extrapolated. Those that have records count."""

    over: SizeName
    steps: list[Step]
    law: Law = "linear"
    # The fit's constant does not count, since another component has measured it.
    growth_only: bool = False

    @property
    def fewest_steps(self) -> int:
        """A line takes three, so that one can be left out to test it."""
        return 1 if self.law in ("declared", "unknown") else 3


class Component(_Frozen):
    # It has the cell's size, parts and link in all that this work depends on, and is cheap in the rest.
    case: Case
    phase: str = ""
    metric: str
    fit: Fit | None = None
    # What the work is, for the cell's note.
    name: str = ""
    # The case's OPRF is not the cell's: it only fills a filter.
    has_stand_in: bool = False

    @cached_property
    def smaller(self) -> list[Case]:
        """A case for each step of the fit, the smallest first."""
        if not self.fit:
            return []
        return [
            self.case.model_copy(update={self.fit.over: step.size, "settings": self.case.settings | step.settings})
            for step in self.fit.steps
        ]

    @property
    def is_exact(self) -> bool:
        return METRICS[self.metric].exact


@dataclass(frozen=True)
class Need:
    """One cell, as the planner sees it."""

    # The cell's own run from end to end, if it can have one.
    whole: Case | None
    phase: str
    metric: str
    components: Sequence[Component]
    # Of a cell's claim on the budget.
    weight: float = 1
    # It gets its real size before the cells without priority.
    has_priority: bool = False
    # A verdict depends on it, so one sample of a time is of no use.
    needs_interval: bool = False
    # That verdict can be given only if the client is a phone.
    needs_phone: bool = False

    def without_verdict(self) -> "Need":
        """For the cell of a claim that will not be tested. The report still shows its value."""
        return replace(self, weight=WEIGHT_UNPUBLISHED, needs_interval=False)

    @property
    def is_exact(self) -> bool:
        return METRICS[self.metric].exact

    @property
    def real_cases(self) -> list[Case]:
        return [*filter(None, [self.whole]), *(each.case for each in self.components)]

    @property
    def cases(self) -> list[Case]:
        return [*self.real_cases, *(case for each in self.components for case in each.smaller)]


@dataclass(frozen=True)
class Budgeted:
    """Cells that are to be measured within a time, in place of a fixed list of cases."""

    needs: Sequence[Need]
    # For each protocol, totals that may be both composed and run from end to end. The smallest comes first.
    checks: Mapping[str, Sequence[Need]]
    # With 0, only the cheapest runs that give every cell a value.
    seconds: float
    # The first samples of a time, and of a slow one. A count takes one.
    repeat: int
    repeat_if_slow: int
    # More samples are taken where an interval reaches further than this share of its mean.
    precision: float | None = None
    # A case whose sample takes longer gets only one, unless an interval is needed.
    single_sample_seconds: float = math.inf

    def without_phone(self) -> "Budgeted":
        """The same work for a client that is no phone, and so cannot test the claims about one."""
        return replace(self, needs=[need.without_verdict() if need.needs_phone else need for need in self.needs])


Work = Sequence[Task] | Budgeted
