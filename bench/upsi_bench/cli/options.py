"""The options that several commands share, and the parsing of their values."""

import re
from collections.abc import Sequence
from pathlib import Path
from typing import Annotated, TypeVar

from typer import Argument, Option

from upsi_bench.base.errors import UsageError, unknown_name
from upsi_bench.base.sizes import parse_duration
from upsi_bench.model.effort import Effort

Json = Annotated[bool, Option("--json", help="Print one JSON value, and nothing else.")]
DryRun = Annotated[bool, Option("--dry-run", help="Only estimate time, memory and disk.")]
# Where one of these three is None, the lab file's roles decide.
ServerName = Annotated[
    str | None,
    Option(
        metavar="TARGET",
        envvar="UPSI_SERVER",
        help="Where the server runs: local, docker, ssh:HOST, docker:HOST, a host of the lab file, or auto.",
    ),
]
ClientName = Annotated[
    str | None,
    Option(
        metavar="TARGET",
        envvar="UPSI_CLIENT",
        help="Where the client runs: as the server, or on qemu, adb (a free phone), adb:SERIAL, or phones (all).",
    ),
]
IgnoreGuard = Annotated[
    list[str] | None,
    Option(
        "--ignore-guard",
        metavar="battery|temperature|throttling",
        envvar="UPSI_IGNORE_GUARD",
        help="Measure a phone that this guard would hold back. The record says so.",
    ),
]
ShaperName = Annotated[
    str | None, Option(metavar="auto|tc|packet|stream", envvar="UPSI_SHAPER", help="What imposes the link.")
]
LabFile = Annotated[Path | None, Option(metavar="FILE", help="A lab file: hosts, links and their roles.")]
AcceptLink = Annotated[
    bool,
    Option("--accept-link", envvar="UPSI_ACCEPT_LINK", help="Run on a link that misses its profile, flagged off-link."),
]
Wait = Annotated[bool, Option("--wait", help="Queue for cores, an interface or a phone that another run holds.")]
SettingPairs = Annotated[
    list[str] | None, Option("--set", metavar="KEY=VALUE", help="A parameter of a part; see `upsi list`.")
]
PluginFolders = Annotated[
    list[Path] | None, Option("--plugin", metavar="DIR", help="An OPRF or an external party of your own.")
]
ScheduleName = Annotated[str, Option(metavar="barrier|streamed", help="Streamed phases overlap.")]
Items = Annotated[
    str | None,
    Option(metavar="text|exact|phone", help="Compare trimmed lines (the default), exact lines, or phone numbers."),
]
RegionCode = Annotated[str | None, Option(metavar="CC", help="The country of phone numbers that lack a country code.")]
ProtocolName = Annotated[str, Argument(metavar="PROTOCOL", help="An OPRF; see `upsi list`.")]
FilterName = Annotated[str | None, Option(metavar="NAME", help="How the server's PRF values are stored.")]
LookupName = Annotated[str | None, Option(metavar="NAME", help="How the client reads the filter.")]
OtName = Annotated[str | None, Option(metavar="NAME", help="The OT extension.")]
Matches = Annotated[Path | None, Option(metavar="FILE", help="A file for the intersection, or -.")]
Authorities = Annotated[
    Path | None, Option(metavar="FILE", help="The certificates to trust in place of the system's, in PEM.")
]
ServerSet = Annotated[Path | None, Option(metavar="FILE", help="The server's items, one a line.")]
ClientSet = Annotated[Path | None, Option(metavar="FILE", help="The client's items, one a line.")]
Padded = Annotated[bool, Option("--padded", help="Fill the bulk of the filter with random tags.")]
Threads = Annotated[str, Option(metavar="N|SERVER/CLIENT", help="Each party's threads.")]
Seed = Annotated[int, Option(metavar="N", min=0, max=2**63 - 1, help="Fixes the synthetic sets only.")]
Budget = Annotated[
    str | None, Option(metavar="TIME", help="Such as 20m or 2h. Cells get the best status that fits in this time.")
]
Precision = Annotated[
    str | None, Option(metavar="PERCENT", help="Such as 5%. A time with a wider interval gets more samples.")
]
Only = Annotated[str | None, Option(metavar="REGEX", help="Only the cases in whose names this is found.")]

MAX_REPEAT = 10_000

Choice = TypeVar("Choice", bound=str)


def choose(kind: str, text: str, names: Sequence[Choice]) -> Choice:
    for name in names:
        if name == text:
            return name
    raise unknown_name(kind, text, names)


def parse_threads(text: str) -> tuple[int, int]:
    """The server's threads and the client's."""
    if not (match := re.fullmatch("([1-9][0-9]{0,5})(?:/([1-9][0-9]{0,5}))?", text)):
        raise UsageError(f"--threads wants N or SERVER/CLIENT, each at least 1, not {text!r}")
    return int(match[1]), int(match[2] or match[1])


def effort(repeat: int | None, budget: str | None, precision: str | None) -> Effort:
    share = None
    if precision is not None:
        match = re.fullmatch(r"±?\s*([0-9]{1,2}(?:\.[0-9]{1,3})?)\s*%", precision.strip())
        if not (share := float(match[1]) / 100 if match else 0):
            raise UsageError(f"--precision wants a percentage above 0 and below 100, such as 5%, not {precision!r}")
        if repeat == 1:
            raise UsageError("--precision needs an interval, which one sample lacks: raise --repeat")
    return Effort(repeat, None if budget is None else parse_duration(budget), share)


def parse_hex(option: str, text: str) -> str:
    try:
        return bytes.fromhex(text.removeprefix("0x")).hex()
    except ValueError:
        raise UsageError(f"{option} wants pairs of hexadecimal digits") from None
