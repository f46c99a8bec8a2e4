"""`upsi discover`."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from upsi_bench.base.errors import UsageError
from upsi_bench.base.sizes import format_bytes, parse_duration
from upsi_bench.base.terminal import say
from upsi_bench.cli import options, output, sets_options
from upsi_bench.cli.matches import check_matches_path, is_standard_output, write_matches
from upsi_bench.inputs.own_sets import as_lines, open_client_set
from upsi_bench.parties import state as stored
from upsi_bench.parties.native.addresses import Address
from upsi_bench.plugins.programs import programs_with
from upsi_devices.pipe import JsonPipe, Message


def discover(
    server: Annotated[str, Argument(metavar="HOST:PORT", help="Where `upsi serve` listens.")],
    client_set: options.ClientSet = None,
    matches: options.Matches = None,
    state: Annotated[Path | None, Option(metavar="DIR", help="Where the client keeps its name and filter.")] = None,
    ca: options.Authorities = None,
    second_server: Annotated[str | None, Option(metavar="HOST:PORT", help="For a lookup with two servers.")] = None,
    items: Annotated[str | None, Option(metavar="text|exact|phone", help="As the server's, unless given.")] = None,
    region: options.RegionCode = None,
    protocol: Annotated[str | None, Option(metavar="TEXT", help="The only one to take, as --terms gives it.")] = None,
    terms: Annotated[bool, Option("--terms", help="Only print the server's terms and the client's name.")] = False,
    timeout: Annotated[str, Option(metavar="TIME", help="How long a server may be silent.")] = "5m",
    plugin: options.PluginFolders = None,
    as_json: options.Json = False,
) -> None:
    if not terms and not (client_set and matches):
        raise UsageError("a discovery needs --client-set and --matches")
    if matches and is_standard_output(matches) and as_json:
        raise UsageError("--json needs standard output for itself: write the matches to a file")
    party = programs_with(plugin).party()
    job: Message = {"server": Address.parse(server).remote(ca), "protocol": protocol}
    job["timeout_seconds"] = max(round(parse_duration(timeout)), 1)
    if second_server:
        job["second_server"] = Address.parse(second_server).remote(ca)
    if state:
        stored.check_service_folder(state, stored.CLIENT_ENTRIES)
        job["state"] = str(state.absolute())
    if client_set and matches:
        check_matches_path(matches, [client_set, party, *([ca] if ca else ())], [state] if state else [])

    offered = _ask(party, job)
    del offered["event"]
    if state:
        stored.create_folder(state)
    if terms or not client_set or not matches:
        _print_terms(offered | ({"name": _ask(party, {"state": job["state"]})["name"]} if state else {}), as_json)
        return
    if offered["servers"] == 2 and not second_server:
        raise UsageError("this server's lookup needs a second server, run by someone else: give --second-server")

    read = sets_options.reader(_kind_of_items(items, offered["item_kind"]), region, has_files=True)
    with open_client_set(client_set, read) as (copy, contacts):
        result = _ask(party, job | {"set_file": str(copy)})
    write_matches(matches, as_lines([contacts[position] for position in result["matches"]]))

    counts = {"contacts": len(contacts), "matches": len(result["matches"])}
    if as_json:
        output.print_json(counts | {key: result[key] for key in ("evaluated", "sent", "received", "terms", "caveats")})
    else:
        say(
            f"{counts['matches']} of {counts['contacts']} contacts match; {result['evaluated']} were new. "
            f"Sent {format_bytes(result['sent'])}, received {format_bytes(result['received'])}."
        )
        for caveat in result["caveats"]:
            say(f"Caveat: {caveat}")


def _ask(party: Path, job: Message) -> Message:
    with JsonPipe("the discovery", [str(party)]) as pipe, stored.loading():
        return pipe.ask(job | {"role": "discover"})


def _kind_of_items(given: str | None, servers: str) -> str | None:
    """For sets_options.reader, whose None is text that must not look like an address book."""
    if given is None:
        return None if servers == "text" else servers
    if servers == "phone" and given != "phone":
        raise UsageError("this server compares phone numbers: leave out --items")
    if servers != "phone" and given == "phone":
        say("This server compares lines, so it finds only numbers that its set has in E.164, such as +4930901820.")
    return given


def _print_terms(terms: Message, as_json: bool) -> None:
    if as_json:
        output.print_json(terms)
    else:
        for name, value in terms.items():
            print(f"{name}: {value}")
