"""The rows of the tables of claims and of targets, as plain text."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

from upsi_bench.analysis.claims import Verdict, converted, quotient
from upsi_bench.analysis.values import Value
from upsi_bench.model.metrics import METRICS
from upsi_bench.report.view import amount, sign, significant
from upsi_bench.tables.manifest import Claim, Table


@dataclass(frozen=True)
class ClaimView:
    table: str
    is_target: bool
    text: str
    source: str
    note: str
    links: str
    # The paper's figure, and ours in the same unit. In a ranking, "; " separates the rows.
    published: str
    evidence: str
    outcome: str
    reason: str
    flags: Sequence[str]
    # For a target: its row, our figure without the unit, and what it assumes.
    row: str
    figure: str
    conditions: str


def claim_view(table: Table, verdict: Verdict) -> ClaimView:
    claim, values = verdict.claim, verdict.values
    label = values[0].client.label if any(cell.depends_on_client for cell in claim.cells) else ""
    client = f"On {label}: " if label else ""
    links = "; ".join(dict.fromkeys(value.link for value in values if _depends_on_link(value)))
    return ClaimView(
        table=table.name,
        is_target=claim.is_target,
        text=claim.text,
        source=claim.source,
        note=claim.note,
        links=f"Link: {links}." if links else "",
        published=claim.published or _published(claim),
        evidence=client + _evidence(claim, values),
        outcome=verdict.outcome,
        reason=verdict.reason,
        flags=sorted({flag for value in values for flag in value.flags}),
        row=claim.cells[0].entry.row,
        figure=client + _first_amount(claim, values[0]),
        conditions=table.conditions,
    )


def _depends_on_link(value: Value) -> bool:
    is_shaped = any(case.link != "none" for case in value.cell.cases)
    return bool(value.link) and is_shaped and not METRICS[value.cell.metric].exact


def _with_unit(number: str, unit: str) -> str:
    return {"count": number, "%": f"{number}%"}.get(unit, f"{number} {unit}")


def _unit(claim: Claim) -> str:
    return claim.unit or claim.cells[0].entry.unit


def _grouped(published: str) -> str:
    whole, point, decimals = published.partition(".")
    return f"{int(whole):,}{point}{decimals}"


def _published(claim: Claim) -> str:
    entries = [cell.entry for cell in claim.cells]
    figures = [_with_unit(_grouped(entry.value), entry.unit) for entry in entries if entry.value]
    is_published = len(figures) == len(entries)
    if claim.winner:
        if not is_published:
            return f"{claim.winner} has the {claim.kind}"
        return _ranking(claim, [float(entry.value) for entry in entries], figures)
    expected = f"{claim.expected:,g}"
    stated = {
        "ratio": f"{expected}×",
        "factor": f"over {expected}×",
        "saving": f"{100 * claim.expected:g}% smaller",
        "at_most": f"at most {_with_unit(expected, _unit(claim))}",
        "at_least": f"at least {_with_unit(expected, _unit(claim))}",
    }[claim.kind]
    return f"{stated}: {' against '.join(figures)}" if is_published and not claim.convert else stated


def _ranking(claim: Claim, numbers: Sequence[float | None], figures: Sequence[str]) -> str:
    """The best row first. Of equal ones, the winner that the claim names."""
    sign = -1 if claim.kind == "greatest" else 1
    rows = [
        (math.inf if number is None else sign * number, cell.entry.row != claim.winner, f"{cell.entry.row} {figure}")
        for number, cell, figure in zip(numbers, claim.cells, figures, strict=True)
    ]
    return "; ".join(text for *_, text in sorted(rows))


def _first_amount(claim: Claim, value: Value) -> str:
    """Of the claim's first cell, which it may convert."""
    if not (claim.convert and value.ours):
        return amount(value)
    number = converted(claim, value.ours.mean)
    if not math.isfinite(number):
        return "undefined"
    text = f"{number:,.2f}" if _unit(claim).endswith("iB") else significant(float(f"{number:.3g}"), 3)
    # A lower bound on a time is an upper bound on a rate.
    is_falling = value.ours.is_bound and converted(claim, 2 * value.ours.mean) < number
    return ("≤" if is_falling else sign(value)) + text


def _evidence(claim: Claim, values: Sequence[Value]) -> str:
    figures = [_with_unit(amount(value), value.cell.entry.unit) if value.ours else value.status for value in values]
    of, to = values[0].ours, values[-1].ours
    if claim.winner:
        return _ranking(claim, [value.ours.mean if value.ours else None for value in values], figures)
    if claim.convert and of:
        # A converted figure in the cell's own unit is not the one in the table, so both are given.
        measured = "" if claim.unit else f" (scaled from {amount(values[0])})"
        figures[0] = _with_unit(_first_amount(claim, values[0]), _unit(claim)) + measured
    evidence = " against ".join(figures)
    if len(values) == 2 and of and to and to.mean and not (of.is_bound or to.is_bound):
        found = quotient(claim, converted(claim, of.mean), to.mean)
        if math.isfinite(found):
            return f"{f'{found:.1%} smaller' if claim.kind == 'saving' else f'{significant(found, 3)}×'}: {evidence}"
    return evidence
