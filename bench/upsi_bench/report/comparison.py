"""What a comparison's report consists of."""

from collections.abc import Sequence
from dataclasses import dataclass

from upsi_bench.analysis.comparison import Comparison, comparisons
from upsi_bench.analysis.estimate import CONFIDENCE
from upsi_bench.analysis.findings import Findings
from upsi_bench.analysis.link_model import LinkForecast, forecast, why_no_map
from upsi_bench.analysis.results import Results
from upsi_bench.report import html, latex, markdown, prose
from upsi_bench.report.comparison_figures import figures_of
from upsi_bench.report.comparison_tables import tables_of
from upsi_bench.report.contents import Contents
from upsi_bench.report.drawing import Drawing
from upsi_bench.report.view import TableView

METHOD = [
    prose.METHOD[0],
    "Every run checks its intersection against the truth. A row that fails a check has no numbers on that link.",
    "The runs are interleaved: one sample of every row on every link, then the next. A period of high load "
    "therefore widens the intervals, and favours no row.",
    f"A value is the mean of its samples, and ± is the upper half of Student's {CONFIDENCE:.0%} interval as a share of "
    "it. A ratio is of two means, and its interval is Welch's on their logarithms, by the delta method. Both assume "
    "independent, roughly normal samples, and say nothing about other machines or other implementations.",
]


@dataclass(frozen=True)
class Section:
    comparison: Comparison
    model: LinkForecast | None
    tables: list[TableView]
    drawings: list[Drawing]

    @property
    def remark(self) -> str:
        return "" if self.model else why_no_map(self.comparison)


def contents_of_comparison(findings: Findings) -> Contents:
    results, sections = findings.results, []
    for comparison in comparisons(findings):
        model = forecast(comparison)
        sections.append(Section(comparison, model, tables_of(comparison, model), figures_of(comparison, model)))
    first, *others = (row.label for row in sections[0].comparison.versus.rows)
    title, setup = f"{first} against {prose.listed(others or ['nothing'])}", _setup(results)
    page = html.template("versus.html")
    computed = [check.value for section in sections if section.model for check in section.model.checks]
    return Contents(
        pages={
            "report.html": page.render(title=title, sections=sections, setup=setup, method=METHOD, results=results),
            "report.md": _markdown(title, sections, setup),
            "report.tex": _latex(title, sections),
        },
        paragraphs={"versus-setup": setup},
        tables=[table for section in sections for table in section.tables],
        drawings=[drawing for section in sections for drawing in section.drawings],
        values=[*(value for value in findings.values if not value.is_absent), *computed],
    )


def _setup(results: Results) -> str:
    if not results.verified:
        return "No run has been measured and verified yet."
    counts = [len(record.total.seconds) for record in results.verified]
    samples = "Each time is from one run, and so has no interval."
    if max(counts) > 1:
        samples = f"Each time is the mean of {prose.span(counts, 'run')}, with Student's {CONFIDENCE:.0%} interval."
    checks = "The protocols' runs were interleaved, and every intersection was checked against the truth."
    return " ".join([prose.testbed(results), samples, checks])


def _markdown(title: str, sections: Sequence[Section], setup: str) -> str:
    blocks = [f"# {markdown.escape(title)}\n"]
    for section in sections:
        blocks += [markdown.table(table, "") for table in section.tables]
        for drawing in section.drawings:
            blocks.append(f"## {markdown.escape(drawing.title)}\n")
            blocks.append(f"[Figure](figures/{drawing.slug}.pdf). {markdown.paragraph(drawing.caption)}")
        blocks += [markdown.paragraph(section.remark)] if section.remark else []
    blocks += ["## Set-up and method\n", *map(markdown.paragraph, [setup, *METHOD])]
    return "\n".join(blocks)


def _latex(title: str, sections: Sequence[Section]) -> str:
    lines = [
        r"\documentclass{article}",
        r"\usepackage[margin=2cm]{geometry}",
        r"\usepackage{booktabs,graphicx}",
        r"% No date, time zone or path in the PDF.",
        r"\ifdefined\pdfinfoomitdate\pdfinfoomitdate=1 \pdfsuppressptexinfo=-1 \pdftrailerid{}\fi",
        r"\setlength{\belowcaptionskip}{4pt}",
        r"\begin{document}\suppressfloats[t]",
        rf"\section*{{{latex.escape(title)}}}",
        r"\input{tables/versus-setup}",
        *(rf"\par {latex.escape(text)}" for text in METHOD),
    ]
    for section in sections:
        lines += [rf"\par {latex.escape(section.remark)}"] if section.remark else []
        lines += [rf"\input{{tables/{table.slug}.tex}}" for table in section.tables]
        for drawing in section.drawings:
            lines += [
                r"\begin{figure*}",
                rf"\includegraphics[width=\linewidth]{{figures/{drawing.slug}.pdf}}",
                rf"\caption{{{latex.escape(f'{drawing.title}. {drawing.caption}')}}}\label{{fig:{drawing.slug}}}",
                r"\end{figure*}",
            ]
        lines.append(r"\clearpage")
    return "\n".join([*lines, r"\end{document}", ""])
