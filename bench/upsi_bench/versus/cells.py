"""Every value of a comparison as a row of cells.csv, which is also what `--json` prints."""

import csv
import io
from collections.abc import Iterator, Sequence

from upsi_bench.analysis.estimate import Estimate
from upsi_bench.report.spreadsheet import as_text
from upsi_bench.tables.metrics import METRICS
from upsi_bench.tables.published import Entry
from upsi_bench.versus.contest import Contest, Value
from upsi_bench.versus.model import Forecast

Cell = dict[str, str | float | None]

_UNITS = {"time": "s", "bytes": "B", "count": "count"}
_PER_PHASE = ("time", "client_cpu_time", "server_cpu_time", "to_client", "to_server", "bytes", "rounds")
_PER_RUN = ("client_storage", "client_memory", "server_memory")


def cells_of(contest: Contest, model: Forecast | None) -> Iterator[Cell]:
    wanted = [(phase, metric) for phase in contest.client_phases for metric in _PER_PHASE]
    wanted += [("total", "between_servers"), *(("", metric) for metric in _PER_RUN)]
    once = [("server_setup", metric) for metric in ("time", "server_cpu_time", "between_servers")]
    once.append(("", "startup_time"))
    for link in contest.runs:
        for phase, metric in once * (link == contest.versus.reference_link) + wanted:
            for value in contest.values(link, phase, metric):
                if value.ours or not value.run.verified:
                    yield _cell(contest, value)
    for check in model.checks if model else ():
        value = Value(check.run, check.wait, "time", Estimate(check.computed, 0, None), None)
        note = f"The map's model, {check.error:+.1%} from the measured time."
        yield _cell(contest, value, note) | {"metric": "model_time", "status": "computed"}


def _cell(contest: Contest, value: Value, note: str = "") -> Cell:
    """The columns of the other reports' cells.csv, with what only a comparison has before the last."""
    run, record, versus = value.run, value.run.record, contest.versus
    entry = Entry(
        table="versus",
        row=run.row.label,
        server_size=str(contest.sizes[0]),
        client_size=str(contest.sizes[1]),
        link=run.link,
        threads="/".join(dict.fromkeys(map(str, (versus.server_threads, versus.client_threads)))),
        params=";".join(f"{key}={setting}" for key, setting in run.row.settings.items()),
        phase=value.phase,
        metric=value.metric,
        unit=_UNITS[METRICS[value.metric].dimension],
    )
    link_note = "" if run.link == "none" else f"Link: {contest.link_text(run.link)}."
    low, high = (value.ours and value.ours.interval) or (None, None)
    ratio_low, ratio_high = (value.ratio and value.ratio.interval) or (None, None)
    return entry.model_dump() | {
        "ours": value.ours.mean if value.ours else None,
        "ci_low": low,
        "ci_high": high,
        "n": value.ours.n if value.ours else 0,
        "status": run.status,
        "flags": ";".join(run.flags_of(value.metric)),
        "ratio": value.ratio.mean if value.ratio else None,
        "client": contest.client.name or (record.client.target if record else None),
        "server": record.server.target if record else None,
        "shaper": record.shaper if record else None,
        "records": record.id if record else None,
        "note": " ".join(filter(None, [note or run.note, link_note])),
        "ratio_low": ratio_low,
        "ratio_high": ratio_high,
        "protocol": run.row.protocol,
        **{axis: getattr(record or run.row, axis) for axis in ("filter", "lookup", "ot")},
        "withstands_client": record.threat_model.client if record else None,
        "withstands_server": record.threat_model.server if record else None,
        "per": "",
    }


def as_csv(cells: Sequence[Cell]) -> str:
    text = io.StringIO()
    writer = csv.writer(text, lineterminator="\n")
    writer.writerow(cells[0])
    for cell in cells:
        writer.writerow(
            f"{x:.12g}" if isinstance(x, float) else as_text(x) if isinstance(x, str) else x for x in cell.values()
        )
    return text.getvalue()
