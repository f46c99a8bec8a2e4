"""The values of a comparison's tables, arranged by link and row."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass

from upsi_bench.analysis.estimate import Estimate
from upsi_bench.analysis.findings import Filled, Findings
from upsi_bench.analysis.links import link_text
from upsi_bench.analysis.results import Client
from upsi_bench.analysis.values import Value
from upsi_bench.base.sizes import format_size
from upsi_bench.model.metrics import CLIENT_PHASES
from upsi_bench.model.record import Record
from upsi_bench.tables.versus import Sizes, Versus, VersusRow


@dataclass(frozen=True)
class Run:
    """One row on one link. Its status, note and flags are those of its total time."""

    row: VersusRow
    link: str
    # By phase and metric.
    values: Mapping[tuple[str, str], Value]

    @property
    def _total(self) -> Value:
        return self.values["total", "time"]

    @property
    def status(self) -> str:
        return self._total.status

    @property
    def record(self) -> Record | None:
        return self._total.records[-1] if self._total.records else None

    @property
    def verified(self) -> Record | None:
        return self.record if self._total.ours else None

    @property
    def note(self) -> str:
        """Why it has no numbers."""
        return "" if self.verified else self._total.note

    @property
    def flags(self) -> list[str]:
        return self._total.flags

    @property
    def distortions(self) -> list[str]:
        return self._total.distortions

    def read(self, phase: str, metric: str) -> Estimate | None:
        return self.values[phase, metric].ours


@dataclass(frozen=True)
class Comparison:
    """The runs of one pair of sizes on one client."""

    versus: Versus
    sizes: Sizes
    client: Client
    # For each link, in the order of the rows.
    runs: Mapping[str, list[Run]]

    @property
    def suffix(self) -> str:
        """Tells its files from those of the folder's other comparisons."""
        sizes = f"{self.sizes[0]}x{self.sizes[1]}" if len(self.versus.sizes) > 1 else ""
        return "".join(f"-{word}" for word in (sizes, self.client.name) if word)

    @property
    def title(self) -> str:
        where = f", on {self.client.label}" if self.client.label else ""
        return f"{format_size(self.sizes[0])} × {format_size(self.sizes[1])} items{where}"

    @property
    def all_runs(self) -> list[Run]:
        return [run for runs in self.runs.values() for run in runs]

    @property
    def flags(self) -> list[str]:
        return sorted({flag for run in self.all_runs for flag in run.flags})

    @property
    def reference(self) -> list[Run]:
        return self.runs[self.versus.reference_link]

    @property
    def client_phases(self) -> list[str]:
        has_update = any(run.read("update", "time") for run in self.all_runs)
        return [*CLIENT_PHASES, "total", *(["update"] if has_update else [])]

    def values(self, link: str, phase: str, metric: str) -> list[Value]:
        """One for each row."""
        return [run.values[phase, metric] for run in self.runs[link]]

    def link_text(self, link: str) -> str:
        return link_text(link, (run.record for run in self.runs[link] if run.record))


def comparisons(findings: Findings) -> Iterator[Comparison]:
    if not (versus := findings.results.versus):
        return
    for number, client in enumerate(findings.results.clients):
        for sizes, by_client in zip(versus.sizes, findings.tables, strict=True):
            yield Comparison(versus, sizes, client, _runs(versus, by_client[number]))


def _runs(versus: Versus, filled: Filled) -> dict[str, list[Run]]:
    values: dict[tuple[str, str], dict[tuple[str, str], Value]] = {}
    for value in filled.values:
        entry = value.cell.entry
        values.setdefault((entry.link, entry.row), {})[entry.phase, entry.metric] = value
    return {link: [Run(row, link, values[link, row.label]) for row in versus.rows] for link in versus.links}
