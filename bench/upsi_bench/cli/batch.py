"""The commands that end in a report: `upsi reproduce`, `sweep` and `report`."""

from collections import Counter
from collections.abc import Sequence
from contextlib import ExitStack
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Option

from upsi_bench.cli import options, spread
from upsi_bench.errors import BusyError, RunError, UsageError
from upsi_bench.terminal import say

if TYPE_CHECKING:
    from upsi_bench.case import Scale, Task
    from upsi_bench.record import Record
    from upsi_bench.result_folder import ResultFolder
    from upsi_bench.runner.testbed import Setup
    from upsi_bench.tables import Plan

SCALES: tuple["Scale", ...] = ("smoke", "quick", "long", "full")

ScaleName = Annotated[str, Option("--scale", metavar="smoke|quick|long|full", help="How much to measure.")]
Repeat = Annotated[
    int | None, Option(metavar="N", min=1, max=options.MAX_REPEAT, help="Samples a case, instead of the scale's.")
]


def reproduce(
    names: Annotated[
        list[str] | None, Argument(metavar="[PAPER|TABLE]...", help="Such as kales19 or kales19/t3; all unless given.")
    ] = None,
    scale_name: ScaleName = "quick",
    repeat: Repeat = None,
    out: Annotated[Path | None, Option(metavar="DIR", help="The result folder; results/SCALE unless given.")] = None,
    lab: options.Lab = None,
    server: options.Server = None,
    client: options.Client = None,
    shaper: options.Shaper = None,
    accept_link: options.AcceptLink = False,
    ignore_guard: options.IgnoreGuard = None,
    wait: options.Wait = False,
    shard: spread.ShardText = None,
    executor: spread.ExecutorName = "local",
    dry_run: options.DryRun = False,
    as_json: options.Json = False,
    plugin: options.Plugins = None,
) -> None:
    """Regenerate the papers' tables from real runs."""
    from upsi_bench.runner.targets import AUTO
    from upsi_bench.runner.testbed import read_setup
    from upsi_bench.tables import plan_reproduction

    scale = options.choose("scale", scale_name, SCALES)
    plan = plan_reproduction(names or [], scale, repeat)
    usual = Path("results", scale)
    if spread.is_slurm(executor):
        _submit(plan, shard, lab, plugin, out or usual, dry_run, as_json)
        return
    tasks, usual = spread.own_share(plan, shard, lab, usual, plugin)
    setup = read_setup(server, client, shaper, lab, accept_link, wait, AUTO, ignore_guard, plugin)
    _execute(plan, tasks, setup, out or usual, dry_run, as_json)


def sweep(
    file: Annotated[Path, Argument(metavar="FILE.toml", help="In the format of the table definitions.")],
    scale_name: ScaleName = "quick",
    repeat: Repeat = None,
    out: Annotated[
        Path | None, Option(metavar="DIR", help="The result folder; results/sweep-FILE unless given.")
    ] = None,
    lab: options.Lab = None,
    server: options.Server = None,
    client: options.Client = None,
    shaper: options.Shaper = None,
    accept_link: options.AcceptLink = False,
    ignore_guard: options.IgnoreGuard = None,
    wait: options.Wait = False,
    shard: spread.ShardText = None,
    executor: spread.ExecutorName = "local",
    dry_run: options.DryRun = False,
    as_json: options.Json = False,
    plugin: options.Plugins = None,
) -> None:
    """Measure a grid of your own."""
    from upsi_bench.lab import load_lab
    from upsi_bench.runner.testbed import read_setup
    from upsi_bench.tables import plan_sweep
    from upsi_bench.tables.spec import own_links

    scale = options.choose("scale", scale_name, SCALES)
    with own_links(load_lab(lab).profiles() if lab else {}):
        plan = plan_sweep(file, scale, repeat)
    usual = Path("results", f"sweep-{file.stem}")
    if spread.is_slurm(executor):
        _submit(plan, shard, lab, plugin, out or usual, dry_run, as_json)
        return
    tasks, usual = spread.own_share(plan, shard, lab, usual, plugin)
    setup = read_setup(server, client, shaper, lab, accept_link, wait, ignored_guards=ignore_guard, plugins=plugin)
    _execute(plan, tasks, setup, out or usual, dry_run, as_json)


def report(
    folders: Annotated[list[Path], Argument(metavar="DIR...", help="Result folders.")],
    out: Annotated[Path | None, Option(metavar="DIR", help="Where to write it; the first folder unless given.")] = None,
    as_json: options.Json = False,
) -> None:
    """Build the report anew from records."""
    from upsi_bench.cli.output import print_json
    from upsi_bench.result_folder import ResultFolder
    from upsi_bench.store import record_paths

    # A shard may have got no case, so one folder with records is enough.
    has_records = any(map(record_paths, folders))
    for folder in folders:
        if not (has_records and folder.is_dir()):
            raise UsageError(f"{folder} holds no records" if folder.is_dir() else f"there is no folder {folder}")
    from upsi_bench.report import write_report
    from upsi_bench.versus.manifest import is_versus
    from upsi_bench.versus.report import write_versus

    compared = next(filter(is_versus, folders), None)
    if compared and len({folder.resolve() for folder in folders}) > 1:
        raise UsageError(f"the runs of {compared} were interleaved, and no others are comparable: report on it alone")
    out = out or folders[0]
    ResultFolder(out).check()
    if not (compared and out.resolve() == compared.resolve()):
        _refuse_versus(out)
    with ResultFolder(out).locked():
        path = write_versus(compared, out).path if compared else write_report(folders, out)
    if as_json:
        print_json({"report": str(path)})
    else:
        print(f"Report: {path}")


def _checked_folder(out: Path) -> "ResultFolder":
    """Refuses now what would otherwise stop the report, after hours of measuring."""
    from upsi_bench.generated import REPORT
    from upsi_bench.result_folder import ResultFolder
    from upsi_bench.tables.manifest import load_manifest

    (folder := ResultFolder(out)).check()
    _refuse_versus(out)
    load_manifest(out)
    REPORT.check(out, ["report.html", "cells.csv"])
    return folder


def _refuse_versus(out: Path) -> None:
    from upsi_bench.versus.manifest import is_versus

    if is_versus(out):
        raise UsageError(f"{out} holds a comparison of `upsi versus`: choose another --out")


def _execute(plan: "Plan", tasks: list["Task"], setup: "Setup", out: Path, dry_run: bool, as_json: bool) -> None:
    from upsi_bench.cli.output import print_estimate
    from upsi_bench.runner.farm import Farm, open_work

    folder = _checked_folder(out)
    scale = plan.manifest.scale
    with ExitStack() as stack:
        work = stack.enter_context(open_work(tasks, setup, folder, scale))
        if dry_run:
            print_estimate(work.estimate(), as_json)
            return
        stack.enter_context(folder.locked())
        plan.save(out)
        try:
            records = work.run()
        except KeyboardInterrupt:
            say("Interrupted. The same command goes on from here.")
            raise
        say("Writing the report.")
        from upsi_bench.report import write_report

        path = write_report([out], out)
    _conclude(records, scale, out, path, as_json)
    if isinstance(work, Farm):
        work.require_complete()
    _require_measured(records)


def _submit(
    plan: "Plan",
    shard: str | None,
    lab: Path | None,
    plugins: list[Path] | None,
    out: Path,
    dry_run: bool,
    as_json: bool,
) -> None:
    from upsi_bench.report import write_report
    from upsi_bench.result_folder import ResultFolder
    from upsi_bench.runner.slurm import check_slurm, run_jobs
    from upsi_bench.store import load_records

    _checked_folder(out)
    shares = spread.job_shares(plan, shard, lab, plugins)
    if dry_run:
        spread.print_shares(shares, as_json)
        return
    check_slurm()
    folders = {each: out / each.folder_name for each in shares}
    commands = {f"shard {each}": spread.job_command(each, folder) for each, folder in folders.items()}
    with ResultFolder(out).locked():
        for folder in folders.values():
            _checked_folder(folder)
            plan.save(folder)
        problems = run_jobs(commands, out / "slurm", plan.manifest.scale)
        path = write_report(list(folders.values()), out)
    if problems:
        raise RunError(f"{'; '.join(problems)}. {path} has the rest, and the same command goes on from here")
    records = [record for folder in folders.values() for record in load_records(folder)]
    _conclude(records, plan.manifest.scale, out, path, as_json)
    _require_measured(records)


def _require_measured(records: Sequence["Record"]) -> None:
    """A shard may have no case at all, which is no failure."""
    if records and all(record.status == "missing" for record in records):
        raise BusyError(f"nothing was measured: {records[0].note}")


def _conclude(records: Sequence["Record"], scale: "Scale", out: Path, path: Path, as_json: bool) -> None:
    from upsi_bench.cli.output import print_json

    statuses = Counter(record.status for record in records)
    counts = {status: statuses[status] for status in ("measured", "missing", "failed")}
    if as_json:
        print_json({"out": str(out), "report": str(path), "scale": scale, "cases": counts})
    else:
        print(f"Cases: {', '.join(f'{count} {status}' for status, count in counts.items())}.\nReport: {path}")
    if counts["failed"]:
        raise RunError(f"{counts['failed']} of {len(records)} cases failed; the same command tries them again")
