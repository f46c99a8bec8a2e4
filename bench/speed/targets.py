"""Measures upsi's own speed into a result folder, from which page.py writes docs/results.md.

The cases of a group are sampled in turns, so that all of them see the same machine load.
"""

import argparse
import json
import shlex
import subprocess
import sys
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from statistics import median

from upsi_bench.base.errors import BusyError, RunError, UsageError
from upsi_bench.base.terminal import say
from upsi_bench.measure.provenance import Provenance
from upsi_bench.measure.series import Series
from upsi_bench.model.case import Case, Setting
from upsi_bench.model.metrics import METRICS
from upsi_bench.model.record import Record
from upsi_bench.model.result_folder import ResultFolder
from upsi_bench.parties.catalogue import Catalogue
from upsi_bench.schedule.single import REPLACED
from upsi_bench.testbed.options import TestbedOptions
from upsi_bench.testbed.testbed import open_first_testbed
from upsi_devices.lease import LeaseBusy

FOLDER = Path(__file__).resolve().parents[2] / "results" / "speed"
CONTACTS = 1024
TABLES: dict[str, Setting] = {"encrypt": "tables"}


def _oprf(protocol: str, log_users: int, **settings: Setting) -> Case:
    return Case(protocol=protocol, settings=settings, server_size=2**log_users, client_size=CONTACTS)


def _random_ots(ot: str, **settings: Setting) -> Case:
    """128 OTs for each contact, and a circuit of one round."""
    return _oprf("gc-lowmc", 4, rounds=1, transfer="plain", **settings).model_copy(update={"ot": ot})


def _on_threads(case: Case, threads: int) -> Case:
    return case.model_copy(update={"client_size": 16, "server_threads": threads})


def _lookup(lookup: str, **settings: Setting) -> Case:
    return _oprf("oprf-ristretto255", 22, **settings).model_copy(update={"lookup": lookup, "padded": True})


THREADED = (_oprf("gc-aes", 24), _oprf("gc-lowmc", 22), _oprf("ecc-nr", 20, **TABLES))
GROUPS: dict[str, Sequence[Case]] = {
    "oprfs": (
        _oprf("gc-aes", 20),
        _oprf("gc-lowmc", 20),
        _oprf("ecc-nr", 20, encrypt="constant-time"),
        _oprf("ecc-nr", 20, **TABLES),
        _oprf("nr", 12, encrypt="constant-time"),
        _oprf("nr", 15, **TABLES),
        _oprf("oprf-ristretto255", 14),
        _oprf("oprf-ristretto255", 14, mode="verifiable"),
        _oprf("oprf-p256", 12),
        _oprf("ecc-dh-oprf", 12),
        _oprf("ecc-dh-oprf", 12, curve_library="openssl"),
        _oprf("gold", 17),
        _oprf("alt-mod", 20),
        _oprf("alt-mod", 20, field_bits=8),
        _oprf("pool", 17),
    ),
    "threads": [_on_threads(case, threads) for case in THREADED for threads in (1, 2)],
    "ot": (
        _random_ots("iknp"),
        _random_ots("kos"),
        _random_ots("kos", multiply="software"),
        *(_random_ots("softspoken", field_bits=bits) for bits in (2, 4, 8)),
    ),
    "lookups": (
        _lookup("download"),
        _lookup("checklist"),
        _lookup("checklist", coverage=0.9999),
        _lookup("singlepass"),
        _lookup("dpf"),
        _lookup("batch-dpf"),
    ),
}


def peer_name(case: Case) -> str | None:
    """The argument with which the peer's command measures the same as this case, if it can."""
    if case == _random_ots("kos"):
        return "kos"
    return case.protocol if case in GROUPS["oprfs"] and case.protocol in ("gc-aes", "gc-lowmc", "ecc-nr") else None


def comparable_figures(record: Record) -> dict[str, float]:
    """Medians, under the keys that the peer's command prints."""
    if peer_name(record.case) == "kos":
        timers = record.phases["base"].timers
        extension = [whole - base for whole, base in zip(timers["ot"], timers["base_ot"], strict=True)]
        return {"extension_ms": 1e3 * median(extension)}
    return {
        "base_online_ms": 1e3 * median(METRICS["time"].read(record, ["base", "online"])),
        "setup_ns": 1e9 * median(record.phases["server_setup"].seconds) / record.server_size,
    }


def run_peer(command: str, name: str) -> dict[str, float]:
    output = subprocess.run([*shlex.split(command), name], stdout=subprocess.PIPE, check=True).stdout
    return dict(json.loads(output))


def beside_peer(record: Record, peer_samples: Sequence[Mapping[str, float]]) -> Iterator[str]:
    for key, ours in comparable_figures(record).items():
        if key in peer_samples[0]:
            theirs = median(sample[key] for sample in peer_samples)
            yield f"{record.case.describe()}, {key}: {ours:.4g}, the peer {theirs:.4g}, ratio {theirs / ours:.3g}"


def sample_in_turns(group: Sequence[Series], turns: int, out: ResultFolder, peer: str | None) -> None:
    peer_samples: dict[str, list[dict[str, float]]] = defaultdict(list)
    for _ in range(turns):
        for series in group:
            failure = series.sample()
            out.save(series.record)
            if failure:
                raise RunError(f"{series.checked.describe()}: {failure}")
            if peer and (name := peer_name(series.checked.case)):
                peer_samples[series.record.id].append(run_peer(peer, name))
    for series in group:
        if samples := peer_samples.get(series.record.id):
            print(*beside_peer(series.record, samples), sep="\n", flush=True)


def measure(names: Sequence[str], turns: int, out: ResultFolder, peer: str | None) -> None:
    """Replaces the records of the named groups, and those of another build or machine."""
    where = TestbedOptions()
    catalogue = Catalogue(where)
    with open_first_testbed(where) as testbed, out.locked():
        provenance = Provenance(testbed, catalogue)
        groups = {name: [Series(catalogue.check(case), testbed, provenance) for case in GROUPS[name]] for name in names}
        paths = [out.path_of(series.record) for group in groups.values() for series in group]
        out.move_aside({path: REPLACED for path in paths if path.exists()} | provenance.partition(out)[1])
        for name, group in groups.items():
            say(f"Measuring {name}: {len(group)} cases, {turns} turns.")
            sample_in_turns(group, turns, out, peer)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", choices=GROUPS, action="append", help="a group to measure; all by default")
    parser.add_argument("--turns", type=int, default=7, help="samples of each case")
    parser.add_argument("--out", type=Path, default=FOLDER, help="the result folder")
    parser.add_argument(
        "--peer",
        metavar="COMMAND",
        help="also run in each turn. Given gc-aes, gc-lowmc or ecc-nr, it prints a JSON object with base_online_ms "
        "and setup_ns; given kos, one with extension_ms",
    )
    options = parser.parse_args()
    if options.turns < 1:
        parser.error("--turns must be at least 1")
    try:
        measure(options.only or list(GROUPS), options.turns, ResultFolder(options.out), options.peer)
    except (UsageError, RunError, BusyError, LeaseBusy) as error:
        sys.exit(f"{parser.prog}: {error}")


if __name__ == "__main__":
    main()
