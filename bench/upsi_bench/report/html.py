"""report.html: one page that needs no other file, no script and no network."""

import base64
from collections import Counter
from collections.abc import Mapping, Sequence

import jinja2
from markupsafe import Markup, escape

from upsi_bench.analysis.checks import composition_checks
from upsi_bench.analysis.findings import Findings
from upsi_bench.model.record import Record
from upsi_bench.report import prose
from upsi_bench.report.claims import ClaimView
from upsi_bench.report.drawing import Figures
from upsi_bench.report.summary import summaries
from upsi_bench.report.view import POWER, TableView, amount, slug, spread_text
from upsi_bench.tables.catalogue import paper_of
from upsi_bench.tables.spec import UPDATES


def page(
    findings: Findings,
    tables: Sequence[TableView],
    claims: Sequence[ClaimView],
    by_phase: Sequence[Figures],
    plots: Mapping[str, Sequence[Figures]],
    overall: Sequence[Figures],
    setup: str,
) -> str:
    results = findings.results
    return template("report.html").render(
        prose=prose,
        scale=results.scale,
        warning=prose.warning(results),
        papers=findings.papers,
        summaries=summaries(findings),
        records=results.records,
        verified=results.verified,
        counts=Counter(value.status for value in findings.values),
        flags=sorted({flag for value in findings.values for flag in value.flags}),
        threat_models=_threat_models(results.verified),
        checks=list(composition_checks(results)),
        amount=amount,
        spread_text=spread_text,
        tables=tables,
        claims=[claim for claim in claims if not claim.is_target],
        targets=[claim for claim in claims if claim.is_target],
        by_phase=by_phase,
        plots=plots,
        overall=overall,
        setup=setup,
    )


def template(name: str) -> jinja2.Template:
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader("upsi_bench.report"),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        keep_trailing_newline=True,
    )
    environment.filters |= {"powers": _powers, "svg_uri": _svg_uri, "slug": slug, "paper": paper_of}
    return environment.get_template(name)


def _powers(text: str) -> Markup:
    return Markup(POWER.sub(r"<sup>\1</sup>", str(escape(text))))


def _svg_uri(svg: bytes) -> str:
    return "data:image/svg+xml;base64," + base64.b64encode(svg).decode()


def _threat_models(records: Sequence[Record]) -> list[tuple[Record, list[str]]]:
    """One record for each distinct choice of parts and threat model, with the settings that led to it."""
    groups: dict[tuple[str, ...], list[Record]] = {}
    for record in records:
        key = (record.protocol, record.ot or "", record.lookup or "", record.threat_model.model_dump_json())
        groups.setdefault(key, []).append(record)
    return [(groups[key][0], sorted(set(map(_settings, groups[key])))) for key in sorted(groups)]


def _settings(record: Record) -> str:
    """Those that can bear on the threat model."""
    chosen = [f"{key}={value}" for key, value in record.case.settings.items() if not key.startswith("filter.")]
    return " ".join(setting for setting in chosen if not setting.startswith(UPDATES)) or "defaults"
