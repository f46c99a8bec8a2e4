"""A comparison's main table: every row, size and link, with the user's own columns and cited rows."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

from upsi_bench.analysis.comparison import AllSizes, Comparison
from upsi_bench.analysis.values import Value
from upsi_bench.model.metrics import METRICS
from upsi_bench.report.comparison_cells import (
    ABSENT,
    SIZE_HEADINGS,
    SPREAD,
    Footnotes,
    Line,
    amount,
    heading,
    links_footnote,
    name_and_title,
    table_view,
)
from upsi_bench.report.labels import label_of, link_label
from upsi_bench.report.units import quantity
from upsi_bench.report.view import CellView, TableView, ratio_text
from upsi_bench.tables.formula_cells import PRICES
from upsi_bench.tables.manifest import Cell, Heading
from upsi_bench.tables.published import Entry
from upsi_bench.tables.spec import DOLLARS
from upsi_bench.tables.versus import MainColumn, Versus
from upsi_bench.tables.versus_cited import CitedRow


def main_table(sizes: AllSizes, with_ratios: bool = False) -> TableView:
    versus, notes, lines = sizes.versus, Footnotes(), list[Line]()
    columns = versus.main_columns()
    for comparison in sizes.comparisons:
        by_column = [comparison.shown(column) for column in columns]
        best = [_best(values) if versus.bold_best else set() for values in by_column]
        for n, row in enumerate(versus.rows):
            values = [each[n] for each in by_column]
            cells = [
                replace(
                    cell, is_best=n in winners, ratio=ratio_text(value.ratio) if with_ratios and value.ratio else ""
                )
                for cell, value, winners in zip(notes.cells(values), values, best, strict=True)
            ]
            lines.append(Line([*comparison.size_labels, label_of(row.label, versus)], cells))
        lines += filter(None, (_cited_line(cited, comparison, columns) for cited in versus.cited))
    caption = (
        "The server's setup is done once. Under each link are a new client's total time (base, setup and online) and "
        f"its online phase alone. Communication counts both directions. {SPREAD}"
    )
    caption += " The lowest mean of each group is bold." * versus.bold_best
    sources = [(_cited_mark(versus, cited), label_of(f"Cited from {cited.source}", versus)) for cited in versus.cited]
    footnotes = [*notes.listed(), *sources, *_definitions(versus), *links_footnote(sizes)]
    headings = [_heading(column, versus) for column in columns]
    names = name_and_title(sizes, "main", "Time and communication")
    view = table_view(names, caption, [*SIZE_HEADINGS, "Protocol"], headings, lines, footnotes)
    return replace(view, labels_above=len(SIZE_HEADINGS))


def cited_values(versus: Versus) -> Iterator[Value]:
    """For cells.csv. Each has the figure as it was cited, and no value of ours."""
    for row in versus.cited:
        for figure in row.figures:
            given = {key: str(value) for key, value in figure.model_dump(exclude_none=True).items()}
            entry = Entry(table="versus", row=row.label, origin="cited", **given)
            yield Value(Cell(entry=entry, unrun="cited"), "cited", f"Cited from {row.source}")


def _heading(column: MainColumn, versus: Versus) -> Heading:
    link = link_label(column.link, versus) if column.link else ""
    if column.label is not None:
        label = label_of(column.label, versus)
        return heading(label, link) if link and len(versus.links) > 1 else heading("", label)
    if column.phase == "server_setup":
        return heading("Server", "setup")
    return heading(link or "Communication", column.phase)


def _best(values: Sequence[Value]) -> set[int]:
    """The rows with the lowest cost as it is printed. None where that is open, or where higher may be better."""
    cell = values[0].cell
    if METRICS[cell.metric].dimension == "count" and cell.entry.unit != "$":
        return set()
    rivals = {n: value for n, value in enumerate(values) if value.ours and "insecure" not in value.flags}
    if not rivals or any(value.distortions for value in rivals.values()):
        return set()
    lowest = min(rivals.values(), key=lambda value: value.ours.mean if value.ours else 0)
    winners = {n for n, value in rivals.items() if amount(value) == amount(lowest)}
    return set() if (lowest.ours and lowest.ours.is_bound) or len(winners) == len(rivals) else winners


def _cited_mark(versus: Versus, cited: CitedRow) -> str:
    return f"c{versus.cited.index(cited) + 1}"


def _cited_line(cited: CitedRow, comparison: Comparison, columns: Sequence[MainColumn]) -> Line | None:
    found = [cited.figures_for(each.phase, each.metric, comparison.sizes, each.link) for each in columns]
    if not any(found):
        return None
    shown = CellView("cited", marks=_cited_mark(comparison.versus, cited), detail=f"Cited from {cited.source}")
    cells = [
        replace(shown, ours=quantity(figures[0].amount, METRICS[figures[0].metric].dimension))
        if figures
        else CellView(ours=ABSENT)
        for figures in found
    ]
    return Line([*comparison.size_labels, label_of(cited.label, comparison.versus)], cells)


def _definitions(versus: Versus) -> Iterator[tuple[str, str]]:
    prices = {**PRICES, **versus.prices}
    for column in versus.columns:
        meaning = column.formula
        if column.formula == DOLLARS:
            meaning = (
                f"the servers' cost of a new client, at ${quantity(prices['core_second'], 'count')} a core-second and "
                f"${quantity(prices['gigabyte'], 'count')} a GB sent"
            )
        elif used := [f"{name} = {price:g}" for name, price in prices.items() if name in column.formula]:
            meaning += f", where {', '.join(used)}"
        if meaning != column.label:
            yield "", f"{label_of(column.label, versus)}: {meaning}."
