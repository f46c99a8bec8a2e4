"""The map of which row wins on which link. It has panels for each ratio of the rates down and up."""

import functools
import itertools
import math
from collections.abc import Mapping, Sequence

import numpy as np
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.patches import Patch

from upsi_bench.analysis.comparison import AllSizes, Comparison
from upsi_bench.analysis.link_model import FORMULA, MBITS, RTTS_MS, WAITS, LinkForecast
from upsi_bench.report.comparison_drawing import (
    client_figures,
    row_colours,
    row_names,
    warnings,
)
from upsi_bench.report.comparison_figures import WAIT_TITLES
from upsi_bench.report.drawing import ONE_COLUMN, Figures, Width, add_legend
from upsi_bench.report.labels import label_of, link_label
from upsi_bench.report.prose import listed
from upsi_bench.tables.versus import Versus

Point = tuple[float, float]

_HATCH = "////"
_AREA_ALPHA = 0.55
_HIGHEST_INCHES = 6.5
# As a share of a panel's side: a little more than a numbered dot.
_DOT_SPACING = 0.13


def winners_map(sizes: AllSizes, comparison: Comparison, model: LinkForecast) -> Figures:
    versus = sizes.versus
    caption = "Each area has the colour of the row that the model makes fastest. "
    caption += f"TCP's slow start is {'added' if model.slow_start else 'left out'}, and no packet is lost."
    if model.checks:
        caption += " Where it is hatched, the lead is within the model's worst error."
    else:
        caption += f" {FORMULA}"
    small_print = ["Computed, not measured." if model.checks else "Computed, and not checked against a measured link."]
    if model.links:
        caption += (
            " A numbered dot is a link, in the colour of the row that won there, or white if not all were measured."
        )
        links = (
            f"{number}:\N{NO-BREAK SPACE}{_link_text(name, model, versus)}"
            for number, name in enumerate(model.links, 1)
        )
        small_print.append(f"{'; '.join(links)}.")
    if any(run.status == "extrapolated" for run in comparison.reference if run.row.label in model.models):
        small_print.append("Some of the model's inputs are extrapolated.")
    if bounded := [
        run.row.label for run in comparison.reference if run.has_value and run.row.label not in model.models
    ]:
        small_print.append(f"Left out, for lack of inputs: {listed(label_of(label, versus) for label in bounded)}.")
    small_print.append(warnings(sizes, comparison.reference))
    draw, title = functools.partial(_map, sizes, model), f"Who wins on which link, with {comparison.title}"
    return client_figures(draw, sizes, "map", title, caption, " ".join(small_print).strip())


def _link_text(name: str, model: LinkForecast, versus: Versus) -> str:
    link = model.links[name]
    figures = f"{link.down_mbit:.5g}/{link.up_mbit:.5g} Mbit/s, {link.rtt_ms:.4g} ms"
    return f"{link_label(name, versus)} ({figures})" if name in versus.link_labels or "/" not in name else figures


def _map(sizes: AllSizes, model: LinkForecast, width: Width) -> Figure:
    panels, colours = model.by_asymmetry(), row_colours(sizes)
    height = min(len(panels) * (1.5 if width is ONE_COLUMN else 2.2), _HIGHEST_INCHES)
    figure = Figure(figsize=(width.inches, height + 0.2), layout="constrained")
    grid = figure.subplots(len(panels), len(WAITS), sharey=True, squeeze=False)
    for row, (asymmetry, links) in zip(grid, panels.items(), strict=True):
        rates = "Mbit/s each way" if asymmetry == 1 else f"Mbit/s down = {asymmetry:.3g} × up"
        for axes, wait in zip(row, WAITS, strict=True):
            _regions(axes, model, wait, asymmetry, colours)
            axes.set(xscale="log", yscale="log", xlim=MBITS[[0, -1]], ylim=RTTS_MS[[0, -1]], xlabel=rates)
            for axis, ticks in ((axes.xaxis, [1, 10, 100, 1000]), (axes.yaxis, [0.1, 1, 10, 100, 1000])):
                axis.set_ticks(ticks, [f"{tick:g}" for tick in ticks])
            axes.minorticks_off()
            _dots(axes, model, wait, links, colours)
        row[0].set_ylabel("Round trip [ms]")
    for axes, wait in zip(grid[0], WAITS, strict=True):
        axes.set_title(WAIT_TITLES[wait])
    names = row_names(sizes)
    keys: list[tuple[Artist, str]] = [
        (Patch(facecolor=colours[label], alpha=_AREA_ALPHA), names[label]) for label in model.models
    ]
    if model.checks:
        keys.append((Patch(facecolor="#b8bec9", edgecolor="white", hatch=_HATCH), "too close to call"))
    add_legend(figure, keys, width)
    return figure


def _regions(axes: Axes, model: LinkForecast, wait: str, asymmetry: float, colours: Mapping[str, str]) -> None:
    # A row that has no such phase cannot win it.
    has = [any(wait in ("total", name) for name in each.phases) for each in model.models.values()]
    labels = list(itertools.compress(model.models, has))
    if len(labels) < 2:
        return
    logs = np.log(np.maximum(model.grid(wait, asymmetry)[has], 1e-9))
    for n, label in enumerate(labels):
        lead = np.delete(logs, n, axis=0).min(axis=0) - logs[n]
        if lead.max() > 0:
            axes.contourf(MBITS, RTTS_MS, lead, [0, lead.max() + 1], colors=[colours[label]], alpha=_AREA_ALPHA)
    if factor := model.worst_factor(wait):
        first, second = np.sort(logs, axis=0)[:2]
        doubt = axes.contourf(MBITS, RTTS_MS, second - first, [-1, math.log(factor)], colors="none", hatches=[_HATCH])
        doubt.set(edgecolor="white", linewidth=0)


def _dots(axes: Axes, model: LinkForecast, wait: str, links: Sequence[str], colours: Mapping[str, str]) -> None:
    best = (min(checks, key=lambda check: check.measured).run for checks in model.fully_measured(wait))
    winners = {run.link: colours[run.row.label] for run in best}
    places = [(_share(model.links[name].down_mbit, MBITS), _share(model.links[name].rtt_ms, RTTS_MS)) for name in links]
    for name, true, drawn in zip(links, places, spread_out(places), strict=True):
        if drawn != true:
            x, y = zip(true, drawn, strict=True)
            axes.plot(x, y, "k.-", markersize=3, linewidth=0.6, transform=axes.transAxes, clip_on=False, zorder=4)
        circle = {"boxstyle": "circle,pad=0.15", "facecolor": winners.get(name, "white"), "linewidth": 0.7}
        number, ink = str(list(model.links).index(name) + 1), "white" if name in winners else "black"
        style = {"ha": "center", "va": "center", "weight": "bold", "size": "small", "color": ink, "bbox": circle}
        axes.text(*drawn, number, style, transform=axes.transAxes, zorder=5)


def _share(value: float, axis: np.ndarray) -> float:
    """Of a logarithmic axis. What is beyond the map lies on its edge."""
    return float(np.log(np.clip(value, axis[0], axis[-1]) / axis[0]) / np.log(axis[-1] / axis[0]))


def spread_out(places: Sequence[Point]) -> list[Point]:
    """Where to draw each dot in the unit square: at its place, or else at the nearest that no other dot covers."""
    steps = np.linspace(0.05, 0.95, 19)
    drawn: list[Point] = []
    for place in places:
        others = [*drawn, *(other for other in places if other != place)]
        nearby = sorted(((float(x), float(y)) for x in steps for y in steps), key=lambda at: math.dist(at, place))
        free = (at for at in (place, *nearby) if all(math.dist(at, other) >= _DOT_SPACING for other in others))
        drawn.append(next(free, place))
    return drawn
