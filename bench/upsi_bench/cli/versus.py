"""`upsi versus`."""

import itertools
import re
from collections.abc import Mapping
from contextlib import ExitStack
from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from upsi_bench.analysis.comparison import Comparison, comparisons
from upsi_bench.analysis.link_model import WAITS, forecast, why_no_map
from upsi_bench.analysis.values import Value
from upsi_bench.base.errors import BusyError, UsageError
from upsi_bench.base.sizes import parse_size
from upsi_bench.cli import options, sets_options
from upsi_bench.cli.batch import Batch, measure_and_report
from upsi_bench.cli.output import print_json, print_table
from upsi_bench.cli.testbed_options import with_testbed_options
from upsi_bench.inputs.distinct import count_server_items
from upsi_bench.inputs.own_sets import open_own_sets, seed_of_files
from upsi_bench.parties.catalogue import Catalogue
from upsi_bench.parties.parts import parse_settings
from upsi_bench.report.comparison_tables import amount
from upsi_bench.report.view import ratio_text
from upsi_bench.tables.plan import Plan
from upsi_bench.tables.versus import Versus
from upsi_bench.tables.versus_rows import parse_rows, require_distinct, with_shared
from upsi_bench.testbed.options import TestbedOptions
from upsi_netem.profiles import LinkProfile, parse_link

DEFAULT_SERVER_SIZE, DEFAULT_CLIENT_SIZE = "2^16", "1024"
# Slow enough for a shaper to keep up on two cores, which it may not at the 566 Mbit/s of `wifi`.
DEFAULT_LINKS = "none,100/100/10,lte"
DEFAULT_REPEAT = 5

_ROWS_HELP = (
    "A protocol, or one with choices of its own, like gc-lowmc:rounds=287,ot=iknp,label=Ours. Ratios are to the first. "
    "One alone meets gc-lowmc, ecc-nr and oprf-ristretto255."
)


@with_testbed_options()
def versus(
    where: TestbedOptions,
    rows: Annotated[list[str], Argument(metavar="NAME [BASELINE]...", help=_ROWS_HELP)],
    filter: Annotated[str | None, Option(metavar="NAME", help="For every row that has a filter.")] = None,
    lookup: Annotated[str | None, Option(metavar="NAME", help="For every row that has a lookup.")] = None,
    ot: Annotated[str | None, Option(metavar="NAME", help="For every row that has an OT extension.")] = None,
    settings: Annotated[
        list[str] | None, Option("--set", metavar="KEY=VALUE", help="For every row that has this key.")
    ] = None,
    server_size: Annotated[
        list[str] | None, Option(metavar="N,...", help=f"{DEFAULT_SERVER_SIZE} unless given.")
    ] = None,
    client_size: Annotated[
        list[str] | None, Option(metavar="N,...", help=f"{DEFAULT_CLIENT_SIZE} unless given.")
    ] = None,
    server_set: options.ServerSet = None,
    client_set: options.ClientSet = None,
    padded: options.Padded = False,
    link: Annotated[
        list[str] | None, Option(metavar="NAME|DOWN/UP/RTT,...", help=f"{DEFAULT_LINKS} unless given.")
    ] = None,
    threads: options.Threads = "1",
    seed: options.Seed = 0,
    repeat: Annotated[int, Option(metavar="N", min=1, max=options.MAX_REPEAT, help="Samples a case.")] = DEFAULT_REPEAT,
    out: Annotated[
        Path | None, Option(metavar="DIR", help="The result folder; results/versus-NAME unless given.")
    ] = None,
    anonymous: Annotated[
        bool, Option("--anonymous", help="Leave nothing in DIR that names you. The true records go to DIR.private.")
    ] = False,
    dry_run: options.DryRun = False,
    as_json: options.Json = False,
    schedule: options.ScheduleName = "barrier",
    items: options.Items = None,
    region: options.RegionCode = None,
) -> None:
    read = sets_options.reader(items, region, server_set is not None)
    sets_options.check_sources(server_set, client_set, None, padded or bool(server_size or client_size))
    server_sizes = map(parse_size, _listed(server_size, DEFAULT_SERVER_SIZE))
    client_sizes = map(parse_size, _listed(client_size, DEFAULT_CLIENT_SIZE))
    sizes = list(dict.fromkeys(itertools.product(server_sizes, client_sizes)))
    server_threads, client_threads = options.parse_threads(threads)
    parsed, shared = parse_rows(rows), parse_settings(settings)
    catalogue = Catalogue(where)
    asked = Versus(
        rows=with_shared(parsed, {"filter": filter, "lookup": lookup, "ot": ot}, shared, catalogue),
        sizes=sizes,
        links=_distinct_links(_listed(link, DEFAULT_LINKS), catalogue.links),
        server_threads=server_threads,
        client_threads=client_threads,
        padded=padded,
        schedule=options.choose("schedule", schedule, ("barrier", "streamed")),
        seed=seed,
        own_sets=server_set is not None,
    )
    require_distinct(asked, catalogue)

    out = out or Path("results", "versus-" + re.sub(r"[^\w.-]+", "-", asked.rows[0].protocol))
    with ExitStack() as stack:
        sets = None
        if server_set and client_set:
            sets = stack.enter_context(open_own_sets(server_set, client_set, read))
            asked.sizes = [(count_server_items(sets), len(sets.client_items))]
            asked.seed = seed_of_files([server_set, client_set], f"{items} {region}")
        plan = Plan(asked.manifest(repeat), asked)
        if batch := measure_and_report(plan, plan.tasks, where, out, dry_run, as_json, sets, anonymous):
            _conclude(batch, out, as_json)


def _conclude(batch: Batch, out: Path, as_json: bool) -> None:
    report, found = batch.report, list(comparisons(batch.report.findings))
    if as_json:
        print_json({"out": str(out), "report": str(report.path), "cases": batch.counts, "cells": report.cells})
    else:
        for comparison in found:
            _print_comparison(comparison)
        print(f"Report: {report.path}")

    def labels(status: str) -> str:
        return ", ".join(
            dict.fromkeys(run.row.label for each in found for run in each.all_runs if run.status == status)
        )

    batch.require_success(labels("failed"))
    if missing := batch.counts["missing"]:
        raise BusyError(
            f"{missing} of {len(batch.records)} cases could not be run, of {labels('missing')}; "
            "the same command tries again"
        )


def _print_comparison(comparison: Comparison) -> None:
    def text(value: Value, unit: str) -> str:
        return amount(value, unit) + (f" ({ratio_text(value.ratio)})" if value.ratio else "")

    print(f"{comparison.title}; in brackets, the ratio to {comparison.versus.rows[0].label}")
    lines = [["link", "protocol", "server setup [s]", *(f"{wait} [s]" for wait in WAITS), "total [KiB]", ""]]
    wanted = [("server_setup", "time", "s"), *((wait, "time", "s") for wait in WAITS), ("total", "bytes", "KiB")]
    for run in comparison.all_runs:
        figures = [text(run.values[phase, metric], unit) for phase, metric, unit in wanted]
        lines.append([comparison.link_text(run.link), run.row.label, *figures, ", ".join(run.flags)])
    print_table(lines, numbers=range(2, 6))
    model = forecast(comparison)
    print(model.verdict() if model else why_no_map(comparison), end="\n\n")


def _listed(values: list[str] | None, default: str) -> list[str]:
    """An option may be given several times, and each time with several values."""
    return [word.strip() for value in values or [default] for word in value.split(",")]


def _distinct_links(names: list[str], own: Mapping[str, LinkProfile]) -> list[str]:
    """Of a link's name and its alias, the first stands."""
    links: dict[LinkProfile | None, str] = {}
    for name in names:
        try:
            links.setdefault(parse_link(name, own), name)
        except ValueError as error:
            raise UsageError(str(error)) from error
    return list(links.values())
