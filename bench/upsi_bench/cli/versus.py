"""`upsi versus`."""

import itertools
import re
from collections.abc import Mapping
from contextlib import ExitStack
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer
from typer import Argument, Option

from upsi_bench.cli import options, sets_options
from upsi_bench.errors import UsageError
from upsi_bench.sizes import parse_size

if TYPE_CHECKING:
    from upsi_netem.profiles import LinkProfile

app = typer.Typer()

DEFAULT_SERVER_SIZE, DEFAULT_CLIENT_SIZE = "2^16", "1024"
# Slow enough for a shaper to keep up on two cores, which it may not at the 566 Mbit/s of `wifi`.
DEFAULT_LINKS = "none,100/100/10,lte"
DEFAULT_REPEAT = 5

_ROWS_HELP = (
    "A protocol, or one with choices of its own, like gc-lowmc:rounds=287,ot=iknp,label=Ours. Ratios are to the first. "
    "One alone meets gc-lowmc, ecc-nr and oprf-ristretto255."
)


@app.command()
def versus(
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
    server_set: Annotated[Path | None, Option(metavar="FILE", help="The server's items, one a line.")] = None,
    client_set: Annotated[Path | None, Option(metavar="FILE", help="The client's items, one a line.")] = None,
    padded: Annotated[bool, Option("--padded", help="Fill the bulk of the filter with random tags.")] = False,
    link: Annotated[
        list[str] | None, Option(metavar="NAME|DOWN/UP/RTT,...", help=f"{DEFAULT_LINKS} unless given.")
    ] = None,
    threads: Annotated[str, Option(metavar="N|SERVER/CLIENT", help="Each party's threads.")] = "1",
    seed: Annotated[int, Option(metavar="N", min=0, max=2**63 - 1, help="Fixes the synthetic sets only.")] = 0,
    repeat: Annotated[int, Option(metavar="N", min=1, max=options.MAX_REPEAT, help="Samples a case.")] = DEFAULT_REPEAT,
    out: Annotated[
        Path | None, Option(metavar="DIR", help="The result folder; results/versus-NAME unless given.")
    ] = None,
    anonymous: Annotated[
        bool, Option("--anonymous", help="Leave nothing in DIR that names you. The true records go to DIR.private.")
    ] = False,
    lab: options.Lab = None,
    server: options.Server = None,
    client: options.Client = None,
    shaper: options.Shaper = None,
    accept_link: options.AcceptLink = False,
    ignore_guard: options.IgnoreGuard = None,
    wait: options.Wait = False,
    dry_run: options.DryRun = False,
    as_json: options.Json = False,
    schedule: options.Schedule = "barrier",
    items: options.Items = None,
    region: options.Region = None,
    plugin: options.Plugins = None,
) -> None:
    """Compare protocols side by side, and write the tables and plots for a paper."""
    from upsi_bench.runner.own_sets import open_own_sets
    from upsi_bench.runner.testbed import open_catalogue, read_setup
    from upsi_bench.versus.manifest import Versus
    from upsi_bench.versus.own_sets import for_own_sets
    from upsi_bench.versus.rows import parse_rows, require_distinct, with_shared

    read = sets_options.reader(items, region, server_set is not None)
    sets_options.check_sources(server_set, client_set, None, padded or bool(server_size or client_size))
    server_sizes = map(parse_size, _listed(server_size, DEFAULT_SERVER_SIZE))
    client_sizes = map(parse_size, _listed(client_size, DEFAULT_CLIENT_SIZE))
    sizes = list(dict.fromkeys(itertools.product(server_sizes, client_sizes)))
    server_threads, client_threads = options.parse_threads(threads)
    parsed, shared = parse_rows(rows), options.parse_settings(settings)
    setup = read_setup(server, client, shaper, lab, accept_link, wait, ignored_guards=ignore_guard, plugins=plugin)
    catalogue = open_catalogue(setup.lab, plugin)
    plan = Versus(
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
    require_distinct(plan, catalogue)

    from upsi_bench.versus.session import compare

    out = out or Path("results", "versus-" + re.sub(r"[^\w.-]+", "-", plan.rows[0].protocol))
    with ExitStack() as stack:
        sets = None
        if server_set and client_set:
            sets = stack.enter_context(open_own_sets(server_set, client_set, read))
            plan = for_own_sets(plan, sets, [server_set, client_set], f"{items} {region}")
        compare(plan, repeat, setup, sets, out, anonymous, dry_run, as_json)


def _listed(values: list[str] | None, default: str) -> list[str]:
    """An option may be given several times, and each time with several values."""
    return [word.strip() for value in values or [default] for word in value.split(",")]


def _distinct_links(names: list[str], own: Mapping[str, "LinkProfile"]) -> list[str]:
    """Of a link's name and its alias, the first stands."""
    from upsi_netem.profiles import parse_link

    links: dict[LinkProfile | None, str] = {}
    for name in names:
        try:
            links.setdefault(parse_link(name, own), name)
        except ValueError as error:
            raise UsageError(str(error)) from error
    return list(links.values())
