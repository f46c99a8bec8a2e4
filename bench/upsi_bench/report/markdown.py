"""The report's tables as GitHub-flavoured Markdown."""

import re
from collections.abc import Iterable, Sequence

from upsi_bench.report.claims import ClaimView
from upsi_bench.report.view import CellView, TableView


def escape(text: str) -> str:
    return re.sub(r"([\\`*_\[\]<>|&~$#])", r"\\\1", " ".join(text.split()))


def paragraph(text: str) -> str:
    return escape(text) + "\n"


def table(view: TableView, warning: str) -> str:
    header = [*view.row_headings, *(f"{column.group} {column.label}" for column in view.columns)]
    lines = [_line(map(escape, header)), _line(["---"] * len(view.row_headings) + ["---:"] * len(view.columns))]
    for row in view.rows:
        labels = [escape(label) if span else "" for label, span in row.labels]
        lines.append(_line([*labels, *(_cell(cell) for cell, _ in row.cells)]))
    footnotes = "\n".join(f"- {escape(f'{mark} {text}')}" for mark, text in view.footnotes)
    return _document(view.full_title, warning, escape(f"{view.caption} {view.key}"), "\n".join(lines), footnotes)


def claims(views: Sequence[ClaimView], warning: str) -> str:
    lines = [_line(["Table", "Claim", "Verdict", "Ours", "Flags"]), _line(["---"] * 5)]
    for view in views:
        verdict = f"{view.outcome}: {view.reason}" if view.reason else view.outcome
        lines.append(_line(map(escape, [view.table, view.text, verdict, view.evidence, ", ".join(view.flags)])))
    return _document("Claims", warning, "\n".join(lines))


def _document(title: str, warning: str, *blocks: str) -> str:
    return "\n\n".join(filter(None, [f"## {escape(title)}", warning and f"**{warning}**", *blocks])) + "\n"


def _line(cells: Iterable[str]) -> str:
    return f"| {' | '.join(cells)} |"


def _cell(cell: CellView) -> str:
    marks = f"<sup>{escape(cell.marks)}</sup>" if cell.marks else ""
    theirs = "; ".join(filter(None, [cell.published, cell.ratio]))
    return f"{cell.ours} {cell.spread}".strip() + marks + (f" ({theirs})" if theirs else "")
