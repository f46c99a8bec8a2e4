"""The commands that look at the installation: `upsi prf`, `list` and `doctor`."""

from dataclasses import asdict
from functools import partial
from typing import Annotated

from typer import Argument, Option

from upsi_bench.cli import options
from upsi_bench.errors import RunError
from upsi_devices.pipe import Message

_AXES = {"oprf": "Protocols", "filter": "Filters", "lookup": "Lookups", "ot": "OT extensions", "psi": "Phases"}


def prf(
    oprf: Annotated[str, Argument(metavar="OPRF", help="See `upsi list`.")],
    key: Annotated[str, Option(metavar="HEX", help="The key.")],
    input_hex: Annotated[str, Option("--input", metavar="HEX", help="The input, which is not hashed.")],
    settings: options.Settings = None,
    as_json: options.Json = False,
    plugin: options.Plugins = None,
) -> None:
    """Print the plain PRF of exactly these bytes."""
    from upsi_bench.cli.output import print_json
    from upsi_bench.runner.testbed import open_catalogue

    key, input_hex = options.parse_hex("--key", key), options.parse_hex("--input", input_hex)
    value = open_catalogue(plugins=plugin).prf(oprf, options.parse_settings(settings), key, input_hex)
    if as_json:
        print_json({"output": value})
    else:
        print(value)


def list_names(as_json: options.Json = False, plugin: options.Plugins = None) -> None:
    """List the protocols, their parts, the links and the tables."""
    from upsi_bench.cli.output import print_json, print_table
    from upsi_bench.runner.targets import TARGETS
    from upsi_bench.runner.testbed import SHAPERS, open_catalogue
    from upsi_bench.tables import available
    from upsi_netem.profiles import ALIASES, named_links

    catalogue = open_catalogue(plugins=plugin)
    if as_json:
        links = [asdict(link) for link in named_links().values()]
        names = {"links": links, "link_aliases": ALIASES, "tables": available(), "targets": TARGETS, "shapers": SHAPERS}
        print_json({"parts": catalogue.listing["parts"], **names})
        return

    sections = {
        title: [row for part in catalogue.parts(axis).values() for row in _part_rows(part)]
        for axis, title in _AXES.items()
    }
    figures = {name: f"{p.down_mbit:g}/{p.up_mbit:g}/{p.rtt_ms:g}" for name, p in named_links().items()}
    sections["Links (down and up in Mbit/s, round trip in ms)"] = [
        ["none", "bare loopback (default)", ""],
        *([name, figures[name], profile.note] for name, profile in named_links().items()),
        *([alias, figures[name], f"the same as {name}"] for alias, name in ALIASES.items()),
    ]
    sections["Tables"] = [[name, title] for name, title in available().items()]
    for title, rows in sections.items():
        print(title)
        print_table(rows, indent="  ")
    print(f"Targets: {', '.join(TARGETS)}\nShapers: {', '.join(SHAPERS)}")


def _part_rows(part: Message) -> list[list[str]]:
    rows = [[part["name"], part["summary"] + (" (default)" if part["default"] else "")]]
    if part.get("unavailable"):
        rows.append(["", f"  not available: {part['unavailable']}"])
    for entry in part["parameters"]:
        span = "text" if isinstance(entry["default"], str) else f"{entry['min']} to {entry['max']}"
        allowed = ", ".join(map(str, entry["choices"])) or span
        rows.append(["", f"  {entry['name']}={entry['default']} ({allowed}): {entry['help']}"])
        rows += [["", f"    {choice} is not available: {fix}"] for choice, fix in entry.get("unavailable", {}).items()]
    return rows


def doctor(
    lab: options.Lab = None,
    server: options.Server = None,
    client: options.Client = None,
    shaper: options.Shaper = None,
    wait: options.Wait = False,
    plugin: options.Plugins = None,
    as_json: options.Json = False,
) -> None:
    """Check the hosts, their privileges, every protocol and the link."""
    from upsi_bench.cli.output import print_json, print_table
    from upsi_bench.lab import Lab, load_lab
    from upsi_bench.runner.doctor import examine
    from upsi_bench.runner.targets import AUTO
    from upsi_bench.runner.testbed import open_testbed

    opener = partial(
        open_testbed, server, client, shaper, lab, accept_link=True, wait=wait, default=AUTO, plugins=plugin
    )
    findings = examine(load_lab(lab) if lab else Lab(), opener)
    failed = [finding.subject for finding in findings if finding.status == "failed"]
    if as_json:
        print_json({"ok": not failed, "checks": [asdict(finding) for finding in findings]})
    else:
        print_table([[finding.status, finding.subject, finding.detail] for finding in findings])
    if failed:
        raise RunError(f"these checks failed: {', '.join(failed)}")
