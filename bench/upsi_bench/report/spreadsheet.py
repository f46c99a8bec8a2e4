"""cells.csv."""

from upsi_bench.analysis.findings import Findings
from upsi_bench.analysis.frame import cells_frame
from upsi_bench.report.prose import TRANSCRIBED

FORMULA_STARTS = ("=", "+", "-", "@", "\t", "\r")


def cells_csv(findings: Findings, warning: str) -> str:
    frame = cells_frame(findings)
    frame["note"] = (warning + " " + frame["note"]).str.strip()
    frame.loc[frame["value"] != "", "note"] = (frame["note"] + " " + TRANSCRIBED).str.strip()
    for column in frame.select_dtypes(exclude="number"):
        frame[column] = frame[column].map(as_text)
    return frame.to_csv(index=False, float_format="%.12g", lineterminator="\n")


def as_text(text: str) -> str:
    """A leading apostrophe keeps a spreadsheet from running the text as a formula."""
    return f"'{text}" if text.startswith(FORMULA_STARTS) else text
