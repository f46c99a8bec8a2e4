"""What a run will cost, from the party's estimates and brief calibration runs. Nothing here reaches a result."""

import shutil
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from upsi_bench.base.sizes import format_bytes, format_duration
from upsi_bench.measure.database_cache import database_key
from upsi_bench.measure.resources import client_storage, why_cannot_run
from upsi_bench.measure.series import SAMPLE_FAILURES
from upsi_bench.model.case import Case
from upsi_bench.parties.backend import Backend, CheckedCase, SampleRequest
from upsi_bench.parties.sample import Sample
from upsi_bench.testbed.testbed import Testbed

# The sizes of the two calibration runs. The second run's server set is as large as the time allows.
_SMALL_SERVER, _LARGE_SERVER = 1 << 8, 1 << 20
_LARGE_CLIENT = 128
_CALIBRATION_SECONDS = 0.3


@dataclass(frozen=True)
class Speeds:
    """One protocol on one thread and no link, in seconds."""

    fixed: float
    build_per_server_item: float
    send_per_server_item: float
    per_client_item: float
    round_trips: int

    def sample_seconds(self, checked: CheckedCase, builds_database: bool, cores: int) -> float:
        case = checked.case
        build = self.build_per_server_item * case.server_size / min(case.server_threads, cores)
        # Precomputation counts as if it were used, and an update as the same number of items in a database.
        items = max(case.client_size, int(checked.info.parameters.get("psi.precomputed", 0)))
        work = self.send_per_server_item * (case.server_size + checked.updates) + self.per_client_item * items
        work += self.build_per_server_item * checked.updates
        latency = self.round_trips * checked.link.rtt_ms / 1000 if checked.link else 0
        return self.fixed + (build if builds_database else 0) + max(work, checked.transfer_seconds) + latency


def calibrate(case: Case, backend: Backend, testbed: Testbed) -> Speeds:
    def run(server_size: int, client_size: int) -> Sample:
        sized = case.model_copy(update={"server_size": server_size, "client_size": client_size})
        return backend.sample(SampleRequest(CheckedCase.of(sized, backend, {}), testbed, testbed.links.open(None)))

    def seconds(sample: Sample, *names: str) -> float:
        phases = {"server_setup": sample.server_setup, **sample.phases}
        return sum(phase.seconds or 0 for name in names if (phase := phases[name]))

    small = run(_SMALL_SERVER, 1)
    affordable = int(_SMALL_SERVER * _CALIBRATION_SECONDS / seconds(small, "server_setup"))
    size = min(max(affordable, 4 * _SMALL_SERVER), _LARGE_SERVER)
    large = run(size, _LARGE_CLIENT)
    (small_build, small_query), (large_build, large_query) = (
        (seconds(sample, "server_setup"), seconds(sample, "base", "online")) for sample in (small, large)
    )
    startup = sum(party.ingest_seconds + (party.startup_seconds or 0) for party in (small.server, small.client))
    return Speeds(
        fixed=startup + small_build + small_query,
        build_per_server_item=max(large_build - small_build, large_build / 4) / size,
        send_per_server_item=seconds(large, "setup") / size,
        per_client_item=max(large_query - small_query, 0) / _LARGE_CLIENT,
        round_trips=sum(phase.rounds for phase in large.phases.values()),
    )


@dataclass(frozen=True)
class CaseEstimate:
    case: str
    # One entry for each sample still to take; none if the case cannot fit or its calibration failed.
    sample_seconds: list[float]
    memory_bytes: int
    note: str


@dataclass(frozen=True)
class PhoneEstimate:
    """The most that a case which fits needs on the phone."""

    memory_bytes: int
    free_memory_bytes: int
    storage_bytes: int
    free_storage_bytes: int

    def summary(self) -> str:
        memory = f"{format_bytes(self.memory_bytes)} of memory ({format_bytes(self.free_memory_bytes)} free)"
        storage = f"{format_bytes(self.storage_bytes)} of storage ({format_bytes(self.free_storage_bytes)} free)"
        return f" The phone needs {memory} and {storage}."


@dataclass(frozen=True)
class RunEstimate:
    cases: list[CaseEstimate]
    seconds: float
    memory_bytes: int
    free_memory_bytes: int
    disk_bytes: int
    free_disk_bytes: int
    phone: PhoneEstimate | None = None

    def summary(self) -> str:
        left_out = sum(bool(case.note) for case in self.cases)
        return (
            f"Estimate: {format_duration(self.seconds)}, "
            f"{format_bytes(self.memory_bytes)} of memory ({format_bytes(self.free_memory_bytes)} free), "
            f"{format_bytes(self.disk_bytes)} of disk ({format_bytes(self.free_disk_bytes)} free)"
            + (f", without {left_out} of {len(self.cases)} cases, which cannot run." if left_out else ".")
            + (self.phone.summary() if self.phone else "")
        )


@dataclass(frozen=True)
class FarmEstimate:
    phones: dict[str, RunEstimate]
    # The phones of a lane take turns, and the lanes run side by side.
    lanes: list[list[str]]
    seconds: float


def estimate(work: Sequence[tuple[CheckedCase, int]], testbed: Testbed, out: Path | None) -> RunEstimate:
    """`work` holds each case with its number of samples, in the order of running. Without `out` there is no cache."""
    cores = testbed.server.describe().cores
    speeds: dict[str, Speeds] = {}
    built: set[str] = set()
    cached_bytes: dict[str, int] = {}
    cases = []
    for checked, samples in work:
        seconds = []
        note = why_cannot_run(checked, testbed) or ""
        model = _calibration_case(checked)
        if not note and model.key not in speeds:
            try:
                speeds[model.key] = calibrate(model, checked.backend, testbed)
            except SAMPLE_FAILURES as error:
                note = f"its calibration failed: {error}"
        database = database_key(checked)
        for _ in range(0 if note else samples):
            loads = out is not None and database in built and not checked.times_server_setup
            seconds.append(speeds[model.key].sample_seconds(checked, not loads, cores))
            built.add(database)
            if loads:
                cached_bytes[database] = checked.info.estimate.database_bytes
        cases.append(CaseEstimate(checked.describe(), seconds, checked.memory_bytes, note))

    return RunEstimate(
        cases=cases,
        seconds=sum(sum(case.sample_seconds) for case in cases),
        memory_bytes=max((case.memory_bytes for case in cases if not case.note), default=0),
        free_memory_bytes=testbed.server.free_memory(),
        disk_bytes=sum(cached_bytes.values()) + sum(checked.state_bytes for checked, _ in work),
        free_disk_bytes=_free_disk(testbed, (out or Path()).absolute()),
        phone=_on_phone(testbed, [checked for (checked, _), case in zip(work, cases, strict=True) if not case.note]),
    )


def _on_phone(testbed: Testbed, fitting: list[CheckedCase]) -> PhoneEstimate | None:
    if not testbed.device:
        return None
    phone = testbed.device.target
    memory = max((checked.info.estimate.client_memory for checked in fitting), default=0)
    storage = max(map(client_storage, fitting), default=0)
    return PhoneEstimate(memory, phone.free_memory(), storage, phone.free_storage())


def _free_disk(testbed: Testbed, folder: Path) -> int:
    """Where the databases would be kept."""
    if scratch := testbed.server.scratch:
        return scratch.free_disk()
    return shutil.disk_usage(next(path for path in (folder, *folder.parents) if path.exists())).free


def _calibration_case(checked: CheckedCase) -> Case:
    """The case without its sizes, link and threads, or the filter's settings, which may suit one size only."""
    info = checked.info
    return Case(
        protocol=info.protocol,
        filter=info.filter,
        lookup=info.lookup,
        ot=info.ot,
        settings={name: value for name, value in info.parameters.items() if name.startswith(("oprf.", "ot."))},
        padded=checked.case.padded,
        server_size=0,
        client_size=0,
    )
