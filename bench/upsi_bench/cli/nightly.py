"""`upsi nightly`, `compare`, `accept` and `history`."""

import math
import os
from dataclasses import replace
from pathlib import Path
from typing import Annotated

import typer
from typer import Argument, Option

from upsi_bench.base.errors import UsageError
from upsi_bench.base.generated import SUMMARY, page_by_upsi
from upsi_bench.base.terminal import say
from upsi_bench.cli import options, output
from upsi_bench.model.result_folder import ResultFolder
from upsi_bench.nightly.builds import Repository
from upsi_bench.nightly.compare import compare_folders
from upsi_bench.nightly.history import HistoryEntry, append, read_entries
from upsi_bench.nightly.night import NightPlan, choose_sides, run_night, scope_of
from upsi_bench.nightly.page import write_page
from upsi_bench.nightly.suite import parse_only
from upsi_bench.nightly.summary import Summary
from upsi_bench.plugins.programs import compiled_among, programs_with
from upsi_bench.testbed.options import TestbedOptions

NIGHTLY = Path("results/nightly")
Out = Annotated[Path, Option(metavar="DIR", help="The folder of the nightly runs.")]
History = Annotated[Path | None, Option("--history", metavar="DIR", help="The history; OUT/history unless given.")]
Repo = Annotated[Path, Option(metavar="DIR", help="A clone of upsi.")]


def compare(
    old: Annotated[Path, Argument(metavar="OLD_DIR")],
    new: Annotated[Path, Argument(metavar="NEW_DIR")],
    out: Annotated[Path | None, Option(metavar="DIR", help="Where to write summary.md and junit.xml.")] = None,
    as_json: options.Json = False,
) -> None:

    if out:
        ResultFolder(out).check()
    summary = Summary(compare_folders(old, new))
    if out:
        _write_summary(summary, out)
    _conclude(summary, as_json)


def nightly(
    bisect: Annotated[bool, Option("--bisect", help="Find the commit that brought each regression.")] = False,
    only: options.Only = None,
    minutes: Annotated[float, Option(metavar="N", help="The time limit, with builds and without bisection.")] = 25,
    head: Annotated[str, Option(metavar="COMMIT", help="What to measure.")] = "HEAD",
    base: Annotated[str | None, Option(metavar="COMMIT", help="In place of the last commit that passed.")] = None,
    pinned: Annotated[str | None, Option(metavar="COMMIT", help="In place of the pinned baseline.")] = None,
    repo: Repo = Path(),
    out: Out = NIGHTLY,
    store: History = None,
    lab: options.LabFile = None,
    server: options.ServerName = None,
    client: options.ClientName = None,
    plugin: options.PluginFolders = None,
    ignore_guard: options.IgnoreGuard = None,
    wait: options.Wait = False,
    as_json: options.Json = False,
) -> None:

    if not 0 < minutes < math.inf:
        raise UsageError(f"--minutes must be a positive number, not {minutes}")
    where = TestbedOptions.read(
        lab, server, client, wait=wait, ignore_guard=ignore_guard, programs=programs_with(plugin)
    )
    if where.lab.phones and not (client or where.lab.roles.client):
        where = replace(where, client="auto")
    pattern, store = parse_only(only), store or out / "history"
    repository = Repository(repo, compiled_among(where.programs.plugins))
    named = {"head": head, "base": base, "pinned": pinned}
    sides = choose_sides(repository, read_entries(store), scope_of(where, pattern), named)
    if head == "HEAD" and repository.git("status", "--porcelain", "--untracked-files=no"):
        say("Warning: only commits are measured, and the working tree has changes.")
    _check_page(store)
    with ResultFolder(out).locked():
        SUMMARY.check(out, ["summary.md", "junit.xml"])
        # Last night's verdict must not pass for that of a night that breaks off.
        SUMMARY.replace(out, {})
        summary = run_night(NightPlan(repository, where, pattern, sides, minutes, bisect), out, store)
        _write_summary(summary, out)
    _write_page(store)
    _conclude(summary, as_json)


def accept(
    why: Annotated[str, Option(metavar="TEXT", help="The reason, for the history.")],
    commit: Annotated[str, Argument(metavar="[COMMIT]")] = "HEAD",
    repo: Repo = Path(),
    out: Out = NIGHTLY,
    store: History = None,
) -> None:

    if not why.strip():
        raise UsageError("--why wants a reason")
    repository, store = Repository(repo), _existing(store or out / "history")
    append(store, HistoryEntry(kind="accept", commit=(chosen := repository.commit(commit)), note=why.strip()))
    print(f"Accepted {repository.title(chosen)}")
    _write_page(store)


def history(out: Out = NIGHTLY, store: History = None) -> None:
    _write_page(_existing(store or out / "history"))


def _existing(store: Path) -> Path:
    if not store.is_dir():
        raise UsageError(f"there is no history in {store}: run `upsi nightly`, or name one with --history")
    _check_page(store)
    return store


def _check_page(store: Path) -> None:

    if os.path.lexists(page := store / "index.html") and (page.is_symlink() or not page_by_upsi(page)):
        raise UsageError(f"upsi did not write {page}, and will not replace it: move it, or choose another --history")


def _write_summary(summary: Summary, out: Path) -> None:

    SUMMARY.replace(out, {"summary.md": summary.markdown().encode(), "junit.xml": summary.junit()})


def _write_page(store: Path) -> None:

    say(f"The history's page is {write_page(store)}")


def _conclude(summary: Summary, as_json: bool) -> None:

    if as_json:
        output.print_json(summary.as_json())
    else:
        output.print_table(summary.table(), numbers=range(2, 5))
        print(*summary.context(), summary.headline, sep="\n")
    raise typer.Exit(summary.exit_code)
