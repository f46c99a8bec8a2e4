"""What a comparison's tables share: the text of a cell, its marks and their footnotes, and the rows' shape."""

import string
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

from upsi_bench.analysis.comparison import AllSizes, row_flags
from upsi_bench.analysis.estimate import CONFIDENCE
from upsi_bench.analysis.values import Value
from upsi_bench.model.metrics import METRICS
from upsi_bench.report.labels import link_label
from upsi_bench.report.prose import COMPOSED_MARK, flag_mark, flag_text
from upsi_bench.report.units import quantity
from upsi_bench.report.view import CellView, RowView, TableView, sign, spans, spread_text, status_footnotes
from upsi_bench.tables.manifest import Heading

ABSENT = "–"
SIZE_HEADINGS = ("Users", "Contacts")
SPREAD = f"± is the upper half of the {CONFIDENCE:.0%} interval."
# An error message may fill a page. The record has all of it.
_LONGEST_NOTE = 300


@dataclass(frozen=True)
class Line:
    labels: Sequence[str]
    cells: Sequence[CellView]


def heading(group: str, label: str) -> Heading:
    """Validation would turn a LaTeX label into plain text."""
    return Heading.model_construct(group=group, label=label)


def amount(value: Value) -> str:
    """With its unit, or else the status."""
    if not value.ours:
        return ABSENT if value.is_absent else value.status
    text = quantity(value.ours.mean, METRICS[value.cell.metric].dimension, bool(value.cell.per))
    return sign(value) + ("$" if value.cell.entry.unit == "$" else "") + text


class Footnotes:
    """Makes the cells of one table, and collects what their marks mean."""

    def __init__(self) -> None:
        self._values: list[Value] = []
        self._letters: dict[str, str] = {}

    def letter(self, note: str) -> str:
        note = f"{note[:_LONGEST_NOTE]}..." if len(note) > _LONGEST_NOTE else note
        count = len(self._letters)
        return self._letters.setdefault(note, string.ascii_lowercase[count % 26] * (count // 26 + 1))

    def cells(self, values: Sequence[Value]) -> list[CellView]:
        """Of one line. A flag that all its values have is marked on the first alone."""
        self._values += values
        known = [value for value in values if value.ours]
        shared = {
            flag for value in known for flag in row_flags(value) if all(flag in row_flags(other) for other in known)
        }
        return [self._cell(value, set() if known and value is known[0] else shared) for value in values]

    def _cell(self, value: Value, unmarked: set[str]) -> CellView:
        cell = CellView(status="" if value.is_absent else value.status, ours=amount(value), detail=value.note)
        if not value.ours:
            return replace(cell, marks="" if value.is_absent or not value.note else self.letter(value.note))
        marks = [COMPOSED_MARK] * (value.status == "composed")
        marks += [flag_mark(flag) for flag in row_flags(value) if flag not in unmarked]
        is_exact = all(METRICS[each.cell.metric].exact for each in value.inputs or [value])
        return replace(
            cell,
            spread=spread_text(value.ours, is_exact) if value.ours.mean > 0 else "",
            marks=",".join(marks),
            detail=f"{value.status.capitalize()}, n = {value.ours.n}. {value.note}".strip(),
        )

    def listed(self) -> list[tuple[str, str]]:
        flags = sorted({flag for value in self._values if value.ours for flag in row_flags(value)})
        has_padding = any(value.ours and value.flags != row_flags(value) for value in self._values)
        return [
            *status_footnotes(self._values),
            *([("", "Some components ran on a filter that was padded with random tags.")] * has_padding),
            *((flag_mark(flag), flag_text(flag)) for flag in flags),
            *((letter, note) for note, letter in self._letters.items()),
        ]


def links_footnote(sizes: AllSizes) -> list[tuple[str, str]]:
    """The rates and round-trip time behind each link's label."""
    texts = []
    for link in sizes.versus.links:
        text = sizes.link_text(link)
        if link in sizes.versus.link_labels:
            texts.append(f"{link_label(link, sizes.versus)} is {text.removeprefix(f'{link} (').removesuffix(')')}")
        elif link != "none":
            texts.append(text)
    return [("", f"Links, as down/up and round trip: {'; '.join(texts)}.")] if texts else []


def name_and_title(sizes: AllSizes, name: str, title: str) -> tuple[str, str]:
    """Of a table or a figure. Each client has its own."""
    client = sizes.client
    return "-".join(
        filter(None, ["versus", name, client.name])
    ), f"{title}, on {client.label}" if client.label else title


def table_view(
    name_and_title: tuple[str, str],
    caption: str,
    headings: Sequence[str],
    columns: Sequence[Heading],
    lines: Sequence[Line],
    footnotes: Sequence[tuple[str, str]],
) -> TableView:
    name, title = name_and_title
    return TableView(name, title, title, caption, "", headings, columns, list(_rows(lines)), footnotes, [])


def _rows(lines: Sequence[Line]) -> Iterator[RowView]:
    """Lines with the same sizes share those labels, and then those of a link."""
    depth = len(lines[0].labels) if lines and lines[0].cells else 0
    shared = [spans(line.labels[: max(level + 1, len(SIZE_HEADINGS))] for line in lines) for level in range(depth - 1)]
    for n, line in enumerate(lines):
        own = [each[n] for each in shared]
        labels = list(zip(line.labels, own + [1] * (len(line.labels) - len(own)), strict=True))
        yield RowView(labels, [(cell, 1) for cell in line.cells], starts_group=n > 0 and any(own))
