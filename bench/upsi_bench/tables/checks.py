"""The totals with which a run from end to end tests how well components add up."""

from collections.abc import Iterable

from upsi_bench.model.metrics import CLIENT_PHASES, split_phases
from upsi_bench.tables.components import link_of, sizes_for_checks
from upsi_bench.tables.manifest import Cell
from upsi_bench.tables.recipes import with_run

_USUAL_CONTACTS = 1024


def checks_of(cells: Iterable[Cell]) -> dict[str, list[Cell]]:
    """For each protocol and lookup: one of its cells' parts, contacts and link, at each size up to its largest."""
    by_protocol: dict[str, list[Cell]] = {}
    for cell in cells:
        is_split = cell.declared and cell.declared.kind != "everything"
        if cell.case and is_split and cell.metric == "time" and set(split_phases(cell.phase)) <= set(CLIENT_PHASES):
            by_protocol.setdefault(" ".join(filter(None, [cell.case.protocol, cell.case.lookup])), []).append(cell)
    checks = {}
    for name, own in by_protocol.items():
        example = min(own, key=_unsuitability)
        largest = max(cell.case.server_size for cell in own if cell.case)
        checks[name] = [_total(example, size) for size in sizes_for_checks(largest)]
    return checks


def _unsuitability(cell: Cell) -> tuple[bool, bool, int, float]:
    """A check is best on a shaped link, where TCP's state carries over, and on a fast one, where it can be large."""
    assert cell.case
    assert cell.declared
    case = cell.case
    link = link_of(case, cell.declared)
    is_sized = any(name.endswith(("buckets", "sized_for", "updates")) for name in case.settings)
    is_shaped = link is not None and link.rtt_ms >= 1
    return (
        is_sized or case.server_threads > 1,
        not is_shaped,
        abs(case.client_size - _USUAL_CONTACTS),
        -link.down_mbit if link else 0,
    )


def _total(example: Cell, server_size: int) -> Cell:
    assert example.case
    case = example.case.model_copy(update={"server_size": server_size})
    sizes = {"server_size": str(server_size), "client_size": str(case.client_size), "link": case.link}
    entry = example.entry.model_copy(update=sizes | {"phase": "total", "unit": "s", "value": "", "origin": ""})
    has_priority = example.has_priority and server_size == example.case.server_size
    return with_run(Cell(entry=entry, has_priority=has_priority), case, example.declared)
