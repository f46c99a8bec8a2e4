"""The value of a cell. Only verified records feed one; the published figure is read for the ratio alone."""

import dataclasses
import math
import statistics
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Literal

from upsi_bench.analysis.byte_check import byte_notes
from upsi_bench.analysis.estimate import Estimate, Extrapolation, estimate, extrapolate, ratio, summed
from upsi_bench.analysis.flags import distorting, flags_of
from upsi_bench.analysis.links import link_text
from upsi_bench.analysis.results import ANY_CLIENT, Client, Results, is_phone, require_poolable
from upsi_bench.base.sizes import format_size
from upsi_bench.model.metrics import CLIENT_PHASES, METRICS, UNITS, split_phases
from upsi_bench.model.record import Record
from upsi_bench.tables.manifest import Cell, Fit
from upsi_netem.profiles import LinkProfile

Status = Literal["measured", "extrapolated", "computed", "cited", "missing", "failed"]

_NOT_RUN = "Not run yet: the command that began this folder goes on where it stopped, or another shard has the case."


@dataclass(frozen=True)
class Value:
    cell: Cell
    status: Status
    note: str
    # In the cell's unit. Only "measured", "extrapolated" and "computed" have one.
    ours: Estimate | None = None
    records: Sequence[Record] = ()
    client: Client = ANY_CLIENT
    # Of a fit: by what share it misses the largest size if that is left out.
    fit_error: float = 0
    # Over the value of the cell's baseline, where both may be compared.
    over_baseline: Estimate | None = None

    @property
    def flags(self) -> list[str]:
        flags = {
            flag for record in self.records for flag in flags_of(record, self.cell.metric, self.cell.entry.threads)
        }
        if self.ours and self.cell.on_phone and not all(map(is_phone, self.records)):
            flags.add("not-a-phone")
        if self.cell.substitute:
            flags.add("substitute")
        return sorted(flags)

    @property
    def is_absent(self) -> bool:
        """Its runs were verified, but hold no such phase or metric."""
        return self.status == "missing" and any(record.verified for record in self.records)

    @property
    def link(self) -> str:
        """The link that the cell names, with its figures; empty if it names none."""
        name = self.cell.entry.link
        return "" if name in ("", "none") else link_text(name, self.records)

    @property
    def remarks(self) -> list[str]:
        return [*self.cell.remarks, *filter(None, [self.cell.difference])]

    @property
    def distortions(self) -> list[str]:
        """The flags that keep the value from any ratio, verdict or crossover."""
        return distorting(self.flags, self.cell.metric)

    @property
    def bounds(self) -> tuple[float, float] | None:
        """The interval. An exact count needs none, and has only the error of its fit. None for one timed sample."""
        if self.ours is None:
            return None
        if self.ours.interval or not METRICS[self.cell.metric].exact:
            return self.ours.interval
        return self.ours.mean * (1 - self.fit_error), self.ours.mean * (1 + self.fit_error)

    @property
    def ratio(self) -> float | None:
        """Ours over the baseline's value, or over the published figure."""
        if self.over_baseline:
            return self.over_baseline.mean
        published = float(self.cell.entry.value or 0)
        is_comparable = "substitute" not in self.flags and not self.distortions
        return self.ours.mean / published if self.ours and published and is_comparable else None


def links_note(values: Iterable[Value]) -> str:
    """A sentence for a table or a figure, with the rates and round-trip time of each link that it names."""
    links = dict.fromkeys(value.link for value in values if value.link)
    return f"Links, as down/up and round trip: {'; '.join(links)}." if links else ""


def evaluate(cell: Cell, results: Results, client: Client = ANY_CLIENT) -> Value:
    """A cell that does not depend on the client may take the runs of another, where this one has no value."""
    value = _evaluate(cell, results, client)
    if value.status == "missing" and not cell.depends_on_client:
        others = (_evaluate(cell, results, other) for other in results.clients if other != client)
        value = next((other for other in others if other.ours), value)
    over_baseline = None
    if cell.baseline and value.ours and not value.distortions:
        theirs = evaluate(cell.model_copy(update={"cases": [cell.baseline], "baseline": None}), results, client)
        over_baseline = ratio(value.ours, theirs.ours) if theirs.ours and not theirs.distortions else None
    return dataclasses.replace(value, client=client, over_baseline=over_baseline)


def _evaluate(cell: Cell, results: Results, client: Client) -> Value:
    if cell.unrun:
        return Value(cell, cell.unrun, cell.note)
    if cell.parts:
        return _sum(cell, [_evaluate(part, results, client) for part in cell.parts])
    groups = [results.of(case, client) for case in cell.cases]
    if obstacle := _obstacle(cell, groups):
        return obstacle
    groups = [[record for record in group if record.status == "measured"] for group in groups]
    records = [record for group in groups for record in group]
    require_poolable(records)
    samples = [_samples(group, cell.metric, cell.phase) for group in groups]
    if not all(samples):
        return Value(cell, "missing", _why_absent(cell, records[0]), records=records)
    unit = UNITS[METRICS[cell.metric].dimension][cell.entry.unit] * cell.divisor
    floor = _link_floor(cell, groups)
    notes = [cell.note, *_incidents(records)]
    if len(results.machines) > 1:
        notes.append(f"Run on set-up {results.machine_number(records[0])}.")
    if cell.entry.value and cell.depends_on_client and not cell.on_phone and is_phone(records[0]):
        notes.append("The paper's client was a computer here, and ours a phone.")
    fit_error = 0.0
    if cell.fit is None:
        ours = estimate(samples[0])
        # A measured mean stands as it is. Only its interval is kept from reaching under the floor.
        ours = ours.at_least(min(floor, ours.mean)).over(unit)
    else:
        fitted = _fit(cell, cell.fit, samples)
        fit_error = abs(fitted.left_out_error)
        notes.insert(0, _describe_fit(cell, cell.fit, fitted, unit / cell.divisor))
        if fitted.estimate.mean < floor:
            notes.insert(1, "Raised to the time that its bytes need on the link.")
        ours = fitted.estimate.at_least(floor).over(unit)
    note = " ".join(filter(None, [*notes, *byte_notes(cell, ours.mean)]))
    return Value(cell, "extrapolated" if cell.fit else "measured", note, ours, records, fit_error=fit_error)


def _sum(cell: Cell, parts: Sequence[Value]) -> Value:
    if lacking := next((part for part in parts if not part.ours), None):
        return dataclasses.replace(lacking, cell=cell)
    records = list({id(record): record for part in parts for record in part.records}.values())
    require_poolable(records)
    ours = summed([part.ours for part in parts if part.ours])
    status: Status = "measured" if len(cell.cases) == 1 else "computed"
    if any(part.status == "extrapolated" for part in parts):
        status = "extrapolated"
    terms = [
        f"({number}) {part.cell.phase} {part.cell.metric}, {part.ours.mean:.4g} {cell.entry.unit}. {part.note}"
        for number, part in enumerate(parts, 1)
        if part.ours
    ]
    note = " ".join(filter(None, [cell.note, "The sum of:", *terms, *byte_notes(cell, ours.mean)]))
    return Value(cell, status, note, ours, records, fit_error=max(part.fit_error for part in parts))


def _obstacle(cell: Cell, groups: Sequence[Sequence[Record]]) -> Value | None:
    """The cell's value if one of its cases failed, or has no samples."""
    for record in (record for group in groups for record in group):
        if record.status == "failed" or (record.status == "measured" and not record.verified):
            return Value(cell, "failed", record.note or "The run's result was not verified.", records=[record])
    for group in groups:
        if not group:
            return Value(cell, "missing", _NOT_RUN)
        if all(record.status == "missing" for record in group):
            return Value(cell, "missing", group[-1].note, records=group)
    return None


def _incidents(records: Sequence[Record]) -> list[str]:
    """What went wrong around samples that were verified all the same."""
    notes = [f"Off-link: {record.link.note}." for record in records if "off-link" in record.flags and record.link.note]
    notes += [f"An earlier attempt failed: {note}." for record in records for note in record.earlier_failures]
    return list(dict.fromkeys(notes))


def _samples(records: Sequence[Record], metric: str, phase: str) -> list[float]:
    phases = split_phases(phase)
    usable = [record for record in records if not (record.case.padded and "server_setup" in phases)]
    return [sample for record in usable for sample in METRICS[metric].read(record, phases)]


def _why_absent(cell: Cell, record: Record) -> str:
    if "server_setup" in split_phases(cell.phase) or cell.metric == "build_and_send_time":
        if record.case.padded:
            return "A padded run gives no server_setup time: run it without padding."
        if not record.case.times_server_setup:
            return "The database came from the cache: run it with times_server_setup."
    if record.schedule == "streamed" and set(split_phases(cell.phase)) < set(CLIENT_PHASES):
        return "Streamed phases overlap, so only their total counts: run it with the barrier schedule."
    return f"A run of {record.protocol} has no {' '.join(filter(None, [cell.phase, cell.metric]))}."


def _sizes(cell: Cell, fit: Fit) -> list[int]:
    return [getattr(case, fit.over) for case in cell.cases]


def _fit(cell: Cell, fit: Fit, samples: Sequence[Sequence[float]]) -> Extrapolation:
    sizes = _sizes(cell, fit)

    def scaled(size: int) -> float:
        if fit.growth == "log":
            return math.log2(size / sizes[0])
        return math.sqrt(size) if fit.growth == "sqrt" else size

    return extrapolate([scaled(size) for size in sizes], samples, scaled(fit.size), fit.growth_only)


def _link_floor(cell: Cell, groups: Sequence[Sequence[Record]]) -> float:
    """The seconds that the cell's bytes, at the cell's size, need on its link. Zero for all but wall time."""
    first = groups[0][0]
    # A trace can be faster than its mean rate, which is all that a record keeps of it.
    if cell.metric not in ("time", "build_and_send_time") or first.link.asked is None or first.link.asked.traces:
        return 0.0
    link = LinkProfile(first.link.name, first.link.asked.down_mbit, first.link.asked.up_mbit, first.link.asked.rtt_ms)

    def traffic(direction: str, phase: str) -> int:
        samples = [_samples(group, direction, phase) or [0] for group in groups]
        if cell.fit:
            return round(_fit(cell, cell.fit, samples).estimate.mean)
        return round(statistics.fmean(samples[0]))

    phases = split_phases(cell.phase) if first.schedule == "barrier" else [cell.phase]
    return sum(link.floor_seconds(traffic("to_client", phase), traffic("to_server", phase)) for phase in phases)


def _describe_fit(cell: Cell, fit: Fit, fitted: Extrapolation, unit: float) -> str:
    *smaller, largest = map(format_size, _sizes(cell, fit))
    items = "server items" if fit.over == "server_size" else "contacts"
    in_all = " for all of them" if cell.divisor > 1 else ""
    kind = {"linear": "Linear", "sqrt": "Square-root", "log": "Logarithmic"}[fit.growth]
    variable = {"linear": "n", "sqrt": "√n", "log": f"log2(n/{smaller[0]})"}[fit.growth]
    return (
        f"{kind} fit to {', '.join(smaller)} and {largest} {items}: "
        f"{fitted.line.fixed / unit:.3g} + {fitted.line.per_item / unit:.3g}·{variable} {cell.entry.unit}{in_all}. "
        f"With {largest} left out, its error there is {fitted.left_out_error:+.1%}."
    ) + " Its constant does not count." * fit.growth_only
