"""What a comparison's figures share: each row's colour and name, and the axes' numbers."""

import itertools
import math
from collections.abc import Callable, Sequence

from matplotlib.axis import Axis
from matplotlib.figure import Figure
from matplotlib.mathtext import MathTextParser

from upsi_bench.analysis.comparison import AllSizes, Run
from upsi_bench.model.metrics import UNITS, Dimension
from upsi_bench.report.comparison_cells import name_and_title
from upsi_bench.report.drawing import COLOURS, Figures, Width, in_both_widths, plain
from upsi_bench.report.labels import CITATION, MATHEMATICS, LatexLabel, as_text, label_of, link_label
from upsi_bench.report.prose import flag_text, listed

MARKERS = "osD^vP<>X*hp"
_COLOURS = (*COLOURS, "#332288", "#999933", "#882255", "#000000", "#88ccaa", "#8c564b")


def client_figures(
    draw: Callable[[Width], Figure], sizes: AllSizes, name: str, title: str, caption: str, small_print: str
) -> Figures:
    """Named after the client, where a comparison has several."""
    name, title = name_and_title(sizes, name, title)
    small_print = f"{small_print} Client: {sizes.client.label}.".strip() if sizes.client.label else small_print
    return in_both_widths(draw, name, title, caption, small_print)


def warnings(sizes: AllSizes, runs: Sequence[Run]) -> str:
    """`runs` are those that a figure would show if all had a value."""
    versus = sizes.versus
    absent = [
        f"{label_of(run.row.label, versus)} ({run.status} on {link_label(run.link, versus)})"
        for run in runs
        if not run.has_value
    ]
    flags = sorted({flag for run in runs for flag in run.flags})
    return " ".join([*([f"Left out: {listed(absent)}."] if absent else []), *map(flag_text, flags)])


def row_colours(sizes: AllSizes) -> dict[str, str]:
    return dict(zip((row.label for row in sizes.versus.rows), itertools.cycle(_COLOURS)))


def row_names(sizes: AllSizes) -> dict[str, str]:
    """For a legend, by label. A citation has no number in a figure, so it is left out unless it tells rows apart."""
    labels = {row.label: label_of(row.label, sizes.versus) for row in sizes.versus.rows}
    names = {key: figure_text(label) for key, label in labels.items()}
    if len(set(filter(None, names.values()))) < len(names):
        names = {key: plain(label) for key, label in labels.items()}
    for row in sizes.versus.rows:
        if flags := sorted({flag for run in sizes.runs_of(row) for flag in run.flags}):
            names[row.label] += f" ({', '.join(flags)})"
    return names


def figure_text(label: str) -> str:
    """Mathematics stays so, if matplotlib can set it."""
    if not isinstance(label, LatexLabel):
        return plain(label)
    pieces = MATHEMATICS.split(CITATION.sub("", label.source))
    text = "".join(piece if n % 2 else plain(as_text(piece)) for n, piece in enumerate(pieces)).strip()
    try:
        MathTextParser("path").parse(text or " ")
    except ValueError:
        return plain(label)
    return text


def set_log_ticks(axis: Axis, dimension: Dimension, most: int = 5) -> None:
    """Round numbers, each with its unit, within the limits that the axis has."""
    low, high = axis.get_view_interval()
    units = ("ns", "µs", "ms", "s") if dimension == "time" else ("B", "KiB", "MiB", "GiB")
    ticks: list[tuple[float, str]] = []
    for steps in ((1,), (1, 3), (1, 2, 5), (1, 1.5, 2, 3, 4, 5, 7)):
        ticks = [
            (number * UNITS[dimension][unit], f"{number:,.10g} {unit}")
            for unit in units
            for number in (step * 10**power for power in range(9 if unit == units[-1] else 3) for step in steps)
            if low <= number * UNITS[dimension][unit] <= high
        ]
        if len(ticks) >= 3:
            break
    ticks = ticks[:: math.ceil(len(ticks) / most) or 1]
    axis.set_ticks([at for at, _ in ticks], [text for _, text in ticks])
    axis.set_ticks([], minor=True)
