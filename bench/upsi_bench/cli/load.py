"""`upsi load`."""

from pathlib import Path
from typing import Annotated

from pydantic import ValidationError
from typer import Option

from upsi_bench.base.errors import RunError, UsageError, unknown_name
from upsi_bench.base.models import first_problem
from upsi_bench.base.sizes import parse_size
from upsi_bench.cli import options, output
from upsi_bench.cli.batch import checked_folder
from upsi_bench.cli.load_output import print_loads, summary_of
from upsi_bench.cli.run import DEFAULT_CLIENT_SIZE, DEFAULT_SERVER_SIZE
from upsi_bench.cli.testbed_options import with_testbed_options
from upsi_bench.cli.versus_options import Prices, parse_prices
from upsi_bench.measure.provenance import Provenance
from upsi_bench.model.case import Case
from upsi_bench.model.load import USUAL_NEW_CONTACTS, Load
from upsi_bench.parties.catalogue import Catalogue
from upsi_bench.parties.parts import parse_settings
from upsi_bench.report.writer import write_report
from upsi_bench.schedule.estimate import estimate
from upsi_bench.schedule.single import announce_move, run_cases
from upsi_bench.tables.formula_cells import PRICES
from upsi_bench.testbed.options import TestbedOptions
from upsi_bench.testbed.testbed import open_first_testbed

_MOST_LEVELS = 32


@with_testbed_options()
def load(
    where: TestbedOptions,
    protocol: options.ProtocolName,
    seconds: Annotated[float, Option(metavar="S", help="For how long discoveries begin.")],
    clients: Annotated[str | None, Option(metavar="N,...", help="A closed loop of so many clients.")] = None,
    rate: Annotated[str | None, Option(metavar="PER_SECOND,...", help="An open loop with so many arrivals.")] = None,
    returning: Annotated[str, Option(metavar="SHARE", help="Discoveries with stored state: 0.9 or 90%.")] = "0",
    new_contacts: Annotated[
        int | None, Option(metavar="N", min=0, help=f"Of a returning client; {USUAL_NEW_CONTACTS} unless given.")
    ] = None,
    most_connections: Annotated[int | None, Option(metavar="N", min=1, help="The server refuses any more.")] = None,
    filter: options.FilterName = None,
    lookup: options.LookupName = None,
    ot: options.OtName = None,
    settings: options.SettingPairs = None,
    server_size: Annotated[str, Option(metavar="N", help="The server's users.")] = DEFAULT_SERVER_SIZE,
    client_size: Annotated[str, Option(metavar="N", help="Each client's contacts.")] = DEFAULT_CLIENT_SIZE,
    padded: options.Padded = False,
    link: Annotated[str, Option(metavar="NAME|DOWN/UP/RTT", help="One link, which all clients share.")] = "none",
    threads: options.Threads = "1",
    seed: options.Seed = 0,
    repeat: Annotated[int, Option(metavar="N", min=1, max=options.MAX_REPEAT, help="Samples of each load.")] = 1,
    prices: Prices = None,
    out: Annotated[Path | None, Option(metavar="DIR", help="A result folder for the records and the plot.")] = None,
    dry_run: options.DryRun = False,
    as_json: options.Json = False,
) -> None:
    server_threads, client_threads = options.parse_threads(threads)
    case = Case(
        protocol=protocol,
        server_size=parse_size(server_size),
        client_size=parse_size(client_size),
        filter=filter,
        lookup=lookup,
        ot=ot,
        settings=parse_settings(settings),
        padded=padded,
        link=link,
        seed=seed,
        server_threads=server_threads,
        client_threads=client_threads,
    )
    common = {"seconds": seconds, "most_connections": most_connections or 0}
    common |= _returning(returning, new_contacts, case.client_size)
    loads, own_prices = _loads(clients, rate, common), parse_prices(prices or [])
    for name in own_prices.keys() - PRICES.keys():
        raise unknown_name("price", name, PRICES)
    folder = checked_folder(out, is_comparison=False) if out else None
    catalogue = Catalogue(where)
    cases = [catalogue.check(case.model_copy(update={"load": each})) for each in loads]
    with open_first_testbed(where) as testbed:
        if dry_run:
            if folder:
                announce_move(cases, Provenance(testbed, catalogue), folder)
            output.print_estimate(estimate([(checked, repeat) for checked in cases], testbed, out=None), as_json)
            return
        with catalogue.native.keeping_servers(cases[-1]):
            records = [series.record for series in run_cases(cases, testbed, catalogue, repeat, out=folder)]

    report = None
    if folder:
        with folder.locked():
            report = write_report([folder.path], folder.path).path
    summaries = [summary_of(record, {**PRICES, **own_prices}) for record in records]
    if as_json:
        in_full = [
            each | {"record": record.model_dump(mode="json")} for each, record in zip(summaries, records, strict=True)
        ]
        output.print_json(summaries[-1] | {"loads": in_full, "report": report and str(report)})
    else:
        print_loads([pair for pair in zip(records, summaries, strict=True) if pair[0].verified], report)
    if not records[-1].verified:
        raise RunError(records[-1].note)


def _returning(text: str, new_contacts: int | None, contacts: int) -> dict[str, float]:
    try:
        share = float(text[:-1]) / 100 if text.endswith("%") else float(text)
    except ValueError:
        share = -1
    if not 0 <= share <= 1:
        raise UsageError(f"--returning wants a share from 0 to 1, or a percentage, not {text!r}")
    if not share:
        if new_contacts is not None:
            raise UsageError("--new-contacts needs --returning")
        return {}
    return {
        "returning": share,
        "new_contacts": min(USUAL_NEW_CONTACTS, contacts) if new_contacts is None else new_contacts,
    }


def _loads(clients: str | None, rate: str | None, common: dict[str, float]) -> list[Load]:
    """By rising level."""
    if (clients is None) == (rate is None):
        raise UsageError("give either --clients, for a closed loop, or --rate, for an open one")
    key, text = ("clients", clients) if rate is None else ("rate", rate)
    try:
        levels = sorted({float(word) for word in (text or "").split(",")})
    except ValueError:
        levels = []
    if not (0 < len(levels) <= _MOST_LEVELS and all(level > 0 for level in levels)):
        raise UsageError(f"--{key} wants up to {_MOST_LEVELS} numbers above 0, such as 1,8,32, not {text!r}")
    try:
        return [Load.model_validate(common | {key: level}) for level in levels]
    except ValidationError as error:
        name, colon, problem = first_problem(error).partition(": ")
        raise UsageError(f"--{name.replace('_', '-')}: {problem}" if colon else name) from None
