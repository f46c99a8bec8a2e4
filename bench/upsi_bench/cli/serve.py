"""`upsi serve`."""

import signal
from contextlib import nullcontext, suppress
from dataclasses import replace
from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from upsi_bench.base.errors import UsageError
from upsi_bench.base.sizes import parse_duration, parse_size
from upsi_bench.base.terminal import say
from upsi_bench.cli import options, sets_options
from upsi_bench.inputs.client_names import read_client_names
from upsi_bench.inputs.own_sets import ItemReader, open_server_set
from upsi_bench.model.case import Case
from upsi_bench.parties import state as stored
from upsi_bench.parties.catalogue import Catalogue
from upsi_bench.parties.native.addresses import Address, read_pem
from upsi_bench.parties.native.steering import job_of
from upsi_bench.parties.parts import parse_settings, qualify
from upsi_bench.plugins.programs import programs_with
from upsi_bench.testbed.options import TestbedOptions
from upsi_devices.pipe import JsonPipe, Message, await_answers

# A server that a busy machine holds up is not ended for it.
_SILENCE_SECONDS = 24 * 3600


def serve(
    protocol: Annotated[str, Argument(metavar="PROTOCOL", help="An OPRF; see `upsi list`.")],
    state: Annotated[Path, Option(metavar="DIR", help="Where the server keeps its key, database and accounts.")],
    listen: Annotated[str, Option(metavar="HOST:PORT", help="Port 0 takes a free one.")],
    server_set: Annotated[Path | None, Option(metavar="FILE", help="One item a line. SIGHUP reads it again.")] = None,
    filter: options.FilterName = None,
    lookup: options.LookupName = None,
    ot: options.OtName = None,
    settings: options.SettingPairs = None,
    items: options.Items = None,
    region: options.RegionCode = None,
    cert: Annotated[Path | None, Option(metavar="FILE", help="The certificate chain for TLS, in PEM.")] = None,
    key: Annotated[Path | None, Option(metavar="FILE", help="The certificate's private key, in PEM.")] = None,
    admit: Annotated[Path | None, Option(metavar="FILE", help="The names of the only clients to serve.")] = None,
    follow: Annotated[str | None, Option(metavar="HOST:PORT", help="Be the second server of this one.")] = None,
    ca: options.Authorities = None,
    threads: Annotated[int, Option(metavar="N", min=1, max=1024, help="For encrypting, and for each client.")] = 1,
    max_connections: Annotated[str | None, Option(metavar="N", help="At once; 1000 unless given.")] = None,
    max_contacts: Annotated[str | None, Option(metavar="N", help="In one discovery; 20000 unless given.")] = None,
    max_accounts: Annotated[str | None, Option(metavar="N", help="1e6 unless given.")] = None,
    client_memory: Annotated[str | None, Option(metavar="BYTES", help="For one client; 2^30 unless given.")] = None,
    clients_memory: Annotated[str | None, Option(metavar="BYTES", help="For all clients; 2^32 unless given.")] = None,
    max_idle: Annotated[str | None, Option(metavar="TIME", help="Of a silent client; 60s unless given.")] = None,
    max_duration: Annotated[str | None, Option(metavar="TIME", help="Of one discovery; 1h unless given.")] = None,
    plugin: options.PluginFolders = None,
) -> None:
    hangup = _Hangup()
    address = Address.parse(listen)
    if (server_set is None) == (follow is None):
        raise UsageError("give either --server-set, or --follow for a second server")
    if (cert is None) != (key is None):
        raise UsageError("--cert and --key go together")
    if ca and not follow:
        raise UsageError("--ca needs --follow")
    stored.check_service_folder(state, stored.SERVER_ENTRIES)

    sizes = {
        "most_connections": max_connections,
        "most_items": max_contacts,
        "most_accounts": max_accounts,
        "client_memory": client_memory,
        "clients_memory": clients_memory,
    }
    times = {"idle_seconds": max_idle, "discovery_seconds": max_duration}
    service: Message = {name: parse_size(text) for name, text in sizes.items() if text is not None}
    service |= {name: max(round(parse_duration(text)), 1) for name, text in times.items() if text is not None}
    service["item_kind"] = items or "text"
    if cert and key:
        service |= {"certificate": read_pem(cert), "key": read_pem(key)}
    if follow:
        service["follow"] = Address.parse(follow).remote(ca)

    programs = programs_with(plugin)
    catalogue = Catalogue(TestbedOptions(programs=programs))
    if catalogue.require_backend(protocol) is not catalogue.native:
        raise UsageError(f"{protocol} is an external party, which serves one client and ends")
    parts = {"filter": filter, "lookup": lookup, "ot": ot, "settings": parse_settings(settings)}
    case = Case(protocol=protocol, server_size=0, client_size=0, own_sets=True).model_copy(update=parts)
    caveats = list(catalogue.check(case).info.threat_model.caveats)
    job = job_of(case, qualify(case.settings, catalogue.native.parts_of(case)))
    job |= {"role": "serve", "host": address.numeric_host(), "port": address.port, "threads": threads}
    job |= {"state": str(state.absolute()), "service": service}
    if admit:
        job["admitted"] = read_client_names(admit)
    read = sets_options.reader(items, region, has_files=True)

    with JsonPipe("the server", [str(programs.party())], _SILENCE_SECONDS) as party:
        with open_server_set(server_set, read) if server_set else nullcontext() as copy, stored.loading():
            stored.create_folder(state)
            ready = _ask(party, job | {"set_file": copy and str(copy)})
        if why := ready.get("why_unsafe"):
            caveats.append(f"Clients take this protocol only if they name it with --protocol: {why}")
        if "psi.query_limit=0 " not in ready["protocol"] and not admit:
            caveats.append("Without --admit, anyone can take a new name, and with it a new query limit.")
        for caveat in caveats:
            _log(f"Caveat: {caveat}")
        print(f"listening on {replace(address, port=ready['port'])}", flush=True)
        while True:
            with suppress(_HangupError):
                _log(await_answers([party], on_activity=hangup.check)[0]["message"])
                continue
            if admit:
                _read_list_again(party, admit)
            if server_set:
                _read_set_again(party, server_set, read)


class _HangupError(Exception):
    pass


class _Hangup:
    """Remembers a SIGHUP until the server can act on it."""

    def __init__(self) -> None:
        self._is_pending = False
        signal.signal(signal.SIGHUP, self._note)

    def _note(self, *_: object) -> None:
        self._is_pending = True

    def check(self) -> None:
        if self._is_pending:
            self._is_pending = False
            raise _HangupError


def _read_list_again(party: JsonPipe, path: Path) -> None:
    try:
        names = read_client_names(path)
    except UsageError as error:
        _log(f"The list of clients has not changed: {error}")
        return
    _ask(party, {"command": "admit", "admitted": names})
    _log(f"Admitting {len(names)} clients.")


def _read_set_again(party: JsonPipe, path: Path, read: ItemReader) -> None:
    try:
        if path.exists() and not path.is_file():
            raise UsageError(f"{path} is not a regular file, so it cannot be read again")
        with open_server_set(path, read) as copy:
            done = _ask(party, {"command": "reload", "set_file": str(copy)})
    except (UsageError, OSError) as error:
        done = {"failure": str(error)}
    if "failure" in done:
        _log(f"The set has not changed: {done['failure']}")
    else:
        _log(f"Serving {done['size']} items: {done['facts']['inserted']} added, {done['facts']['deleted']} removed.")


def _ask(party: JsonPipe, message: Message) -> Message:
    party.send(message)
    while (answer := await_answers([party])[0])["event"] == "log":
        _log(answer["message"])
    return answer


def _log(text: str) -> None:
    """A server outlives its terminal."""
    with suppress(OSError):
        say(text)
