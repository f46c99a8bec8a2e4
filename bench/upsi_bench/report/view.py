"""Tables as plain text in a shape, which HTML, Markdown and LaTeX each only escape and arrange."""

import itertools
import math
import re
import string
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace

from upsi_bench.analysis.crossovers import crossovers
from upsi_bench.analysis.estimate import CONFIDENCE, Estimate
from upsi_bench.analysis.findings import Filled
from upsi_bench.analysis.values import Value, links_note
from upsi_bench.base.sizes import format_size
from upsi_bench.model.metrics import METRICS
from upsi_bench.report.arrange import Joined
from upsi_bench.report.prose import COMPOSED_MARK, STATUS_MARKS, TRANSCRIBED, flag_mark, flag_text
from upsi_bench.tables.manifest import Heading, Paper, Table, names_per

# A size such as 2^20, for the forms that can raise the exponent.
POWER = re.compile(r"(?<=\w)\^(-?\d+)")


@dataclass(frozen=True)
class CellView:
    status: str = ""
    # Our value, or the status where there is none.
    ours: str = ""
    spread: str = ""
    marks: str = ""
    published: str = ""
    ratio: str = ""
    detail: str = ""
    is_best: bool = False


@dataclass(frozen=True)
class RowView:
    # Each label or cell, with the number of rows that it spans: 0 where the one above covers it.
    labels: Sequence[tuple[str, int]]
    cells: Sequence[tuple[CellView, int]]
    starts_group: bool


@dataclass(frozen=True)
class TableView:
    name: str
    title: str
    # The title with its paper, for the forms that stand alone.
    full_title: str
    caption: str
    key: str
    row_headings: Sequence[str]
    columns: Sequence[Heading]
    rows: Sequence[RowView]
    # Each mark, with what it means. A note on how the cases were chosen has no mark.
    footnotes: Sequence[tuple[str, str]]
    # Each note on how a value was obtained, with the cells that it holds for.
    methods: Sequence[tuple[str, str]]
    # For a page, its first so many labels become a line above their rows, and the spreads stand below the marks.
    labels_above: int = 0

    @property
    def slug(self) -> str:
        return slug(self.name)

    @property
    def groups(self) -> list[tuple[str, int]]:
        """Each column group with its width; none if no column has one."""
        groups = [(group, len(list(run))) for group, run in itertools.groupby(c.group for c in self.columns)]
        return groups if any(group for group, _ in groups) else []


def slug(name: str) -> str:
    """A table's name as a file's. It holds no separator, whatever a manifest says."""
    return re.sub(r"[^\w.-]+", "-", name)


def significant(number: float, digits: int) -> str:
    """At least this many digits, and never an exponent."""
    if number == 0:
        return "0"
    rounded = float(f"{number:.{digits}g}")
    return f"{number:,.{max(digits - 1 - math.floor(math.log10(abs(rounded))), 0)}f}"


def amount(value: Value) -> str:
    """Our value as it is printed: times to three digits, and sizes to two decimals as in the papers."""
    if value.ours is None:
        return value.status
    mean, dimension = value.ours.mean, METRICS[value.cell.entry.metric].dimension
    if mean.is_integer() and (dimension == "count" or value.cell.entry.unit == "B"):
        text = f"{mean:,.0f}"
    else:
        text = f"{mean:,.2f}" if dimension == "bytes" and mean >= 1 else significant(mean, 3)
    return sign(value) + text


def sign(value: Value) -> str:
    """What stands before a value that no run had."""
    return "≥" if value.ours and value.ours.is_bound else "≈" if value.status == "extrapolated" else ""


def status_footnotes(values: Sequence[Value]) -> list[tuple[str, str]]:
    used = {sign(value) for value in values} | {COMPOSED_MARK for value in values if value.status == "composed"}
    return [(mark, text) for mark, text in STATUS_MARKS.items() if mark in used]


def ratio_text(ratio: float) -> str:
    return f"{ratio:,.2f}×" if ratio >= 0.1 else f"{significant(ratio, 2)}×"


def spread_text(ours: Estimate | None, exact: bool) -> str:
    if not (ours and ours.interval and ours.mean) or ours.is_bound:
        return ""
    percent = 100 * (ours.interval[1] / ours.mean - 1)
    if percent < 0.05 and exact:
        return ""
    return f"±{max(percent, 0.1):.1f}%" if percent < 0.95 else f"±{percent:,.0f}%"


def _detail(value: Value) -> str:
    parts = [value.status.capitalize()]
    if value.ours:
        parts.append(f"n = {value.ours.n}")
        if value.ours.interval and not value.ours.is_bound:
            low, high = (significant(end, 4) for end in value.ours.interval)
            parts.append(f"{CONFIDENCE:.0%} interval {low} to {high} {value.cell.entry.unit}")
    return " ".join([", ".join(parts) + ".", value.note, *map(flag_text, value.flags), *value.remarks]).strip()


def _remarks(value: Value) -> list[str]:
    """What a cell's footnotes say: the remarks on it, and why it has no value."""
    return [*value.remarks, *([] if value.ours else [value.note])]


def _letters() -> Iterable[str]:
    for length in itertools.count(1):
        yield from map("".join, itertools.product(string.ascii_lowercase, repeat=length))


def _cell_view(value: Value, letters: dict[str, str]) -> CellView:
    whole, point, decimals = value.cell.entry.value.partition(".")
    ratio = value.ratio
    return CellView(
        status=value.status,
        ours=amount(value),
        spread=spread_text(value.ours, METRICS[value.cell.entry.metric].exact),
        marks=",".join(
            [
                *[COMPOSED_MARK] * (value.status == "composed"),
                *map(flag_mark, value.flags),
                *(letters[text] for text in _remarks(value)),
            ]
        ),
        published=f"{int(whole):,}{point}{decimals}" if whole.isdigit() else value.cell.entry.value,
        ratio="" if ratio is None else ratio_text(ratio),
        detail=_detail(value),
    )


def spans(keys: Iterable[object]) -> list[int]:
    lengths = [len(list(run)) for _, run in itertools.groupby(keys)]
    return [span for length in lengths for span in [length, *[0] * (length - 1)]]


def _rows(table: Table, cells: Sequence[CellView]) -> list[RowView]:
    depth = len(table.row_headings)
    # The last label is never merged, so that every row shows one.
    label_spans = [spans(row.labels[: level + 1] for row in table.rows) for level in range(depth - 1)]
    label_spans.append([1] * len(table.rows))
    cell_spans = [spans(row.cells[index] for row in table.rows) for index in range(len(table.columns))]
    is_grouped = any(span > 1 for span in label_spans[0])
    return [
        RowView(
            labels=[(label, each[number]) for label, each in zip(row.labels, label_spans, strict=True)],
            cells=[
                (CellView(), 1) if position is None else (cells[position], each[number])
                for position, each in zip(row.cells, cell_spans, strict=True)
            ],
            starts_group=is_grouped and number > 0 and (label_spans[0][number] > 0 or label_spans[-2][number] > 1),
        )
        for number, row in enumerate(table.rows)
    ]


def _methods(filled: Filled) -> list[tuple[str, str]]:
    """The notes that say more than the footnotes do, with their column and, where it matters, their rows."""
    methods, footnotes = [], {cell.note for cell in filled.table.cells}
    for index, column in enumerate(filled.table.columns):
        rows: dict[str, list[str]] = {}
        for row in filled.table.rows:
            if (position := row.cells[index]) is not None and (value := filled.values[position]).ours:
                rows.setdefault(value.note, []).append(" ".join(row.labels))
        for note, names in rows.items():
            which = f" ({'; '.join(names)})" if len(rows) > 1 else ""
            methods.append((f"{column.group} {column.label}{which}".strip(), note))
    return [(cells, note) for cells, note in methods if note and note not in footnotes]


def _unnamed_per(table: Table) -> set[int]:
    """The positions of the cells that give the cost of one item, under a heading that does not say so."""
    return {
        at
        for row in table.rows
        for heading, at in zip(table.columns, row.cells, strict=True)
        if at is not None and (per := table.cells[at].per) and not names_per(heading, per)
    }


def _crossovers(filled: Filled) -> Iterator[str]:
    for own in filled.by_client if isinstance(filled, Joined) else [filled]:
        where = f" on {own.client.label}" if own.client.label else ""
        for each in crossovers(own):
            sizes = " and ".join(map(format_size, each.between))
            yield f"{each.panel}{where}: {each.lower} goes under {each.higher} between {sizes}."


def table_view(filled: Filled, paper: Paper | None) -> TableView:
    table, values = filled.table, filled.values
    letters = dict(zip(dict.fromkeys(text for value in values for text in _remarks(value)), _letters(), strict=False))
    cells = [_cell_view(value, letters) for value in values]
    for at in _unnamed_per(table):
        if values[at].ours:
            cells[at] = replace(cells[at], ours=f"{cells[at].ours} per {values[at].cell.per}")
    flags = sorted({flag for value in values for flag in value.flags})
    footnotes = [*status_footnotes(values), *((flag_mark(flag), flag_text(flag)) for flag in flags)]
    footnotes += [(letter, text) for text, letter in letters.items()]
    footnotes += [("", note) for note in dict.fromkeys(value.cell.note for value in values if value.ours) if note]
    footnotes += [("×", text) for text in _crossovers(filled)]
    if links := links_note(values):
        footnotes.append(("", links))
    key = "Each cell gives our value"
    key += f" with its {CONFIDENCE:.0%} interval" if any(cell.spread for cell in cells) else ""
    is_published = any(cell.published for cell in cells)
    key += f", then the paper's figure and the ratio of ours to it. {TRANSCRIBED}" if is_published else "."
    return TableView(
        name=table.name,
        title=table.title,
        full_title=f"After {paper.authors} ({paper.venue}), {table.title}" if paper and paper.authors else table.title,
        caption=table.caption,
        key=key,
        row_headings=table.row_headings,
        columns=table.columns,
        rows=_rows(table, cells),
        footnotes=footnotes,
        methods=_methods(filled),
    )
