"""Runs a comparison into its folder, and says how it ended."""

from collections import Counter
from contextlib import ExitStack
from pathlib import Path

from upsi_bench.cli.output import print_estimate, print_json, print_table
from upsi_bench.errors import BusyError, RunError, UsageError
from upsi_bench.generated import REPORT
from upsi_bench.report.view import ratio_text
from upsi_bench.result_folder import ResultFolder
from upsi_bench.runner.farm import Farm, open_work
from upsi_bench.runner.own_sets import OwnSets
from upsi_bench.runner.testbed import Setup
from upsi_bench.tables.manifest import FILE_NAME as TABLES_MANIFEST
from upsi_bench.terminal import say
from upsi_bench.versus.anonymous import private_folder, publish, withdraw
from upsi_bench.versus.manifest import Versus, is_versus, load_versus
from upsi_bench.versus.model import WAITS
from upsi_bench.versus.report import Report, write_versus
from upsi_bench.versus.tables import amount


def compare(
    versus: Versus,
    repeat: int,
    setup: Setup,
    sets: OwnSets | None,
    out: Path,
    anonymous: bool,
    dry_run: bool,
    as_json: bool,
) -> None:
    _check_folder(out, anonymous)
    folder = ResultFolder(private_folder(out) if anonymous else out)
    if anonymous:
        _check_folder(folder.path, anonymous=False)
    with ExitStack() as stack:
        work = stack.enter_context(open_work(versus.tasks(repeat), setup, folder, None, sets))
        if dry_run:
            print_estimate(work.estimate(), as_json)
            return
        if anonymous:
            stack.enter_context(ResultFolder(out).locked())
            with folder.locked():
                withdraw(out, folder.path)
        stack.enter_context(folder.locked())
        versus.save(folder.path)
        try:
            work.run()
        except KeyboardInterrupt:
            say("Interrupted. The same command goes on from here.")
            raise
        say("Writing the report.")
        if anonymous:
            publish(folder.path, out)
            say(f"Submit {out}, and keep {folder.path} to yourself: it has the true records.")
        report = write_versus(out, out)
    runs = [run for section in report.sections for run in section.contest.all_runs]
    counts = Counter(run.status for run in runs)
    if as_json:
        cases = {status: counts[status] for status in ("measured", "missing", "failed")}
        print_json({"out": str(out), "report": str(report.path), "cases": cases, "cells": report.cells})
    else:
        _print_summary(report)
    for status, error in (("failed", RunError), ("missing", BusyError)):
        if labels := dict.fromkeys(run.row.label for run in runs if run.status == status):
            if status == "missing" and isinstance(work, Farm):
                work.require_complete()
            what = "failed" if status == "failed" else "could not be run"
            raise error(
                f"{counts[status]} of {len(runs)} cases {what}, of {', '.join(labels)}; the same command tries again"
            )
    if isinstance(work, Farm):
        work.require_complete()


def _check_folder(out: Path, anonymous: bool) -> None:
    ResultFolder(out).check()
    if (out / TABLES_MANIFEST).exists():
        raise UsageError(f"{out} holds the results of `reproduce` or `sweep`: choose another --out")
    if is_versus(out) and load_versus(out).anonymous and not anonymous:
        raise UsageError(f"{out} is anonymous: pass --anonymous, or --out {private_folder(out)} for the true records")
    REPORT.check(out, ["report.html", "report.md", "report.tex", "cells.csv"])


def _print_summary(report: Report) -> None:
    for section in report.sections:
        contest = section.contest
        print(f"{contest.title}; in brackets, the ratio to {contest.versus.rows[0].label}")
        lines = [["link", "protocol", "server setup [s]", *(f"{wait} [s]" for wait in WAITS), "total [KiB]", ""]]
        wanted = [("server_setup", "time", "s"), *((wait, "time", "s") for wait in WAITS), ("total", "bytes", "KiB")]
        for link, runs in contest.runs.items():
            columns = [
                [
                    amount(v, unit) + (f" ({ratio_text(v.ratio.mean)})" if v.ratio else "")
                    for v in contest.values(link, *what)
                ]
                for *what, unit in wanted
            ]
            lines += [
                [contest.link_text(link), run.row.label, *texts, ", ".join(run.flags)]
                for run, *texts in zip(runs, *columns, strict=True)
            ]
        print_table(lines, numbers=range(2, 6))
        print(section.model.verdict() if section.model else section.remark, end="\n\n")
    print(f"Report: {report.path}")
