"""Writes a report. It follows from the folders' records and manifests, and from the papers' claims, alone."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from upsi_bench.analysis.findings import Findings, analyse
from upsi_bench.analysis.results import load_results
from upsi_bench.base.generated import REPORT
from upsi_bench.report import latex, markdown
from upsi_bench.report.comparison import contents_of_comparison
from upsi_bench.report.papers import contents_of_tables
from upsi_bench.report.spreadsheet import CsvRow, as_csv, csv_rows


@dataclass(frozen=True)
class Report:
    # Of report.html.
    path: Path
    findings: Findings
    cells: list[CsvRow]


def write_report(folders: Sequence[Path], out: Path) -> Report:
    findings = analyse(load_results(folders))
    is_comparison = findings.results.versus is not None
    contents = contents_of_comparison(findings) if is_comparison else contents_of_tables(findings)
    cells = csv_rows(contents.values, contents.warning, is_comparison)
    texts = {**contents.pages, "cells.csv": as_csv(cells)}
    for suffix, form in (("md", markdown), ("tex", latex)):
        texts |= {f"tables/{name}.{suffix}": form.paragraph(text) for name, text in contents.paragraphs.items()}
        texts |= {f"tables/{table.slug}.{suffix}": form.table(table, contents.warning) for table in contents.tables}
    files = {name: text.encode() for name, text in texts.items()}
    REPORT.replace(out, files | {f"figures/{drawing.slug}.pdf": drawing.pdf for drawing in contents.drawings})
    return Report(out / "report.html", findings, cells)
