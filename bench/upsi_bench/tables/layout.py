"""Lays a definition out as a table: every row and column, and for each cell its published figure and its cases."""

import dataclasses
import itertools
import math
from collections.abc import Sequence

from upsi_bench.base.errors import unknown_name
from upsi_bench.base.sizes import format_size
from upsi_bench.model.metrics import METRICS, UNITS
from upsi_bench.tables import definition as source
from upsi_bench.tables.consistency import at, check_claim
from upsi_bench.tables.formula import calculate, spell_out
from upsi_bench.tables.formula_cells import DOLLARS_FORMULA
from upsi_bench.tables.manifest import Cell, Claim, Formula, Heading, Row, Table
from upsi_bench.tables.published import Entry, find
from upsi_bench.tables.recipes import Policy, plan_cell, with_run
from upsi_bench.tables.spec import DOLLARS, Selector, Spec, selects
from upsi_bench.tables.traffic import names_of

MAX_CELLS = 5000


def lay_out(
    name: str,
    definition: source.Definition,
    policy: Policy,
    published: Sequence[Entry] = (),
    stored: Sequence[Cell] = (),
) -> Table:
    """Raises ValueError, naming the place, where the definition makes no sense.

    A table with published figures has just their cells: its other combinations stay blank, or their row is left out.
    A cell that is among those `stored` in a result folder keeps the cases that were run for it there.
    """
    count = math.prod(len(axis.values) for axis in definition.rows) * len(definition.columns)
    if count > MAX_CELLS:
        raise ValueError(f"rows: the grid has {count} cells, and the most is {MAX_CELLS}")
    grid = _Grid(name, definition, policy, [entry for entry in published if entry.table == name])
    rows = [grid.add_row(entries) for entries in itertools.product(*(axis.values for axis in definition.rows))]
    rows = [row for row in rows if any(position is not None for position in row.cells)]
    for number, remark in enumerate(definition.remarks, 1):
        for cell in grid.select(remark.where, f"remarks[{number}].where"):
            cell.remarks.append(remark.text)
    for number, derivation in enumerate(definition.derivations, 1):
        grid.derive(derivation, f"derivations[{number}]")
    grid.restore(stored)
    claims = [grid.claim(claim, f"claims[{number}]") for number, claim in enumerate(definition.claims, 1)]
    for number, target in enumerate(definition.targets, 1):
        place = f"targets[{number}]"
        claims += [_claim(target, [cell], place, is_target=True) for cell in grid.select(target.of, f"{place}.of")]
    if definition.plot_over == "row":
        if not all(row.labels[0].isdecimal() for row in rows):
            raise ValueError("plot_over: every row needs a whole number as its first label")
    elif definition.plot_over and any(getattr(spec, definition.plot_over) in (None, 0) for spec in grid.specs):
        raise ValueError(f"plot_over: every cell needs a {definition.plot_over} above 0")
    return Table(
        name=name,
        title=definition.title,
        caption=definition.caption,
        row_headings=[heading for axis in definition.rows for heading in axis.heading],
        columns=[grid.heading(index, rows) for index in range(len(definition.columns))],
        rows=rows,
        cells=grid.cells,
        claims=claims,
        conditions=definition.conditions,
        plot_over=definition.plot_over,
        crossovers=definition.crossovers,
    )


class _Grid:
    """The cells of one table as they are found, each with the spec that it came from."""

    def __init__(self, name: str, definition: source.Definition, policy: Policy, published: Sequence[Entry]) -> None:
        self.name, self.definition, self.policy = name, definition, policy
        self.published = published
        self.positions: dict[Entry, int] = {}
        self.cells: list[Cell] = []
        self.specs: list[Spec] = []
        self.are_added: list[bool] = []
        # By the labels of a group of rows and the number of a column.
        self.units: dict[tuple[str, ...], str] = {}

    def add_row(self, entries: Sequence[source.AxisValue]) -> Row:
        labels = [label for entry in entries for label in _labels(entry)]
        row_name = _labels(entries[-1])[0] if self.published else ", ".join(labels)
        row = Spec(row=row_name, paper_client=self.definition.paper_client).overridden_by(
            self.definition.defaults, *entries
        )
        cells = []
        for number, column in enumerate(self.definition.columns, 1):
            # In a plot, a column is one line, which is what a row is in a table.
            line = [Spec(row=column.label)] if self.definition.plot_over else []
            spec = row.overridden_by(*line, column)
            # An added row comes last in its group. It has a cell wherever one of the group's rows has.
            place = (*labels[: -len(self.definition.rows[-1].heading)], str(number))
            try:
                if entries[-1].is_added:
                    cells.append(self._add_cell(spec, self.units.get(place)) if place in self.units else None)
                else:
                    cells.append(at := self._add_cell(spec, column.unit if column.is_added else None, column.is_added))
                    self.units |= {} if at is None else {place: self.cells[at].entry.unit}
            except ValueError as error:
                raise ValueError(f"columns[{number}], in the row {', '.join(labels)!r}: {error}") from None
        return Row(labels=labels, cells=cells)

    def _add_cell(self, spec: Spec, unit: str | None, is_added: bool = True) -> int | None:
        """An added cell has no published figure, and no claim or remark is about it."""
        for override in self.definition.overrides:
            if selects(override.where, spec):
                spec = spec.overridden_by(override.set)
        if spec.metric == DOLLARS:
            spec = spec.model_copy(update={"formula": DOLLARS_FORMULA, "unit": spec.unit or "$"})
        if spec.formula:
            spec = spec.model_copy(update={"metric": "formula"})
        unit = unit or spec.checked_unit()
        is_published = self.published and spec.in_paper and not is_added
        entry = find(self.published, spec) if is_published else unpublished_entry(self.name, spec, unit)
        if entry is None:
            return None
        if entry in self.positions:
            return self.positions[entry]
        if is_published:
            self.positions[entry] = len(self.cells)
        policy = dataclasses.replace(self.policy, has_byte_formulas=False) if is_added else self.policy
        cell = plan_cell(entry, spec, policy, self.definition.let)
        is_time = METRICS[spec.metric].dimension == "time"
        cell.on_phone = spec.paper_client == "phone" and is_time and cell.depends_on_client
        self.cells.append(cell)
        self.specs.append(spec)
        self.are_added.append(is_added)
        return len(self.cells) - 1

    def heading(self, index: int, rows: Sequence[Row]) -> Heading:
        column = self.definition.columns[index]
        cells = [self.cells[position] for row in rows if (position := row.cells[index]) is not None]
        entries = [cell.entry for cell in cells]
        units = {entry.unit for entry in entries}
        if not units:
            raise ValueError(
                f"columns[{index + 1}]: no line of published.csv has its phase, metric and link and one of the rows: "
                "correct either file, or set in_paper = false"
            )
        if len(units) > 1:
            raise ValueError(f"columns[{index + 1}]: its cells need one unit, and have {sorted(units)}")
        per = cells[0].per if len({cell.per for cell in cells}) == 1 else ""
        unit = "" if units == {"count"} else f" [{entries[0].unit}{per and f' per {per}'}]"
        label = (
            column.label
            or column.formula
            or f"{entries[0].phase} {column.metric if cells[0].formula else entries[0].metric}".strip()
        )
        if column.group:
            return Heading(group=column.group + unit, label=label)
        return Heading(group="", label=label + unit)

    def select(self, selector: Selector, place: str) -> list[Cell]:
        own = zip(self.cells, self.specs, self.are_added, strict=True)
        found = [cell for cell, spec, is_added in own if not is_added and selects(selector, spec)]
        if not found:
            raise ValueError(f"{place}: it selects no cell")
        return found

    def derive(self, derivation: source.Derivation, place: str) -> None:
        for cell in self.select(derivation.where, f"{place}.where"):
            if METRICS[cell.metric].dimension != "bytes":
                raise ValueError(f"{place}.where: it selects a {cell.entry.metric}, and must select only bytes")
            cell.difference = derivation.text or cell.difference
            if not derivation.formula:
                continue
            spec = next(spec for other, spec in zip(self.cells, self.specs, strict=True) if other is cell)
            names = {**names_of(spec), **self.definition.let, **derivation.let}
            size = calculate(derivation.formula, names)
            if not 0 <= size < math.inf:
                raise ValueError(f"{place}.formula: {size} is not a number of bytes")
            cell.their_formula = Formula(text=spell_out(derivation.formula, names), bytes=size)
            if cell.entry not in self.positions:
                value = f"{size / UNITS['bytes'][cell.entry.unit]:.2f}"
                cell.entry = cell.entry.model_copy(update={"value": value, "origin": "computed"})

    def restore(self, stored: Sequence[Cell]) -> None:
        by_identity = {_identity(cell.entry): cell for cell in stored}
        self.cells = [
            by_identity.get(_identity(cell.entry), cell).model_copy(update={"entry": cell.entry}) for cell in self.cells
        ]

    def claim(self, claim: source.RatioClaim | source.BoundClaim | source.LeastClaim, place: str) -> Claim:
        if isinstance(claim, source.BoundClaim):
            if len(cells := self.select(claim.of, f"{place}.of")) != 1:
                raise ValueError(f"{place}: of must select one cell")
            return _claim(claim, cells, place)
        if isinstance(claim, source.LeastClaim):
            return _claim(claim, self.select(claim.among, f"{place}.among"), f"{place}.among")
        cells = [*self.select(claim.of, f"{place}.of"), *self.select(claim.to, f"{place}.to")]
        if len(cells) != 2:
            raise ValueError(f"{place}: of and to must select one cell each")
        cells = [_read_as(cells[0], claim.metric, place), _read_as(cells[1], claim.to_metric or claim.metric, place)]
        return _claim(claim, cells, place)


def _claim(statement: source.Statement, cells: list[Cell], place: str, is_target: bool = False) -> Claim:
    claim = Claim(cells=cells, is_target=is_target, **statement.model_dump(include=set(Claim.model_fields)))
    with at(place):
        check_claim(claim)
    return claim


def _identity(entry: Entry) -> Entry:
    """What stays the same when a published figure is corrected, or a row of our own gets another label."""
    return entry.model_copy(update={"value": "", "origin": "", "row": entry.row if entry.origin else ""})


def _read_as(cell: Cell, metric: str | None, place: str) -> Cell:
    if metric is None:
        return cell
    if metric not in METRICS:
        raise ValueError(f"{place}: {unknown_name('metric', metric, METRICS)}")
    entry = cell.entry.model_copy(update={"phase": cell.phase, "metric": metric, "value": "", "origin": ""})
    components = [each.model_copy(update={"metric": metric}) for each in cell.components]
    changes = {"entry": entry, "read": None, "our_formula": None, "their_formula": None, "components": components}
    cell = cell.model_copy(update=changes)
    return with_run(cell, cell.case, cell.declared) if cell.case and cell.declared else cell


def _labels(entry: source.AxisValue) -> list[str]:
    """Without a label of its own, an entry is called by the values that it sets."""
    if entry.label:
        return entry.label
    given = entry.model_dump(exclude_unset=True, exclude={"label", "settings", "cited", "missing", "value"})
    given |= {"load": entry.load.describe()} if entry.load else {}
    words = [format_size(value) if key.endswith("_size") else str(value) for key, value in given.items()]
    return [" ".join([*words, *map(str, entry.settings.values())]) or "default"]


def unpublished_entry(table: str, spec: Spec, unit: str) -> Entry:
    parts = spec.model_dump(include={"protocol", "filter", "lookup", "ot", "schedule"}, exclude_defaults=True)
    parts |= spec.load.model_dump(exclude_defaults=True) if spec.load else {}
    return Entry(
        table=table,
        row=spec.row,
        server_size="" if spec.server_size is None else str(spec.server_size),
        client_size="" if spec.client_size is None else str(spec.client_size),
        link=spec.link,
        threads=spec.threads or "1",
        params=";".join(f"{key}={value}" for key, value in (parts | spec.settings).items()),
        phase=spec.phase,
        metric=spec.metric,
        unit=unit,
    )
