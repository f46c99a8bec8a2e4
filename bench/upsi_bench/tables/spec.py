"""A spec: what one part of a definition says about a cell. A cell is its defaults, rows and column laid together."""

# ruff: noqa: RUF012 - these classes are pydantic models, which copy their defaults.

import re
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from contextvars import ContextVar
from decimal import Decimal
from typing import Annotated, Any, Literal, Self

from pydantic import AfterValidator, BeforeValidator

from upsi_bench.base.models import Size, Strict, as_list, require_known
from upsi_bench.model.case import Case, Schedule, Setting
from upsi_bench.model.load import Load
from upsi_bench.model.metrics import METRICS, PHASES, UNITS, split_phases
from upsi_netem.profiles import LinkProfile, parse_link

_OWN_LINKS: ContextVar[Mapping[str, LinkProfile]] = ContextVar("own_links")

Per = Literal["", "contact", "update", "user"]
UPDATES = "updates"
# It stands for a formula.
DOLLARS = "dollars"
FIGURE = re.compile(r"[0-9]{1,20}(\.[0-9]{1,20})?")
THREADS = re.compile(r"[1-9][0-9]{0,3}(/[1-9][0-9]{0,3})?")


@contextmanager
def own_links(profiles: Mapping[str, LinkProfile]) -> Iterator[None]:
    """Within the block, a definition may name these links too."""
    token = _OWN_LINKS.set(profiles)
    try:
        yield
    finally:
        _OWN_LINKS.reset(token)


def _link(text: str) -> str:
    profile = parse_link(text, _OWN_LINKS.get({}))
    return profile.name if profile else "none"


def _threads(value: object) -> str:
    if not THREADS.fullmatch(str(value)):
        raise ValueError(f'{value!r} is not a number of threads: write it like 4, or "4/1" for server/client')
    return str(value)


def _phase(text: str) -> str:
    names = [require_known("phase", name, [*PHASES, "total"]) for name in split_phases(text)]
    if "total" in names or len(set(names)) < len(names):
        raise ValueError(f"{text!r} counts a phase twice: total is base+setup+online")
    return text


def _figure(value: object) -> str:
    if not FIGURE.fullmatch(text := f"{Decimal(repr(value)):f}" if isinstance(value, float) else str(value)):
        raise ValueError(f"{value!r} is not a figure: write it like 23 or 0.178")
    return text


def _settings(value: object, prefix: str = "") -> dict[str, Setting]:
    """TOML reads the bare key oprf.rounds as a table in a table; this joins the two again."""
    if not isinstance(value, dict):
        raise ValueError("write settings like { oprf.rounds = 287 }")
    flat: dict[str, Setting] = {}
    for key, item in value.items():
        if isinstance(item, dict):
            flat |= _settings(item, f"{prefix}{key}.")
        elif type(item) in (int, float, str):
            flat[prefix + key] = item
        else:
            raise ValueError(f"{prefix}{key} must be one number or word")
    return flat


class Spec(Strict):
    # What is run: the fields of a Case.
    protocol: str | None = None
    filter: str | None = None
    lookup: str | None = None
    ot: str | None = None
    settings: Annotated[dict[str, Setting], BeforeValidator(_settings)] = {}
    server_size: Size | None = None
    client_size: Size | None = None
    link: Annotated[str, AfterValidator(_link)] = "none"
    threads: Annotated[str, BeforeValidator(_threads)] | None = None
    padded: bool = False
    schedule: Schedule = "barrier"
    seed: Size = 0
    times_server_setup: bool = True
    load: Load | None = None
    # What is read from the run.
    phase: Annotated[str, AfterValidator(_phase)] = ""
    metric: Annotated[
        str, AfterValidator(lambda name: name if name == DOLLARS else require_known("metric", name, METRICS))
    ] = "time"
    unit: str | None = None
    # The value is divided by the number of contacts, of updated items, or of the server's items.
    per: Per = ""
    # In place of a metric: arithmetic on the run's metrics, such as "online.time/Nc". `unit` is then any text.
    formula: str = ""
    # How the published figure is found, beyond the above.
    row: str = ""
    params: str = ""
    # False for a cell of our own in a paper's table.
    in_paper: bool = True
    paper_client: Literal["phone", "computer"] = "computer"
    # From the long scale on, the planner gives the cell its real size before the others.
    priority: bool = False
    # What stands in for the paper's system, and how it differs.
    substitute: str = ""
    # The reason why nothing is run.
    cited: str = ""
    missing: str = ""
    # The cited figure, in the cell's unit.
    value: Annotated[str, BeforeValidator(_figure)] = ""

    def overridden_by(self, *layers: "Spec") -> Self:
        """This spec with whatever each of `layers` sets laid over it. Settings add up."""
        spec = self
        for layer in layers:
            given = {key: getattr(layer, key) for key in layer.model_fields_set & Spec.model_fields.keys()}
            spec = spec.model_copy(update=given | {"settings": spec.settings | layer.settings})
        return spec

    def checked_unit(self) -> str:
        """The cell's unit. Raises ValueError unless its phase, metric and unit go together."""
        if self.formula:
            return self.unit or "count"
        metric = METRICS[self.metric]
        if metric.per_phase and not self.phase:
            raise ValueError(f"the metric {self.metric} needs a phase: one of {', '.join(PHASES)} or total")
        units = list(UNITS[metric.dimension])
        if self.unit is not None and self.unit not in units:
            raise ValueError(f"the unit of {self.metric} is one of {', '.join(units)}, not {self.unit!r}")
        return self.unit or units[0]

    def divisor(self) -> int:
        """Raises ValueError if the value is wanted for each of no items."""
        updates = self.settings.get(UPDATES, self.settings.get(f"psi.{UPDATES}"))
        key, count = {
            "": ("", 1),
            "contact": ("client_size", self.client_size),
            "update": (UPDATES, updates),
            "user": ("server_size", self.server_size),
        }[self.per]
        if not isinstance(count, int) or count < 1:
            raise ValueError(f"per = {self.per!r} needs {key} above 0")
        return count

    def case(self) -> Case:
        """Raises ValueError if something that a run needs was never given."""
        for key in ("protocol", "server_size", "client_size"):
            if getattr(self, key) is None:
                raise ValueError(f"no {key} is given: set it in [defaults], a row or the column")
        server, _, client = (self.threads or "1").partition("/")
        fields = self.model_dump(include=set(Case.model_fields))
        return Case(**fields, server_threads=int(server), client_threads=int(client or server))


def _selector(value: object) -> dict[str, list[Any]]:
    if not isinstance(value, dict):
        raise ValueError('write it like { phase = "online", client_size = [1, 256] }')
    return {key: [getattr(Spec(**{key: item}), key) for item in as_list(items)] for key, items in value.items()}


# Picks cells: for each key, the value or values that it may have.
Selector = Annotated[dict[str, list[Any]], BeforeValidator(_selector)]


def selects(selector: Selector, spec: Spec) -> bool:
    """A selector's `settings` need only be among the cell's."""

    def fits(key: str, wanted: Any) -> bool:
        return bool(wanted.items() <= spec.settings.items() if key == "settings" else wanted == getattr(spec, key))

    return all(any(fits(key, wanted) for wanted in values) for key, values in selector.items())
