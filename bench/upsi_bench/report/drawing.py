"""What the report's plots share: a paper's two widths, colours, text, and the files that each becomes."""

import io
import itertools
import math
import textwrap
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path

import matplotlib.style
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D

from upsi_bench.analysis.values import Value
from upsi_bench.report.view import POWER, slug

# From Okabe and Ito's palette, which stays distinct for colour-blind readers.
COLOURS = BLUE, ORANGE, GREEN, PINK, RED, SKY = "#0072b2", "#e69f00", "#009e73", "#cc79a7", "#d55e00", "#56b4e9"
GREY = "#667085"
SUPERSCRIPTS = str.maketrans("0123456789-", "⁰¹²³⁴⁵⁶⁷⁸⁹⁻")
_STYLE = Path(__file__).with_name("templates") / "figures.mplstyle"
# Of a letter of DejaVu Sans, as a share of the font's size.
_LETTER_WIDTH = 0.56
# So many letters of the small print fit into the room of one other.
_SMALL_PRINT_LETTERS = 1.15


@dataclass(frozen=True)
class Drawing:
    slug: str
    title: str
    caption: str
    pdf: bytes
    # Only a drawing for the HTML page has one.
    svg: bytes


@dataclass(frozen=True)
class Width:
    """A figure is drawn at its size on paper, so that its text is too."""

    suffix: str
    inches: float
    font_points: float
    most_panels: int

    @property
    def letters(self) -> int:
        """About as many as fit a line."""
        return int(self.inches * 72 / (self.font_points * _LETTER_WIDTH))


# The text and the column of USENIX's template. ACM's and IEEE's are within 5% of them.
TWO_COLUMNS, ONE_COLUMN = Width("", 7, 8, 5), Width("-1col", 3.33, 7, 3)


@dataclass(frozen=True)
class Figures:
    """One figure in both widths."""

    wide: Drawing
    narrow: Drawing


def plain(text: str) -> str:
    """Text that matplotlib will not take for mathematics."""
    return POWER.sub(lambda power: power[1].translate(SUPERSCRIPTS), text).replace("$", r"\$")


def in_both_widths(
    draw: Callable[[Width], Figure], name: str, title: str, caption: str, small_print: str, warning: str = ""
) -> Figures:
    """The small print goes into the picture itself, so that it travels with the file. The warning joins its title."""

    def drawn(width: Width) -> Drawing:
        fonts = dict.fromkeys(["font.size", "axes.titlesize"], width.font_points)
        pdf, svg = io.BytesIO(), io.BytesIO()
        with matplotlib.style.context([_STYLE, fonts], after_reset=True):
            figure = draw(width)
            if lines := textwrap.wrap(small_print, round(width.letters * _SMALL_PRINT_LETTERS)):
                figure.set_figheight(figure.get_figheight() + 0.12 * len(lines))
                text = plain("\n".join(lines))
                figure.supxlabel(text, x=0.005, ha="left", fontsize=width.font_points - 1, color=GREY)
            figure.savefig(pdf, format="pdf", metadata={"Title": f"{title}. {warning}".strip(), "CreationDate": None})
            if width is TWO_COLUMNS:
                # The first file has settled the layout, which takes as long as the drawing.
                figure.set_layout_engine("none")
                figure.savefig(svg, format="svg", metadata={"Date": None, "Creator": None})
        return Drawing(slug(name + width.suffix), title, caption, pdf.getvalue(), svg.getvalue())

    return Figures(drawn(TWO_COLUMNS), drawn(ONE_COLUMN))


def mark_lower_bound(axes: Axes, x: float, y: float, colour: str) -> None:
    """With an arrow that points up."""
    arrow = {"arrowstyle": "<|-", "color": colour, "linewidth": 0.8, "shrinkA": 0, "shrinkB": 0, "mutation_scale": 6}
    axes.annotate("", (x, y), (0, 9), textcoords="offset points", arrowprops=arrow).set_in_layout(False)


def status_keys(values: Sequence[Value]) -> list[tuple[Artist, str]]:
    keys: list[tuple[Artist, str]] = []
    if any(value.status == "extrapolated" for value in values):
        hollow = Line2D([], [], color=GREY, marker="o", markerfacecolor="white", markersize=4, linestyle=":")
        keys.append((hollow, "extrapolated"))
    if any(value.ours and value.ours.is_bound for value in values):
        keys.append((Line2D([], [], color=GREY, marker="$↑$", linestyle="", markeredgewidth=0.2), "lower bound"))
    return keys


def add_legend(figure: Figure, keys: Sequence[tuple[Artist, str]], width: Width) -> None:
    """Above the panels. The figure grows by the legend's height."""
    # matplotlib hides a name with a leading underscore.
    names = [f" {name}" if "$" in name else f" {textwrap.fill(name, width.letters - 8)}" for _, name in keys]

    def letters(count: int) -> int:
        ends = itertools.accumulate((len(names) + count - 1 - n) // count for n in range(count))
        return sum(max(map(len, names[a:b])) + 5 for a, b in itertools.pairwise([0, *ends]))

    columns = max((n for n in range(1, len(names) + 1) if letters(n) <= width.letters), default=1)
    lines = math.ceil(len(names) / columns) + sum(name.count("\n") for name in names)
    figure.set_figheight(figure.get_figheight() + 0.1 + lines * 1.5 * width.font_points / 72)
    spacing = {"columnspacing": 1, "handletextpad": 0.2, "handlelength": 1.5}
    figure.legend([key for key, _ in keys], names, loc="outside upper center", ncols=columns, **spacing)
