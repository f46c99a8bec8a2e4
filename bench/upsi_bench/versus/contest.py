"""A comparison's records as values: one contest for each client and pair of sizes."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from upsi_bench.analysis.estimate import Estimate, estimate, ratio
from upsi_bench.analysis.flags import distorting, flags_of
from upsi_bench.analysis.links import link_text
from upsi_bench.analysis.results import Client, Results
from upsi_bench.record import Record
from upsi_bench.sizes import format_size
from upsi_bench.tables.metrics import CLIENT_PHASES, METRICS, split_phases
from upsi_bench.versus.manifest import Row, Sizes, Versus


@dataclass(frozen=True)
class Run:
    """One row on one link."""

    row: Row
    link: str
    record: Record | None

    @property
    def status(self) -> str:
        if not self.record or self.record.status == "missing":
            return "missing"
        return "measured" if self.record.status == "measured" and self.record.verified else "failed"

    @property
    def verified(self) -> Record | None:
        """Nothing else feeds a number, not even the samples that passed before one failed."""
        return self.record if self.status == "measured" else None

    @property
    def note(self) -> str:
        """Why it has no numbers."""
        if self.verified:
            return ""
        if self.record and self.record.note:
            return self.record.note
        return "its result was not verified" if self.status == "failed" else "not run yet"

    @property
    def flags(self) -> list[str]:
        """All of them, since every flag bears on times."""
        return self.flags_of("time")

    def flags_of(self, metric: str) -> list[str]:
        return sorted(flags_of(self.record, metric)) if self.record else []

    def distortions(self, metric: str = "time") -> list[str]:
        return distorting(self.flags_of(metric), metric)

    def read(self, phase: str, metric: str) -> Estimate | None:
        """None also for a phase that the protocol lacks. A total is over those that it has."""
        if not (record := self.verified):
            return None
        phases = split_phases(phase)
        if phase == "total" and metric != "time":
            phases = tuple(name for name in phases if name in record.phases and record.phases[name].to_client)
        samples = METRICS[metric].read(record, phases)
        return estimate(samples) if samples else None


@dataclass(frozen=True)
class Value:
    run: Run
    phase: str
    metric: str
    # In seconds, bytes or units.
    ours: Estimate | None
    # Over the first row's value.
    ratio: Estimate | None


@dataclass(frozen=True)
class Contest:
    versus: Versus
    sizes: Sizes
    client: Client
    # For each link, in the order of the rows.
    runs: dict[str, list[Run]]
    # Tells its files from those of the folder's other contests.
    suffix: str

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
        has_update = any(run.verified and "update" in run.verified.phases for run in self.all_runs)
        return [*CLIENT_PHASES, "total", *["update"] * has_update]

    def values(self, link: str, phase: str, metric: str) -> list[Value]:
        """One for each row."""
        runs = self.runs[link]
        found = [run.read(phase, metric) for run in runs]
        first, *others = (None if run.distortions(metric) else ours for run, ours in zip(runs, found, strict=True))
        ratios = [None, *(ratio(ours, first) if ours and first else None for ours in others)]
        return [Value(run, phase, metric, ours, over) for run, ours, over in zip(runs, found, ratios, strict=True)]

    def link_text(self, link: str) -> str:
        return link_text(link, (run.record for run in self.runs[link] if run.record))


def contests(versus: Versus, results: Results) -> Iterator[Contest]:
    for client in results.clients:
        for sizes in versus.sizes:
            runs = {
                link: [
                    Run(row, link, _latest(results.of(versus.case(row, sizes, link), client))) for row in versus.rows
                ]
                for link in versus.links
            }
            words = [f"{sizes[0]}x{sizes[1]}" * (len(versus.sizes) > 1), client.name]
            yield Contest(versus, sizes, client, runs, "".join(f"-{word}" for word in words if word))


def _latest(records: Sequence[Record]) -> Record | None:
    return records[-1] if records else None
