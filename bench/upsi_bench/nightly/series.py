"""A series is one case under one build. It takes a sample at a time, each from fresh processes, into a record."""

import re
from abc import ABC, abstractmethod
from datetime import UTC, datetime
from typing import Annotated, Literal

from pydantic import BaseModel, Field, ValidationError

from upsi_bench.case import Case
from upsi_bench.errors import RunError
from upsi_bench.nightly.stations import Station
from upsi_bench.nightly.suite import MICRO
from upsi_bench.record import Link, Record, ThreatModel
from upsi_bench.runner import recording, series
from upsi_bench.runner.guarded import add_condition, take_guarded
from upsi_bench.runner.provenance import column_suffix
from upsi_bench.runner.resolve import resolve
from upsi_devices.target import Placement

# The other benchmarks of upsi-micro take minutes, and are for `make micro`.
_PRIMITIVES = "^[a-z]"
# What Google Benchmark puts behind a name.
_SUFFIX = "/process_time"
# Short, since many processes average a machine's moods better than a few long ones.
_MICRO_SECONDS = 0.01

Positive = Annotated[float, Field(gt=0, allow_inf_nan=False)]


class Series(ABC):
    record: Record

    def __init__(self, station: Station) -> None:
        self._station = station

    def sample(self) -> None:
        """A failure ends up in the record, and ends the series."""
        if self.record.status == "failed":
            return
        self._station.load()
        try:
            self._add_sample()
            self._station.provenance.check_programs_unchanged()
        except recording.SAMPLE_FAILURES as error:
            recording.mark_failed(self.record, self._station.provenance.anonymous(str(error)))
        self._station.testbed.claim()

    @abstractmethod
    def _add_sample(self) -> None: ...


class EndToEnd(Series):
    def __init__(self, station: Station, case: Case) -> None:
        super().__init__(station)
        self._series = series.Series(resolve(case, station.testbed.catalogue), station.testbed, station.provenance)
        self.record = self._series.record

    def _add_sample(self) -> None:
        self._series.sample()


class MicroRun(BaseModel):
    """One entry of Google Benchmark's JSON."""

    cpu_time: Positive
    real_time: Positive
    time_unit: Literal["ns"]
    iterations: Positive
    items_per_second: Positive
    bytes_per_second: Positive


class _Verdict(BaseModel):
    error_message: str | None = None


class _Checked(BaseModel):
    benchmarks: tuple[_Verdict]


class _Timed(BaseModel):
    benchmarks: tuple[MicroRun]


def read_micro_run(output: str) -> MicroRun:
    try:
        if message := _Checked.model_validate_json(output).benchmarks[0].error_message:
            raise RunError(f"the benchmark failed: {message}")
        return _Timed.model_validate_json(output).benchmarks[0]
    except ValidationError as error:
        first = error.errors()[0]
        raise RunError(
            f"the benchmark's output is malformed: {'.'.join(map(str, first['loc']))} {first['msg']}"
        ) from None


def micro_cases(station: Station) -> list[Case]:
    station.load()
    names = _ask(station, "--benchmark_list_tests=true", f"--benchmark_filter={_PRIMITIVES}").split()
    return [Case(protocol=MICRO + name.removesuffix(_SUFFIX), server_size=0, client_size=0) for name in names]


class Micro(Series):
    def __init__(self, station: Station, case: Case) -> None:
        super().__init__(station)
        party = station.provenance.client
        self.record = Record(
            id=re.sub(r"[^\w.]", "-", case.protocol) + column_suffix(party),
            case=case,
            created=datetime.now(UTC).isoformat(timespec="seconds"),
            **case.model_dump(include={"protocol", "filter", "lookup", "ot", "server_size", "client_size", "schedule"}),
            parameters={},
            status="missing",
            flags=["emulated"] * party.emulated,
            verified=False,
            false_positive_rate=0,
            threat_model=ThreatModel(client="none", server="none"),
            link=Link(name="none"),
            shaper=None,
            server=party.model_copy(deep=True),
            client=party.model_copy(deep=True),
            build=station.provenance.build,
        )

    def _add_sample(self) -> None:
        station, record = self._station, self.record
        name = record.protocol.removeprefix(MICRO).replace(".", "[.]")
        arguments = f"--benchmark_filter=^{name}{_SUFFIX}$", f"--benchmark_min_time={_MICRO_SECONDS}"
        output, condition = take_guarded(
            station.testbed, station.provenance, record, lambda _: _ask(station, *arguments), lambda _: None
        )
        run = read_micro_run(output)
        record.status, record.verified = "measured", True
        record.total.seconds.append(run.cpu_time * 1e-9)
        record.facts.setdefault("wall_seconds", []).append(run.real_time * 1e-9)
        for fact in ("items_per_second", "bytes_per_second", "iterations"):
            record.facts.setdefault(fact, []).append(getattr(run, fact))
        add_condition(record, condition)


def _ask(station: Station, *arguments: str) -> str:
    with station.testbed.client.start_party("upsi-micro", Placement(threads=1)) as party:
        return str(party.pipe.ask({"role": "micro", "arguments": arguments})["output"])


def new_series(station: Station, case: Case) -> Series:
    return Micro(station, case) if case.protocol.startswith(MICRO) else EndToEnd(station, case)
