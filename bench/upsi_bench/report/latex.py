"""The report's tables as LaTeX floats. They need the packages booktabs and graphicx."""

import re
from collections.abc import Iterable, Sequence

from pylatexenc.latexencode import RULE_DICT, UnicodeToLatexConversionRule, UnicodeToLatexEncoder

from upsi_bench.report.labels import LatexLabel
from upsi_bench.report.view import POWER, CellView, RowView, TableView

# Of a page, with room left for the caption and the footnotes. A row with a second line takes more than two.
MAX_LINES = 48
_TALL_ROW_LINES = 2.4
# For a table whose labels stand above its rows. \notes sets a value's marks over its spread.
_NARROW = (
    r"\setlength{\tabcolsep}{2.5pt}\renewcommand{\arraystretch}{1.15}"
    r"\def\notes#1#2{$^{\mbox{\fontsize{6}{6}\selectfont #1}}_{\mbox{\fontsize{6}{6}\selectfont #2}}$}"
)

# After a line's end, a bare bracket or star would be read as its option. The others are written as mathematics.
_OWN_RULES = {"[": "{[}", "]": "{]}", "*": "{*}", "×": r"$\times$", "±": r"$\pm$", "≈": r"${\approx}$", "−": "$-$"}
_OWN_RULES |= {"≥": r"${\geq}$", "µ": r"$\mu$", "$": r"$\$$"}
# pdflatex stops at a macro or a character that its default fonts lack, and labels, caveats and errors may hold any.
_COVERED = re.compile(r"[ -~À-ÏÑ-Ýß-ïñ-ýÿĆ-čĚěŁ-ńŇňŐ-œŘ-šŮ-űŹ-žα-ξπρσ-ωµ°§¶·†‡–—\u2018\u2019“”]")
_ENCODER = UnicodeToLatexEncoder(
    conversion_rules=[UnicodeToLatexConversionRule(RULE_DICT, {ord(k): v for k, v in _OWN_RULES.items()}), "defaults"],
    replacement_latex_protection="braces",
)


def escape(text: str) -> str:
    if isinstance(text, LatexLabel):
        # The braces keep a leading bracket from being read as an option of the line's end.
        return "{" + "".join(each if each.isascii() else rf"\mbox{{{_text(each)}}}" for each in text.source) + "}"
    pieces = POWER.split(" ".join(text.split()))
    return "".join(f"$^{{{piece}}}$" if index % 2 else _text(piece) for index, piece in enumerate(pieces))


def _text(piece: str) -> str:
    known = (each if each in _OWN_RULES or _COVERED.match(each) else f"[U+{ord(each):04X}]" for each in piece)
    return str(_ENCODER.unicode_to_latex("".join(known)))


def paragraph(text: str) -> str:
    return escape(text) + "\n"


def table(view: TableView, warning: str) -> str:
    """One float, or several where the rows and the footnotes would not fit a page."""
    parts = _parts(view)
    lines = [r"% Needs \usepackage{booktabs,graphicx}."]
    for number, rows in enumerate(parts):
        caption = f"{view.full_title}, continued." if number else f"{view.full_title}. {view.caption} {view.key}"
        lines += [
            r"\begin{table*}",
            r"\centering\footnotesize" + (_NARROW if view.labels_above else r"\setlength{\tabcolsep}{4pt}"),
            rf"\caption{{{_bold(warning)}{escape(caption)}}}",
        ]
        lines += [] if number else [rf"\label{{tab:{view.slug}}}"]
        lines += [*_tabular(view, rows), r"\par\smallskip\raggedright\scriptsize"]
        footnotes = view.footnotes if number == len(parts) - 1 else []
        lines += [rf"\textsuperscript{{{escape(mark)}}}\,{escape(text)}\par" for mark, text in footnotes]
        lines.append(r"\end{table*}")
    return "\n".join([*lines, ""])


def _parts(view: TableView) -> list[list[RowView]]:
    """Breaks only before a row that repeats nothing of the one above."""
    parts: list[list[RowView]] = [[]]
    is_tall = any(cell.published or cell.ratio for row in view.rows for cell, _ in row.cells)
    most = round(MAX_LINES / _TALL_ROW_LINES) if is_tall else MAX_LINES
    for row in view.rows:
        spans = [span for _, span in [*row.labels, *row.cells]]
        used = sum(1 + bool(_line_above(view, each)) for each in parts[-1])
        if all(spans) and parts[-1] and used + max(spans) > most:
            parts.append([])
        parts[-1].append(row)
    return parts


def _tabular(view: TableView, rows: Sequence[RowView]) -> list[str]:
    headings = view.row_headings[view.labels_above :]
    lines = [
        r"\resizebox{\ifdim\width>\linewidth\linewidth\else\width\fi}{!}{%",
        rf"\begin{{tabular}}{{{'l' * len(headings)}{'r' * len(view.columns)}}}",
        r"\toprule",
        *_group_headings(view, len(headings)),
        _line(map(escape, [*headings, *(column.label for column in view.columns)])),
        r"\midrule",
    ]
    for number, row in enumerate(rows):
        labels = [escape(label) if span else "" for label, span in row.labels[view.labels_above :]]
        lines += [r"\midrule"] if row.starts_group and number > 0 else []
        if above := _line_above(view, row):
            lines.append(_line([rf"\multicolumn{{{len(headings) + len(view.columns)}}}{{l}}{{\itshape {above}}}"]))
        cells = (_cell(cell, bool(view.labels_above)) if span else "" for cell, span in row.cells)
        lines.append(_line([*labels, *cells]))
    return [*lines, r"\bottomrule", r"\end{tabular}}"]


def _line_above(view: TableView, row: RowView) -> str:
    """Empty unless the row is the first with these labels."""
    labels = row.labels[: view.labels_above]
    named = (f"{heading}: {label}" for heading, (label, _) in zip(view.row_headings, labels, strict=False))
    return escape("; ".join(named)) if any(span for _, span in labels) else ""


def _bold(text: str) -> str:
    return rf"\textbf{{{escape(text)}}} " if text else ""


def _line(cells: Iterable[str]) -> str:
    return " & ".join(cells) + r" \\"


def _group_headings(view: TableView, labels: int) -> list[str]:
    cells, rules, used = [""] * labels, "", labels
    for group, width in view.groups:
        cells.append(rf"\multicolumn{{{width}}}{{c}}{{{escape(group)}}}")
        rules += rf"\cmidrule(lr){{{used + 1}-{used + width}}}" if group else ""
        used += width
    return [_line(cells), rules] if view.groups else []


def _cell(cell: CellView, is_narrow: bool) -> str:
    ours = rf"{{\bfseries\boldmath {escape(cell.ours)}}}" if cell.is_best else escape(cell.ours)
    if is_narrow and cell.spread:
        ours += rf"\notes{{{escape(cell.marks)}}}{{{escape(cell.spread)}}}"
    else:
        ours += rf"\,{{\scriptsize {escape(cell.spread)}}}" if cell.spread else ""
        ours += rf"\textsuperscript{{{escape(cell.marks)}}}" if cell.marks else ""
    theirs = escape("; ".join(filter(None, [cell.published, cell.ratio])))
    if not theirs:
        return ours
    return rf"\begin{{tabular}}[t]{{@{{}}r@{{}}}}{ours}\\[-2pt]{{\scriptsize ({theirs})}}\end{{tabular}}"
