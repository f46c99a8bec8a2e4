"""What a report consists of, before it becomes files."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from upsi_bench.analysis.values import Value
from upsi_bench.report.drawing import Drawing
from upsi_bench.report.view import TableView


@dataclass(frozen=True)
class Contents:
    # Finished texts, by the names of their files.
    pages: Mapping[str, str]
    # Each of these two becomes a Markdown and a LaTeX file in tables/.
    paragraphs: Mapping[str, str]
    tables: Sequence[TableView]
    drawings: Sequence[Drawing]
    # The rows of cells.csv.
    values: Sequence[Value]
    # It goes into every table and every row.
    warning: str = ""
