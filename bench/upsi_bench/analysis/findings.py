"""Everything that a report says, worked out once for all of its forms."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

from upsi_bench.analysis import runs
from upsi_bench.analysis.claims import Verdict, judge
from upsi_bench.analysis.loads import table_of_loads
from upsi_bench.analysis.results import ANY_CLIENT, Client, Results
from upsi_bench.analysis.values import Value, evaluate
from upsi_bench.tables.catalogue import paper_of
from upsi_bench.tables.manifest import Paper, Row, Table
from upsi_bench.tables.plan import with_current_claims

# More bars than this do not fit a page.
MAX_BARS = 30


@dataclass(frozen=True)
class Filled:
    """A table with the value of each of its cells, for one client."""

    table: Table
    values: Sequence[Value]
    client: Client = ANY_CLIENT


@dataclass(frozen=True)
class Findings:
    results: Results
    # In the report's order: those with authors, then our own.
    papers: Mapping[str, Paper]
    # Each table, once for each client.
    tables: Sequence[Sequence[Filled]]
    # Each row is a bar, each column group a panel, and each column a segment.
    figures: Sequence[Filled]
    # With the table that each belongs to.
    verdicts: Sequence[tuple[Table, Verdict]]

    @property
    def values(self) -> list[Value]:
        return [value for by_client in self.tables for filled in by_client for value in filled.values]


def analyse(results: Results) -> Findings:
    manifest = results.manifest and with_current_claims(results.manifest)
    papers = dict(sorted(manifest.papers.items(), key=lambda pair: not pair[1].authors)) if manifest else {}
    rank = {key: number for number, key in enumerate(papers)}
    tables = list(manifest.tables.values()) if manifest else []
    tables.sort(key=lambda table: rank.get(paper_of(table.name), len(rank)))
    cells = [cell for table in tables for cell in table.cells]
    cells += [cell for table in tables for claim in table.claims for cell in claim.cells]
    cells += [cell for totals in manifest.checks.values() for cell in totals] if manifest else []
    asked = {case.run_key for cell in cells for case in cell.cases}
    others = [each.case for each in results.records if each.case.run_key not in asked and not each.planning.control_of]
    loads, others = [case for case in others if case.load], [case for case in others if not case.load]
    if others and not results.versus:
        tables.append(runs.table_of_cases("runs", "Other runs" if tables else "Runs", others, runs.EVERYTHING))
    if loads and not results.versus:
        tables.append(table_of_loads(loads))
    return Findings(
        results=results,
        papers=papers,
        tables=[
            [
                _with_authors_settings(_fill(table, results, client), papers.get(paper_of(table.name)))
                for client in results.clients
            ]
            for table in tables
        ],
        figures=[figure for client in results.clients for figure in _figures(tables, results, client)],
        verdicts=[
            (table, judge(claim, results, client))
            for table in tables
            for claim in table.claims
            for client in results.clients
            if client == results.clients[0] or any(cell.depends_on_client for cell in claim.cells)
        ],
    )


def _with_authors_settings(filled: Filled, paper: Paper | None) -> Filled:
    """The caption names each setting of the authors that one of the table's records ran with."""
    used = [record.parameters for value in filled.values for record in value.records]
    named = paper.authors_settings if paper else {}
    texts = [text for text, settings in named.items() if any(settings.items() <= each.items() for each in used)]
    return replace(
        filled, table=filled.table.model_copy(update={"caption": " ".join([filled.table.caption, *texts]).strip()})
    )


def _fill(table: Table, results: Results, client: Client) -> Filled:
    values = [evaluate(cell, results, client) for cell in table.cells]
    return Filled(table.model_copy(update={"rows": [_warned(row, values) for row in table.rows]}), values, client)


def _warned(row: Row, values: Sequence[Value]) -> Row:
    """A row that shows nothing but an insecure protocol says so in its name."""
    shown = [values[at] for at in row.cells if at is not None and values[at].records]
    if shown and all("insecure" in value.flags for value in shown):
        named = next((n for n, label in enumerate(row.labels) if shown[0].records[0].protocol in label), -1)
        row = row.model_copy(deep=True)
        row.labels[named] += " (insecure)"
    return row


def _is_whole(filled: Filled) -> bool:
    return all(value.ours for value in filled.values)


def _figures(tables: Sequence[Table], results: Results, client: Client) -> list[Filled]:
    """The papers' figures that are whole, and the times by phase of each sweep and of the other runs."""
    defined = results.manifest.figures.values() if results.manifest else ()
    figures = list(filter(_is_whole, (_fill(figure, results, client) for figure in defined)))
    if not results.versus:
        figures += [_by_phase(table, results, client) for table in tables if paper_of(table.name) not in results.papers]
    return [figure for figure in figures if figure.values]


def _by_phase(table: Table, results: Results, client: Client) -> Filled:
    """The runs behind a table's times."""
    timed = {cell.case.key: cell.case for cell in table.cells if cell.metric == "time" and cell.case}
    cases = [
        case
        for case in timed.values()
        if _is_whole(_fill(runs.table_of_cases("", "", [case], runs.BY_PHASE), results, client))
    ]
    title = f"{table.title}: time by phase"
    figure = runs.table_of_cases(f"{table.name}-phases", title, cases[:MAX_BARS], runs.BY_PHASE)
    figure.caption = "Each bar is a case: its protocol, server set, contacts and link. Server setup is left out."
    if len(cases) > MAX_BARS:
        figure.caption += f" These are the first {MAX_BARS} of {len(cases)}."
    return _fill(figure, results, client)
