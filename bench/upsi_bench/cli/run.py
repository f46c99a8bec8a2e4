"""`upsi run`."""

import os
import re
import sys
from contextlib import ExitStack, redirect_stdout
from pathlib import Path
from typing import Annotated

from typer import Option

from upsi_bench.base.errors import RunError, UsageError
from upsi_bench.base.sizes import parse_size
from upsi_bench.cli import options, output, sets_options
from upsi_bench.cli.matches import check_matches_path, is_standard_output, write_matches
from upsi_bench.cli.testbed_options import with_testbed_options
from upsi_bench.inputs.own_sets import open_own_sets
from upsi_bench.measure.provenance import Provenance
from upsi_bench.model.case import Case
from upsi_bench.model.result_folder import ResultFolder
from upsi_bench.parties.catalogue import Catalogue
from upsi_bench.parties.parts import parse_settings
from upsi_bench.parties.state import State
from upsi_bench.schedule.estimate import estimate
from upsi_bench.schedule.single import announce_move, run_case
from upsi_bench.testbed.options import TestbedOptions
from upsi_bench.testbed.testbed import open_first_testbed

DEFAULT_SERVER_SIZE, DEFAULT_CLIENT_SIZE = "2^20", "1024"
DEFAULT_CLIENT_NAME = "default"


@with_testbed_options()
def run(
    where: TestbedOptions,
    protocol: options.ProtocolName,
    filter: options.FilterName = None,
    lookup: options.LookupName = None,
    ot: options.OtName = None,
    settings: options.SettingPairs = None,
    server_size: Annotated[str | None, Option(metavar="N", help=f"{DEFAULT_SERVER_SIZE} unless given.")] = None,
    client_size: Annotated[str | None, Option(metavar="N", help=f"{DEFAULT_CLIENT_SIZE} unless given.")] = None,
    server_set: options.ServerSet = None,
    client_set: options.ClientSet = None,
    matches: options.Matches = None,
    padded: options.Padded = False,
    state: Annotated[Path | None, Option(metavar="DIR", help="Where both parties keep state between runs.")] = None,
    client_name: Annotated[str | None, Option(metavar="NAME", help="Which of that state's clients this is.")] = None,
    link: Annotated[str, Option(metavar="NAME|DOWN/UP/RTT", help="In Mbit/s, Mbit/s and ms.")] = "none",
    threads: options.Threads = "1",
    seed: options.Seed = 0,
    repeat: Annotated[int, Option(metavar="N", min=1, max=options.MAX_REPEAT, help="Samples to take.")] = 1,
    out: Annotated[Path | None, Option(metavar="DIR", help="A result folder in which to keep the record.")] = None,
    dry_run: options.DryRun = False,
    as_json: options.Json = False,
    schedule: options.ScheduleName = "barrier",
    items: options.Items = None,
    region: options.RegionCode = None,
) -> None:
    read = sets_options.reader(items, region, server_set is not None)
    sets_options.check_sources(
        server_set, client_set, matches, padded or server_size is not None or client_size is not None
    )
    _check_state(state, client_name, repeat)
    server_threads, client_threads = options.parse_threads(threads)
    case = Case(
        protocol=protocol,
        filter=filter,
        lookup=lookup,
        ot=ot,
        settings=parse_settings(settings),
        server_size=0 if server_set else parse_size(DEFAULT_SERVER_SIZE if server_size is None else server_size),
        client_size=0 if client_set else parse_size(DEFAULT_CLIENT_SIZE if client_size is None else client_size),
        link=link,
        server_threads=server_threads,
        client_threads=client_threads,
        padded=padded,
        schedule=options.choose("schedule", schedule, ("barrier", "streamed")),
        seed=seed,
        own_sets=server_set is not None,
        stored=state is not None,
    )
    kept = State(state.absolute(), DEFAULT_CLIENT_NAME if client_name is None else client_name) if state else None
    folder = ResultFolder(out) if out else None
    if kept:
        kept.check()
    if folder:
        folder.check()
    prints_matches = matches is not None and is_standard_output(matches)
    if prints_matches and as_json:
        raise UsageError("--json needs standard output for itself: write the matches to a file")
    with ExitStack() as stack:
        catalogue = Catalogue(where)
        # Before any file is read, since that may take minutes.
        checked = catalogue.check(case)
        testbed = stack.enter_context(open_first_testbed(where))
        if kept:
            kept.check_target("server", testbed.server)
            kept.check_target("client", testbed.client)
        sets = None
        if server_set and client_set:
            if matches:
                reserved = [*([state] if state else ()), *(folder.reserved_paths() if folder else ())]
                check_matches_path(matches, [server_set, client_set, *_other_inputs(where)], reserved)
            sets = stack.enter_context(open_own_sets(server_set, client_set, read))
            sizes = {"server_size": sets.server_lines, "client_size": len(sets.client_items)}
            checked = catalogue.check(case.model_copy(update=sizes))
        if dry_run:
            if folder:
                announce_move([checked], Provenance(testbed, catalogue), folder)
            output.print_estimate(estimate([(checked, repeat)], testbed, out=None), as_json)
            return
        series = run_case(checked, testbed, catalogue, repeat, sets, folder, kept)

    record = series.record
    if sets and matches and record.verified:
        write_matches(matches, sets.lines_at(series.matches))
    if as_json:
        output.print_json(record.model_dump(mode="json"))
    if not record.verified:
        raise RunError(kept.named(record.note) if kept else record.note)
    if not as_json:
        with redirect_stdout(sys.stderr if prints_matches else sys.stdout):
            output.print_record(record, series.checked.describe())


def _other_inputs(where: TestbedOptions) -> list[Path]:
    """What a run reads besides its sets."""
    ssh_config = Path(os.environ.get("UPSI_SSH_CONFIG") or Path.home() / ".ssh")
    return [*where.lab.files, *where.programs.plugins, where.programs.party(), where.programs.link(), ssh_config]


def _check_state(state: Path | None, client_name: str | None, repeat: int) -> None:
    if client_name is not None and not state:
        raise UsageError("--client-name needs --state")
    if client_name is not None and not re.fullmatch("[a-z0-9_-]{1,64}", client_name):
        raise UsageError(f"a client's name must be 1 to 64 of a-z, 0-9, _ and -, not {client_name!r}")
    if state and repeat > 1:
        raise UsageError("--state takes one sample, since each changes what the next has to do: leave out --repeat")
