"""Link profiles: those of the papers, from links.csv, and a user's own."""

import csv
import difflib
import functools
from collections.abc import Mapping
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Literal, Self

from upsi_netem.trace import Trace

Direction = Literal["down", "up"]
DIRECTIONS: tuple[Direction, Direction] = ("down", "up")

ALIASES = {"wifi": "hetz23-wifi", "lte": "hetz23-lte"}
MIN_MBIT, MAX_MBIT = 0.01, 1_000_000
MAX_RTT_MS = 10_000


@dataclass(frozen=True)
class LinkProfile:
    """Down is from the server to the client. Rates are of TCP payload, as iperf reports them."""

    name: str
    down_mbit: float
    up_mbit: float
    rtt_ms: float
    note: str = ""
    # Both hold for each direction by itself. Jitter is the standard deviation of a packet's delay.
    jitter_ms: float = 0
    loss_percent: float = 0
    # A direction with a trace follows that, and its rate must be the trace's `mean_mbit`.
    down_trace: Trace | None = None
    up_trace: Trace | None = None

    def mbit(self, direction: Direction) -> float:
        return self.down_mbit if direction == "down" else self.up_mbit

    def trace(self, direction: Direction) -> Trace | None:
        return self.down_trace if direction == "down" else self.up_trace

    def bytes_per_second(self, direction: Direction) -> float:
        return self.mbit(direction) * 1e6 / 8

    def describe(self, name: str = "") -> str:
        """Such as "lte (30/30 Mbit/s, 49.3 ms)". `name` stands in for the profile's own, as an alias does."""
        name = name or self.name
        figures = f"{round(self.down_mbit, 2):.10g}/{round(self.up_mbit, 2):.10g} Mbit/s, {self.rtt_ms:g} ms"
        return figures if "/" in name else f"{name} ({figures})"

    def steady(self) -> Self:
        """The same mean rates and delay, without jitter, loss or traces."""
        return replace(self, jitter_ms=0, loss_percent=0, down_trace=None, up_trace=None)

    def floor_seconds(self, to_client: int, to_server: int, burst_bytes: int = 0) -> float:
        """The physical floor: the least time for the slower direction's bytes, less a shaper's burst."""

        def seconds(direction: Direction, size: int) -> float:
            trace = self.trace(direction)
            return trace.floor_seconds(size) if trace else size / self.bytes_per_second(direction)

        return max(seconds("down", to_client - burst_bytes), seconds("up", to_server - burst_bytes), 0.0)


@functools.cache
def named_links() -> dict[str, LinkProfile]:
    with Path(__file__).with_name("links.csv").open(encoding="utf-8", newline="") as file:
        return {
            row["name"]: LinkProfile(
                row["name"], float(row["down_mbit"]), float(row["up_mbit"]), float(row["rtt_ms"]), row["note"]
            )
            for row in csv.DictReader(file)
        }


def parse_link(text: str, extra: Mapping[str, LinkProfile] = {}) -> LinkProfile | None:
    """The profile for a name, an alias or DOWN/UP/RTT, and None for `none`. Raises ValueError otherwise.

    `extra` holds further names, such as those of a lab file.
    """
    if text == "none":
        return None
    if "/" in text:
        return _parse_figures(text)
    if profile := extra.get(text) or named_links().get(ALIASES.get(text, text)):
        return profile
    known = ["none", *ALIASES, *named_links(), *extra]
    nearest = difflib.get_close_matches(text.lower(), known, n=1, cutoff=0.5)
    hint = f"did you mean {nearest[0]!r}?" if nearest else f"write DOWN/UP/RTT or choose from {', '.join(known)}"
    raise ValueError(f"unknown link {text!r}: {hint}")


def _parse_figures(text: str) -> LinkProfile:
    try:
        down, up, rtt = map(float, text.split("/"))
    except ValueError:
        raise ValueError(f"link {text!r} is not DOWN/UP/RTT in Mbit/s, Mbit/s and ms, like 42/4/80") from None
    if not (MIN_MBIT <= down <= MAX_MBIT and MIN_MBIT <= up <= MAX_MBIT):
        raise ValueError(f"link {text!r}: a rate must be from {MIN_MBIT} to {MAX_MBIT} Mbit/s")
    if not 0 <= rtt <= MAX_RTT_MS:
        raise ValueError(f"link {text!r}: the round-trip time must be from 0 to {MAX_RTT_MS} ms")
    return LinkProfile(f"{down:g}/{up:g}/{rtt:g}", down, up, rtt)
