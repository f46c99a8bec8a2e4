"""Measures the figures of docs/performance.md. What a ratio compares runs in turns, and its parts are medians."""

import argparse
import json
import shlex
import subprocess
import sys
import time
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from statistics import median
from typing import Any

UPSI = str(Path(sys.executable).with_name("upsi"))
PROTOCOLS = ("gc-aes", "gc-lowmc", "ecc-nr")

Record = dict[str, Any]
Figures = dict[str, float]


def output_of(*command: str) -> str:
    return subprocess.run(command, stdout=subprocess.PIPE, text=True, check=True).stdout


def run(*arguments: str) -> Record:
    record: Record = json.loads(output_of(UPSI, "run", *arguments, "--json"))
    return record


def seconds(record: Record, *phases: str) -> float:
    return sum(float(record["phases"][name]["seconds"][0]) for name in phases)


def setup_ns(record: Record) -> float:
    return 1e9 * seconds(record, "server_setup") / int(record["server_size"])


def in_turns(turns: int, *sides: Callable[[], Figures]) -> list[Figures]:
    samples = [[side() for side in sides] for _ in range(turns)]
    return [{key: median(each[key] for each in side) for key in side[0]} for side in zip(*samples, strict=True)]


def peer(options: argparse.Namespace, name: str) -> Figures:
    return json.loads(output_of(*shlex.split(options.peer), name)) if options.peer else {}


def beside(label: str, ours: Figures, theirs: Figures) -> Iterator[str]:
    for key, value in ours.items():
        ratio = f", the peer {theirs[key]:.4g}, ratio {theirs[key] / value:.3g}" if key in theirs else ""
        yield f"{label} {key}: {value:.4g}{ratio}"


def beside_peer(options: argparse.Namespace) -> Iterator[str]:
    def ours(name: str) -> Figures:
        if name == "kos":  # A circuit of one round, on 2^17 random OTs.
            settings = ["--set", "rounds=1", "--set", "transfer=plain", "--server-size", "16"]
            timers = run("gc-lowmc", *settings)["phases"]["base"]["timers"]
            return {"extension_ms": 1e3 * (timers["ot"][0] - timers["base_ot"][0])}
        record = run(name)
        return {"base_online_ms": 1e3 * seconds(record, "base", "online"), "setup_ns": setup_ns(record)}

    for name in (*PROTOCOLS, "kos"):
        turns = options.turns * (3 if name == "kos" else 1)
        yield from beside(name, *in_turns(turns, partial(ours, name), partial(peer, options, name)))


def setup_ratio(turns: int, name: str, first: list[str], second: list[str]) -> tuple[float, float]:
    def side(arguments: list[str]) -> Figures:
        return {"ns": setup_ns(run(name, "--client-size", "16", *arguments))}

    one, other = in_turns(turns, partial(side, first), partial(side, second))
    return one["ns"], other["ns"]


def ecc_nr_setup(options: argparse.Namespace) -> Iterator[str]:
    settings = ("constant-time", "tables")

    def ours(encrypt: str) -> Figures:
        return {"setup_ns": setup_ns(run("ecc-nr", "--client-size", "16", "--set", f"encrypt={encrypt}"))}

    *we, they = in_turns(options.turns, *(partial(ours, each) for each in settings), partial(peer, options, "ecc-nr"))
    for encrypt, figures in zip(settings, we, strict=True):
        yield from beside(f"ecc-nr encrypt={encrypt}", figures, they)


def threads(options: argparse.Namespace) -> Iterator[str]:
    for name, size in (("gc-aes", "2^20"), ("gc-aes", "2^24"), ("gc-lowmc", "2^22"), ("ecc-nr", "2^20")):
        sized = ["--server-size", size, *(["--set", "encrypt=tables"] if name == "ecc-nr" else [])]
        one, two = setup_ratio(options.turns, name, sized, [*sized, "--threads", "2/1"])
        yield f"{name} setup of {size}: {one:.4g} ns an item on one thread, {two:.4g} on two, ratio {one / two:.3g}"


def sizes(options: argparse.Namespace) -> Iterator[str]:
    for name, turns in (("gc-aes", 3), ("gc-lowmc", 1)):
        small, large = setup_ratio(
            min(turns, options.turns), name, ["--server-size", "2^24"], ["--server-size", "2^28"]
        )
        yield f"{name} setup: {small:.4g} ns an item of 2^24, {large:.4g} of 2^28, ratio {large / small:.3g}"


def lte(_: argparse.Namespace) -> Iterator[str]:
    for name in PROTOCOLS:
        record = run(name, "--server-size", "16", "--link", "kales19-lte", "--shaper", "stream")
        link, phases = record["link"]["asked"], [record["phases"][phase] for phase in ("base", "online")]
        least = sum(
            8e-6 * (phase["to_client"][0] / link["down_mbit"] + phase["to_server"][0] / link["up_mbit"])
            + 1e-3 * phase["rounds"][0] * link["rtt_ms"]
            for phase in phases
        )
        took = seconds(record, "base", "online")
        yield f"{name} base + online on LTE: {took:.4g} s, the link alone {least:.4g}, ratio {took / least:.3f}"


def harness(options: argparse.Namespace) -> Iterator[str]:
    def wall(*command: str) -> Figures:
        started = time.monotonic()
        output = output_of(*command)
        taken = time.monotonic() - started
        if "--json" in command:
            record = json.loads(output)
            taken -= seconds(record, *record["phases"])
        return {"seconds": taken}

    commands = {
        "Python with Typer and pydantic alone": [sys.executable, "-c", "import typer; from pydantic import BaseModel"],
        "upsi --help": [UPSI, "--help"],
        "a local run, less its phases": [UPSI, "run", "gc-lowmc", "--json"],
    }
    figures = in_turns(2 * options.turns + 1, *(partial(wall, *command) for command in commands.values()))
    yield from (f"{name}: {each['seconds']:.3f} s" for name, each in zip(commands, figures, strict=True))


PARTS = {part.__name__: part for part in (beside_peer, ecc_nr_setup, threads, sizes, lte, harness)}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", choices=PARTS, action="append")
    parser.add_argument("--turns", type=int, default=7)
    parser.add_argument("--peer", help="a command that takes a protocol or `kos`, and prints our figures' keys as JSON")
    options = parser.parse_args()
    for name in options.only or PARTS:
        for line in PARTS[name](options):
            print(line, flush=True)


if __name__ == "__main__":
    main()
