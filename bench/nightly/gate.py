"""The benchmark of the nightly gate: how often it alarms on commits whose effect is known.

It plants real changes in a scratch clone, and runs whole nights on them. Each result is kept in FOLDER/trials.jsonl, so
the same command goes on where it stopped. docs/results.md has the figures.
"""

import argparse
import json
import random
import subprocess
import sys
import tempfile
import time
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from datetime import UTC, datetime, timedelta
from pathlib import Path
from statistics import median
from typing import Any

from upsi_bench.nightly import history
from upsi_bench.nightly.builds import CHECKOUT, Repository
from upsi_bench.nightly.night import NightPlan, run_night
from upsi_bench.nightly.suite import parse_only
from upsi_bench.testbed.options import TestbedOptions

SUITE = "^(naive-hash|ecc-dh),|aes/encrypt|garble/aes|cuckoo/lookup"
SLOWED, ENLARGED = "ecc-dh,", "naive-hash,"
COMMITS, PLANTED = 16, 11
# Each is a file, some of its text, and what takes its place.
SLOWDOWN = [
    (
        "protocols/party/steps.cc",
        "  const session::StepTraffic traffic = party.RunNext();\n",
        """  const session::StepTraffic traffic = party.RunNext();
  const double until = Now() + (job_.choice.oprf == "ecc-dh" ? 0.1 * (Now() - started) : 0);
  while (Now() < until) continue;
""",
    )
]
ONE_BYTE = [
    (
        "protocols/oprf/naive_hash.cc",
        "session.channel.Receive(count);",
        "Bytes longer(9); session.channel.Receive(longer); std::memcpy(&count, longer.data(), 8);",
    ),
    (
        "protocols/oprf/naive_hash.cc",
        "session.channel.Send(uint64_t{items.size()});",
        "Bytes longer = ToBytes({items.size(), 0}); longer.resize(9); session.channel.Send(longer);",
    ),
]
# The head of each kind of trial, which is held against `start`, and how many there are.
TRIALS = {"itself": ("start", 20), "neighbour": ("start", 20), "slowdown": ("slow", 10), "byte": ("byte", 10)}
TRIALS |= {"bisect": ("sixteen", 1)}
# It computes and sweeps the caches in bursts, so that its load is not the same for both builds.
NEIGHBOUR = """
import os, random, time
memory, parent = bytearray(64 << 20), os.getppid()
while os.getppid() == parent:
    until = time.monotonic() + random.uniform(0.05, 1)
    while time.monotonic() < until:
        memory.reverse()
    time.sleep(random.uniform(0, 0.2))
"""

Trial = dict[str, Any]


def plant(clone: Path) -> Repository:
    """The tags `start`, `byte`, `slow` (the planted commit) and `sixteen` (the last of its line)."""
    if not clone.exists():
        subprocess.run(["git", "clone", "--quiet", CHECKOUT, clone], check=True)
    repository = Repository(clone)
    if repository.git("tag", "--list", "sixteen"):
        return repository

    def commit(subject: str, edits: list[tuple[str, str, str]]) -> None:
        for name, old, new in edits:
            text = (clone / name).read_text()
            if text.count(old) != 1:
                sys.exit(f"{name} no longer has {old!r} once: adapt the planted change, and remove {clone}")
            (clone / name).write_text(text.replace(old, new))
        repository.git("-c", "user.name=gate", "-c", "user.email=gate@invalid", "commit", "--all", "-m", subject)

    repository.git("tag", "start")
    commit("Send one byte more", ONE_BYTE)
    repository.git("tag", "byte")
    repository.git("checkout", "--detach", "start")
    for n in range(1, COMMITS + 1):
        if n == PLANTED:
            commit("Take 10% longer", SLOWDOWN)
            repository.git("tag", "slow")
        else:  # A longer text moves what lies behind it in the program.
            commit(f"Reword an error, {n}", [("protocols/net/channel.cc", '"bad length from ', '"bad length from  ')])
    repository.git("tag", "sixteen")
    return repository


@contextmanager
def neighbour() -> Iterator[None]:
    with subprocess.Popen([sys.executable, "-c", NEIGHBOUR]) as process:
        try:
            yield
        finally:
            process.kill()


def run_trial(repository: Repository, kind: str, minutes: float) -> Trial:
    sides = {"head": repository.commit(TRIALS[kind][0]), "base": repository.commit("start")}
    plan = NightPlan(repository, TestbedOptions.read(), parse_only(SUITE), sides, minutes, bisect=kind == "bisect")
    with tempfile.TemporaryDirectory() as out, neighbour() if kind == "neighbour" else nullcontext():
        summary = run_night(plan, Path(out), Path(out, "history"))
    return {"kind": kind, "minutes": minutes, **summary.as_json()}


def report(trials: list[Trial], planted: str) -> None:
    for kind in TRIALS:
        if not (runs := [trial for trial in trials if trial["kind"] == kind]):
            continue
        cases = [case for run in runs for case in run["cases"]]
        name = {"slowdown": SLOWED, "bisect": SLOWED, "byte": ENLARGED}.get(kind)
        meant = [case for case in cases if name and case["case"].startswith(name)]
        alarms = sum(any(c["verdict"] in ("slower", "failed") and c not in meant for c in run["cases"]) for run in runs)
        print(
            f"{kind}: {len(runs)} runs of {median(run['seconds'] for run in runs):.0f} s, {alarms} with a false alarm"
        )
        print(f"  verdicts: {dict(Counter(case['verdict'] for case in cases))}")
        if caught := [case for case in meant if case["verdict"] == "slower"]:
            ratio, notes = median(case["ratio"] for case in caught), {case["note"] for case in caught}
            print(f"  caught {len(caught)} of {len(runs)}, at a median ratio of {ratio:.3f}", *notes)
        if kind == "bisect":
            print(f"  named the planted commit alone: {sum(list(c['culprits']) == [planted] for c in meant)} times")


def time_page(years: int = 10, series: int = 100) -> None:
    """Made-up nights with 3% of noise, a step in every second series, and creep in every fifth."""
    generator, nights, first = random.Random(0), years * 365 + 2, datetime(2020, 1, 1, tzinfo=UTC)
    with tempfile.TemporaryDirectory() as store:
        for night in range(nights):
            rows = []
            for n in range(series):
                level = (1.1 if n % 2 and night > 30 * n else 1) * (1 + 0.3 * night / nights * (n % 5 == 0))
                seconds = level * generator.lognormvariate(-3, 0.03)
                fixed = {"measure": "total", "machine": "made up", "samples": 20, "bytes": 1, "rounds": 1}
                rows.append(history.HistoryRow(case=f"case {n}", seconds=seconds, verdict="same", **fixed))
            created, commit = first + timedelta(days=night), generator.randbytes(20).hex()
            history.append(Path(store), history.HistoryEntry(kind="night", created=created, commit=commit, rows=rows))
        started = time.monotonic()
        subprocess.run([sys.executable, "-m", "upsi_bench", "history", "--history", store], check=True)
        size = Path(store, "index.html").stat().st_size
        print(f"page: {nights} nights of {series} series in {time.monotonic() - started:.1f} s, {size >> 10} KiB")


def main() -> None:
    steps = ["build", *TRIALS, "page"]
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("steps", nargs="*", metavar="STEP", help=f"Of {', '.join(steps)}; all unless given.")
    parser.add_argument("--folder", type=Path, default=CHECKOUT / "build/gate")
    parser.add_argument("--minutes", type=float, default=1.5, help="The time limit of each night.")
    parser.add_argument("--runs", type=int, help="Of each kind of trial.")
    arguments = parser.parse_intermixed_args()
    if unknown := set(arguments.steps) - set(steps):
        parser.error(f"unknown step {min(unknown)}")
    chosen = arguments.steps or steps
    repository, log = plant(arguments.folder / "clone"), arguments.folder / "trials.jsonl"
    if "build" in chosen:
        for commit in [repository.commit("start"), repository.commit("byte"), *repository.between("start", "sixteen")]:
            for program in ("upsi-party", "upsi-link", "upsi-micro"):
                repository.build(commit, program, False)
    trials = [json.loads(line) for line in log.read_text().splitlines()] if log.exists() else []
    for kind in (step for step in chosen if step in TRIALS):
        while sum(trial["kind"] == kind for trial in trials) < (arguments.runs or TRIALS[kind][1]):
            trials.append(run_trial(repository, kind, arguments.minutes))
            with log.open("a") as file:
                print(json.dumps(trials[-1]), file=file)
    report(trials, repository.commit("slow"))
    if "page" in chosen:
        time_page()


if __name__ == "__main__":
    main()
