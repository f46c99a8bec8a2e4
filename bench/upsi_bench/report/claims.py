"""The rows of the table of claims, as plain text."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

from upsi_bench.analysis.claims import Verdict
from upsi_bench.analysis.values import Value
from upsi_bench.report.view import amount, significant
from upsi_bench.tables.manifest import Table


@dataclass(frozen=True)
class ClaimView:
    table: str
    text: str
    outcome: str
    reason: str
    evidence: str
    flags: Sequence[str]


def claim_view(table: Table, verdict: Verdict) -> ClaimView:
    def figure(value: Value) -> str:
        unit = value.cell.entry.unit if value.ours and value.cell.entry.unit != "count" else ""
        return f"{amount(value)} {unit}".strip()

    if verdict.claim.winner:
        sign = -1 if verdict.claim.kind == "greatest" else 1
        ranked = sorted(verdict.values, key=lambda value: sign * value.ours.mean if value.ours else math.inf)
        evidence = ", ".join(f"{value.cell.entry.row} {figure(value)}" for value in ranked)
    else:
        evidence = " against ".join(map(figure, verdict.values))
        if verdict.found is not None:
            found = (
                f"{verdict.found:.1%} smaller"
                if verdict.claim.kind == "saving"
                else f"{significant(verdict.found, 3)}×"
            )
            evidence = f"{found}: {evidence}"
    if any(cell.depends_on_client for cell in verdict.claim.cells) and (client := verdict.values[0].client.label):
        evidence = f"On {client}: {evidence}"
    flags = sorted({flag for value in verdict.values for flag in value.flags})
    return ClaimView(table.name, verdict.claim.text, verdict.outcome, verdict.reason, evidence, flags)
