"""Cells that are worked out from a run's other metrics: a user's formula, or the price of a discovery."""

from collections.abc import Callable, Mapping

from upsi_bench.base.errors import unknown_name
from upsi_bench.model.metrics import METRICS, PHASES, UNITS
from upsi_bench.tables.formula import Names, calculate, dotted_names, with_numbers
from upsi_bench.tables.manifest import Cell

# In dollars, as Henzinger et al. price a query of SimplePIR: a second of one core, and 10^9 bytes that a server sends.
PRICES: Mapping[str, float] = {"core_second": 1.5e-5, "gigabyte": 0.09}
DOLLARS_FORMULA = "total.server_cpu_time*core_second + total.to_client/1e9*gigabyte"
# The same for a million discoveries of a load.
LOAD_DOLLARS_FORMULA = "1e6*(discovery_cpu_time*core_second + discovery_download/1e9*gigabyte)"


def reading_of(name: str) -> tuple[str, str]:
    """The phase and the metric in a name such as "online.time", "base.timer.blind" or "client_storage"."""
    first, _, rest = name.partition(".")
    phase, metric = (first, rest) if first in (*PHASES, "total") else ("", name)
    if metric not in METRICS or metric == "formula":
        raise ValueError(str(unknown_name("metric", metric, METRICS)))
    if METRICS[metric].per_phase != bool(phase):
        raise ValueError(f"write {name} as online.{metric}, with a phase" if not phase else f"{metric} has no phase")
    return phase, metric


def base_unit(metric: str) -> str:
    """Seconds, bytes or a count."""
    return next(unit for unit, factor in UNITS[METRICS[metric].dimension].items() if factor == 1)


def with_formula(cell: Cell, formula: str, names: Names, input_of: Callable[[str, str], Cell]) -> Cell:
    """`input_of` gives the cell of a phase and a metric, in its base unit. Raises ValueError for a wrong formula."""
    names = {**PRICES, **names}
    numbers = {name: calculate(name, names) for name in dotted_names(formula) if name in names}
    inputs = {name: input_of(*reading_of(name)) for name in dotted_names(formula) if name not in names}
    if not inputs:
        raise ValueError(f"the formula {formula!r} reads nothing of a run: name a metric, such as online.time")
    return cell.model_copy(update={"formula": with_numbers(formula, numbers), "inputs": inputs})
