"""What a row would take on any link, from its CPU time, bytes and rounds; and how far that is from what was measured.

Nothing is fitted to the shaped links' times, so each of them is a fair test.
"""

import statistics
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike, NDArray

from upsi_bench.analysis.comparison import Comparison, Run
from upsi_bench.analysis.estimate import Estimate
from upsi_bench.analysis.values import Value
from upsi_bench.model.metrics import CLIENT_PHASES, split_phases
from upsi_bench.model.record import LinkFigures, Record

Grid = NDArray[np.float64]

# The waits that the map and its check are about.
WAITS = ("total", "online")
# The map's axes.
MBITS, RTTS_MS = np.geomspace(1, 10_000, 161), np.geomspace(0.1, 1000, 161)
# Ten segments: RFC 6928.
_INITIAL_WINDOW_BYTES = 14_600
_BUSY_STRETCH = 1.5

FORMULA = (
    "A phase takes its round trips, plus the longer of its computation and its transfer, plus half the shorter, since "
    "the two overlap in part. Computation is both parties' CPU time, and at most the phase's time without a link."
)


@dataclass(frozen=True)
class PhaseCost:
    work_seconds: float
    to_client: float
    to_server: float
    round_trips: float


@dataclass(frozen=True)
class LinkModel:
    phases: dict[str, PhaseCost]
    slow_start: bool

    def seconds(self, wait: str, down_mbit: ArrayLike, up_mbit: ArrayLike, rtt_ms: ArrayLike) -> Grid:
        down, up, rtt = np.multiply(down_mbit, 1e6 / 8), np.multiply(up_mbit, 1e6 / 8), np.divide(rtt_ms, 1000)
        total = np.zeros(np.broadcast(down, up, rtt).shape)
        received = sent = 0.0
        for name, cost in self.phases.items():
            transfer = cost.to_client / down + cost.to_server / up
            if self.slow_start:
                transfer = transfer + _ramp(received + cost.to_client, down, rtt) - _ramp(received, down, rtt)
                transfer = transfer + _ramp(sent + cost.to_server, up, rtt) - _ramp(sent, up, rtt)
            received, sent = received + cost.to_client, sent + cost.to_server
            if name in (wait, *split_phases(wait)):
                longer, shorter = np.maximum(cost.work_seconds, transfer), np.minimum(cost.work_seconds, transfer)
                total += cost.round_trips * rtt + longer + shorter / 2
        return total


def _ramp(size: float, rate: Grid, rtt: Grid) -> Grid:
    """The time that a connection's first `size` bytes lose while its window doubles up to what the link holds."""
    window = np.maximum(np.minimum(size, rate * rtt), _INITIAL_WINDOW_BYTES)
    lost = rtt * np.log2(window / _INITIAL_WINDOW_BYTES) - (window - _INITIAL_WINDOW_BYTES) / rate
    return np.asarray(np.maximum(lost, 0))


def model_of(record: Record, slow_start: bool) -> LinkModel:
    phases = {}
    # Streamed phases count as one.
    measured = {"total": record.stream} if record.stream else {name: record.phases.get(name) for name in CLIENT_PHASES}
    for name, phase in measured.items():
        if not (phase and phase.to_client):
            continue
        client, server, to_client, to_server, rounds = (
            statistics.fmean(samples or [0])
            for samples in (
                phase.client_cpu_seconds,
                phase.server_cpu_seconds,
                phase.to_client,
                phase.to_server,
                phase.rounds,
            )
        )
        if record.link.name == "none" and phase.seconds:
            work = min(client + server, statistics.fmean(phase.seconds))
        else:
            work = client / record.client.threads + server / record.server.threads
        # Rounds are rounded up, and a message that gets no answer needs only half of one.
        trips = rounds if to_client and to_server else 0.5 if to_client or to_server else 0
        phases[name] = PhaseCost(work, to_client, to_server, trips)
    return LinkModel(phases, slow_start)


@dataclass(frozen=True)
class ModelCheck:
    run: Run
    link: LinkFigures
    wait: str
    computed: float
    measured: float

    @property
    def error(self) -> float:
        return self.computed / self.measured - 1

    @property
    def value(self) -> Value:
        """The computed time, as the metric `model_time` of the measured cell."""
        measured = self.run.values[self.wait, "time"]
        entry = measured.cell.entry.model_copy(update={"metric": "model_time"})
        cell = measured.cell.model_copy(update={"entry": entry, "read": (self.wait, "time"), "baseline": None})
        note = f"The map's model, {self.error:+.1%} from the measured time."
        return Value(cell, "computed", note, Estimate(self.computed, 0, None), measured.records, measured.client)


@dataclass(frozen=True)
class LinkForecast:
    # By label, for the rows that were verified on the reference link.
    models: dict[str, LinkModel]
    checks: list[ModelCheck]
    # The rows' time without a link over their CPU time, or 0 if they all had one.
    stretch: float = 0

    @property
    def slow_start(self) -> bool:
        return any(model.slow_start for model in self.models.values())

    def grid(self, wait: str) -> Grid:
        """Seconds by row, round trip and rate, which is the same both ways."""
        return np.array([model.seconds(wait, MBITS, MBITS, RTTS_MS[:, None]) for model in self.models.values()])

    def worst_factor(self, wait: str) -> float | None:
        """By which the model missed a measured time, in either direction."""
        ratios = [check.computed / check.measured for check in self.checks if check.wait == wait and check.computed]
        return max((max(ratio, 1 / ratio) for ratio in ratios), default=None)

    def fully_measured(self, wait: str) -> list[list[ModelCheck]]:
        """The checks of each link on which every row of the map was measured."""
        by_link: dict[str, list[ModelCheck]] = {}
        for check in self.checks:
            if check.wait == wait:
                by_link.setdefault(check.run.link, []).append(check)
        return [checks for checks in by_link.values() if len(checks) == len(self.models)]

    def verdict(self) -> str:
        sentences = []
        for wait in WAITS:
            if errors := [abs(check.error) for check in self.checks if check.wait == wait]:
                links = self.fully_measured(wait)
                right = sum(min(c, key=lambda x: x.computed) is min(c, key=lambda x: x.measured) for c in links)
                sentences.append(
                    f"Against {len(errors)} measured {wait} times, the model is off by {statistics.median(errors):.0%} "
                    f"in the median and {max(errors):.0%} at worst, and names the winner on {right} of {len(links)} "
                    "links."
                )
        if sentences and self.stretch > _BUSY_STRETCH:
            sentences.append(
                f"Without a link, the runs took {self.stretch:.1f} times their CPU time, as they do on a busy machine."
            )
            if all(check.error < 0 for check in self.checks):
                sentences.append("That may be why the model is too low on every link.")
        return " ".join(sentences) or "The model is unchecked: no run was on a shaped link. Add one with --link."


def why_no_map(comparison: Comparison) -> str:
    """A sentence on why `forecast` gives None."""
    flags = sorted({flag for run in comparison.reference for flag in run.distortions})
    reason = f"{' or '.join(flags)} times say nothing" if flags else "it takes two verified rows"
    return f"There is no map of who wins on which link, since {reason}."


def forecast(comparison: Comparison) -> LinkForecast | None:
    """None where there is nobody to beat, or where the times say nothing."""
    sources = {run.row.label: run.verified for run in comparison.reference if run.verified}
    if len(sources) < 2 or any(run.distortions for run in comparison.reference):
        return None
    shaped = [(run, record) for run in comparison.all_runs if (record := run.verified) and record.shaper]
    # The map is of the links that were measured, and the stream shaper's have no slow start.
    slow_start = any(record.shaper != "stream" for _, record in shaped)
    checks = []
    for run, record in shaped:
        link = record.link.probed if "off-link" in record.flags else record.link.asked
        if run.distortions or not (link and (source := sources.get(run.row.label))):
            continue
        model = model_of(source, slow_start=record.shaper != "stream")
        for wait in WAITS:
            if (measured := run.read(wait, "time")) and measured.mean:
                computed = float(model.seconds(wait, link.down_mbit, link.up_mbit, link.rtt_ms))
                checks.append(ModelCheck(run, link, wait, computed, measured.mean))
    models = {label: model_of(record, slow_start) for label, record in sources.items()}
    work = sum(cost.work_seconds for model in models.values() for cost in model.phases.values())
    waited = sum(statistics.fmean(record.total.seconds) for record in sources.values() if record.link.name == "none")
    return LinkForecast(models, checks, waited / work if work else 0)
