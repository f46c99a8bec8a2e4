"""Measures one case afresh, on synthetic sets or on a user's own."""

from contextlib import nullcontext

from upsi_bench.errors import UsageError
from upsi_bench.record import Record
from upsi_bench.result_folder import ResultFolder
from upsi_bench.runner.estimate import shortage
from upsi_bench.runner.own_sets import OwnSets
from upsi_bench.runner.progress import show_stage
from upsi_bench.runner.provenance import Provenance
from upsi_bench.runner.resolve import Resolved, describe
from upsi_bench.runner.series import Series
from upsi_bench.runner.state import State
from upsi_bench.runner.testbed import Testbed

_REPLACED = "of the same case"


def run_case(
    resolved: Resolved,
    testbed: Testbed,
    repeat: int,
    sets: OwnSets | None = None,
    out: ResultFolder | None = None,
    state: State | None = None,
) -> tuple[Record, list[int]]:
    """The record, which says so if a sample failed, and the positions of the last sample's matches."""
    if reason := shortage(resolved, testbed):
        raise UsageError(f"{describe(resolved.case)} cannot {'run' if resolved.external else 'fit'}: {reason}")
    testbed.links.shaper_name(resolved.link)  # Refuses a shaper that cannot work, before a folder is made.
    provenance = Provenance(testbed)
    series = Series(resolved, testbed, provenance, sets=sets, state=state)
    with out.locked() if out else nullcontext():
        if state:
            state.create()
        if out:
            out.move_aside(provenance.partition(out)[1])
        for n in range(repeat):
            with show_stage() as on_stage:
                failure = series.sample(on_stage)
            if out:
                if n == 0 and (path := out.path_of(series.record)).exists():
                    out.move_aside({path: _REPLACED})
                out.save(series.record)
            if failure:
                break
    return series.record, series.matches


def announce_move(resolved: Resolved, testbed: Testbed, out: ResultFolder) -> None:
    """Says which of the folder's records `run_case` would move aside."""
    provenance = Provenance(testbed)
    usable, foreign = provenance.partition(out)
    if replaced := usable.get(provenance.record_id(resolved)):
        foreign[out.path_of(replaced)] = _REPLACED
    out.announce_move(foreign)
