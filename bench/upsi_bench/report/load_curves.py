"""The table of loads as curves: latency and throughput against the load."""

import itertools
import textwrap
from collections import defaultdict
from collections.abc import Sequence

from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.ticker import LogLocator, StrMethodFormatter

from upsi_bench.analysis.findings import Filled
from upsi_bench.analysis.loads import curve_of, level_of
from upsi_bench.analysis.values import Value
from upsi_bench.report.drawing import COLOURS, GREY, ONE_COLUMN, Width, add_legend, plain

# Each panel's metrics, with their names. The second is dashed.
_PANELS = {
    "Latency [s]": {"p50_latency": "p50", "p99_latency": "p99"},
    "Discoveries a second": {"discoveries_per_second": ""},
    "Contacts a server core-second": {"evaluated_per_core_second": "evaluated", "contacts_per_core_second": "all"},
}
_LOADS = {False: "Clients (closed loop)", True: "Arrivals a second (open loop)"}
_DASHES = ("-", "--")
_LABEL_LETTERS = 20
_Points = Sequence[tuple[float, Value]]


def load_curves(filled: Filled, width: Width) -> Figure:
    """A row of panels, or in one column a stack, for each kind of loop. In them, each case has a colour."""
    points: dict[tuple[bool, str, str], list[tuple[float, Value]]] = defaultdict(list)
    for value in filled.values:
        if value.ours and (case := value.cell.case):
            points[*curve_of(case), value.cell.metric].append((level_of(case), value))
    loops = sorted({is_open for is_open, _, _ in points})
    colours = dict(zip(dict.fromkeys(name for _, name, _ in points), itertools.cycle(COLOURS), strict=False))
    rows, across = (len(loops) * len(_PANELS), 1) if width is ONE_COLUMN else (len(loops), len(_PANELS))
    figure = Figure(figsize=(width.inches, rows * (1.4 if width is ONE_COLUMN else 2.2)), layout="constrained")
    grid = figure.subplots(rows, across, squeeze=False).reshape(len(loops), len(_PANELS))
    for row, is_open in zip(grid, loops, strict=True):
        levels = sorted({level for key, own in points.items() if key[0] == is_open for level, _ in own})
        for axes, (title, metrics) in zip(row, _PANELS.items(), strict=True):
            for (name, colour), (metric, dashes) in itertools.product(
                colours.items(), zip(metrics, _DASHES, strict=False)
            ):
                _curve(axes, points.get((is_open, name, metric), []), colour, dashes)
            _scales(axes, levels)
            axes.set(xlabel=_LOADS[is_open], ylabel=textwrap.fill(title, _LABEL_LETTERS))
            if len(metrics) > 1:
                remark = "solid: {}; dashed: {}".format(*metrics.values())
                axes.set_title(remark, loc="left", fontsize=width.font_points - 1, color=GREY)
    keys: list[tuple[Artist, str]] = [(Line2D([], [], color=colour), plain(name)) for name, colour in colours.items()]
    if any("generator-limited" in value.flags for value in filled.values):
        hollow = Line2D([], [], color=GREY, marker="o", markerfacecolor="white", linestyle="")
        keys.append((hollow, "the generator was the limit"))
    add_legend(figure, keys, width)
    return figure


def _curve(axes: Axes, points: _Points, colour: str, dashes: str) -> None:
    """A logarithmic axis has no place for zero."""
    drawn = [(level, value.ours.mean, value.flags) for level, value in points if value.ours and value.ours.mean]
    axes.plot([level for level, _, _ in drawn], [mean for _, mean, _ in drawn], dashes, color=colour, linewidth=1.2)
    for level, mean, flags in drawn:
        fill = "white" if "generator-limited" in flags else colour
        axes.plot(level, mean, "o", color=colour, markerfacecolor=fill, markersize=4)


def _scales(axes: Axes, levels: Sequence[float]) -> None:
    axes.set(xscale="log", yscale="log")
    axes.set_xticks(levels, [f"{level:g}" for level in levels])
    low, high = axes.get_ylim()
    axes.set_ylim(low / 1.6, high * 1.6)
    axes.yaxis.set_major_locator(LogLocator(subs=(1, 2, 5) if high < 100 * low else (1,)))
    axes.yaxis.set_major_formatter(StrMethodFormatter("{x:,.10g}"))
    axes.minorticks_off()
    axes.grid()
