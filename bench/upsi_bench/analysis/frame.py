"""All cells as one data frame, with the columns of cells.csv."""

from collections.abc import Iterable

import pandas as pd

from upsi_bench.analysis.findings import Findings
from upsi_bench.analysis.values import Value


def cells_frame(findings: Findings) -> pd.DataFrame:
    """The columns of published.csv stay text, exactly as published; ours are numbers, or NaN."""
    frame = pd.DataFrame([_row(value) for value in findings.values])
    return frame.astype({"ours": float, "ci_low": float, "ci_high": float, "ratio": float})


def _row(value: Value) -> dict[str, object]:
    low, high = value.ours.interval if value.ours and value.ours.interval else (None, None)
    remarks = [f"Remark: {remark}" for remark in value.remarks]
    return value.cell.entry.model_dump() | {
        "ours": value.ours.mean if value.ours else None,
        "ci_low": low,
        "ci_high": high,
        "n": value.ours.n if value.ours else 0,
        "status": value.status,
        "flags": ";".join(value.flags),
        "ratio": value.ratio,
        "client": value.client.name or _joined(record.client.target for record in value.records),
        "server": _joined(record.server.target for record in value.records),
        "shaper": _joined(record.shaper for record in value.records if record.shaper),
        "records": _joined(record.id for record in value.records),
        "note": " ".join(filter(None, [value.note, *remarks, value.link and f"Link: {value.link}."])),
        "per": value.cell.per,
    }


def _joined(words: Iterable[str]) -> str:
    return ";".join(dict.fromkeys(words))
