"""What `reproduce`, `sweep` and `versus` share: measuring a plan into a result folder, and writing its report."""

from collections import Counter
from collections.abc import Sequence
from contextlib import ExitStack
from dataclasses import dataclass
from pathlib import Path

from upsi_bench.base.errors import RunError, UsageError
from upsi_bench.base.generated import REPORT
from upsi_bench.base.terminal import say
from upsi_bench.cli.output import print_estimate
from upsi_bench.inputs.own_sets import OwnSets
from upsi_bench.model.component import Work
from upsi_bench.model.record import Record
from upsi_bench.model.result_folder import ResultFolder
from upsi_bench.report.anonymous import private_folder, publish, withdraw
from upsi_bench.report.writer import Report, write_report
from upsi_bench.schedule.farm import Farm, open_work
from upsi_bench.tables.manifest import load_manifest
from upsi_bench.tables.plan import Plan
from upsi_bench.tables.versus import is_versus, load_versus
from upsi_bench.testbed.options import TestbedOptions


@dataclass(frozen=True)
class Batch:
    """A plan that has been measured as far as it could be."""

    records: Sequence[Record]
    report: Report
    farm: Farm | None = None

    @property
    def counts(self) -> dict[str, int]:
        statuses = Counter(record.status for record in self.records)
        return {status: statuses[status] for status in ("measured", "missing", "failed")}

    def require_success(self, labels: str = "") -> None:
        """Raises if a case failed or a phone was given up. `labels` names the failed rows."""
        if failed := self.counts["failed"]:
            which = f", of {labels}" if labels else ""
            raise RunError(f"{failed} of {len(self.records)} cases failed{which}; the same command tries them again")
        if self.farm:
            self.farm.require_complete()


def measure_and_report(
    plan: Plan,
    tasks: Work,
    where: TestbedOptions,
    out: Path,
    dry_run: bool,
    as_json: bool,
    sets: OwnSets | None = None,
    anonymous: bool = False,
) -> Batch | None:
    """None after a dry run. With `anonymous`, the true records go into a folder beside `out`."""
    public = checked_folder(out, plan.versus is not None, anonymous)
    folder = checked_folder(private_folder(out), is_comparison=True) if anonymous else public
    with ExitStack() as stack:
        work = stack.enter_context(open_work(tasks, where, folder, plan.manifest.scale, sets))
        if dry_run:
            print_estimate(work.estimate(), as_json)
            return None
        if anonymous:
            stack.enter_context(public.locked())
            with folder.locked():
                withdraw(out, folder.path)
        stack.enter_context(folder.locked())
        plan.save(folder.path)
        try:
            records = work.run()
        except KeyboardInterrupt:
            say("Interrupted. The same command goes on from here.")
            raise
        if work.left_out:
            plan.manifest.left_out = work.left_out
            plan.save(folder.path)
        say("Writing the report.")
        if anonymous:
            publish(folder.path, out)
            say(f"Submit {out}, and keep {folder.path} to yourself: it has the true records.")
        return Batch(records, write_report([out], out), work if isinstance(work, Farm) else None)


def checked_folder(out: Path, is_comparison: bool, anonymous: bool = False) -> ResultFolder:
    """Refuses now what would otherwise stop the report, after hours of measuring."""
    (folder := ResultFolder(out)).check()
    if load_manifest(out) and is_comparison:
        raise UsageError(f"{out} holds the results of `reproduce` or `sweep`: choose another --out")
    if is_versus(out) and not is_comparison:
        raise UsageError(f"{out} holds a comparison of `upsi versus`: choose another --out")
    if is_versus(out) and load_versus(out).anonymous and not anonymous:
        raise UsageError(f"{out} is anonymous: pass --anonymous, or --out {private_folder(out)} for the true records")
    REPORT.check(out, ["report.html", "cells.csv", *(["report.md", "report.tex"] if is_comparison else [])])
    return folder
