"""A series: one case, sampled into one record. `run`, the tables and the nightly benchmarks all sample through it."""

from collections.abc import Callable, Set
from contextlib import AbstractContextManager, nullcontext
from dataclasses import replace

from upsi_bench.record import Record
from upsi_bench.runner import recording
from upsi_bench.runner.guarded import RETAKES, OnStage, add_condition, take_guarded
from upsi_bench.runner.own_sets import OwnSets
from upsi_bench.runner.provenance import Provenance
from upsi_bench.runner.regions import lines_in_reach
from upsi_bench.runner.resolve import Resolved, resolve
from upsi_bench.runner.sample import Files, Sample, take_sample
from upsi_bench.runner.state import State
from upsi_bench.runner.testbed import Testbed
from upsi_bench.runner.verify import FalsePositives, check_false_positives, synthetic_truth, verify
from upsi_bench.terminal import say
from upsi_devices.stops import stop_count

# Says where one sample loads or stores its database. An exception in the block discards that database.
DatabaseFiles = Callable[[], AbstractContextManager[Files]]


class Series:
    def __init__(
        self,
        resolved: Resolved,
        testbed: Testbed,
        provenance: Provenance,
        record: Record | None = None,
        sets: OwnSets | None = None,
        state: State | None = None,
    ) -> None:
        """Goes on with `record` if there is one. Without `sets` the items are synthetic."""
        self.resolved = resolved
        self.record = record or recording.new_record(resolved, provenance)
        # The positions that the client found in the last sample.
        self.matches: list[int] = []
        self._testbed, self._provenance, self._sets, self._state = testbed, provenance, sets, state
        self._own_truth = _own_truth(resolved, sets) if sets else None

    def sample(self, on_stage: OnStage = lambda _: None, database: DatabaseFiles = lambda: nullcontext(Files())) -> str:
        """Adds one verified sample and returns "". Otherwise it marks the record as failed, and returns the cause.

        Raises RunError if the programs were rebuilt meanwhile, and LeaseBusy if the cores are no longer ours.
        """
        try:
            (sample, false_positives), condition = take_guarded(
                self._testbed, self._provenance, self.record, lambda watch: self._take(watch, database), on_stage
            )
        except recording.SAMPLE_FAILURES as error:
            cause = self._state.anonymous(str(error)) if self._state else str(error)
            recording.mark_failed(self.record, self._provenance.anonymous(cause))
            return str(error)
        finally:
            self._provenance.check_programs_unchanged()
        self._testbed.claim()
        recording.add_sample(self.record, self.resolved, sample, false_positives)
        add_condition(self.record, condition)
        self.matches = sample.result.client["matches"]
        return ""

    def _take(self, on_stage: OnStage, database: DatabaseFiles) -> tuple[Sample, FalsePositives]:
        # A run with stored state changes that state, so it cannot be taken again.
        for _ in range(0 if self._state else RETAKES):
            if not (taken := self._take_once(on_stage, database))[0].disturbed:
                return taken
            say("Taking the sample again: a process was stopped while it ran.")
        return self._take_once(on_stage, database)

    def _take_once(self, on_stage: OnStage, database: DatabaseFiles) -> tuple[Sample, FalsePositives]:
        link = self._testbed.links.open(self.resolved.link)
        recording.add_link(self.record, link, self._provenance)
        with database() as files:
            files = replace(self._sets.files if self._sets else files, state=self._state)
            stops = stop_count()
            sample = take_sample(
                self.resolved, self._testbed, link, files, on_stage, number=recording.sample_count(self.record)
            )
            sample = replace(sample, disturbed=sample.disturbed or stop_count() != stops)
            self._count_distinct_items(sample)
            case = self.resolved.case
            truth = synthetic_truth(case.server_size, case.client_size) if self._own_truth is None else self._own_truth
            false_positives = verify(sample, self.resolved, truth, link)
            if self._samples_are_independent:
                check_false_positives([*recording.false_positives_of(self.record), false_positives])
        return sample, false_positives

    def _count_distinct_items(self, sample: Sample) -> None:
        """The harness knows only the lines of a user's server file. The first sample tells how many are distinct."""
        case, distinct = self.resolved.case, sample.ready.server["size"]
        if self._sets and distinct < case.server_size and not recording.sample_count(self.record):
            self.resolved = resolve(case.model_copy(update={"server_size": distinct}), self._testbed.catalogue)
            fresh = recording.new_record(self.resolved, self._provenance)
            for field in ("id", "case", "server_size", "parameters", "false_positive_rate"):
                setattr(self.record, field, getattr(fresh, field))

    @property
    def _samples_are_independent(self) -> bool:
        """Synthetic items change with each sample. A user's stay, and repeat a false positive unless a key changes."""
        return not self._sets or not (self.resolved.external or self.record.threat_model.server == "insecure")


def _own_truth(resolved: Resolved, sets: OwnSets) -> Set[int]:
    if not resolved.is_split:
        return sets.truth
    in_reach = lines_in_reach(resolved, sets.client_items)
    if outside := len(sets.client_items) - len(in_reach):
        say(f"Warning: {outside} of the client's items are outside its regions, and cannot be found.")
    return sets.truth & in_reach
