"""What a cell can show, and where a record holds it. A new metric is one entry of METRICS."""

import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Literal

from upsi_bench.model.record import Phase, Record

Dimension = Literal["time", "bytes", "count"]
# The samples of a record over the named phases, in seconds, bytes or units; none if it does not hold them.
SampleReader = Callable[[Record, Sequence[str]], Sequence[float]]

# Whose work a metric shows, which tells the planner where to measure it. "phases" is all work in its phases, and "run"
# is known only from a run of the whole.
Source = Literal["phases", "oprf", "encryption", "filter", "lookup", "update", "run"]

PHASES = ("base", "server_setup", "setup", "online", "update")
# What one client waits for, in order: the phase "total".
CLIENT_PHASES = ("base", "setup", "online")

# The first unit of each dimension is its default.
UNITS: dict[Dimension, dict[str, float]] = {
    "time": {"s": 1, "ms": 1e-3, "µs": 1e-6, "us": 1e-6, "ns": 1e-9, "min": 60, "h": 3600},
    "bytes": {"MiB": 2**20, "B": 1, "KiB": 2**10, "GiB": 2**30, "bit": 1 / 8},
    "count": {"count": 1},
}


@dataclass(frozen=True)
class Metric:
    dimension: Dimension
    read: SampleReader
    per_phase: bool = True
    # A count that does not depend on the machine, so that one sample is enough.
    exact: bool = False
    # The client has no part in it, whichever the phase.
    server_only: bool = False
    # The phases for which `upsi versus` gives it. A metric of the whole run has the phase "".
    compared: tuple[str, ...] = ()
    work: Source = "phases"


def split_phases(phase: str) -> tuple[str, ...]:
    """The phases in a name such as "online", "base+online" or "total"; none in ""."""
    return CLIENT_PHASES if phase == "total" else tuple(phase.split("+")) if phase else ()


def _summed(*parts: Callable[[Phase], Sequence[float]]) -> SampleReader:
    """Adds up the parts of all phases within each repetition."""

    def read(record: Record, phases: Sequence[str]) -> Sequence[float]:
        if tuple(phases) == CLIENT_PHASES:  # A total is over the phases that the protocol has.
            phases = [name for name in phases if name in record.phases]
        if any(name not in record.phases for name in phases):
            return []
        summed = [record.phases[name] for name in phases]
        if record.stream and set(phases) & set(CLIENT_PHASES):
            summed = [record.stream] if sorted(phases) == sorted(CLIENT_PHASES) else []
        lists = [part(phase) for phase in summed for part in parts]
        return [sum(sample) for sample in zip(*lists, strict=False)]

    return read


def cpu_seconds(record: Record) -> Sequence[float]:
    """Of all parties in all phases, for each sample."""
    phases = [phase for phase in (*record.phases.values(), record.stream) if phase and phase.seconds]
    lists = [seconds for phase in phases for seconds in (phase.client_cpu_seconds, phase.server_cpu_seconds)]
    return [sum(sample) for sample in zip(*lists, strict=False)]


def _wall_seconds(record: Record, phases: Sequence[str]) -> Sequence[float]:
    if sorted(phases) == sorted(CLIENT_PHASES):
        return record.total.seconds
    # Streamed phases overlap, so only their total means anything.
    overlaps = record.schedule != "barrier" and set(phases) & set(CLIENT_PHASES)
    return [] if overlaps else _summed(lambda phase: phase.seconds)(record, phases)


def _timer(name: str, work: Source = "lookup") -> Metric:
    return Metric("time", _summed(lambda phase: phase.timers.get(name, [])), work=work)


def _build_and_send(record: Record, phases: Sequence[str]) -> Sequence[float]:
    """The filter is filled, by either party, and what it takes is sent. Encryption is left out."""
    if encrypting := _timer("encrypt").read(record, phases):
        return [whole - part for whole, part in zip(_wall_seconds(record, phases), encrypting, strict=False)]
    inserting = _timer("insert").read(record, ["server_setup"])
    return [sum(sample) for sample in zip(inserting, _wall_seconds(record, phases), strict=False)]


def _difference(whole: Metric, *parts: Metric) -> Metric:
    def read(record: Record, phases: Sequence[str]) -> Sequence[float]:
        lists = [metric.read(record, phases) for metric in (whole, *parts)]
        return [max(total - sum(rest), 0) for total, *rest in zip(*lists, strict=False)]

    return Metric("time", read, work="lookup")


def _encrypting(record: Record, phases: Sequence[str]) -> Sequence[float]:
    """With reading the items, which a driver may not time apart."""
    return _summed(lambda p: p.timers.get("encrypt", []), lambda p: p.timers.get("read", [0] * len(p.seconds)))(
        record, phases
    )


def _oprf_storage(record: Record, _: Sequence[str]) -> Sequence[float]:
    filters = record.facts.get("filter_bytes", [])
    return [whole - part for whole, part in zip(record.client_storage, filters, strict=False)]


def _bytes_per_day(record: Record, phases: Sequence[str]) -> Sequence[float]:
    days = int(record.parameters.get("psi.update_batches", 1))
    return [count / days for count in METRICS["bytes"].read(record, phases)]


def _fact(name: str, dimension: Dimension, work: Source, exact: bool = True) -> Metric:
    return Metric(dimension, lambda record, _: record.facts.get(name, []), per_phase=False, exact=exact, work=work)


def _of_load(dimension: Dimension, field: str, per: str = "", work: Source = "run") -> Metric:
    """One of a load's lists, perhaps divided by another."""

    def read(record: Record, _: Sequence[str]) -> Sequence[float]:
        if not (load := record.load):
            return []
        lists = dict(load) | {
            "contacts": [count * record.client_size for count in load.discoveries],
            "errors": [sum(kinds.values()) for kinds in load.errors],
        }
        values: Sequence[float] = lists[field]
        return [value / divisor for value, divisor in zip(values, lists[per], strict=False)] if per else values

    return Metric(dimension, read, per_phase=False, work=work)


class _Metrics(dict[str, Metric]):
    """Besides its entries, it has timer.NAME and fact.NAME for whatever an OPRF records."""

    _OWN = re.compile(r"(timer|fact)\.(\w+)")

    def __missing__(self, key: str) -> Metric:
        if not (own := self._OWN.fullmatch(key)):
            raise KeyError(key)
        return _timer(own[2], "oprf") if own[1] == "timer" else _fact(own[2], "count", "oprf")

    def __contains__(self, key: object) -> bool:
        return super().__contains__(key) or bool(self._OWN.fullmatch(str(key)))


_WALL = Metric("time", _wall_seconds)
_EACH_CLIENT = (*CLIENT_PHASES, "total", "update")
_ALL = ("server_setup", *_EACH_CLIENT)


_ENCRYPTING = Metric("time", _encrypting, work="encryption")
_NAMED: dict[str, Metric] = {
    "time": replace(_WALL, compared=_ALL),
    "client_cpu_time": Metric("time", _summed(lambda phase: phase.client_cpu_seconds), compared=_EACH_CLIENT),
    "server_cpu_time": Metric("time", _summed(lambda phase: phase.server_cpu_seconds), server_only=True, compared=_ALL),
    "startup_time": Metric(
        "time", lambda record, _: record.startup.seconds, per_phase=False, compared=("",), work="oprf"
    ),
    "encrypt_time": _timer("encrypt", "encryption"),
    "insert_time": _timer("insert", "filter"),
    # The two parts of the server's setup.
    "read_and_encrypt_time": _ENCRYPTING,
    "build_time": replace(_difference(_WALL, _ENCRYPTING), work="filter"),
    "build_and_send_time": Metric("time", _build_and_send),
    "ot_extension_time": _timer("ot_extension", "oprf"),
    "exchange_time": _timer("exchange", "update"),
    "compress_time": replace(_timer("compress"), server_only=True),
    "decompress_time": _timer("decompress"),
    # The parts of a PIR lookup's setup, which follow each other.
    "server_time": replace(_timer("hints"), server_only=True),
    "client_time": _difference(_WALL, _timer("hints")),
    "server_plus_client_time": replace(_WALL, work="lookup"),
    "preprocess_time": _timer("preprocess"),
    "hint_transfer_time": _difference(_WALL, _timer("hints"), _timer("preprocess")),
    # The online phase without the OPRF, and its parts.
    "lookup_time": _timer("lookup"),
    "lookup_work_time": Metric(
        "time", _summed(lambda p: p.timers.get("query", []), lambda p: p.timers.get("answer", [])), work="lookup"
    ),
    "lookup_transfer_time": _difference(_timer("lookup"), _timer("query"), _timer("answer")),
    "lookup_bytes": _fact("lookup_bytes", "bytes", "lookup"),
    "bytes_per_day": Metric("bytes", _bytes_per_day, server_only=True, work="update"),
    "evicting_insertions": replace(_fact("update_evicting", "count", "update", exact=False), server_only=True),
    "evictions": replace(_fact("update_evictions", "count", "update", exact=False), server_only=True),
    "between_servers": Metric(
        "bytes", _summed(lambda phase: phase.between_servers), exact=True, compared=("server_setup", "total")
    ),
    "to_client": Metric("bytes", _summed(lambda phase: phase.to_client), exact=True, compared=_EACH_CLIENT),
    "to_server": Metric("bytes", _summed(lambda phase: phase.to_server), exact=True, compared=_EACH_CLIENT),
    "bytes": Metric(
        "bytes",
        _summed(lambda phase: phase.to_client, lambda phase: phase.to_server),
        exact=True,
        compared=_EACH_CLIENT,
    ),
    "rounds": Metric("count", _summed(lambda phase: phase.rounds), exact=True, compared=_EACH_CLIENT),
    "and_gates": _fact("and_gates", "count", "oprf"),
    "filter_bytes": _fact("filter_bytes", "bytes", "lookup"),
    "false_positives": Metric("count", lambda record, _: record.false_positives, per_phase=False, work="run"),
    "client_storage": Metric(
        "bytes", lambda record, _: record.client_storage, per_phase=False, exact=True, compared=("",)
    ),
    "client_memory": Metric(
        "bytes", lambda record, _: record.client.peak_memory, per_phase=False, compared=("",), work="run"
    ),
    "server_memory": Metric(
        "bytes",
        lambda record, _: record.server.peak_memory,
        per_phase=False,
        server_only=True,
        compared=("",),
        work="run",
    ),
    "oprf_storage": Metric("bytes", _oprf_storage, per_phase=False, exact=True, work="oprf"),
    # Of a load.
    "discoveries_per_second": _of_load("count", "discoveries", per="seconds"),
    "contacts_per_core_second": _of_load("count", "contacts", per="server_cpu_seconds"),
    "evaluated_per_core_second": _of_load("count", "evaluated", per="server_cpu_seconds"),
    "discovery_cpu_time": _of_load("time", "server_cpu_seconds", per="discoveries", work="phases"),
    "discovery_download": _of_load("bytes", "to_client", per="discoveries"),
    "p50_latency": _of_load("time", "p50_latency"),
    "p99_latency": _of_load("time", "p99_latency"),
    "errors": _of_load("count", "errors"),
    "most_connections": _of_load("count", "most_connections"),
    # No record holds it: a cell works it out from other cells.
    "formula": Metric("count", lambda *_: [], per_phase=False, work="run"),
}
METRICS = _Metrics(_NAMED)
