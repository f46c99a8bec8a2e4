"""The report's plots, each as PDF in a paper's two widths and as SVG for the page."""

import functools
import itertools
import textwrap
from collections.abc import Callable, Mapping, Sequence

from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.patches import Patch

from upsi_bench.analysis.findings import Filled, Findings
from upsi_bench.analysis.loads import LOADS
from upsi_bench.analysis.values import Value, links_note
from upsi_bench.model.metrics import METRICS, UNITS
from upsi_bench.report.curves import curves
from upsi_bench.report.drawing import (
    BLUE,
    COLOURS,
    GREEN,
    GREY,
    ONE_COLUMN,
    ORANGE,
    PINK,
    RED,
    Figures,
    Width,
    add_legend,
    in_both_widths,
    plain,
)
from upsi_bench.report.load_curves import load_curves
from upsi_bench.report.prose import TRANSCRIBED, flag_text, short_citation
from upsi_bench.report.view import sign, significant
from upsi_bench.tables.catalogue import paper_of
from upsi_bench.tables.manifest import Table

PHASE_COLOURS = {"base": BLUE, "setup": ORANGE, "online": GREEN, "server_setup": PINK, "update": RED}
HATCH = "////"


def by_phase(findings: Findings, warning: str) -> list[Figures]:
    return [_draw(_bars, filled, warning) for filled in findings.figures]


def of_tables(findings: Findings, warning: str) -> dict[str, list[Figures]]:
    """By name, the tables that are also plotted: a drawing for each client that has a value."""
    return {
        by_client[0].table.name: [
            _draw(plot, filled, warning) for filled in by_client if any(value.ours for value in filled.values)
        ]
        for by_client in findings.tables
        if (plot := load_curves if by_client[0].table.name == LOADS else by_client[0].table.plot_over and curves)
    }


def against_published(findings: Findings, warning: str) -> list[Figures]:
    """One drawing for each client that has a time or a size with a published figure."""
    drawings = []
    plot = functools.partial(_scatters, {key: short_citation(paper) for key, paper in findings.papers.items()})
    for client in findings.results.clients:
        values = [v for v in findings.values if v.client == client and v.ratio and _dimension(v) != "count"]
        caption = (
            "Every time and size that has both. Under the diagonal, ours is lower. "
            "Sizes should agree; times are from other code on other machines."
        )
        table = Table(name="against-published", title="Ours against published", caption=caption)
        if values:
            drawings.append(_draw(plot, Filled(table, values, client), f"{warning} {TRANSCRIBED}", with_links=False))
    return drawings


def _draw(plot: Callable[[Filled, Width], Figure], filled: Filled, warning: str, with_links: bool = True) -> Figures:
    table, client = filled.table, filled.client
    name = "-".join(filter(None, [table.name, client.name]))
    title = f"{table.title}, on {client.label}" if client.label else table.title
    warning = (f"{warning} Client: {client.label}." if client.label else warning).strip()
    flags = sorted({flag for value in filled.values for flag in value.flags})
    small_print = " ".join(filter(None, [warning, links_note(filled.values) * with_links, *map(flag_text, flags)]))
    return in_both_widths(functools.partial(plot, filled), name, title, table.caption, small_print, warning)


def _dimension(value: Value) -> str:
    return METRICS[value.cell.entry.metric].dimension


def _bars(filled: Filled, width: Width) -> Figure:
    """A panel for each column group: side by side, or in one column below each other."""
    table, is_stacked = filled.table, width is ONE_COLUMN
    panels = [list(run) for _, run in itertools.groupby(range(len(table.columns)), lambda i: table.columns[i].group)]
    names = [plain(textwrap.fill(", ".join(row.labels), width.letters // 2)) for row in table.rows]
    height = 0.5 + len(names) * (0.07 + 0.11 * max(name.count("\n") + 1 for name in names))
    figure = Figure(figsize=(width.inches, height * (len(panels) if is_stacked else 1)), layout="constrained")
    shape = (len(panels), 1) if is_stacked else (1, len(panels))
    all_axes = figure.subplots(*shape, sharey=True, squeeze=False).flatten()
    for axes, columns in zip(all_axes, panels, strict=True):
        bars = [[filled.values[at] for i in columns if (at := row.cells[i]) is not None] for row in table.rows]
        _stack(axes, bars)
        axes.set_xlabel(plain(table.columns[columns[0]].group))
    all_axes[0].set_yticks(range(len(table.rows)), names)
    all_axes[0].set_ylim(len(table.rows) - 0.4, -0.6)
    phases = dict.fromkeys(cell.entry.phase for cell in table.cells)
    keys: list[tuple[Artist, str]] = [(Patch(color=PHASE_COLOURS.get(phase, GREY)), phase) for phase in phases]
    if any(value.status == "extrapolated" for value in filled.values):
        keys.append((Patch(facecolor=GREY, edgecolor="white", hatch=HATCH), "extrapolated"))
    add_legend(figure, keys, width)
    return figure


def _stack(axes: Axes, bars: Sequence[Sequence[Value]]) -> None:
    longest = 0.0
    for y, segments in enumerate(bars):
        end = 0.0
        for value in segments:
            length = value.ours.mean if value.ours else 0.0
            colour = PHASE_COLOURS.get(value.cell.entry.phase, GREY)
            hatch = HATCH if value.status == "extrapolated" else None
            axes.barh(y, length, 0.66, end, color=colour, hatch=hatch, edgecolor="white", linewidth=0)
            end += length
        about = max(map(sign, segments), default="", key=["", "≈", "≥"].index)
        axes.annotate(about + significant(end, 3), (end, y), (4, 0), textcoords="offset points", va="center")
        longest = max(longest, end)
    axes.set_xlim(0, 1.25 * longest or 1)
    axes.tick_params(axis="y", length=0)
    axes.grid(axis="x")


def _scatters(citations: Mapping[str, str], filled: Filled, width: Width) -> Figure:
    values = filled.values
    papers = dict.fromkeys(paper_of(value.cell.entry.table) for value in values)
    colours = dict(zip(papers, itertools.cycle(COLOURS), strict=False))
    panels = {"bytes": "Communication and storage [MiB]", "time": "Time [s]"}
    panels = {dimension: title for dimension, title in panels.items() if dimension in map(_dimension, values)}
    rows, across = (len(panels), 1) if width is ONE_COLUMN else (1, len(panels))
    figure = Figure(figsize=(width.inches, 2.2 * rows if width is ONE_COLUMN else 2.8), layout="constrained")
    for axes, dimension in zip(figure.subplots(rows, across, squeeze=False).flat, panels, strict=True):
        _scatter(axes, [value for value in values if _dimension(value) == dimension], colours)
        axes.set(title=panels[dimension], xlabel="published", ylabel="ours")
    key = functools.partial(Line2D, [], [], linestyle="", markersize=4.5)
    keys = [(key(marker="o", color=colour), plain(citations.get(name, name))) for name, colour in colours.items()]
    if any("not-a-phone" in value.flags for value in values):
        keys.append((key(marker="^", color=GREY), "only the paper's client was a phone"))
    if any(value.status == "extrapolated" for value in values):
        keys.append((key(marker="o", color=GREY, markerfacecolor="none"), "extrapolated"))
    add_legend(figure, keys, width)
    return figure


def _scatter(axes: Axes, values: Sequence[Value], colours: Mapping[str, str]) -> None:
    series: dict[tuple[str, str, str], list[tuple[float, float]]] = {}
    for value in values:
        entry = value.cell.entry
        units = UNITS[METRICS[entry.metric].dimension]
        published = float(entry.value) * units[entry.unit] / next(iter(units.values()))
        colour = colours[paper_of(entry.table)]
        marker = "^" if "not-a-phone" in value.flags else "o"
        fill = "none" if value.status == "extrapolated" else colour
        series.setdefault((colour, marker, fill), []).append((published, published * (value.ratio or 0)))
    for (colour, marker, fill), points in series.items():
        axes.plot(*zip(*points, strict=True), marker, markersize=4, color=colour, markerfacecolor=fill, alpha=0.8)
    numbers = [number for points in series.values() for point in points for number in point]
    ends = (min(numbers) / 2, max(numbers) * 2)
    axes.plot(ends, ends, color="#98a2b3", linewidth=0.8, zorder=1)
    axes.set(xscale="log", yscale="log", xlim=ends, ylim=ends)
    axes.minorticks_off()
    axes.grid()
