"""What the report says first about each paper."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import get_args

from upsi_bench.analysis.byte_check import PAPER_TOLERANCE, is_near, rounds_to
from upsi_bench.analysis.claims import ClaimOutcome
from upsi_bench.analysis.findings import Findings
from upsi_bench.analysis.values import Value
from upsi_bench.model.metrics import METRICS, Dimension
from upsi_bench.report.prose import short_citation
from upsi_bench.tables.catalogue import paper_of


@dataclass(frozen=True)
class PaperSummary:
    key: str
    authors: str
    venue: str
    subject: str
    # How many of its claims have each verdict.
    verdicts: Mapping[ClaimOutcome, int]
    # How our sizes and times compare with the published ones.
    found: str


def summaries(findings: Findings) -> list[PaperSummary]:
    return [_summary(key, findings) for key, paper in findings.papers.items() if paper.authors]


def _summary(key: str, findings: Findings) -> PaperSummary:
    paper = findings.papers[key]
    counts = Counter(verdict.outcome for table, verdict in findings.verdicts if paper_of(table.name) == key)
    values = [value for value in findings.values if paper_of(value.cell.entry.table) == key]
    values = [value for value in values if value.ours and value.cell.entry.value and not value.cell.substitute]

    def of(dimension: Dimension) -> list[Value]:
        return [value for value in values if METRICS[value.cell.metric].dimension == dimension]

    return PaperSummary(
        key=key,
        authors=short_citation(paper),
        venue=paper.venue,
        subject=paper.summary,
        verdicts={outcome: counts[outcome] for outcome in get_args(ClaimOutcome) if counts[outcome]},
        found=" ".join([*_sizes(of("bytes")), *_times(of("time"))]),
    )


def _sizes(values: Sequence[Value]) -> list[str]:
    # Several clients share a cell's bytes, which count once.
    sizes = {value.cell.entry: value.ours.mean for value in values if value.ours}
    near = sum(
        is_near(ours, float(entry.value), PAPER_TOLERANCE) or rounds_to(ours, entry.value)
        for entry, ours in sizes.items()
    )
    others = "; footnotes explain the others" if near < len(sizes) else ""
    return [f"{near} of {len(sizes)} sizes are within {PAPER_TOLERANCE:.0%} of the paper's{others}."] if sizes else []


def _times(values: Sequence[Value]) -> list[str]:
    """Times from other code on other machines have no summary that would be fair to either."""
    times = {value.cell.entry for value in values}
    comparable = {value.cell.entry for value in values if "not-a-phone" not in value.flags}
    lacking = len(times - comparable)
    return [f"For {lacking} of {len(times)} times, only the paper's client was a phone."] if lacking else []
