"""Writes docs/results.md from the committed records, the figures in noted.toml and the text in page.md.j2."""

import tomllib
from collections import Counter
from collections.abc import Sequence
from pathlib import Path

import jinja2
from targets import FOLDER, GROUPS

from upsi_bench.analysis.checks import composition_checks
from upsi_bench.analysis.estimate import Estimate, estimate
from upsi_bench.analysis.findings import Findings, analyse
from upsi_bench.analysis.results import Results, load_results
from upsi_bench.base.sizes import format_size
from upsi_bench.model.case import Case
from upsi_bench.model.metrics import METRICS, split_phases
from upsi_bench.model.record import Record
from upsi_bench.model.record_files import load_records
from upsi_bench.report.claims import ClaimView, claim_view
from upsi_bench.report.view import sign
from upsi_bench.tables.catalogue import paper_of

HERE = Path(__file__).resolve().parent
ROOT = HERE.parents[1]
PAGE = ROOT / "docs" / "results.md"
NOT_MEASURED = "not measured"
NARROW = 0.05


def three_digits(number: float) -> str:
    return f"{number:,.0f}" if number >= 100 else f"{number:#.3g}".rstrip(".")


def with_interval(value: Estimate) -> str:
    upper_half = value.interval[1] / value.mean - 1 if value.interval and value.mean and not value.is_bound else 0
    return three_digits(value.mean) + (f" ±{upper_half:.0%}" if upper_half >= 0.005 else "")


def _kind_of_time(value: Estimate) -> str:
    if value.is_bound or not value.interval:
        return "bound" if value.is_bound else "single"
    return "narrow" if value.high <= (1 + NARROW) * value.mean else "wide"


def describe_machine(records: Sequence[Record]) -> str:
    """Of records that share a build and a machine."""
    server, build = records[0].server, records[0].build
    commit = f"commit {build.commit[:7]}" if build.commit else f"version {build.version}"
    return f"{server.cpu}, {server.cores} cores, code path `{server.code_path}`, {build.compiler}, {commit}"


class Reference:
    """The reference run's cells and verdicts."""

    def __init__(self, findings: Findings) -> None:
        self._findings = findings
        self.machine = describe_machine(findings.results.verified)
        self.statuses = Counter(value.status for value in findings.values)
        self.published = Counter(value.status for value in findings.values if value.cell.entry.value and value.ours)
        self.minutes = round(sum(record.planning.seconds for record in findings.results.records) / 60)
        # The largest for each protocol.
        self.checks = list({check.protocol: check for check in composition_checks(findings.results)}.values())
        self.far_checks = [check for check in self.checks if abs(check.error) > 0.05]
        self.papers = [key for key, paper in findings.papers.items() if paper.authors]

    def verdicts(self, papers: Sequence[str]) -> Counter[str]:
        return Counter(verdict.outcome for table, verdict in self._findings.verdicts if paper_of(table.name) in papers)

    def times(self, statuses: Sequence[str]) -> Counter[str]:
        """How many times with these statuses are bounds, have one sample, or have a narrow or a wide interval."""
        values = (each for each in self._findings.values if METRICS[each.cell.metric].dimension == "time")
        return Counter(_kind_of_time(each.ours) for each in values if each.ours and each.status in statuses)

    def cell(self, table: str, row: str, **keys: str | int) -> str:
        """Our value of the one cell with these columns of cells.csv, and then the published one."""
        wanted = {"table": table, "row": row, **keys}.items()
        (value,) = {
            each.cell.entry: each
            for each in self._findings.values
            if all(getattr(each.cell.entry, key) == str(expected) for key, expected in wanted)
        }.values()
        if not value.ours:
            return value.status
        mark = sign(value)
        published = f" ({three_digits(float(value.cell.entry.value))})" if value.cell.entry.value else ""
        return mark + with_interval(value.ours) + published

    def targets(self, label: str) -> list[ClaimView]:
        """Those of the row of `beyond` that begins with this label."""
        views = (claim_view(table, verdict) for table, verdict in self._findings.verdicts)
        if not (found := [view for view in views if view.is_target and view.row.partition(",")[0] == label]):
            raise LookupError(f"the reference run has no targets for {label}")
        return found


class Speed:
    """The records of targets.py."""

    def __init__(self, folder: Path) -> None:
        self._results = Results(load_records(folder), None)
        records = self._results.verified
        self.machine = describe_machine(records) if records else ""
        self.samples = min((record.samples for record in records), default=0)

    def figure(self, case: Case, metric: str, phase: str, unit: float) -> str:
        value = self._estimate(case, metric, phase)
        return with_interval(value.over(unit)) if value else NOT_MEASURED

    def setup_ratio(self, over: Case, under: Case) -> str:
        first, second = (self._estimate(case, "time", "server_setup") for case in (over, under))
        return three_digits(first.mean / second.mean) if first and second else NOT_MEASURED

    def _estimate(self, case: Case, metric: str, phase: str) -> Estimate | None:
        records = [record for record in self._results.of(case) if record.verified]
        return estimate(METRICS[metric].read(records[0], split_phases(phase))) if records else None


def label(case: Case) -> str:
    """The case's choices, without those that its whole group shares."""
    name = case.lookup or case.ot or case.protocol
    settings = [f"{key}={value}" for key, value in case.settings.items() if key not in ("rounds", "transfer")]
    return f"`{' '.join([name, *settings])}`"


def render() -> str:
    environment = jinja2.Environment(
        loader=jinja2.FileSystemLoader(HERE),
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        keep_trailing_newline=True,
    )
    environment.filters.update(label=label, size=format_size, thousands="{:,}".format, with_interval=with_interval)
    return environment.get_template("page.md.j2").render(
        reference=Reference(analyse(load_results([ROOT / "results" / "reference"]))),
        speed=Speed(FOLDER),
        groups=GROUPS,
        noted=tomllib.loads((HERE / "noted.toml").read_text(encoding="utf-8"))["tables"],
    )


if __name__ == "__main__":
    PAGE.write_text(render(), encoding="utf-8")
