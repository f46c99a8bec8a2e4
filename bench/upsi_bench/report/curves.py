"""A table as curves over one of its sizes, on logarithmic axes, or over its rows, as papers show how a cost grows."""

import itertools
import math
import textwrap

from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D

from upsi_bench.analysis.crossovers import crossovers
from upsi_bench.analysis.findings import Filled
from upsi_bench.analysis.lines import Line, lines_of, size_heading
from upsi_bench.base.sizes import format_size
from upsi_bench.report.drawing import COLOURS, GREY, ONE_COLUMN, Width, add_legend, mark_lower_bound, plain, status_keys

MARKERS = "os^Dv"
# In two columns, and the letters of a label beside one panel.
_MOST_ACROSS, _LABEL_LETTERS = 3, 26


def curves(filled: Filled, width: Width) -> Figure:
    """A panel for each column group or unit, with its lines. Equal labels share a style."""
    table, lines, crossed = filled.table, lines_of(filled), crossovers(filled)
    labels = dict.fromkeys(line.label for line in lines)
    styles = dict(zip(labels, zip(itertools.cycle(COLOURS), itertools.cycle(MARKERS)), strict=False))
    panels = dict.fromkeys(line.panel for line in lines)
    rows = len(panels) if width is ONE_COLUMN else math.ceil(len(panels) / _MOST_ACROSS)
    across = math.ceil(len(panels) / rows)
    figure = Figure(figsize=(width.inches, rows * (1.65 if width is ONE_COLUMN else 2.3)), layout="constrained")
    sizes = sorted({size for line in lines for size, _ in line.points})
    for number, panel in enumerate(panels, 1):
        axes, zeros = figure.add_subplot(rows, across, number), []
        for line in (line for line in lines if line.panel == panel):
            _curve(axes, line, *styles[line.label])
            if all(value.ours and not value.ours.mean for _, value in line.points):
                zeros.append(line.label)
        if here := [each for each in crossed if each.panel == panel]:
            axes.plot([each.size for each in here], [each.value for each in here], "kx", markersize=5)
        if table.plot_over != "row":
            axes.set_xscale("log", base=2)
            axes.set_xticks(sizes, [plain(_power(size)) for size in sizes])
            if axes.lines:
                axes.set_yscale("log")
        axes.set(xlabel=plain(size_heading(filled)), ylabel=plain(textwrap.fill(panel, _LABEL_LETTERS)))
        if zeros:
            remark = textwrap.fill(f"Zero, and not drawn: {', '.join(zeros)}", width.letters // across - 10)
            axes.set_title(plain(remark), loc="left", fontsize=width.font_points - 1, color=GREY)
        axes.minorticks_off()
        axes.grid()
    keys = [_key(plain(label), color=colour, marker=marker) for label, (colour, marker) in styles.items()]
    keys += status_keys(filled.values)
    if crossed:
        keys.append(_key("crossover", color="black", marker="x", linestyle=""))
    add_legend(figure, keys, width)
    return figure


def _power(size: int) -> str:
    return f"2^{math.log2(size):.0f}" if size.bit_count() == 1 else format_size(size)


def _key(label: str, **style: str) -> tuple[Artist, str]:
    key = Line2D([], [], markersize=4, linewidth=1.2)
    key.set(**style)
    return key, label


def _curve(axes: Axes, line: Line, colour: str, marker: str) -> None:
    """A dotted line with open marks through all points, and a solid one over those whose sizes were run."""
    points = [(size, value.ours.mean, value.status) for size, value in line.points if value.ours and value.ours.mean]
    measured = [point for point in points if point[2] != "extrapolated"]
    for drawn, dashes, fill in ((points, ":", "white"), (measured, "-", colour)):
        if drawn:
            x, y, _ = zip(*drawn, strict=True)
            axes.plot(x, y, dashes, color=colour, marker=marker, markerfacecolor=fill, markersize=4, linewidth=1.2)
    for size, value in line.points:
        if value.ours and value.ours.mean and value.ours.is_bound:
            mark_lower_bound(axes, size, value.ours.mean, colour)
