"""The table of the loads that no definition asked for."""

from collections.abc import Iterable

from upsi_bench.analysis.runs import RunColumn, table_of_cases
from upsi_bench.model.case import Case
from upsi_bench.tables.formula_cells import LOAD_DOLLARS_FORMULA, PRICES, base_unit, with_formula
from upsi_bench.tables.manifest import Cell, Heading, Table

LOADS = "load"

_COLUMNS: list[RunColumn] = [
    (Heading(group="", label="Discoveries a second"), "", "discoveries_per_second", "count"),
    (Heading(group="Contacts a core-second", label="all"), "", "contacts_per_core_second", "count"),
    (Heading(group="Contacts a core-second", label="evaluated"), "", "evaluated_per_core_second", "count"),
    (Heading(group="Latency [s]", label="p50"), "", "p50_latency", "s"),
    (Heading(group="Latency [s]", label="p99"), "", "p99_latency", "s"),
    (Heading(group="", label="Server memory [MiB]"), "", "server_memory", "MiB"),
    (Heading(group="", label="Most connections"), "", "most_connections", "count"),
    (Heading(group="", label="Errors"), "", "errors", "count"),
    (Heading(group="", label="A million discoveries [$]"), "", "formula", "$"),
]
_CAPTION = (
    "Simulated clients against a long-running server, over TLS. A core-second is CPU time of all servers. "
    "All contacts include those that a returning client knew already; evaluated ones are those for which the OPRF ran. "
    f"The prices are ${PRICES['core_second']:g} a core-second and ${PRICES['gigabyte']:g} a GB sent."
)


def table_of_loads(cases: Iterable[Case]) -> Table:
    """One row for each case. Those that differ only in their level of load follow each other, by rising load."""
    ordered = sorted({case.key: case for case in cases}.values(), key=lambda case: (curve_of(case), level_of(case)))
    table = table_of_cases(LOADS, "Under load", ordered, _COLUMNS)
    table.caption = _CAPTION
    table.row_headings.append("Load")
    for row, case in zip(table.rows, ordered, strict=True):
        row.labels.append(case.load.describe() if case.load else "")
    table.cells = [_priced(cell) if cell.metric == "formula" else cell for cell in table.cells]
    return table


def curve_of(case: Case) -> tuple[bool, str]:
    """Whether the case's loop is open, and the case in words, without the level and the length of its load."""
    assert case.load
    words = [case.model_copy(update={"load": None}).describe(), *case.load.conditions]
    return bool(case.load.rate), ", ".join([*words, *[f"seed {case.seed}"] * bool(case.seed)])


def level_of(case: Case) -> float:
    assert case.load
    return case.load.rate or case.load.clients


def _priced(cell: Cell) -> Cell:
    def input_of(phase: str, metric: str) -> Cell:
        reading = {"phase": phase, "metric": metric, "unit": base_unit(metric)}
        return Cell(entry=cell.entry.model_copy(update=reading), case=cell.case)

    return with_formula(cell, LOAD_DOLLARS_FORMULA, {}, input_of)
