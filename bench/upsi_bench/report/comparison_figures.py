"""A comparison's plots: time against bytes, and the map of who wins on which link."""

import itertools
import math

import matplotlib.style
import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.patches import Patch
from matplotlib.ticker import FuncFormatter, LogLocator

from upsi_bench.analysis.comparison import Comparison, Run
from upsi_bench.analysis.estimate import CONFIDENCE
from upsi_bench.analysis.link_model import FORMULA, MBITS, RTTS_MS, WAITS, LinkForecast
from upsi_bench.report.drawing import COLOURS, GREY, WIDTH_INCHES, Drawing, finish, plain
from upsi_bench.report.figures import STYLE
from upsi_bench.report.prose import flag_text, listed

_COLOURS = (*COLOURS, "#332288", "#999933", "#882255", "#000000", "#88ccaa", "#8c564b")
_MARKERS = "osD^vP<>X*"
_TITLES = {"total": "A new client: base, setup and online", "online": "The online phase alone"}
_HATCH = "////"
_AREA_ALPHA = 0.55


def figures_of(comparison: Comparison, model: LinkForecast | None) -> list[Drawing]:
    with matplotlib.style.context(STYLE, after_reset=True):
        drawings = [_time_against_bytes(comparison)] if any(run.verified for run in comparison.all_runs) else []
        return [*drawings, *([_map(comparison, model)] if model else [])]


def _colours(comparison: Comparison) -> dict[str, str]:
    return dict(zip((row.label for row in comparison.versus.rows), itertools.cycle(_COLOURS)))


def _legend_name(comparison: Comparison, label: str) -> str:
    """With its flags, and never hidden by matplotlib for a leading underscore."""
    flags = sorted({flag for run in comparison.all_runs if run.row.label == label for flag in run.flags})
    return plain(f" {label} ({', '.join(flags)})" if flags else f" {label}")


def _finish(
    figure: Figure, comparison: Comparison, name: str, title: str, caption: str, status: str, runs: list[Run]
) -> Drawing:
    """`runs` are those that the figure would show if all had been verified."""
    absent = [f"{run.row.label} ({run.status} on {comparison.link_text(run.link)})" for run in runs if not run.verified]
    small_print = [f"{comparison.title}.", status, *([f"Left out: {listed(absent)}."] if absent else [])]
    small_print += map(flag_text, comparison.flags)
    return finish(
        figure, f"versus-{name}{comparison.suffix}", f"{title}, {comparison.title}", caption, [], " ".join(small_print)
    )


def _log_axes(axes: Axes) -> None:
    # Up to these spans, there is room for numbers between the powers of ten.
    for axis, (low, high), span in ((axes.xaxis, axes.get_xlim(), 50), (axes.yaxis, axes.get_ylim(), 300)):
        axis.set_major_locator(LogLocator(subs=(1,) if high / low > span else (1, 2, 5)))
        axis.set_major_formatter(FuncFormatter(lambda number, _: f"{number:,.10g}"))
    axes.minorticks_off()


def _time_against_bytes(comparison: Comparison) -> Drawing:
    figure = Figure(figsize=(WIDTH_INCHES, 3.7), layout="constrained")
    colours, markers = _colours(comparison), dict(zip(comparison.runs, itertools.cycle(_MARKERS)))
    for axes, wait in zip(figure.subplots(1, len(WAITS)), WAITS, strict=True):
        axes.set(title=_TITLES[wait], xlabel="Communication [KiB]", ylabel="Time [s]")
        points = [
            (run, size.mean / 1024, time)
            for run in comparison.all_runs
            if (time := run.read(wait, "time")) and (size := run.read(wait, "bytes")) and time.mean and size.mean
        ]
        if not points:
            continue
        for run, kib, time in points:
            low, high = time.interval or (time.mean, time.mean)
            style = {"color": colours[run.row.label], "marker": markers[run.link], "markersize": 5.5}
            axes.errorbar(kib, time.mean, [[time.mean - low], [high - time.mean]], elinewidth=0.9, capsize=2, **style)
        sizes, times = [kib for _, kib, _ in points], [time.mean for _, _, time in points]
        axes.set(
            xscale="log", yscale="log", xlim=(min(sizes) / 2, max(sizes) * 2), ylim=(min(times) / 2.5, max(times) * 2.5)
        )
        _log_axes(axes)
        axes.grid()
    keys: list[Patch | Line2D] = [
        Patch(color=colour, label=_legend_name(comparison, label)) for label, colour in colours.items()
    ]
    keys += [
        Line2D([], [], color=GREY, marker=marker, linestyle="", label=plain(f" {comparison.link_text(link)}"))
        for link, marker in markers.items()
    ]
    figure.legend(handles=keys, loc="outside right upper")
    status = f"Measured: means, with {CONFIDENCE:.0%} intervals where there are several samples."
    caption = "One point for each protocol and link. Lower and further left is better."
    return _finish(figure, comparison, "time-bytes", "Time against bytes", caption, status, comparison.all_runs)


def _map(comparison: Comparison, model: LinkForecast) -> Drawing:
    figure = Figure(figsize=(WIDTH_INCHES, 4.1), layout="constrained")
    colours = _colours(comparison)
    for axes, wait in zip(figure.subplots(1, len(WAITS)), WAITS, strict=True):
        _regions(axes, model, wait, colours)
        for checks in model.fully_measured(wait):
            best = min(checks, key=lambda check: check.measured)
            at = (np.clip(best.link.down_mbit, *MBITS[[0, -1]]), np.clip(best.link.rtt_ms, *RTTS_MS[[0, -1]]))
            axes.plot(*at, "o", color=colours[best.run.row.label], markeredgecolor="black", markersize=7, clip_on=False)
            box = {"facecolor": "white", "edgecolor": "none", "pad": 1, "alpha": 0.8}
            axes.annotate(plain(best.run.link), at, (0, 8), textcoords="offset points", ha="center", bbox=box)
        axes.set(xscale="log", yscale="log", xlim=MBITS[[0, -1]], ylim=RTTS_MS[[0, -1]])
        axes.set(title=f"{_TITLES[wait]} (computed)", xlabel="Bandwidth each way [Mbit/s]", ylabel="Round trip [ms]")
        _log_axes(axes)
    keys: list[Patch | Line2D] = [
        Patch(facecolor=colours[label], alpha=_AREA_ALPHA, label=_legend_name(comparison, label))
        for label in model.models
    ]
    caption = f"Computed, not measured: each area has the colour of the row that the model makes fastest. {FORMULA} "
    caption += f"TCP's slow start is {'added' if model.slow_start else 'left out'}, and no packet is lost."
    if model.checks:
        keys.append(Patch(facecolor="#b8bec9", edgecolor="white", hatch=_HATCH, label=" too close to call"))
        keys.append(
            Line2D([], [], marker="o", linestyle="", color="white", markeredgecolor="black", label=" measured winner")
        )
        caption += (
            " Where it is hatched, the lead is within the model's worst error. A dot is a measured link, at its rate "
            "to the client, in the colour of the row that won there."
        )
    figure.legend(handles=keys, loc="outside right upper")
    status = f"Computed. {model.verdict()}"
    if measured := [comparison.link_text(check.run.link) for check in model.checks]:
        status += f" Measured on {listed(measured)}."
    return _finish(figure, comparison, "map", "Who wins on which link", caption, status, comparison.reference)


def _regions(axes: Axes, model: LinkForecast, wait: str, colours: dict[str, str]) -> None:
    # A row that has no such phase cannot win it.
    has = [any(wait in ("total", name) for name in each.phases) for each in model.models.values()]
    labels = list(itertools.compress(model.models, has))
    if len(labels) < 2:
        return
    logs = np.log(np.maximum(model.grid(wait)[has], 1e-9))
    for n, label in enumerate(labels):
        lead = np.delete(logs, n, axis=0).min(axis=0) - logs[n]
        if lead.max() > 0:
            axes.contourf(MBITS, RTTS_MS, lead, [0, lead.max() + 1], colors=[colours[label]], alpha=_AREA_ALPHA)
    if factor := model.worst_factor(wait):
        first, second = np.sort(logs, axis=0)[:2]
        doubt = axes.contourf(MBITS, RTTS_MS, second - first, [-1, math.log(factor)], colors="none", hatches=[_HATCH])
        doubt.set(edgecolor="white", linewidth=0)
