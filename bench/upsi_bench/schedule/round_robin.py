"""Runs many cases into a result folder, one sample of each in turn, and goes on where an earlier run stopped."""

import math
import time
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import cached_property, partial
from pathlib import Path

from upsi_bench.base.terminal import say
from upsi_bench.inputs.own_sets import OwnSets
from upsi_bench.measure.database_cache import IsNeeded, LocalCache, RemoteCache, database_key, open_cache
from upsi_bench.measure.device_faults import retry_on_device_fault
from upsi_bench.measure.provenance import Provenance, asked_figures, client_suffix
from upsi_bench.measure.resources import why_cannot_run
from upsi_bench.measure.series import SAMPLE_FAILURES, Series
from upsi_bench.model.case import Scale, Task
from upsi_bench.model.record import Record
from upsi_bench.model.result_folder import ResultFolder
from upsi_bench.parties.backend import CheckedCase
from upsi_bench.parties.catalogue import Catalogue
from upsi_bench.schedule.control import CONTROL_SAMPLES, choose_control
from upsi_bench.schedule.costs import Costs
from upsi_bench.schedule.estimate import RunEstimate, estimate
from upsi_bench.schedule.progress import Progress, show_progress
from upsi_bench.testbed.testbed import Testbed
from upsi_devices.target import TargetAbsent

# The guess for a sample that has no calibration.
_DEFAULT_SECONDS = 0.5
_LONG_SECONDS = 3600
_OTHER_LINK = "from another link or shaper"


@dataclass
class _Pending:
    series: Series
    samples_left: int = 0
    guesses: list[float] = field(default_factory=list)
    has_failed: bool = False

    @property
    def checked(self) -> CheckedCase:
        return self.series.checked

    @property
    def record(self) -> Record:
        return self.series.record


def _place_in_a_round(checked: CheckedCase) -> tuple[bool, str, int]:
    """A case that times its database goes first, and leaves the database to those that do not.

    Cases with the same link and threads go together, since shaping an interface or pinning a container takes time.
    """
    return not checked.times_server_setup, checked.case.link, checked.case.server_threads


class RoundRobin:
    """The constructor checks every case, and touches no file."""

    def __init__(
        self,
        tasks: Sequence[Task],
        testbed: Testbed,
        out: ResultFolder,
        scale: Scale | None = None,
        sets: OwnSets | None = None,
    ) -> None:
        """With `sets`, every case uses those sets and times its own database."""
        self._sets = sets
        self._testbed = testbed
        self._out = out
        self._scale = scale
        self._tasks = tasks
        self._catalogue = Catalogue(testbed.options)
        self._links = {each.case.link: each.link for each in (self._catalogue.check_named(t.case) for t in tasks)}
        self._provenance = Provenance(testbed, self._catalogue)
        for link in self._links.values():
            testbed.links.shaper_name(link)  # Refuses a shaper that cannot work.
        self._costs = Costs(testbed)
        # This client's records in the folder, by id, and the cases that this command has been asked for, by key.
        self._kept: dict[str, Record] = {}
        self._pending: dict[str, _Pending] = {}
        self._command = 0
        # After a run with a budget: by the key of a case that it left out, what a sample would take.
        self.left_out: dict[str, str] = {}

    def estimate(self) -> RunEstimate:
        """The cost of the samples that the folder still lacks. It also says which records a run would move."""
        self._kept, foreign = self._sort_records()
        self._out.announce_move(foreign)
        return self._estimate(self._entries(self._tasks))

    def run(self) -> list[Record]:
        """The record of every case. The caller holds the folder's lock."""
        with self._out.mutex:
            self._kept, foreign = self._sort_records()
            self._out.move_aside(foreign)
        for record in self._kept.values():
            if record.shaper and (link := self._links.get(record.case.link)):
                self._testbed.links.stay_with(link, record.shaper)
        measured = [record for record in self.records if record.status == "measured"]
        if kept := sum(record.samples for record in measured):
            say(f"Keeping {kept} samples from {self._out.path}.")
        # A command that only finishes an interrupted one counts as that one.
        earlier = [record for record in measured if record.samples > 1 and self._is_finished(record)]
        is_resumed = bool(measured) and not earlier
        self._command = max((record.planning.command for record in self._kept.values()), default=0) + (not is_resumed)
        try:
            self._complete()
            self._control(earlier)
        except TargetAbsent as error:
            self._note_absence(str(error))
            raise
        if all(record.status != "failed" for record in self.records):
            self._cache.remove()
        return self.records

    @property
    def records(self) -> list[Record]:
        """The records so far, even if `run` has raised an error."""
        keys = {task.case.key for task in self._tasks}
        return [record for record in self._kept.values() if record.case.key in keys]

    @cached_property
    def _cache(self) -> LocalCache | RemoteCache:
        folder = self._out.path / f"cache{client_suffix(self._provenance.client)}"
        return open_cache(self._testbed.server, folder, self._provenance.code_id)

    def _is_finished(self, record: Record) -> bool:
        return all(task.repeat <= record.samples for task in self._tasks if task.case.key == record.case.key)

    def _complete(self) -> None:
        self._take(self._tasks)

    def _take(self, tasks: Sequence[Task], deadline: float = math.inf) -> None:
        """Past the deadline, on the monotonic clock, a case gets no more than the two samples of an interval."""
        entries = self._entries(tasks)
        if entries and self._scale != "smoke":
            costs = self._estimate(entries)
            say(costs.summary())
            for entry, case in zip(entries, costs.cases, strict=True):
                entry.guesses = case.sample_seconds or [0.0] * entry.samples_left
        self._measure(entries, deadline)

    def _control(self, earlier: Sequence[Record]) -> None:
        """Records that were begun now did not take turns with the earlier ones, so one of those is measured again."""
        is_new = any(record.planning.command == self._command and record.samples > 1 for record in self.records)
        if is_new and (original := choose_control(earlier)):
            say(f"Control: {original.case.describe()} again, to see whether the machine has changed.")
            case = original.case.model_copy(update={"seed": (original.case.seed + self._command) % 2**63})
            entries = self._entries([Task(case=case, repeat=CONTROL_SAMPLES)])
            for entry in entries:
                entry.record.planning.control_of = original.id
            self._measure(entries, math.inf)

    def _note_absence(self, reason: str) -> None:
        """So that the report can say why a column has gaps. Samples that were taken stay as they are."""
        for entry in self._pending.values():
            if entry.record.status == "missing" and entry.samples_left:
                entry.record.note = self._provenance.anonymous(reason)
            entry.record.scale = self._scale
            self._out.save(entry.record)

    def _sort_records(self) -> tuple[dict[str, Record], dict[Path, str]]:
        """As Provenance.partition. A link's name may also have new figures, or be asked of another shaper."""
        usable, foreign = self._provenance.partition(self._out)
        for record in [record for record in usable.values() if record.case.link in self._links]:
            same_shaper = record.shaper is None or self._testbed.options.shaper in ("auto", record.shaper)
            if not same_shaper or record.link.asked != asked_figures(self._links[record.case.link]):
                foreign[self._out.path_of(usable.pop(record.id))] = _OTHER_LINK
        return usable, foreign

    def _entries(self, tasks: Sequence[Task]) -> list[_Pending]:
        """Those that lack samples, in the order of running. A case that has failed in this command gets no more."""
        entries = {}
        for task in sorted(tasks, key=lambda task: task.repeat):
            if (key := task.case.key) not in self._pending:
                checked = self._catalogue.check_named(task.case)
                earlier = self._kept.get(self._provenance.record_id(checked))
                self._pending[key] = _Pending(Series(checked, self._testbed, self._provenance, earlier, self._sets))
            entry = self._pending[key]
            self._kept[entry.record.id] = record = entry.record
            left = max(task.repeat - record.samples, 0 if record.status == "measured" else 1)
            if left and not entry.has_failed:
                entry.samples_left, entry.guesses = left, [_DEFAULT_SECONDS] * left
                entries[key] = entry
        return sorted(entries.values(), key=lambda entry: _place_in_a_round(entry.checked))

    def _estimate(self, entries: list[_Pending]) -> RunEstimate:
        work = [(entry.checked, entry.samples_left) for entry in entries]
        found = estimate(work, self._testbed, self._out.path, self._costs)
        return replace(found, suggests_budget=found.seconds > _LONG_SECONDS and self._could_take_a_budget)

    @property
    def _could_take_a_budget(self) -> bool:
        return not self._sets

    def _measure(self, entries: list[_Pending], deadline: float) -> None:
        # One sample of every case, then the next: a period of high load then widens all intervals, instead of
        # shifting one case.
        rounds = range(max((entry.samples_left for entry in entries), default=0))
        turns = [(entry, entry.guesses[n]) for n in rounds for entry in entries if n < entry.samples_left]
        loaders: dict[str, list[_Pending]] = {}
        for entry in entries:
            if not entry.checked.times_server_setup:
                loaders.setdefault(database_key(entry.checked), []).append(entry)

        def is_needed_after(current: _Pending, database: str) -> bool:
            return any(each.samples_left > (1 if each is current else 0) for each in loaders.get(database, []))

        device = self._testbed.device
        with show_progress([guess for _, guess in turns], device.name if device else None, deadline) as progress:
            for entry, guess in turns:
                if entry.record.samples > 1 and time.monotonic() + guess > deadline:
                    entry.samples_left = 0
                if not entry.samples_left:
                    progress.end(measured=False)
                    continue
                progress.begin(entry.checked.describe())
                measured = self._fits(entry) and self._sample(entry, partial(is_needed_after, entry), progress)
                progress.end(measured)
                entry.samples_left, entry.has_failed = entry.samples_left - 1 if measured else 0, not measured
                entry.record.scale = self._scale
                self._kept[entry.record.id] = entry.record
                self._out.save(entry.record)

    def _fits(self, entry: _Pending) -> bool:
        measure = partial(why_cannot_run, entry.checked, self._testbed)
        if reason := retry_on_device_fault(self._testbed.device, f"{entry.record.id} fits", measure):
            say(f"Skipped {entry.checked.describe()}: {reason}.")
            if entry.record.status == "missing":
                entry.record.note = reason
        return reason is None

    def _sample(self, entry: _Pending, is_needed: IsNeeded, progress: Progress) -> bool:
        checked = entry.checked
        with suppress(*SAMPLE_FAILURES):  # The series opens the link too, and records a failure.
            shaper = self._testbed.links.open(checked.link).shaper
            if entry.record.samples and entry.record.shaper != shaper:
                # The earlier shaper cannot work now. The next run takes the samples that are then missing.
                self._out.move_aside({self._out.path_of(entry.record): _OTHER_LINK})
                entry.series.restart()
        planning, started = entry.record.planning, time.monotonic()
        if not entry.record.samples:
            planning.command = self._command
            planning.expected_bytes = checked.info.estimate.bytes_by_phase
        if failure := entry.series.sample(progress.tick, lambda: self._cache.files_for(checked, is_needed)):
            say(f"Failed {checked.describe()}: {failure}")
        else:
            planning.seconds += time.monotonic() - started
        return not failure
