"""A comparison's report in all its forms. It is a pure function of the folder's versus.json and records."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from upsi_bench.analysis.estimate import CONFIDENCE
from upsi_bench.analysis.results import Results
from upsi_bench.generated import REPORT
from upsi_bench.report import html, latex, markdown, prose
from upsi_bench.report.drawing import Drawing
from upsi_bench.report.view import TableView
from upsi_bench.store import load_records
from upsi_bench.versus.cells import Cell, as_csv, cells_of
from upsi_bench.versus.contest import Contest, contests
from upsi_bench.versus.figures import figures_of
from upsi_bench.versus.manifest import Versus, load_versus
from upsi_bench.versus.model import Forecast, forecast, why_no_map
from upsi_bench.versus.tables import tables_of

METHOD = [
    prose.METHOD[0],
    "Every run checks its intersection against the truth. A row that fails a check has no numbers on that link.",
    "The runs are interleaved: one sample of every row on every link, then the next. A slow spell of the machine "
    "therefore widens the intervals, and favours no row.",
    f"A value is the mean of its samples, and ± is the upper half of Student's {CONFIDENCE:.0%} interval as a share of "
    "it. A ratio is of two means, and its interval is Welch's on their logarithms, by the delta method. Both assume "
    "independent, roughly normal samples, and say nothing about other machines or other implementations.",
]


@dataclass(frozen=True)
class Section:
    contest: Contest
    model: Forecast | None
    tables: list[TableView]
    drawings: list[Drawing]

    @property
    def remark(self) -> str:
        if self.model:
            return ""
        return f"There is no map of who wins on which link, since {why_no_map(self.contest)}."


@dataclass(frozen=True)
class Report:
    path: Path
    sections: list[Section]
    cells: list[Cell]


def results_of(versus: Versus, folder: Path) -> Results:
    """Without the records of rows that an earlier comparison had."""
    wanted = {case.key for case in versus.cases()}
    records = [record for record in load_records(folder) if record.case.key in wanted]
    return Results(sorted(records, key=lambda record: (record.created, record.id)), None)


def write_versus(folder: Path, out: Path) -> Report:
    versus = load_versus(folder)
    results = results_of(versus, folder)
    sections = []
    for contest in contests(versus, results):
        model = forecast(contest)
        sections.append(Section(contest, model, tables_of(contest, model), figures_of(contest, model)))
    cells = [cell for section in sections for cell in cells_of(section.contest, section.model)]
    first, *others = (row.label for row in versus.rows)
    title, setup = f"{first} against {prose.listed(others or ['nothing'])}", _setup(results)

    page = html.template("versus.html")
    texts = {
        "cells.csv": as_csv(cells),
        "report.html": page.render(title=title, sections=sections, setup=setup, method=METHOD, results=results),
        "report.md": _markdown(title, sections, setup),
        "report.tex": _latex(title, sections),
        "tables/versus-setup.md": markdown.paragraph(setup),
        "tables/versus-setup.tex": latex.paragraph(setup),
    }
    for table in (table for section in sections for table in section.tables):
        texts[f"tables/{table.slug}.md"] = markdown.table(table, "")
        texts[f"tables/{table.slug}.tex"] = latex.table(table, "")
    files = {name: text.encode() for name, text in texts.items()}
    files |= {f"figures/{drawing.slug}.pdf": drawing.pdf for section in sections for drawing in section.drawings}
    REPORT.replace(out, files)
    return Report(out / "report.html", sections, cells)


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
        blocks += [markdown.paragraph(section.remark)] * bool(section.remark)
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
        lines += [rf"\par {latex.escape(section.remark)}"] * bool(section.remark)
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
