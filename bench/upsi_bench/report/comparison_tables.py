"""A comparison's tables, in the shape that the report's HTML, Markdown and LaTeX take."""

import string
from collections.abc import Iterable, Sequence
from dataclasses import replace

from upsi_bench.analysis.comparison import Comparison, Run
from upsi_bench.analysis.estimate import CONFIDENCE
from upsi_bench.analysis.link_model import FORMULA, WAITS, LinkForecast
from upsi_bench.analysis.values import Value
from upsi_bench.model.metrics import METRICS, UNITS
from upsi_bench.report.prose import flag_mark, flag_text
from upsi_bench.report.view import CellView, RowView, TableView, ratio_text, significant, spans, spread_text
from upsi_bench.tables.manifest import Heading

_Line = tuple[list[str], list[CellView]]

_ABSENT = "–"
# An error message may fill a page. The record has all of it.
_LONGEST_NOTE = 300


def tables_of(comparison: Comparison, model: LinkForecast | None) -> list[TableView]:
    return [
        _times(comparison),
        _bytes(comparison),
        _threats(comparison),
        *([_check(comparison, model)] if model and model.checks else []),
    ]


def amount(value: Value, unit: str) -> str:
    if not value.ours:
        return _ABSENT if value.is_absent else value.status
    dimension = METRICS[value.cell.metric].dimension
    number = value.ours.mean / UNITS[dimension][unit]
    return f"{number:g}" if dimension == "count" else significant(number, 3)


def _cell(value: Value, unit: str) -> CellView:
    cell = CellView(status="" if value.is_absent else value.status, ours=amount(value, unit), detail=value.note)
    if not value.ours:
        return cell
    return replace(
        cell,
        spread=spread_text(value.ours, METRICS[value.cell.metric].exact),
        ratio=ratio_text(value.ratio) if value.ratio else "",
        detail=f"Measured, n = {value.ours.n}.",
    )


def _ratio_cell(value: Value) -> CellView:
    if not (ratio := value.over_baseline):
        return CellView()
    ends = ", ".join(significant(end, 3) for end in ratio.interval or ())
    return CellView(status="measured", ours=ratio_text(ratio.mean), spread=ends and f"[{ends}]")


def _times(comparison: Comparison) -> TableView:
    phases = comparison.client_phases
    once = {"start-up": ("", "startup_time"), "server setup": ("server_setup", "time")}
    columns = [Heading(group="Once [s]", label=label) for label in once]
    columns += [Heading(group="For each client [s]", label=phase) for phase in phases]
    columns += [Heading(group="Over the first row", label=wait) for wait in WAITS]
    wanted = once | {phase: (phase, "time") for phase in phases}
    lines: list[_Line] = []
    for link, runs in comparison.runs.items():
        values = {label: comparison.values(link, *what) for label, what in wanted.items()}
        for n, run in enumerate(runs):
            cells = {label: _cell(column[n], "s") for label, column in values.items()}
            cells |= {wait: replace(cells[wait], ratio="") for wait in WAITS}
            # Without constants to load, a start-up takes microseconds, and a ratio to that means nothing.
            cells["start-up"] = replace(cells["start-up"], ratio="")
            if link != comparison.versus.reference_link:
                cells |= dict.fromkeys(once, CellView())
            ratios = [_ratio_cell(values[wait][n]) for wait in WAITS]
            lines.append(([comparison.link_text(link), run.row.label], [*cells.values(), *ratios]))
    caption = (
        "The total is base, setup and online. Start-up is the time that the slower party takes to load the OPRF's "
        "constants, once for each process. No link changes that or the server's setup, so both are given once."
    )
    key = (
        f"Each cell gives the mean with its {CONFIDENCE:.0%} interval, if it has several samples, and its ratio to "
        f"{comparison.versus.rows[0].label}: above 1 is slower than that. A dash is a phase that was not timed."
    )
    return _table(comparison, "time", "Time", caption, key, ["Link", "Protocol"], columns, lines, comparison.all_runs)


def _bytes(comparison: Comparison) -> TableView:
    link = comparison.versus.reference_link
    wanted = [
        (f"{way} [KiB]", phase, phase, metric)
        for way, metric in (("To the client", "to_client"), ("To the server", "to_server"))
        for phase in comparison.client_phases
        if phase != "total"
    ]
    wanted += [("Total", "KiB", "total", "bytes"), ("Total", "rounds", "total", "rounds")]
    wanted += [("Client", "storage [KiB]", "", "client_storage")]
    for phase in ("server_setup", "total"):
        if any(value.ours and value.ours.mean for value in comparison.values(link, phase, "between_servers")):
            wanted.append(("Between servers [KiB]", phase.replace("_", " "), phase, "between_servers"))
    cells = [
        [_cell(value, "count" if metric == "rounds" else "KiB") for value in comparison.values(link, phase, metric)]
        for _, _, phase, metric in wanted
    ]
    lines: list[_Line] = [
        ([run.row.label], [column[n] for column in cells]) for n, run in enumerate(comparison.reference)
    ]
    columns = [Heading(group=group, label=label) for group, label, _, _ in wanted]
    caption = "Bytes are counted exactly, framing included. The total is base, setup and online."
    key = f"Ratios are to {comparison.versus.rows[0].label}. Only what differs between runs has an interval."
    return _table(
        comparison, "bytes", "Communication", caption, key, ["Protocol"], columns, lines, comparison.reference, "bytes"
    )


def _threats(comparison: Comparison) -> TableView:
    lines: list[_Line] = []
    caveats: dict[str, list[str]] = {}
    for runs in zip(*comparison.runs.values(), strict=True):
        row = runs[0].row
        if not (record := next((run.verified for run in runs if run.verified), runs[0].record)):
            lines.append(([row.label, *[_ABSENT] * 5], []))
            continue
        parts = [record.protocol if record.protocol != row.label else None, record.filter, record.lookup, record.ot]
        parts += [f"external, version {record.external.version}"] if record.external else []
        parts += [f"{key}={value}" for key, value in row.settings.items()]
        flags = sorted({flag for run in runs for flag in [*run.flags, *([] if run.verified else [run.status])]})
        threats = record.threat_model
        words = [", ".join(filter(None, parts)), threats.client, threats.server, f"{record.false_positive_rate:.2g}"]
        lines.append(([row.label, *(word or _ABSENT for word in [*words, ", ".join(flags)])], []))
        for caveat in threats.caveats:
            caveats.setdefault(caveat, []).append(row.label)
    headings = ["Protocol", "Parts", "Client", "Server", "False positives", "Flags"]
    caption = "The client and the server that each row withstands, as its parts declare it, and its false positives"
    caption += " for each item. Rows that withstand different parties do not solve the same problem."
    table = _table(comparison, "threats", "Threat models", caption, "", headings, [], lines, [])
    footnotes = [("", f"{'; '.join(labels)}: {caveat}") for caveat, labels in caveats.items()]
    return replace(table, footnotes=[*footnotes, *(("", flag_text(flag)) for flag in comparison.flags)])


def _check(comparison: Comparison, model: LinkForecast) -> TableView:
    columns = [
        Heading(group=f"{wait.capitalize()} [s]", label=label)
        for wait in WAITS
        for label in ("computed", "measured", "error")
    ]
    runs, lines = [], list[_Line]()
    for run in comparison.all_runs:
        if not (checks := {check.wait: check for check in model.checks if check.run is run}):
            continue
        cells: list[CellView] = []
        for check in map(checks.get, WAITS):
            texts = (
                [
                    significant(check.computed, 3),
                    significant(check.measured, 3),
                    f"{check.error:+.0%}".replace("-", "−"),
                ]
                if check
                else [_ABSENT] * 3
            )
            cells += map(CellView, ("computed", "measured", "computed"), texts)
        runs.append(run)
        lines.append(([comparison.link_text(run.link), run.row.label], cells))
    title = "The map's model against measured links"
    return _table(comparison, "model", title, FORMULA, model.verdict(), ["Link", "Protocol"], columns, lines, runs)


def _table(
    comparison: Comparison,
    name: str,
    title: str,
    caption: str,
    key: str,
    headings: Sequence[str],
    columns: Sequence[Heading],
    lines: Sequence[_Line],
    runs: Sequence[Run],
    metric: str = "time",
) -> TableView:
    """`runs` holds that of each line, whose flags and failure are marked in its first cell with something in it."""
    notes = dict.fromkeys(run.note for run in runs if run.note)
    letters = {note: string.ascii_lowercase[n % 26] * (n // 26 + 1) for n, note in enumerate(notes)}
    for (_, cells), run in zip(lines, runs, strict=False):
        marks = [*map(flag_mark, run.values["total", metric].flags), *([letters[run.note]] if run.note else [])]
        at = next(n for n, cell in enumerate(cells) if cell.ours)
        cells[at] = replace(cells[at], marks=",".join(marks))
    flags = sorted({flag for run in runs for flag in run.values["total", metric].flags})
    footnotes = [(flag_mark(flag), flag_text(flag)) for flag in flags]
    footnotes += [
        (letter, f"{note[:_LONGEST_NOTE]}..." if len(note) > _LONGEST_NOTE else note)
        for note, letter in letters.items()
    ]
    full_title = f"{title}, {comparison.title}"
    rows = list(_rows(lines))
    return TableView(
        f"versus-{name}{comparison.suffix}",
        full_title,
        full_title,
        caption,
        key,
        headings,
        columns,
        rows,
        footnotes,
        [],
    )


def _rows(lines: Sequence[_Line]) -> Iterable[RowView]:
    """Lines that begin with the same label share it."""
    first_spans = spans(labels[0] for labels, _ in lines)
    for n, ((labels, cells), span) in enumerate(zip(lines, first_spans, strict=True)):
        spanned = [(labels[0], span), *((label, 1) for label in labels[1:])]
        yield RowView(spanned, [(cell, 1) for cell in cells], starts_group=n > 0 and span > 1)
