"""The report in all its forms. It is a pure function of the folders' records and manifests."""

from collections.abc import Callable, Sequence
from itertools import chain
from pathlib import Path

from upsi_bench.analysis.findings import Filled, Findings, analyse
from upsi_bench.analysis.results import load_results
from upsi_bench.generated import REPORT
from upsi_bench.report import arrange, figures, html, latex, markdown, prose, spreadsheet, view
from upsi_bench.report.claims import claim_view
from upsi_bench.tables.catalogue import paper_of


def write_report(folders: Sequence[Path], out: Path) -> Path:
    """Writes report.html, cells.csv, tables/ and figures/ into `out`, and returns the first."""
    findings = analyse(load_results(folders))
    warning = prose.warning(findings.results)
    for_page, for_print = _views(findings, arrange.side_by_side), _views(findings, arrange.stacked)
    claims = [claim_view(table, verdict) for table, verdict in findings.verdicts]
    by_phase, overall = figures.by_phase(findings, warning), figures.against_published(findings, warning)
    plots = figures.of_tables(findings, warning)
    setup = prose.setup(findings)

    texts = {
        "cells.csv": spreadsheet.cells_csv(findings, warning),
        "tables/setup.md": markdown.paragraph(setup),
        "tables/setup.tex": latex.paragraph(setup),
        "report.html": html.page(findings, for_page, claims, by_phase, plots, overall, setup),
    }
    if claims:
        texts["tables/claims.md"] = markdown.claims(claims, warning)
    for table in for_print:
        texts[f"tables/{table.slug}.md"] = markdown.table(table, warning)
        texts[f"tables/{table.slug}.tex"] = latex.table(table, warning)
    files = {name: text.encode() for name, text in texts.items()}
    files |= {f"figures/{drawing.slug}.pdf": drawing.pdf for drawing in chain(by_phase, overall, *plots.values())}
    REPORT.replace(out, files)
    return out / "report.html"


def _views(findings: Findings, arranged: Callable[[Sequence[Filled]], Filled]) -> list[view.TableView]:
    tables = map(arranged, findings.tables)
    return [view.table_view(filled, findings.results.papers.get(paper_of(filled.table.name))) for filled in tables]
