"""Runs many cases into a result folder, one sample of each in turn, and goes on where an earlier run stopped."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path

from upsi_bench.base.terminal import say
from upsi_bench.inputs.own_sets import OwnSets
from upsi_bench.measure.database_cache import LocalCache, RemoteCache, database_key, open_cache
from upsi_bench.measure.device_faults import retry_on_device_fault
from upsi_bench.measure.provenance import Provenance, asked_figures, client_suffix
from upsi_bench.measure.resources import why_cannot_run
from upsi_bench.measure.series import SAMPLE_FAILURES, Series
from upsi_bench.model.case import Scale, Task
from upsi_bench.model.record import Record
from upsi_bench.model.result_folder import ResultFolder
from upsi_bench.parties.backend import CheckedCase
from upsi_bench.parties.catalogue import Catalogue
from upsi_bench.schedule.estimate import RunEstimate, estimate
from upsi_bench.schedule.progress import Progress, show_progress
from upsi_bench.testbed.testbed import Testbed
from upsi_devices.target import TargetAbsent

# The guess for a sample that has no calibration.
_DEFAULT_SECONDS = 0.5
_OTHER_LINK = "from another link or shaper"


@dataclass
class _Pending:
    series: Series
    samples_left: int
    guesses: list[float] = field(default_factory=list)

    @property
    def checked(self) -> CheckedCase:
        return self.series.checked

    @property
    def record(self) -> Record:
        return self.series.record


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
        self._latest: list[_Pending] = []
        catalogue = Catalogue(testbed.options)
        most_samples_last = sorted(tasks, key=lambda task: task.repeat)
        wanted = {task.case.key: (catalogue.check_named(task.case), task.repeat) for task in most_samples_last}
        # A case that times its database goes first, and leaves the database to those that do not. Cases of one
        # link go together, since shaping an interface anew takes seconds.
        self._wanted = sorted(wanted.values(), key=lambda pair: (not pair[0].times_server_setup, pair[0].case.link))
        self._provenance = Provenance(testbed, catalogue)
        for checked, _ in self._wanted:
            testbed.links.shaper_name(checked.link)  # Refuses a shaper that cannot work.

    def estimate(self) -> RunEstimate:
        """The cost of the samples that the folder still lacks. It also says which records a run would move."""
        usable, foreign = self._sort_records()
        self._out.announce_move(foreign)
        return self._estimate([entry for entry in self._entries(usable) if entry.samples_left])

    def run(self) -> list[Record]:
        """The record of every case. The caller holds the folder's lock."""
        with self._out.mutex:
            usable, foreign = self._sort_records()
            self._out.move_aside(foreign)
        self._latest = self._entries(usable)
        try:
            self._complete(self._latest)
        except TargetAbsent as error:
            self._note_absence(self._latest, str(error))
            raise
        return self.records

    @property
    def records(self) -> list[Record]:
        """The records so far, even if `run` has raised an error."""
        return [entry.record for entry in self._latest]

    def _complete(self, entries: list[_Pending]) -> None:
        pending = [entry for entry in entries if entry.samples_left]
        if kept := sum(entry.record.samples for entry in entries):
            say(f"Keeping {kept} samples from {self._out.path}; {sum(entry.samples_left for entry in pending)} to go.")
        if pending and self._scale != "smoke":
            say("Calibrating.")
            costs = self._estimate(pending)
            say(costs.summary())
            for entry, case in zip(pending, costs.cases, strict=True):
                entry.guesses = case.sample_seconds or [0.0] * entry.samples_left

        folder = self._out.path / f"cache{client_suffix(self._provenance.client)}"
        cache = open_cache(self._testbed.server, folder, self._provenance.build.id)
        self._measure(pending, cache)
        if all(entry.record.status != "failed" for entry in entries):
            cache.remove()

    def _note_absence(self, entries: list[_Pending], reason: str) -> None:
        """So that the report can say why a column has gaps. Samples that were taken stay as they are."""
        for entry in entries:
            if entry.record.status == "missing" and entry.samples_left:
                entry.record.note = self._provenance.anonymous(reason)
            entry.record.scale = self._scale
            self._out.save(entry.record)

    def _sort_records(self) -> tuple[dict[str, Record], dict[Path, str]]:
        """As Provenance.partition. A link's name may also have new figures, or be asked of another shaper."""
        usable, foreign = self._provenance.partition(self._out)
        for checked, _ in self._wanted:
            if record := usable.get(self._provenance.record_id(checked)):
                same_shaper = record.shaper is None or self._testbed.options.shaper in ("auto", record.shaper)
                if not same_shaper or record.link.asked != asked_figures(checked.link):
                    foreign[self._out.path_of(usable.pop(record.id))] = _OTHER_LINK
        return usable, foreign

    def _entries(self, usable: dict[str, Record]) -> list[_Pending]:
        entries = []
        for checked, repeat in self._wanted:
            earlier = usable.get(self._provenance.record_id(checked))
            series = Series(checked, self._testbed, self._provenance, earlier, self._sets)
            record = series.record
            left = max(repeat - record.samples, 0 if record.status == "measured" else 1)
            entries.append(_Pending(series, left, [_DEFAULT_SECONDS] * left))
        return entries

    def _estimate(self, entries: list[_Pending]) -> RunEstimate:
        return estimate([(entry.checked, entry.samples_left) for entry in entries], self._testbed, self._out.path)

    def _measure(self, entries: list[_Pending], cache: LocalCache | RemoteCache) -> None:
        # One sample of every case, then the next: a period of high load then widens all intervals, instead of
        # shifting one case.
        rounds = range(max((entry.samples_left for entry in entries), default=0))
        turns = [(entry, entry.guesses[n]) for n in rounds for entry in entries if n < entry.samples_left]
        loaders: dict[str, list[_Pending]] = {}
        for entry in entries:
            if not entry.checked.times_server_setup:
                loaders.setdefault(database_key(entry.checked), []).append(entry)

        device = self._testbed.device
        with show_progress([guess for _, guess in turns], device.name if device else None) as progress:
            for entry, _ in turns:
                if not entry.samples_left:
                    progress.end(measured=False)
                    continue
                sharers = loaders.get(database_key(entry.checked), [])
                needed_later = any(other.samples_left > (1 if other is entry else 0) for other in sharers)
                progress.begin(entry.checked.describe())
                measured = self._fits(entry) and self._sample(entry, cache, needed_later, progress)
                progress.end(measured)
                entry.samples_left = entry.samples_left - 1 if measured else 0
                entry.record.scale = self._scale
                self._out.save(entry.record)

    def _fits(self, entry: _Pending) -> bool:
        measure = partial(why_cannot_run, entry.checked, self._testbed)
        if reason := retry_on_device_fault(self._testbed.device, f"{entry.record.id} fits", measure):
            say(f"Skipped {entry.checked.describe()}: {reason}.")
            if entry.record.status == "missing":
                entry.record.note = reason
        return reason is None

    def _sample(self, entry: _Pending, cache: LocalCache | RemoteCache, needed_later: bool, progress: Progress) -> bool:
        checked = entry.checked
        if entry.record.samples:
            with suppress(*SAMPLE_FAILURES):  # The series opens the link too, and records a failure.
                if entry.record.shaper != self._testbed.links.open(checked.link).shaper:
                    # `auto` now takes another shaper. The next run takes the samples that are then missing.
                    self._out.move_aside({self._out.path_of(entry.record): _OTHER_LINK})
                    entry.series.restart()
        if failure := entry.series.sample(progress.tick, lambda: cache.files_for(checked, needed_later)):
            say(f"Failed {checked.describe()}: {failure}")
        return not failure
