"""Holds a count of bytes against its formula, and against the published figure."""

from upsi_bench.model.metrics import METRICS, UNITS
from upsi_bench.tables.manifest import Cell, Formula

# A count further than this from the published figure needs an explanation.
PAPER_TOLERANCE = 0.02
# The formulas leave out some of the framing.
FORMULA_TOLERANCE = 0.005


def in_unit(formula: Formula, cell: Cell) -> float:
    return formula.bytes / UNITS["bytes"][cell.entry.unit]


def is_near(number: float, reference: float, tolerance: float) -> bool:
    return abs(number - reference) <= tolerance * reference


def rounds_to(number: float, published: str) -> bool:
    """Whether the number, printed to the digits of the published figure, is that figure."""
    return f"{number:.{len(published.partition('.')[2])}f}" == published


def byte_notes(cell: Cell, ours: float) -> list[str]:
    """The sentences for the note of a cell whose value, in its unit, is `ours`."""
    if METRICS[cell.metric].dimension != "bytes":
        return []
    notes, published = [], cell.entry.value
    if cell.our_formula:
        expected = in_unit(cell.our_formula, cell)
        verdict = "agrees" if is_near(ours, expected, FORMULA_TOLERANCE) else "DOES NOT AGREE"
        deviation = f" ({ours / expected - 1:+.2%})" if expected else ""
        notes.append(f"Our bytes by formula: {_stated(cell.our_formula, cell)}, and the count {verdict}{deviation}.")
    if cell.their_formula:
        notes.append(f"The paper's bytes by formula: {_stated(cell.their_formula, cell)}.")
    if published and not is_near(ours, float(published), PAPER_TOLERANCE) and rounds_to(ours, published):
        notes.append("Rounded to the paper's digits, ours is its figure.")
    return notes


def _stated(formula: Formula, cell: Cell) -> str:
    return f"{formula.text}. That is {in_unit(formula, cell):.6g} {cell.entry.unit}"
