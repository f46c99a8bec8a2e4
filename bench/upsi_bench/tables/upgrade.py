"""Fills in what an older manifest did not store."""

from upsi_bench.tables.manifest import Cell, Heading, Manifest
from upsi_bench.tables.spec import Per

_ITEMS: tuple[Per, ...] = ("contact", "update")


def fill_in_per(manifest: Manifest) -> None:
    """Such a manifest has each cell's divisor, but names the kind of item only in some headings."""
    for table in (*manifest.tables.values(), *manifest.figures.values()):
        for row in table.rows:
            for heading, at in zip(table.columns, row.cells, strict=True):
                if at is not None and not table.cells[at].per:
                    table.cells[at].per = _per(table.cells[at], heading)


def names_per(heading: Heading, per: Per) -> bool:
    return f" per {per}]" in heading.group + heading.label


def _per(cell: Cell, heading: Heading) -> Per:
    if named := [per for per in _ITEMS if names_per(heading, per)]:
        return named[0]
    if cell.divisor == 1:
        return ""
    contacts = {cell.entry.client_size, *(str(case.client_size) for case in cell.cases)}
    return "contact" if str(cell.divisor) in contacts else "update"
