"""`upsi list`."""

from dataclasses import asdict

from upsi_bench.cli import options
from upsi_bench.cli.output import print_json, print_table
from upsi_bench.parties.catalogue import Catalogue
from upsi_bench.parties.parts import Part
from upsi_bench.plugins.programs import programs_with
from upsi_bench.tables.catalogue import available
from upsi_bench.testbed.links import SHAPER_CHOICES as SHAPERS
from upsi_bench.testbed.options import TestbedOptions
from upsi_bench.testbed.targets import TARGETS
from upsi_netem.profiles import ALIASES, named_links

_AXES = {"oprf": "Protocols", "filter": "Filters", "lookup": "Lookups", "ot": "OT extensions", "psi": "Phases"}


def list_names(as_json: options.Json = False, plugin: options.PluginFolders = None) -> None:
    catalogue = Catalogue(TestbedOptions(programs=programs_with(plugin)))
    if as_json:
        links = [asdict(link) for link in named_links().values()]
        names = {"links": links, "link_aliases": ALIASES, "tables": available(), "targets": TARGETS, "shapers": SHAPERS}
        print_json({"parts": [part.model_dump(exclude_unset=True) for part in catalogue.parts()], **names})
        return

    sections = {
        title: [row for part in catalogue.on_axis(axis).values() for row in _part_rows(part)]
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


def _part_rows(part: Part) -> list[list[str]]:
    rows = [[part.name, part.summary + (" (default)" if part.default else "")]]
    if part.unavailable:
        rows.append(["", f"  not available: {part.unavailable}"])
    for each in part.parameters:
        span = "text" if isinstance(each.default, str) else f"{each.min} to {each.max}"
        allowed = ", ".join(map(str, each.choices)) or span
        rows.append(["", f"  {each.name}={each.default} ({allowed}): {each.help}"])
        rows += [["", f"    {choice} is not available: {fix}"] for choice, fix in each.unavailable.items()]
    return rows
