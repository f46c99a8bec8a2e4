"""The value of a cell. Only verified records feed one; the published figure is read for the ratio alone."""

import dataclasses
import itertools
import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Literal

from upsi_bench.analysis.byte_check import byte_notes
from upsi_bench.analysis.estimate import Estimate, lower_bound, ratio, summed
from upsi_bench.analysis.flags import distorting, flags_of
from upsi_bench.analysis.links import link_text
from upsi_bench.analysis.results import ANY_CLIENT, Client, Results, is_phone, require_poolable
from upsi_bench.analysis.terms import Term, term_of
from upsi_bench.model.component import Component
from upsi_bench.model.metrics import METRICS, UNITS, split_phases
from upsi_bench.model.record import Record
from upsi_bench.model.slow_start import lost_to_slow_start
from upsi_bench.tables.formula import calculate
from upsi_bench.tables.manifest import Cell

Status = Literal["measured", "composed", "extrapolated", "computed", "cited", "missing", "failed"]
# Of the statuses with a value, the weakest evidence first.
_BY_EVIDENCE: tuple[Status, ...] = ("extrapolated", "composed", "measured")
# As a share of a value.
_NEGLIGIBLE = 0.001
# A cell's own run with fewer timed samples, as the end of a budget leaves it, gives way to components that have more.
_FEW_SAMPLES = 3


@dataclass(frozen=True)
class Value:
    cell: Cell
    status: Status
    note: str
    # In the cell's unit. "cited", "missing" and "failed" have none.
    ours: Estimate | None = None
    records: Sequence[Record] = ()
    client: Client = ANY_CLIENT
    # Over the value of the cell's baseline, where both may be compared.
    over_baseline: Estimate | None = None
    # Of a formula.
    inputs: Sequence["Value"] = ()

    @property
    def flags(self) -> list[str]:
        flags = {
            flag
            for record in ([] if self.inputs else self.records)
            for flag in flags_of(record, self.cell.metric, self.cell.entry.threads)
        }
        if (
            any(each.has_stand_in for each in self.cell.components)
            and self.cell.case
            and self.cell.case.protocol != "naive-hash"
        ):
            flags.discard("insecure")
        flags.update(flag for each in self.inputs for flag in each.flags)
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
        if self.inputs:
            return sorted({flag for each in self.inputs for flag in each.distortions})
        return distorting(self.flags, self.cell.metric)

    @property
    def bounds(self) -> tuple[float, float] | None:
        """The interval. An exact count is its own. None for one timed sample."""
        if self.ours and (self.ours.interval or METRICS[self.cell.metric].exact):
            return self.ours.low, self.ours.high
        return None

    @property
    def ratio(self) -> float | None:
        """Ours over the baseline's value, or over the published figure."""
        if self.over_baseline:
            return self.over_baseline.mean
        published = float(self.cell.entry.value or 0)
        is_comparable = "substitute" not in self.flags and not self.distortions
        return (
            self.ours.mean / published if self.ours and not self.ours.is_bound and published and is_comparable else None
        )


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
        theirs = evaluate(cell.baseline, results, client)
        over_baseline = ratio(value.ours, theirs.ours) if theirs.ours and not theirs.distortions else None
    return dataclasses.replace(value, client=client, over_baseline=over_baseline)


def _evaluate(cell: Cell, results: Results, client: Client) -> Value:
    """On the machine that has the best evidence. A failure on any of them shows."""
    values = [_on_one_machine(cell, each, client) for each in results.by_machine()]
    order = ("missing", "cited", *_BY_EVIDENCE, "failed")
    return max(values, key=lambda value: (order.index(value.status), bool(value.records)))


def _on_one_machine(cell: Cell, results: Results, client: Client) -> Value:
    """From the cell's own run if it has one, and else from its components."""
    if cell.unrun:
        return Value(cell, cell.unrun, cell.note)
    if cell.inputs:
        return _worked_out(cell, {name: _on_one_machine(each, results, client) for name, each in cell.inputs.items()})
    whole = from_whole_run(cell, results, client)
    is_enough = whole.ours and (METRICS[cell.metric].exact or whole.ours.n >= _FEW_SAMPLES)
    if whole.status == "failed" or not cell.components or is_enough:
        return whole
    composed = from_components(cell, results, client)
    has_more = composed.status == "composed" and composed.ours and whole.ours and composed.ours.n > whole.ours.n
    return whole if whole.ours and not has_more else composed


def from_whole_run(cell: Cell, results: Results, client: Client) -> Value:
    if not cell.case:
        return Value(cell, "missing", "")
    term = term_of(Component(case=cell.case, phase=cell.phase, metric=cell.metric), results, client)
    is_own = cell.is_own and all(record.case.link == cell.case.link for record in term.records)
    return _summed(cell, "measured" if is_own else "composed", [term], [term.note], results)


def from_components(cell: Cell, results: Results, client: Client) -> Value:
    terms = [term_of(component, results, client) for component in cell.components]
    unit = _unit(cell)
    notes = []
    for number, (component, term) in enumerate(zip(cell.components, terms, strict=True), 1):
        amount = f"{term.value.mean / unit:.4g} {cell.entry.unit}" if term.value else ""
        name = component.name
        heading = f"({number}) {name or 'a part'}, {amount}" if len(terms) > 1 else name[:1].upper() + name[1:]
        run = term.records[-1].case.describe() if term.records and component.name else ""
        notes.append(f"{heading}{run and f', from {run}'}. {term.note}".removeprefix(". ").strip())
    status: Status = "extrapolated" if any(term.is_fitted for term in terms) else "composed"
    value = _summed(cell, status, terms, ["The sum of:" * (len(terms) > 1), *notes], results)
    return _on_one_connection(value, terms, results) if cell.metric == "time" else value


def _on_one_connection(value: Value, terms: Sequence[Term], results: Results) -> Value:
    """Each component had a new connection, whereas in a whole run the earlier bytes have opened TCP's window.

    The interval keeps its upper end, since the model may take off too much.
    """
    cell, ours, unit = value.cell, value.ours, _unit(value.cell)
    shaped = next((term.records[-1] for term in terms if term.slow_start), None)
    # A lookup with two servers waits for the second, whose connection is new in a whole run too.
    if not (ours and cell.case and shaped) or any(record.second_server for record in value.records):
        return value
    phases = split_phases(cell.phase)
    traffic = dict(results.expected_bytes.get(cell.case.count_key, {}))
    for name in phases:
        pairs = zip(terms, cell.components, strict=True)
        own = [term.traffic.get(name, (0, 0)) for term, each in pairs if name in split_phases(each.phase)]
        traffic[name] = sum(down for down, _ in own), sum(up for _, up in own)
    surplus = sum(term.slow_start for term in terms) - lost_to_slow_start(shaped, traffic, phases)
    floor = sum(term.floor for term in terms) / unit
    if (less := min(surplus / unit, ours.mean - floor)) < _NEGLIGIBLE * ours.mean:
        return value
    interval = ours.interval and (max(ours.low - less, min(floor, ours.low)), ours.high)
    note = f"Less {less:.3g} {cell.entry.unit} by the link model, since a whole run has TCP's slow start only once."
    ours = dataclasses.replace(ours, mean=ours.mean - less, interval=interval)
    return dataclasses.replace(value, ours=ours, note=f"{value.note} {note}")


def _unit(cell: Cell) -> float:
    return UNITS[METRICS[cell.metric].dimension].get(cell.entry.unit, 1) * cell.divisor


def _summed(cell: Cell, status: Status, terms: Sequence[Term], notes: Sequence[str], results: Results) -> Value:
    if lacking := [term for term in terms if not term.value]:
        worst = max(lacking, key=lambda term: term.has_failed)
        return Value(cell, "failed" if worst.has_failed else "missing", worst.note, records=worst.records)
    records = list({id(record): record for term in terms for record in term.records}.values())
    is_exact = METRICS[cell.metric].exact
    if not is_exact or not cell.components:
        require_poolable(records)
    ours = summed([term.value for term in terms if term.value], is_exact).over(_unit(cell))
    notes = [cell.note, *notes, *_incidents(records)]
    if len(results.machines) > 1:
        notes.append(f"Run on set-up {results.machine_number(records[0])}.")
    if cell.entry.value and cell.depends_on_client and not cell.on_phone and is_phone(records[0]):
        notes.append("The paper's client was a computer here, and ours a phone.")
    notes += [] if ours.is_bound else byte_notes(cell, ours.mean)
    return Value(cell, status, " ".join(filter(None, notes)), ours, records)


def _worked_out(cell: Cell, inputs: dict[str, Value]) -> Value:
    """The formula is taken to be monotonic in each input, so its interval is that of the inputs' ends."""
    known = {name: value.ours for name, value in inputs.items() if value.ours}
    if lacking := next((value for value in inputs.values() if not value.ours), None):
        return dataclasses.replace(lacking, cell=cell)
    records = list({id(record): record for value in inputs.values() for record in value.records}.values())

    def at(numbers: Iterable[float]) -> float:
        if not math.isfinite(result := calculate(cell.formula, dict(zip(known, numbers, strict=True)))):
            raise ValueError("it overflows")
        return result / cell.divisor

    try:
        mean = at(each.mean for each in known.values())
        # Twice a bound shows in which direction the formula goes from there.
        corners = itertools.product(
            *((each.low, 2 * each.low if each.is_bound else each.high) for each in known.values())
        )
        ends = sorted(map(at, corners))
        lowest_at_the_bounds = min(
            map(
                at,
                itertools.product(
                    *((each.low,) if each.is_bound else (each.low, each.high) for each in known.values())
                ),
            )
        )
    except ValueError as error:
        return Value(cell, "missing", f"The formula has no value: {error}.", records=records)
    n, has_interval = min(each.n for each in known.values()), all(value.bounds for value in inputs.values())
    ours = Estimate(mean, n, (ends[0], ends[-1]) if has_interval else None)
    if any(each.is_bound for each in known.values()):
        if lowest_at_the_bounds > ends[0]:
            return Value(cell, "missing", "An input is known only as a lower bound: raise the budget.", records=records)
        ours = lower_bound(ends[0], n, has_interval)
    status = min((value.status for value in inputs.values()), key=_BY_EVIDENCE.index)
    terms = ", ".join(f"{name} = {each.mean:.4g}" for name, each in known.items())
    return Value(cell, status, f"{cell.formula}, where {terms}.", ours, records, inputs=list(inputs.values()))


def _incidents(records: Sequence[Record]) -> list[str]:
    """What went wrong around samples that were verified all the same."""
    notes = [f"Off-link: {record.link.note}." for record in records if "off-link" in record.flags and record.link.note]
    notes += [f"An earlier attempt failed: {note}." for record in records for note in record.earlier_failures]
    return list(dict.fromkeys(notes))
