"""A comparison's plots of measured values: how they grow with the sizes, and time against bytes."""

import functools
import itertools
import math
from collections.abc import Sequence

from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.patches import Patch

from upsi_bench.analysis.comparison import AllSizes, Comparison
from upsi_bench.analysis.estimate import CONFIDENCE
from upsi_bench.analysis.link_model import WAITS
from upsi_bench.analysis.values import Value
from upsi_bench.model.metrics import METRICS
from upsi_bench.report.comparison_cells import SIZE_HEADINGS, links_footnote
from upsi_bench.report.comparison_drawing import (
    MARKERS,
    client_figures,
    figure_text,
    row_colours,
    row_names,
    set_log_ticks,
    warnings,
)
from upsi_bench.report.drawing import GREY, ONE_COLUMN, Figures, Width, add_legend, mark_lower_bound, plain, status_keys
from upsi_bench.report.labels import link_label
from upsi_bench.tables.versus import MainColumn

WAIT_TITLES = {"total": "New client", "online": "Online phase alone"}
_BARS = f"Bars are {CONFIDENCE:.0%} intervals, where there are several samples."
# The panels of a figure are no higher than this, so that it fits a page with its legend and caption.
_HIGHEST_INCHES = 7
# The share of the horizontal axis over which the rows of one size are spread.
_DODGE = 0.07


def scaling(sizes: AllSizes) -> Figures:
    caption = (
        f"A new client's total time on each link, and its communication. {_BARS} "
        "The rows of one size are drawn side by side."
    )
    caption = " ".join([caption, *(text for _, text in links_footnote(sizes))])
    draw = functools.partial(_scaling, sizes)
    return client_figures(draw, sizes, "scaling", "Scaling", caption, warnings(sizes, sizes.all_runs))


def time_against_bytes(sizes: AllSizes, comparison: Comparison) -> Figures:
    caption = f"One point for each protocol and link. Lower and further left is better. {_BARS}"
    draw, title = (
        functools.partial(_time_against_bytes, sizes, comparison),
        f"Time against bytes, with {comparison.title}",
    )
    return client_figures(draw, sizes, "time-bytes", title, caption, warnings(sizes, comparison.all_runs))


def _scaling(sizes: AllSizes, width: Width) -> Figure:
    """Over the users, with panels for each number of contacts. If only the contacts vary, it is over those."""
    versus = sizes.versus
    users, contacts = ({pair[n] for pair in versus.sizes} for n in (0, 1))
    over = int(len(users) == 1 and len(contacts) > 1)
    groups: dict[int, list[Comparison]] = {}
    for comparison in sorted(sizes.comparisons, key=lambda each: each.sizes):
        groups.setdefault(comparison.sizes[1 - over], []).append(comparison)
    panels = [*(MainColumn("total", "time", link) for link in versus.links), MainColumn("total", "bytes")]
    rows = math.ceil(len(panels) / width.most_panels)
    across = math.ceil(len(panels) / rows)
    height = min(rows * len(groups) * (1.35 if width is ONE_COLUMN else 1.7), _HIGHEST_INCHES)
    figure = Figure(figsize=(width.inches, height + 0.2), layout="constrained")
    figure.get_layout_engine().set(wspace=0.01)  # type: ignore[union-attr, call-arg]
    grid = figure.subplots(rows * len(groups), across, squeeze=False)
    for number, group in enumerate(groups.values()):
        own = list(grid[number * rows : (number + 1) * rows].flat)
        times = [value for each in group for panel in panels[:-1] for value in each.shown(panel)]
        for n, (axes, panel) in enumerate(zip(own, panels, strict=False)):
            _lines(axes, sizes, group, panel, over)
            _fit(axes, "y", times if panel.link else [value for each in group for value in each.shown(panel)])
            axes.tick_params(labelleft=n % across == 0 or not panel.link)
            if number == 0 or rows > 1:
                title = figure_text(link_label(panel.link, versus)) if panel.link else "Communication"
                # That word is wider than the last panel of one column.
                axes.set_title(title, loc="right" if width is ONE_COLUMN and not panel.link else "center")
            if number == len(groups) - 1 and n + across >= len(panels):
                axes.set_xlabel(SIZE_HEADINGS[over])
            if n % across == 0:
                count = group[0].size_labels[1 - over]
                axes.set_ylabel(plain(f"{count} {SIZE_HEADINGS[1 - over].lower()[: -1 if count == '1' else None]}"))
        for axes in own[len(panels) :]:
            axes.remove()
    colours = row_colours(sizes)
    keys: list[tuple[Artist, str]] = [
        (Line2D([], [], color=colours[label], marker=marker, markersize=4, linewidth=1), name)
        for (label, name), marker in zip(row_names(sizes).items(), itertools.cycle(MARKERS))
    ]
    shown = [value for comparison in sizes.comparisons for panel in panels for value in comparison.shown(panel)]
    add_legend(figure, [*keys, *status_keys(shown)], width)
    return figure


def _lines(axes: Axes, sizes: AllSizes, group: Sequence[Comparison], panel: MainColumn, over: int) -> None:
    at = [math.log2(max(each.sizes[over], 0.5)) for each in group]
    span, rows = at[-1] - at[0] or 1, sizes.versus.rows
    dodge = _DODGE * span if len(group) > 1 else 0.2
    for n, (colour, marker) in enumerate(zip(row_colours(sizes).values(), itertools.cycle(MARKERS))):
        shift = dodge * (n / max(len(rows) - 1, 1) - 0.5)
        values = [each.shown(panel)[n] for each in group]
        points = [(x + shift, value.ours.mean, value) for x, value in zip(at, values, strict=True) if value.ours]
        points = [point for point in points if point[1]]
        for (x0, y0, left), (x1, y1, right) in itertools.pairwise(points):
            dashes = ":" if "extrapolated" in (left.status, right.status) else "-"
            axes.plot([x0, x1], [y0, y1], dashes, color=colour, linewidth=1)
        for x, _, value in points:
            _point(axes, x, value, colour, marker)
    # Where the labels would touch, only some sizes get one.
    labels, last = [], -math.inf
    for x, comparison in zip(at, group, strict=True):
        has_room = x - last >= span / 5
        labels.append(plain(comparison.size_labels[over]) if has_room else "")
        last = x if has_room else last
    axes.set_xticks(at, labels)
    margin = 0.12 * span if len(group) > 1 else 0.5
    axes.set_xlim(at[0] - margin, at[-1] + margin)
    axes.grid()


def _point(axes: Axes, x: float, value: Value, colour: str, marker: str) -> None:
    """With its error bar. An extrapolated value is hollow, and a lower bound has an arrow."""
    if not (ours := value.ours):
        return
    if ours.is_bound:
        mark_lower_bound(axes, x, ours.mean, colour)
    elif ours.low < ours.high:
        axes.plot([x, x], [ours.low, ours.high], marker="_", color=colour, markersize=3.5, linewidth=0.8)
    fill = "white" if value.status == "extrapolated" else colour
    axes.plot(x, ours.mean, marker, color=colour, markerfacecolor=fill, markersize=3.5, markeredgewidth=0.8, zorder=3)


def _fit(axes: Axes, name: str, values: Sequence[Value]) -> None:
    """Makes the axis "x" or "y" logarithmic, around these values. A bar that reaches towards zero is cut off."""
    known = [value.ours for value in values if value.ours and value.ours.mean]
    if not known:
        axes.set(**{f"{name}ticks": []})
        return
    low = min(max(each.low, each.mean / 3) for each in known)
    high = max(each.mean * 1.5 if each.is_bound else min(each.high, each.mean * 3) for each in known)
    margin = max((high / low) ** 0.1, 1.25)
    axes.set(**{f"{name}scale": "log", f"{name}lim": (low / margin, high * margin)})
    set_log_ticks(getattr(axes, f"{name}axis"), METRICS[values[0].cell.metric].dimension)


def _time_against_bytes(sizes: AllSizes, comparison: Comparison, width: Width) -> Figure:
    is_stacked = width is ONE_COLUMN
    figure = Figure(figsize=(width.inches, 3.2 if is_stacked else 2.2), layout="constrained")
    colours, markers = row_colours(sizes), dict(zip(comparison.runs, itertools.cycle(MARKERS)))
    shown: list[Value] = []
    for axes, wait in zip(figure.subplots(*((2, 1) if is_stacked else (1, 2))), WAITS, strict=True):
        axes.set(title=WAIT_TITLES[wait], xlabel="Communication", ylabel="Time")
        times, counts = [], []
        for run, reference in zip(comparison.all_runs, itertools.cycle(comparison.reference)):
            time, count = run.values[wait, "time"], reference.values[wait, "bytes"]
            if time.ours and count.ours and time.ours.mean and count.ours.mean:
                _point(axes, count.ours.mean, time, colours[run.row.label], markers[run.link])
                times.append(time)
                counts.append(count)
        _fit(axes, "x", counts)
        _fit(axes, "y", times)
        axes.grid()
        shown += times
    keys: list[tuple[Artist, str]] = [(Patch(color=colours[label]), name) for label, name in row_names(sizes).items()]
    keys += [
        (
            Line2D([], [], color=GREY, marker=marker, markersize=4, linestyle=""),
            figure_text(link_label(link, sizes.versus)),
        )
        for link, marker in markers.items()
    ]
    add_legend(figure, [*keys, *status_keys(shown)], width)
    return figure
