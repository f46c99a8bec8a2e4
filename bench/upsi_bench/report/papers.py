"""What the report of the papers' tables, of sweeps and of single runs consists of."""

from collections.abc import Callable, Sequence
from itertools import chain

from upsi_bench.analysis.findings import Filled, Findings
from upsi_bench.report import arrange, figures, html, markdown, prose, view
from upsi_bench.report.claims import claim_view
from upsi_bench.report.contents import Contents
from upsi_bench.tables.catalogue import paper_of


def contents_of_tables(findings: Findings) -> Contents:
    warning, setup = prose.warning(findings.results), prose.setup(findings)
    claims = [claim_view(table, verdict) for table, verdict in findings.verdicts]
    by_phase, overall = figures.by_phase(findings, warning), figures.against_published(findings, warning)
    plots = figures.of_tables(findings, warning)
    for_page = _views(findings, arrange.side_by_side)
    pages = {"report.html": html.page(findings, for_page, claims, by_phase, plots, overall, setup)}
    if claims:
        pages["tables/claims.md"] = markdown.claims(claims, warning)
    drawings = [drawing for each in chain(by_phase, overall, *plots.values()) for drawing in (each.wide, each.narrow)]
    return Contents(pages, {"setup": setup}, _views(findings, arrange.stacked), drawings, findings.values, warning)


def _views(findings: Findings, arranged: Callable[[Sequence[Filled]], Filled]) -> list[view.TableView]:
    tables = map(arranged, findings.tables)
    return [view.table_view(filled, findings.results.papers.get(paper_of(filled.table.name))) for filled in tables]
