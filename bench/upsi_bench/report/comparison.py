"""What a comparison's report consists of."""

from collections.abc import Sequence
from dataclasses import dataclass

from upsi_bench.analysis.comparison import AllSizes, Comparison, by_client
from upsi_bench.analysis.estimate import CONFIDENCE
from upsi_bench.analysis.findings import Findings
from upsi_bench.analysis.link_model import LinkForecast, forecast, why_no_map
from upsi_bench.analysis.values import Value
from upsi_bench.report import html, latex, markdown, prose
from upsi_bench.report.comparison_figures import scaling, time_against_bytes
from upsi_bench.report.comparison_main import cited_values, main_table
from upsi_bench.report.comparison_map import winners_map
from upsi_bench.report.comparison_tables import bytes_table, model_table, threats_table, times_table
from upsi_bench.report.contents import Contents
from upsi_bench.report.drawing import Drawing, Figures
from upsi_bench.report.labels import label_of
from upsi_bench.report.view import TableView
from upsi_bench.tables.versus import Versus

METHOD = [
    prose.ON_PHASES,
    "Every run checks its intersection against the truth. A row that fails a check has no numbers on that link.",
    "The runs of one command take turns: one sample of every case, then the next. A period of high load "
    "therefore widens the intervals, and favours no row.",
    f"A value is the mean of its samples, and ± is the upper half of Student's {CONFIDENCE:.0%} interval as a share of "
    "it. A ratio is of two means, and its interval is Welch's on their logarithms, by the delta method. Both assume "
    "independent, roughly normal samples, and say nothing about other machines or other implementations.",
]
PLANNED_METHOD = [prose.ON_PRECISION, prose.ON_COMPOSITION, prose.ON_EXTRAPOLATION]


@dataclass(frozen=True)
class Section:
    """All that the report shows of one client. The first table and the first figure are those for a paper."""

    tables: list[TableView]
    figures: list[Figures]
    # The link model's times.
    computed: list[Value]
    remark: str


def contents_of_comparison(findings: Findings) -> Contents:
    results, clients = findings.results, list(by_client(findings))
    versus, sections = clients[0].versus, list(map(_section, clients))
    first, *others = (label_of(row.label, versus) for row in versus.rows)
    title, setup = f"{first} against {prose.listed(others or ['nothing'])}", _setup(findings)
    is_planned = versus.declared or any(record.planning.pilot_samples for record in results.records)
    method = [*METHOD, *(PLANNED_METHOD if is_planned else [])]
    failed = sum(run.status == "failed" for sizes in clients for run in sizes.all_runs)
    page = html.template("versus.html")
    return Contents(
        pages={
            "report.html": page.render(
                title=title,
                sections=sections,
                setup=setup,
                method=method,
                results=results,
                failed=failed,
                has_bold=versus.bold_best,
            ),
            "report.md": _markdown(title, sections, [setup, *method]),
            "report.tex": _latex(title, sections, method),
        },
        paragraphs={"versus-setup": setup},
        tables=[table for section in sections for table in section.tables],
        drawings=[drawing for section in sections for each in section.figures for drawing in (each.wide, each.narrow)],
        values=[
            *(value for value in findings.values if _is_listed(value, versus)),
            *(value for section in sections for value in section.computed),
            *cited_values(versus),
        ],
    )


def _is_listed(value: Value, versus: Versus) -> bool:
    """A budget is not spent on every cell, and those that it passes over are not missing."""
    was_asked_for = not versus.declared or versus.is_shown(value.cell)
    return not value.is_absent and (was_asked_for or value.status != "missing")


def _section(sizes: AllSizes) -> Section:
    models = [(comparison, model) for comparison in sizes.comparisons if (model := forecast(comparison))]
    checks = [check for _, model in models for check in model.checks]
    tables = [main_table(sizes), threats_table(sizes), times_table(sizes), bytes_table(sizes)]
    tables += [model_table(sizes, models)] if checks else []
    remark = "" if models else why_no_map(sizes.comparisons[-1])
    return Section(tables, _figures(sizes, models), [check.value for check in checks], remark)


def _figures(sizes: AllSizes, models: Sequence[tuple[Comparison, LinkForecast]]) -> list[Figures]:
    """Those that show one pair of sizes take the last that they can. The map prefers one at which it was checked."""
    figures = []
    if known := [each for each in sizes.comparisons if any(run.has_value for run in each.all_runs)]:
        figures += [scaling(sizes), time_against_bytes(sizes, known[-1])]
    if models:
        figures.append(winners_map(sizes, *([pair for pair in models if pair[1].checks] or models)[-1]))
    return figures


def _setup(findings: Findings) -> str:
    if not findings.results.verified:
        return "No run has been measured and verified yet."
    times = (value for value in findings.values if (value.cell.phase, value.cell.metric) == ("total", "time"))
    counts = [value.ours.n for value in times if value.ours] or [1]
    samples = "Each time is from one run, and so has no interval."
    if max(counts) > 1:
        samples = f"Each time is the mean of {prose.span(counts, 'run')}, with Student's {CONFIDENCE:.0%} interval."
    checks = "Every intersection was checked against the truth."
    return " ".join([prose.testbed(findings.results), samples, checks, *prose.planning_notes(findings)])


def _markdown(title: str, sections: Sequence[Section], method: Sequence[str]) -> str:
    blocks = [f"# {markdown.escape(title)}\n"]
    for section in sections:
        main, *details = (markdown.table(table, "") for table in section.tables)
        blocks.append(main)
        for each in section.figures:
            links = f"[Figure](figures/{each.wide.slug}.pdf) ([one column](figures/{each.narrow.slug}.pdf))."
            blocks += [f"## {markdown.escape(each.wide.title)}\n", f"{links} {markdown.paragraph(each.wide.caption)}"]
        blocks += [markdown.paragraph(section.remark)] if section.remark else []
        blocks += details
    return "\n".join([*blocks, "## Set-up and method\n", *map(markdown.paragraph, method)])


def _latex(title: str, sections: Sequence[Section], method: Sequence[str]) -> str:
    lines = [
        r"\documentclass[twocolumn]{article}",
        r"\usepackage[textwidth=7in,textheight=9.4in,columnsep=0.33in]{geometry}",
        r"\usepackage{booktabs,graphicx}",
        r"% No date, time zone or path in the PDF.",
        r"\ifdefined\pdfinfoomitdate\pdfinfoomitdate=1 \pdfsuppressptexinfo=-1 \pdftrailerid{}\fi",
        r"\setlength{\belowcaptionskip}{4pt}",
        r"\renewcommand{\dbltopfraction}{0.95}\renewcommand{\topfraction}{0.95}\renewcommand{\textfraction}{0.02}",
        r"\begin{document}\sloppy",
        rf"\section*{{\raggedright {latex.escape(title)}}}",
        r"\input{tables/versus-setup}",
        *(rf"\par {latex.escape(text)}" for text in method),
    ]
    for section in sections:
        lines += [rf"\par {latex.escape(section.remark)}"] if section.remark else []
        lines += [_float("figure", each.narrow) for each in section.figures[:1]]
        lines += [rf"\input{{tables/{table.slug}.tex}}" for table in section.tables]
        lines += [*(_float("figure*", each.wide) for each in section.figures[1:]), r"\clearpage"]
    return "\n".join([*lines, r"\end{document}", ""])


def _float(environment: str, drawing: Drawing) -> str:
    caption = latex.escape(f"{drawing.title}. {drawing.caption}")
    return "\n".join(
        [
            rf"\begin{{{environment}}}[!tp]\centering",
            rf"\includegraphics[width=\linewidth,height=0.78\textheight,keepaspectratio]{{figures/{drawing.slug}.pdf}}",
            rf"\caption{{{caption}}}\label{{fig:{drawing.slug}}}",
            rf"\end{{{environment}}}",
        ]
    )
