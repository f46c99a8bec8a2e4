"""The value of one component: from its run at the real size, or else from the largest smaller ones."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field, replace

from upsi_bench.analysis import fits
from upsi_bench.analysis.estimate import Estimate, estimate, lower_bound
from upsi_bench.analysis.results import Client, Results
from upsi_bench.base.sizes import format_size
from upsi_bench.model.case import Case
from upsi_bench.model.component import Component, Fit
from upsi_bench.model.metrics import METRICS, split_phases
from upsi_bench.model.record import BytesByPhase, Record
from upsi_bench.model.slow_start import lost_to_slow_start
from upsi_netem.profiles import LinkProfile

_NOT_RUN = "Not run yet: the command that began this folder goes on where it stopped, or another shard has the case."
_DIRECTIONS = {"to_client": (0,), "to_server": (1,), "bytes": (0, 1), "lookup_bytes": (0, 1)}
# The times that include waiting for the link.
_ON_THE_LINK = ("time", "build_and_send_time", "server_plus_client_time", "client_time", "lookup_time")


@dataclass(frozen=True)
class Term:
    """In seconds, bytes or units. Without a value, the records and the note say why."""

    value: Estimate | None
    records: Sequence[Record]
    note: str = ""
    is_fitted: bool = False
    has_failed: bool = False
    # The bytes of its run's phases at the real size, the time that its own need on the link, and the time that it
    # loses to slow start.
    traffic: BytesByPhase = field(default_factory=dict)
    floor: float = 0
    slow_start: float = 0


@dataclass(frozen=True)
class _Point:
    size: int
    records: Sequence[Record]
    samples: Sequence[float]

    @property
    def value(self) -> Estimate:
        pilot = self.records[0].planning.pilot_samples if len(self.records) == 1 else 0
        return estimate(self.samples, pilot)


def term_of(component: Component, results: Results, client: Client) -> Term:
    def point(case: Case, size: int = 0) -> _Point:
        records = results.of(case, client, component.is_exact)
        usable = [record for record in records if _samples(record, component.metric, component.phase)]
        if len({each.case.key for each in usable}) > 1:
            usable = _of_one_case(usable, component.is_exact)
        return _Point(size, usable, [x for each in usable for x in _samples(each, component.metric, component.phase)])

    tried = [
        record
        for case in (*component.smaller, component.case)
        for record in results.of(case, client, component.is_exact)
    ]
    for record in tried:
        if record.status == "failed" or (record.status == "measured" and not record.verified):
            return Term(None, [record], record.note or "The run's result was not verified.", has_failed=True)
    if (real := point(component.case)).samples:
        # A measured mean stands as it is. Only its interval is kept from reaching under the floor.
        floor = _floor(component, real.records[0], traffic := _counted(real.records[0]))
        slow_start = _link_share(component, real.records[0], traffic) - floor
        value = real.value.at_least(min(floor, real.value.mean))
        return Term(value, real.records, traffic=traffic, floor=floor, slow_start=slow_start)
    if fit := component.fit:
        points = [point(case, step.size) for case, step in zip(component.smaller, fit.steps, strict=True)]
        if fit.law == "unknown" and METRICS[component.metric].work == "filter" and not fit.steps[0].settings:
            # Another cell may have had its filter built at a size between two steps.
            between = (2 * step.size for step in fit.steps if 2 * step.size < component.case.server_size)
            points += [point(component.case.model_copy(update={"server_size": size}), size) for size in between]
            points.sort(key=lambda each: each.size)
        if len(points := [each for each in points if each.samples]) >= fit.fewest_steps:
            term = _fitted(component, fit, points, results.expected_bytes.get(component.case.count_key))
            return replace(term, note=f"{term.note} {results.left_out.get(component.case.key, '')}".strip())
    measured = [record for record in tried if record.status == "measured"]
    if measured and not _samples(measured[-1], component.metric, component.phase):
        return Term(None, measured, _why_absent(component, measured[-1]))
    refused = [record for record in tried if record.status == "missing"]
    return Term(None, refused, refused[0].note if refused else _NOT_RUN)


def _of_one_case(records: Sequence[Record], is_exact: bool) -> list[Record]:
    """Chooses among the records of several cases that do the same work. Their order does not matter.

    The same count from several runs is still one count. A time is that of the case with the most samples, which is the
    one that the planner makes precise.
    """
    best = min(records, key=lambda each: (0 if is_exact else -each.samples, each.case.padded, each.case.key))
    return [best] if is_exact else [each for each in records if each.case.key == best.case.key]


def _samples(record: Record, metric: str, phase: str) -> Sequence[float]:
    phases = split_phases(phase)
    is_usable = record.status == "measured" and not (record.case.padded and "server_setup" in phases)
    return METRICS[metric].read(record, phases) if is_usable else []


def _why_absent(component: Component, record: Record) -> str:
    phases = split_phases(component.phase)
    if "server_setup" in phases or component.metric == "build_and_send_time":
        if record.case.padded:
            return "A padded run gives no server_setup time: run it without padding."
        if not record.case.times_server_setup:
            return "The database came from the cache: run it with times_server_setup."
    if record.schedule == "streamed" and set(phases) < set(split_phases("total")):
        return "Streamed phases overlap, so only their total counts: run it with the barrier schedule."
    return f"A run of {record.protocol} has no {' '.join(filter(None, [component.phase, component.metric]))}."


def _fitted(component: Component, fit: Fit, points: Sequence[_Point], expected: BytesByPhase | None) -> Term:
    target, top = getattr(component.case, fit.over), points[-1]
    items = "server items" if fit.over == "server_size" else "contacts"
    if fit.law == "declared":
        here, there = (_sum(each or {}, component) for each in (top.records[0].planning.expected_bytes, expected))
        # A formula that says nothing, or misses by more than framing, is of no use.
        if expected and math.isclose(here, top.value.mean, rel_tol=0.05, abs_tol=1024 * bool(there)):
            note = f"Counted with {format_size(top.size)} {items}, and carried on by the party's formula for its bytes."
            return Term(fits.by_formula(top.value, here, there), top.records, note, is_fitted=True)
        fit = fit.model_copy(update={"law": "linear" if fit.over == "client_size" and len(points) > 2 else "unknown"})

    if fit.law == "linear" and not component.is_exact and not fit.growth_only:
        last = points[-3:]
        if not fits.shows_growth([each.size for each in last], [each.value.mean for each in last], target):
            fit = fit.model_copy(update={"law": "unknown"})
    traffic = _at_target(component, points, target, expected)
    floor = _floor(component, top.records[0], traffic)
    # The link's share is known, so only the rest is carried on.
    shares = {each.size: _link_share(component, each.records[0], _counted(each.records[0])) for each in points}
    if fit.law == "unknown":
        points = points[-2:]
        rests = [_less(each.value, shares[each.size]) for each in points]
        rest, exponent = fits.bound([each.size for each in points], rests, target, component.is_exact)
        top_floor = _floor(component, top.records[0], _counted(top.records[0]))
        slow_start = max(min(shares[top.size], top.value.low) - top_floor, 0)
        value = lower_bound(floor + slow_start + rest.mean, rest.n, rest.interval is not None)
        note = f"A lower bound from {_listed(points)} {items}, with the exponent {exponent:.2f}"
        note += ", plus the time that its bytes need on the link." if floor else "."
    else:
        points = points[-3:]
        axis = [_on_axis(fit, size, points[0].size) for size in (*(each.size for each in points), target)]
        samples = [each.samples for each in points]
        slow_start = _link_share(component, top.records[0], traffic) - floor
        known = [*(shares[each.size] for each in points), floor + slow_start]
        # An OPRF's phases keep the whole margin: their real times have been up to 19% off such a line.
        is_download = fit.over == "server_size" and not fit.growth_only
        waiting = floor if is_download and _waits_for_the_link(component, top.records[0]) else 0
        fitted = fits.extrapolate(axis[:-1], samples, axis[-1], component.is_exact, fit.growth_only, known, waiting)
        value = fitted.estimate.at_least(floor)
        kind = {"sqrt": "Square-root", "log": "Logarithmic"}.get(fit.law, "Linear")
        note = (
            f"{kind} fit to {_listed(points)} {items}. "
            f"With {format_size(top.size)} left out, its error there is {fitted.left_out_error:+.1%}."
        )
        note += " Its constant does not count." * fit.growth_only
        note += " The time that its bytes need on the link is computed, and the rest fitted." * bool(floor)
    records = [record for each in points for record in each.records]
    return Term(value, records, note, is_fitted=True, traffic=traffic, floor=floor, slow_start=slow_start)


def _waits_for_the_link(component: Component, record: Record) -> bool:
    """Whether the parties' work would take no longer than the transfer, even at half the speed."""
    client, server = (_samples(record, f"{party}_cpu_time", component.phase) for party in ("client", "server"))
    return bool(client and server) and 2 * (max(client) + max(server)) <= _floor(component, record, _counted(record))


def _on_axis(fit: Fit, size: int, smallest: int) -> float:
    """The number in which the fit's law is a line."""
    return {"sqrt": math.sqrt(size), "log": 1 + math.log2(size / smallest)}.get(fit.law, size)


def _listed(points: Sequence[_Point]) -> str:
    *smaller, largest = (format_size(each.size) for each in points)
    return f"{', '.join(smaller)} and {largest}" if smaller else largest


def _less(value: Estimate, amount: float) -> Estimate:
    interval = value.interval and (max(value.low - amount, 0), max(value.high - amount, 0))
    return replace(value, mean=max(value.mean - amount, 0), interval=interval)


def _sum(traffic: BytesByPhase, component: Component) -> int:
    phases = [traffic[name] for name in split_phases(component.phase) if name in traffic]
    return sum(phase[way] for phase in phases for way in _DIRECTIONS[component.metric])


def _counted(record: Record) -> BytesByPhase:
    phases = {name: phase for name, phase in record.phases.items() if phase.to_client and phase.to_server}
    return {name: (min(phase.to_client), min(phase.to_server)) for name, phase in phases.items()}


def _at_target(
    component: Component, points: Sequence[_Point], target: int, expected: BytesByPhase | None
) -> BytesByPhase:
    """The bytes of each phase at the real size: by the party's formula where that held, and else by the law."""
    top, fit = points[-1].records[0], component.fit
    counted, formula = [_counted(each.records[0]) for each in points], top.planning.expected_bytes

    def carried(name: str, way: int) -> int:
        counts = [each[name][way] for each in counted]
        if expected and name in formula and math.isclose(formula[name][way], counts[-1], rel_tol=0.05):
            return round(min(counts[-1] / max(formula[name][way], 1), 1) * expected[name][way])
        if fit and fit.law == "linear":
            return round(fits.fit_line([each.size for each in points[-3:]], counts[-3:]).at(target))
        return counts[-1]

    return {name: (carried(name, 0), carried(name, 1)) for name in counted[-1]}


def _link_share(component: Component, record: Record, traffic: BytesByPhase) -> float:
    """The floor, and what slow start adds to it."""
    floor = _floor(component, record, traffic)
    return floor and floor + lost_to_slow_start(record, traffic, split_phases(component.phase))


def _floor(component: Component, record: Record, traffic: BytesByPhase) -> float:
    """The seconds that these bytes need on the record's link. Zero for a time that does not wait for them."""
    asked = record.link.asked
    # A trace can be faster than its mean rate, which is all that a record keeps of it.
    if component.metric not in _ON_THE_LINK or asked is None or asked.traces or not record.shaper:
        return 0.0
    link = LinkProfile(record.link.name, asked.down_mbit, asked.up_mbit, asked.rtt_ms)
    phases = [traffic[name] for name in split_phases(component.phase) if name in traffic]
    if component.metric == "lookup_time" and record.protocol != "naive-hash":
        return 0.0  # The phase has the OPRF's bytes too.
    if record.schedule != "barrier":
        return link.floor_seconds(sum(down for down, _ in phases), sum(up for _, up in phases))
    return sum(link.floor_seconds(*phase) for phase in phases)
