"""The lines of a plotted table: one for each column and each value of the axes that are not plotted."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

from upsi_bench.analysis.findings import Filled
from upsi_bench.analysis.values import Value
from upsi_bench.base.sizes import format_size
from upsi_bench.model.metrics import METRICS
from upsi_bench.tables.manifest import Row

_QUANTITIES = {"time": "Time", "bytes": "Size", "count": "Number"}
_SIZES = ("server_size", "client_size")


@dataclass(frozen=True)
class Line:
    # The column's group or, without one, its unit. Only the lines of one panel share an axis.
    panel: str
    column: str
    # What sets its rows apart from the column's other rows; empty if the column is one line.
    rows: str
    # The size and the value, by rising size.
    points: Sequence[tuple[int, Value]]

    @property
    def label(self) -> str:
        return ", ".join(filter(None, [self.rows, self.column]))


@dataclass(frozen=True)
class _Point:
    size: int
    labels: Sequence[str]
    value: Value


def lines_of(filled: Filled) -> list[Line]:
    lines = []
    for index, column in enumerate(filled.table.columns):
        points = _points(filled, index)
        other_axes = _other_axes(points)
        by_labels: dict[tuple[str, ...], list[_Point]] = defaultdict(list)
        for point in points:
            by_labels[tuple(point.labels[at] for at in other_axes)].append(point)
        for labels, group in by_labels.items():
            for words, part in _by_case(group).items():
                ordered = sorted(((point.size, point.value) for point in part), key=lambda pair: pair[0])
                panel = column.group or _unit(part[0].value)
                lines.append(Line(panel, column.label, ", ".join([*labels, *words]), ordered))
    return lines


def size_heading(filled: Filled) -> str:
    """The heading of the rows' labels that give the plotted size."""
    points = _points(filled, 0)
    other_axes = _other_axes(points)
    for at, heading in enumerate(filled.table.row_headings):
        if at not in other_axes and len({point.labels[at] for point in points}) > 1:
            return heading
    return filled.table.row_headings[0] if filled.table.plot_over == "row" else filled.table.plot_over or ""


def _points(filled: Filled, column: int) -> list[_Point]:
    def size(row: Row, value: Value) -> int:
        over = filled.table.plot_over or ""
        return int(row.labels[0] if over == "row" else getattr(value.cell.entry, over))

    cells = ((row, filled.values[at]) for row in filled.table.rows if (at := row.cells[column]) is not None)
    return [_Point(size(row, value), row.labels, value) for row, value in cells]


def _unit(value: Value) -> str:
    unit = " per ".join(filter(None, [value.cell.entry.unit, value.cell.per]))
    return f"{_QUANTITIES[METRICS[value.cell.metric].dimension]} [{unit}]"


def _determines(pairs: Iterable[tuple[object, object]]) -> bool:
    """Whether equal first members always have equal second ones."""
    distinct = set(pairs)
    return len(distinct) == len(dict(distinct))


def _other_axes(points: Sequence[_Point]) -> list[int]:
    """The positions of the labels that vary apart from the size."""
    return [
        at
        for at in range(len(points[0].labels) if points else 0)
        if not _determines((point.size, point.labels[at]) for point in points)
        and not _determines((point.labels[at], point.size) for point in points)
    ]


def _by_case(points: Sequence[_Point]) -> dict[tuple[str, ...], list[_Point]]:
    """One axis may list several cases of each size. What differs between those then tells their lines apart."""
    traits = [_traits(point.value) for point in points]
    varying = [
        key
        for key in dict.fromkeys(key for each in traits for key in each)
        if not _determines((point.size, each.get(key)) for point, each in zip(points, traits, strict=True))
    ]
    parts: dict[tuple[str, ...], list[_Point]] = defaultdict(list)
    for point, each in zip(points, traits, strict=True):
        parts[tuple(f"{key}={each[key]}" for key in varying if key in each)].append(point)
    return parts


def _traits(value: Value) -> dict[str, str]:
    entry = value.cell.entry
    traits = {key: setting for key, _, setting in (pair.partition("=") for pair in entry.params.split(";")) if key}
    traits |= {key: format_size(int(size)) for key in _SIZES if (size := getattr(entry, key))}
    return traits | entry.model_dump(include={"link", "threads", "phase", "metric"})
