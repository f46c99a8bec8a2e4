"""Measures cases afresh, on synthetic sets or on a user's own."""

import itertools
import sys
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, nullcontext

from upsi_bench.base.errors import UsageError
from upsi_bench.inputs.own_sets import OwnSets
from upsi_bench.measure.provenance import Provenance
from upsi_bench.measure.resources import why_cannot_run
from upsi_bench.measure.series import Series
from upsi_bench.model.result_folder import ResultFolder
from upsi_bench.parties.backend import CheckedCase
from upsi_bench.parties.catalogue import Catalogue
from upsi_bench.parties.state import State
from upsi_bench.testbed.testbed import Testbed

REPLACED = "of the same case"
# A redraw at every barrier would only make the parties wait.
_TERMINAL_REDRAW_SECONDS = 0.9


def run_case(
    checked: CheckedCase,
    testbed: Testbed,
    catalogue: Catalogue,
    repeat: int = 1,
    sets: OwnSets | None = None,
    out: ResultFolder | None = None,
    state: State | None = None,
) -> Series:
    """The series ends at its first failure, which is noted in its record."""
    return run_cases([checked], testbed, catalogue, repeat, sets, out, state)[0]


def run_cases(
    cases: Sequence[CheckedCase],
    testbed: Testbed,
    catalogue: Catalogue,
    repeat: int = 1,
    sets: OwnSets | None = None,
    out: ResultFolder | None = None,
    state: State | None = None,
) -> list[Series]:
    """One case after the other, up to the first failure. None runs unless all can."""
    for checked in cases:
        if reason := why_cannot_run(checked, testbed):
            raise UsageError(f"{checked.describe()} cannot run: {reason}")
        testbed.links.shaper_name(checked.link)  # Refuses a shaper that cannot work, before a folder is made.
    provenance = Provenance(testbed, catalogue)
    all_series = [Series(checked, testbed, provenance, sets=sets, state=state) for checked in cases]
    with out.locked() if out else nullcontext():
        if state:
            state.create()
        if out:
            out.move_aside(provenance.partition(out)[1])
        for (place, series), n in itertools.product(enumerate(all_series), range(repeat)):
            with _show_stage() as on_stage:
                failure = series.sample(on_stage)
            if out:
                if n == 0 and (path := out.path_of(series.record)).exists():
                    out.move_aside({path: REPLACED})
                out.save(series.record)
            if failure:
                return all_series[: place + 1]
    return all_series


def announce_move(cases: Sequence[CheckedCase], provenance: Provenance, out: ResultFolder) -> None:
    """Says which of the folder's records `run_cases` would move aside."""
    usable, foreign = provenance.partition(out)
    for replaced in filter(None, map(usable.get, map(provenance.record_id, cases))):
        foreign[out.path_of(replaced)] = REPLACED
    out.announce_move(foreign)


@contextmanager
def _show_stage() -> Iterator[Callable[[str], None]]:
    """For one case, which has no estimate: a line on a terminal that says what is going on, and is then erased."""
    drawn = time.monotonic()

    def show(stage: str) -> None:
        nonlocal drawn
        if sys.stderr.isatty() and time.monotonic() - drawn > _TERMINAL_REDRAW_SECONDS:
            drawn = time.monotonic()
            print(f"\r{stage:20}", end="", file=sys.stderr, flush=True)

    try:
        yield show
    finally:
        if sys.stderr.isatty():
            print(f"\r{'':20}\r", end="", file=sys.stderr, flush=True)
