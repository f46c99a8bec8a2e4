"""What commands print on standard output."""

import json
from collections.abc import Sequence
from dataclasses import asdict
from statistics import median

from upsi_bench.base.sizes import format_bytes, format_duration
from upsi_bench.model.record import Phase, Record, ThreatModel
from upsi_bench.schedule.estimate import FarmEstimate, RunEstimate
from upsi_devices.machine import format_cores


def print_json(value: object) -> None:
    print(json.dumps(value, indent=1))


def print_table(rows: Sequence[Sequence[str]], numbers: range = range(0), indent: str = "") -> None:
    """The columns in `numbers` are aligned to the right."""
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    for row in rows:
        cells = [cell.rjust(widths[n]) if n in numbers else cell.ljust(widths[n]) for n, cell in enumerate(row)]
        print(indent + "  ".join(cells).rstrip())


def print_estimate(estimate: RunEstimate | FarmEstimate, as_json: bool) -> None:
    if as_json:
        print_json(asdict(estimate))
        return

    if isinstance(estimate, FarmEstimate):
        for name, each in estimate.phones.items():
            print(name)
            print_estimate(each, as_json=False)
            print()
        print(f"All phones: {format_duration(estimate.seconds)}.")
        return
    rows = [["case", "samples", "time", "memory", ""]]
    for case in estimate.cases:
        time = format_duration(sum(case.sample_seconds))
        rows.append([case.case, str(len(case.sample_seconds)), time, format_bytes(case.memory_bytes), case.note])
    print_table(rows, numbers=range(1, 4))
    print(estimate.summary())


def print_record(record: Record, title: str) -> None:

    samples = len(record.total.seconds)
    print(title + (f" (medians of {samples} samples)" if samples > 1 else ""))
    rows = [["phase", "seconds", "client CPU", "server CPU", "to client", "to server"]]
    rows += [[name, *_cells(phase)] for name, phase in record.phases.items()]
    total = _cells(record.stream) if record.stream else [f"{median(record.total.seconds):.4f}", "", "", "", ""]
    rows.append(["total for a client", *total])
    print_table(rows, numbers=range(1, 6))
    print(f"Verified: {record.matches[-1]} matches, of which {record.false_positives[-1]} are false positives.")
    if (per_run := record.run_false_positive_rate) is not None:
        print(f"False-positive rate: {record.false_positive_rate:.2g} an item, at most {per_run:.2g} a run.")
    if "update" in record.phases and not record.state:
        print("The update is verified too, and is not in the total.")
    if record.state:
        _print_state(record)
    print_threats(record.threat_model)
    if ran_on := sorted({core for cores in record.client.ran_on for core in cores}):
        clocks = [mhz for mhz in record.client.health.get("mhz_before", []) if mhz]
        print(f"The client ran on cores {format_cores(ran_on)}" + (f", at {median(clocks):g} MHz." if clocks else "."))
    for flag in record.flags:
        print(f"Flag: {flag}" + (f" ({record.link.note})" if flag == "off-link" else ""))


def print_threats(threats: ThreatModel) -> None:
    if threats.server == "insecure":
        print("INSECURE: this baseline protects neither party.")
    else:
        print(f"Secure against a {threats.client} client and a {threats.server} server.")
        print(f"Level: {threats.strength}. Assumptions: {'; '.join(threats.assumptions) or 'not declared'}.")
    for caveat in threats.caveats:
        print(f"Caveat: {caveat}")


def _cells(phase: Phase) -> list[str]:
    """A phase that was streamed has no times."""
    times = (phase.seconds, phase.client_cpu_seconds, phase.server_cpu_seconds)
    sizes = [format_bytes(median(values)) for values in (phase.to_client, phase.to_server)]
    return [*(f"{median(values):.4f}" if values else "" for values in times), *sizes]


def _print_state(record: Record) -> None:
    facts = {name: int(values[-1]) for name, values in record.facts.items()}
    print(
        f"The server's set gained {facts['inserted']} items and lost {facts['deleted']}. The client had "
        f"{facts['evaluated_items']} new items, {facts['queries']} in all its runs; "
        f"{facts['precomputed_left']} more are precomputed."
    )
    for party, storage in record.state.items():
        times = f"loaded in {storage.load_seconds[-1]:.4f} s, stored in {storage.store_seconds[-1]:.4f} s"
        print(f"The {party}'s state: {format_bytes(storage.bytes[-1])}, {times}.")
