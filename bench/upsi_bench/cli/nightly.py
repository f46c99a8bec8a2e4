"""`upsi micro`, `compare`, `nightly`, `accept` and `history`."""

import math
import os
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer
from typer import Argument, Option

from upsi_bench.cli import options
from upsi_bench.errors import RunError, UsageError
from upsi_bench.terminal import say

if TYPE_CHECKING:
    from upsi_bench.nightly.summary import Summary

app = typer.Typer()

NIGHTLY = Path("results/nightly")
Only = Annotated[str | None, Option(metavar="REGEX", help="Only the cases in whose names this is found.")]
Out = Annotated[Path, Option(metavar="DIR", help="The folder of the nightly runs.")]
History = Annotated[Path | None, Option("--history", metavar="DIR", help="The history; OUT/history unless given.")]
Repo = Annotated[Path, Option(metavar="DIR", help="A clone of upsi.")]


@app.command()
def micro(
    only: Only = None,
    repeat: Annotated[int, Option(metavar="N", min=1, max=options.MAX_REPEAT, help="Samples to take.")] = 10,
    out: Annotated[Path, Option(metavar="DIR", help="The result folder.")] = Path("results/micro"),
    lab: options.Lab = None,
    server: options.Server = None,
    client: options.Client = None,
    ignore_guard: options.IgnoreGuard = None,
    wait: options.Wait = False,
    as_json: options.Json = False,
) -> None:
    """Measure each primitive on the client, or on the server if only that is named."""
    from statistics import median

    from upsi_bench.cli import output
    from upsi_bench.nightly.micro import run_micro
    from upsi_bench.nightly.suite import parse_only
    from upsi_bench.runner.testbed import read_setup
    from upsi_bench.sizes import format_bytes

    client = client or (server if server != "auto" else None)
    setup = read_setup(server, client, lab=lab, wait=wait, ignored_guards=ignore_guard)
    records = run_micro(setup, parse_only(only), repeat, out)
    if as_json:
        output.print_json([record.model_dump(mode="json") for record in records])
    else:
        rows = [["benchmark", "items/s", "bytes/s", "on"]]
        for record in (record for record in records if record.verified):
            items, size = (median(record.facts[f"{unit}_per_second"]) for unit in ("items", "bytes"))
            where = [record.client.model or record.client.target, record.client.code_path, *record.flags]
            rows.append([record.protocol, f"{items:,.0f}", format_bytes(size), ", ".join(where)])
        output.print_table(rows, numbers=range(1, 3))
        print(f"Medians of {repeat} samples. The records are in {out}.")
    if failures := [f"{record.protocol}: {record.note}" for record in records if not record.verified]:
        raise RunError("; ".join(failures))


@app.command()
def compare(
    old: Annotated[Path, Argument(metavar="OLD_DIR")],
    new: Annotated[Path, Argument(metavar="NEW_DIR")],
    out: Annotated[Path | None, Option(metavar="DIR", help="Where to write summary.md and junit.xml.")] = None,
    as_json: options.Json = False,
) -> None:
    """Say which cases of a result folder are slower or larger than in another."""
    from upsi_bench.nightly.compare import compare_folders
    from upsi_bench.nightly.summary import Summary
    from upsi_bench.result_folder import ResultFolder

    if out:
        ResultFolder(out).check()
    summary = Summary(compare_folders(old, new))
    if out:
        _write_summary(summary, out)
    _conclude(summary, as_json)


@app.command()
def nightly(
    bisect: Annotated[bool, Option("--bisect", help="Find the commit that brought each regression.")] = False,
    only: Only = None,
    minutes: Annotated[float, Option(metavar="N", help="The time limit, with builds and without bisection.")] = 25,
    head: Annotated[str, Option(metavar="COMMIT", help="What to measure.")] = "HEAD",
    base: Annotated[str | None, Option(metavar="COMMIT", help="In place of the last commit that passed.")] = None,
    pinned: Annotated[str | None, Option(metavar="COMMIT", help="In place of the pinned baseline.")] = None,
    repo: Repo = Path(),
    out: Out = NIGHTLY,
    store: History = None,
    lab: options.Lab = None,
    server: options.Server = None,
    client: options.Client = None,
    plugin: options.Plugins = None,
    ignore_guard: options.IgnoreGuard = None,
    wait: options.Wait = False,
    as_json: options.Json = False,
) -> None:
    """Measure the head side by side with the last commit that passed, and add it to the history."""
    from dataclasses import replace

    from upsi_bench.generated import SUMMARY
    from upsi_bench.nightly.builds import Repository
    from upsi_bench.nightly.history import read_entries
    from upsi_bench.nightly.night import Plan, choose_sides, run_night, scope_of
    from upsi_bench.nightly.suite import parse_only
    from upsi_bench.result_folder import ResultFolder
    from upsi_bench.runner.testbed import read_setup

    if not 0 < minutes < math.inf:
        raise UsageError(f"--minutes must be a positive number, not {minutes}")
    setup = read_setup(server, client, lab=lab, wait=wait, ignored_guards=ignore_guard, plugins=plugin)
    if setup.lab.phones and not (client or setup.lab.roles.client):
        setup = replace(setup, client="auto")
    pattern, store = parse_only(only), store or out / "history"
    repository = Repository(repo, setup.plugins.compiled)
    named = {"head": head, "base": base, "pinned": pinned}
    sides = choose_sides(repository, read_entries(store), scope_of(setup, pattern), named)
    if head == "HEAD" and repository.git("status", "--porcelain", "--untracked-files=no"):
        say("Warning: only commits are measured, and the working tree has changes.")
    _check_page(store)
    with ResultFolder(out).locked():
        SUMMARY.check(out, ["summary.md", "junit.xml"])
        # Last night's verdict must not pass for that of a night that breaks off.
        SUMMARY.replace(out, {})
        summary = run_night(Plan(repository, setup, pattern, sides, minutes, bisect), out, store)
        _write_summary(summary, out)
    _write_page(store)
    _conclude(summary, as_json)


@app.command()
def accept(
    why: Annotated[str, Option(metavar="TEXT", help="The reason, for the history.")],
    commit: Annotated[str, Argument(metavar="[COMMIT]")] = "HEAD",
    repo: Repo = Path(),
    out: Out = NIGHTLY,
    store: History = None,
) -> None:
    """Accept an intended change: make a commit the base and the pinned baseline of the next nights."""
    from upsi_bench.nightly.builds import Repository
    from upsi_bench.nightly.history import Entry, append

    if not why.strip():
        raise UsageError("--why wants a reason")
    repository, store = Repository(repo), _existing(store or out / "history")
    append(store, Entry(kind="accept", commit=(chosen := repository.commit(commit)), note=why.strip()))
    print(f"Accepted {repository.title(chosen)}")
    _write_page(store)


@app.command()
def history(out: Out = NIGHTLY, store: History = None) -> None:
    """Draw the page of the nightly history anew."""
    _write_page(_existing(store or out / "history"))


def _existing(store: Path) -> Path:
    if not store.is_dir():
        raise UsageError(f"there is no history in {store}: run `upsi nightly`, or name one with --history")
    _check_page(store)
    return store


def _check_page(store: Path) -> None:
    from upsi_bench.generated import page_by_upsi

    if os.path.lexists(page := store / "index.html") and (page.is_symlink() or not page_by_upsi(page)):
        raise UsageError(f"upsi did not write {page}, and will not replace it: move it, or choose another --history")


def _write_summary(summary: "Summary", out: Path) -> None:
    from upsi_bench.generated import SUMMARY

    SUMMARY.replace(out, {"summary.md": summary.markdown().encode(), "junit.xml": summary.junit()})


def _write_page(store: Path) -> None:
    from upsi_bench.nightly.page import write_page

    say(f"The history's page is {write_page(store)}")


def _conclude(summary: "Summary", as_json: bool) -> None:
    from upsi_bench.cli import output

    if as_json:
        output.print_json(summary.as_json())
    else:
        output.print_table(summary.table(), numbers=range(2, 5))
        print(*summary.context(), summary.headline, sep="\n")
    raise typer.Exit(summary.exit_code)
