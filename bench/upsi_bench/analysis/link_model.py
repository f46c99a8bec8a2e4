"""What a row would take on any link, from its CPU time, bytes and rounds; and how far that is from what was measured.

Nothing is fitted to the shaped links' times, so each of them is a fair test.
"""

import math
import statistics
from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np
from numpy.typing import ArrayLike, NDArray

from upsi_bench.analysis.comparison import Comparison, Run
from upsi_bench.analysis.estimate import Estimate
from upsi_bench.analysis.values import Value
from upsi_bench.model.metrics import CLIENT_PHASES, split_phases
from upsi_bench.model.record import LinkFigures
from upsi_bench.model.slow_start import ramp
from upsi_bench.tables.versus import Versus

Grid = NDArray[np.float64]

# The waits that the map and its check are about.
WAITS = ("total", "online")
# The map's axes.
MBITS, RTTS_MS = np.geomspace(1, 10_000, 161), np.geomspace(0.1, 1000, 161)
_BUSY_STRETCH = 1.5
# Links whose ratios of down to up are closer than this share a panel of the map.
_SAME_ASYMMETRY = 0.05
_INPUTS = ("client_cpu_time", "server_cpu_time", "to_client", "to_server", "rounds")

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
                transfer = transfer + ramp(received + cost.to_client, down, rtt) - ramp(received, down, rtt)
                transfer = transfer + ramp(sent + cost.to_server, up, rtt) - ramp(sent, up, rtt)
            received, sent = received + cost.to_client, sent + cost.to_server
            if name in (wait, *split_phases(wait)):
                longer, shorter = np.maximum(cost.work_seconds, transfer), np.minimum(cost.work_seconds, transfer)
                total += cost.round_trips * rtt + longer + shorter / 2
        return total


def _phases_of(versus: Versus) -> Sequence[str]:
    """Streamed phases count as one."""
    return ["total"] if versus.schedule == "streamed" else CLIENT_PHASES


def _can_be_modelled(run: Run, versus: Versus) -> bool:
    """A lower bound would make its row win where it may not."""
    inputs = (run.values[phase, metric] for phase in _phases_of(versus) for metric in _INPUTS)
    return run.has_value and all(not value.ours.is_bound if value.ours else value.is_absent for value in inputs)


def model_of(run: Run, versus: Versus, slow_start: bool) -> LinkModel:
    def mean(phase: str, metric: str) -> float:
        value = run.read(phase, metric)
        return value.mean if value else 0.0

    phases = {}
    for name in _phases_of(versus):
        if not run.read(name, "to_client"):
            continue
        client, server = mean(name, "client_cpu_time"), mean(name, "server_cpu_time")
        to_client, to_server = mean(name, "to_client"), mean(name, "to_server")
        if run.link == "none" and (time := run.read(name, "time")) and not time.is_bound:
            work = min(client + server, time.mean)
        else:
            work = client / versus.client_threads + server / versus.server_threads
        # Rounds are rounded up, and a message that gets no answer needs only half of one.
        trips = mean(name, "rounds") if to_client and to_server else 0.5 if to_client or to_server else 0
        phases[name] = PhaseCost(work, to_client, to_server, trips)
    return LinkModel(phases, slow_start)


@dataclass(frozen=True)
class ModelCheck:
    run: Run
    link: LinkFigures
    wait: str
    computed: float
    measured: float
    is_composed: bool = False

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
    # The shaped links, by name.
    links: dict[str, LinkFigures] = field(default_factory=dict)

    @property
    def slow_start(self) -> bool:
        return any(model.slow_start for model in self.models.values())

    def grid(self, wait: str, asymmetry: float = 1) -> Grid:
        """Seconds by row, round trip and rate to the client, which is `asymmetry` times that to the server."""
        rates = (MBITS, MBITS / asymmetry)
        return np.array([model.seconds(wait, *rates, RTTS_MS[:, None]) for model in self.models.values()])

    def by_asymmetry(self) -> dict[float, list[str]]:
        """The links' names, by the ratio of their rate to the client to that to the server."""
        groups: dict[float, list[str]] = {}
        for name, link in self.links.items():
            own = link.down_mbit / link.up_mbit
            near = (ratio for ratio in (1.0, *groups) if math.isclose(ratio, own, rel_tol=_SAME_ASYMMETRY))
            groups.setdefault(next(near, own), []).append(name)
        return dict(sorted(groups.items())) or {1.0: []}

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


def verdict(forecasts: Sequence[LinkForecast]) -> str:
    """On the model's errors, over all sizes."""
    sentences, checks = [], [check for each in forecasts for check in each.checks]
    kind = "measured or composed" if any(check.is_composed for check in checks) else "measured"
    for wait in WAITS:
        if errors := [abs(check.error) for check in checks if check.wait == wait]:
            links = [link for each in forecasts for link in each.fully_measured(wait)]
            right = sum(min(c, key=lambda x: x.computed) is min(c, key=lambda x: x.measured) for c in links)
            sentences.append(
                f"Against {len(errors)} {kind} {wait} times, the model is off by {statistics.median(errors):.0%} "
                f"in the median and {max(errors):.0%} at worst, and names the winner in {right} of {len(links)} cases."
            )
    if not sentences:
        return "The model is unchecked: no time was measured on a shaped link."
    if (stretch := max(each.stretch for each in forecasts)) > _BUSY_STRETCH:
        sentences.append(
            f"Without a link, the runs took {stretch:.1f} times their CPU time, as they do on a busy machine."
        )
        if all(check.error < 0 for check in checks):
            sentences.append("That may be why the model is too low on every link.")
    return " ".join(sentences)


def why_no_map(comparison: Comparison) -> str:
    """A sentence on why `forecast` gives None."""
    flags = sorted({flag for run in comparison.reference for flag in run.distortions})
    reason = (
        f"{' or '.join(flags)} times say nothing" if flags else "it takes two verified rows with more than lower bounds"
    )
    return f"There is no map of who wins on which link, since {reason}."


def forecast(comparison: Comparison) -> LinkForecast | None:
    """None where there is nobody to beat, or where the times say nothing."""
    versus = comparison.versus
    sources = {run.row.label: run for run in comparison.reference if _can_be_modelled(run, versus)}
    if len(sources) < 2 or any(run.distortions for run in comparison.reference):
        return None
    last_shaped = ((run, [record for record in run.records if record.shaper][-1:]) for run in comparison.all_runs)
    shaped = [(run, records[0]) for run, records in last_shaped if run.has_value and records]
    # The map is of the links that were measured, and the stream shaper's have no slow start.
    slow_start = any(record.shaper != "stream" for _, record in shaped)
    checks, links = [], dict[str, LinkFigures]()
    for run, record in shaped:
        link = record.link.probed if "off-link" in record.flags else record.link.asked
        if run.distortions or not (link and (source := sources.get(run.row.label))):
            continue
        links.setdefault(run.link, link)
        model = model_of(source, versus, slow_start=record.shaper != "stream")
        for wait in WAITS:
            value = run.values[wait, "time"]
            if value.ours and value.ours.mean and value.status != "extrapolated":
                computed = float(model.seconds(wait, link.down_mbit, link.up_mbit, link.rtt_ms))
                checks.append(ModelCheck(run, link, wait, computed, value.ours.mean, value.status == "composed"))
    models = {label: model_of(run, versus, slow_start) for label, run in sources.items()}
    work = sum(cost.work_seconds for model in models.values() for cost in model.phases.values())
    totals = [run.read("total", "time") for run in sources.values() if run.link == "none"]
    return LinkForecast(models, checks, sum(total.mean for total in totals if total) / work if work else 0, links)
