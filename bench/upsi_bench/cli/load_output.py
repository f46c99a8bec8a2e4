"""What `upsi load` prints."""

from collections import Counter
from collections.abc import Mapping, Sequence
from pathlib import Path
from statistics import fmean
from typing import Any

from upsi_bench.base.sizes import format_bytes
from upsi_bench.cli.output import print_table, print_threats
from upsi_bench.model.metrics import METRICS
from upsi_bench.model.record import Record, UnderLoad
from upsi_bench.report.units import quantity
from upsi_bench.report.view import significant
from upsi_bench.tables.formula import calculate, dotted_names
from upsi_bench.tables.formula_cells import LOAD_DOLLARS_FORMULA

Summary = dict[str, Any]


def summary_of(record: Record, prices: Mapping[str, float]) -> Summary:
    """Counts are sums over the samples, and rates and latencies are means. A record that failed has none."""
    load = record.load if record.load and record.verified else UnderLoad()

    def mean(metric: str) -> float | None:
        return fmean(METRICS[metric].read(record, ())) if load.discoveries else None

    def peak(memory: Sequence[int]) -> int | None:
        return max(memory) if load.discoveries and memory else None

    errors = sum(map(Counter, load.errors), Counter[str]())
    names = {name: prices[name] if name in prices else mean(name) for name in dotted_names(LOAD_DOLLARS_FORMULA)}
    known = {name: number for name, number in names.items() if number is not None}
    return {
        "verified": record.verified,
        "note": record.note,
        "load": record.case.load and record.case.load.model_dump(),
        "discoveries": sum(load.discoveries),
        "returning_discoveries": sum(load.returning),
        "errors": errors.total(),
        "errors_by_kind": dict(errors),
        "discoveries_per_second": mean("discoveries_per_second"),
        "contacts_per_core_second": mean("contacts_per_core_second"),
        "evaluated_per_core_second": mean("evaluated_per_core_second"),
        "latency_seconds": {"p50": mean("p50_latency"), "p99": mean("p99_latency")},
        "server_peak_memory": peak(record.server.peak_memory),
        "second_server_peak_memory": peak(record.second_server.peak_memory if record.second_server else []),
        "most_connections": max(load.most_connections, default=0),
        "dollars_per_million": calculate(LOAD_DOLLARS_FORMULA, known) if load.discoveries else None,
        "generator_limit": next(filter(None, load.generator_limit), None),
        "flags": record.flags,
    }


def print_loads(loads: Sequence[tuple[Record, Summary]], report: Path | None) -> None:
    """A column for each load. All are verified."""
    if loads:
        _print_figures(loads)
        for record, summary in loads:
            _print_notes(record, summary)
        records = [record for record, _ in loads]
        matches, false = (sum(sum(getattr(each, key)) for each in records) for key in ("matches", "false_positives"))
        print(f"Verified: {matches} matches, of which {false} are false positives.")
        print_threats(records[0].threat_model)
        for flag in dict.fromkeys(flag for record in records for flag in record.flags):
            print(f"Flag: {flag}")
    if report:
        print(f"Report: {report}")


def _print_figures(loads: Sequence[tuple[Record, Summary]]) -> None:
    first = loads[0][0]
    assert first.case.load
    words = [first.case.model_copy(update={"load": None}).describe(), *first.case.load.conditions]
    samples = f" (means of {first.samples} samples)" * (first.samples > 1)
    print(", ".join([*words, f"{first.case.load.seconds:g} s"]) + samples)
    columns = [_column(record, summary) for record, summary in loads]
    print_table([[name, *(column[name] for column in columns)] for name in columns[0]], range(1, len(columns) + 1))


def _column(record: Record, summary: Summary) -> dict[str, str]:
    assert record.case.load
    memories = filter(None, (summary[f"{server}_peak_memory"] for server in ("server", "second_server")))
    return {
        "load": record.case.load.level,
        "discoveries": f"{summary['discoveries']:,}",
        "discoveries a second": significant(summary["discoveries_per_second"], 3),
        "all contacts a server core-second": significant(summary["contacts_per_core_second"], 3),
        "evaluated contacts a server core-second": significant(summary["evaluated_per_core_second"], 3),
        **{f"latency, {name}": quantity(seconds, "time") for name, seconds in summary["latency_seconds"].items()},
        "server's peak memory": " and ".join(map(format_bytes, memories)),
        "most connections at once": f"{summary['most_connections']:,}",
        "errors": f"{summary['errors']:,}",
        "a million discoveries": "$" + significant(summary["dollars_per_million"], 3),
    }


def _print_notes(record: Record, summary: Summary) -> None:
    assert record.case.load
    level = record.case.load.level
    if kinds := summary["errors_by_kind"]:
        print(f"Errors with {level}: {'; '.join(f'{count} {kind}' for kind, count in kinds.items())}.")
    if reason := summary["generator_limit"]:
        print(f"With {level}, the generator was the limit: {reason}.")
    is_all_evaluated = record.load and sum(record.load.evaluated) == summary["discoveries"] * record.client_size
    if summary["returning_discoveries"] and is_all_evaluated and record.case.load.new_contacts < record.client_size:
        print(f"With {level}, returning clients cost as much as new ones: this protocol keeps no state.")
