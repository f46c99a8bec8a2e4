"""One run of a case, as a backend reports it. Times are in seconds and sizes in bytes."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from upsi_devices.health import CoreUse
from upsi_netem.shaper import Traffic

NO_TRAFFIC = Traffic(0, 0)


@dataclass(frozen=True)
class PhaseSample:
    # None for a phase that overlapped with others. Its CPU times and timers then mean nothing either.
    seconds: float | None
    client_cpu_seconds: float = 0
    # Summed over the servers.
    server_cpu_seconds: float = 0
    # The same bytes as their senders, their receivers and the shaper counted them.
    sent: Traffic = NO_TRAFFIC
    received: Traffic = NO_TRAFFIC
    on_link: Traffic | None = None
    between_servers: int = 0
    rounds: int = 0
    timers: Mapping[str, float] = field(default_factory=dict)


class StateCost(NamedTuple):
    load_seconds: float
    store_seconds: float
    bytes: int


@dataclass(frozen=True)
class PartySample:
    # The number of its distinct items.
    size: int = 0
    ingest_seconds: float = 0
    # None where the harness cannot tell the start-up from the ingest.
    startup_seconds: float | None = None
    peak_memory: int | None = None
    # The limits that the party's target set.
    pinned_cores: list[int] | None = None
    memory_limit: int | None = None
    state: StateCost | None = None
    # Only from a party that was asked to warm up.
    cores: CoreUse = field(default_factory=CoreUse)

    @property
    def got_its_cores(self) -> bool:
        """Whether it was pinned at the start of each phase. A phone may still park those cores while it waits."""
        return self.pinned_cores is not None and all(load.core in self.pinned_cores for load in self.cores.loads)


@dataclass(frozen=True)
class Matches:
    # Indices into the client's set.
    positions: list[int]
    # The false-positive rate of one lookup: by the filter's plan, and of the filter that was actually built.
    planned_rate: float
    built_rate: float


class FalsePositives(NamedTuple):
    found: int
    # The lookups of values that the filter lacks.
    lookups: int
    rate: float


@dataclass(frozen=True)
class LoadSample:
    """The fields that a record keeps are described in UnderLoad."""

    seconds: float
    discoveries: int
    returning: int
    evaluated: int
    errors: Mapping[str, int]
    first_error: str
    server_cpu_seconds: float
    generator_cpu_seconds: float
    p50_latency: float
    p99_latency: float
    traffic: Traffic
    most_connections: int
    mean_connections: float
    generator_limit: str
    # Lookups of contacts that the server has, and those of them that were not found.
    members: int
    missed: int
    # At the rate of the filter that was built, and the rate by its plan.
    false_positives: FalsePositives
    planned_rate: float


@dataclass(frozen=True)
class Sample:
    server: PartySample
    client: PartySample
    # What the client waited for: base, setup and online.
    total_seconds: float
    # None for a benchmark that has no sets, and for a load.
    matches: Matches | None
    # In the order in which they ran.
    phases: Mapping[str, PhaseSample] = field(default_factory=dict)
    server_setup: PhaseSample | None = None
    # Base, setup and online together, where they overlapped.
    stream: PhaseSample | None = None
    second_server: PartySample | None = None
    # After the changes that `psi.updates` asks for, where the client looked its items up a second time.
    matches_after_update: Matches | None = None
    # The client's OPRF outputs differ from those that follow from the server's key.
    has_wrong_outputs: bool = False
    # Among random values that each holder of the filter looked up after the run.
    random_lookups: Sequence[FalsePositives] = ()
    facts: Mapping[str, float] = field(default_factory=dict)
    client_storage: int | None = None
    load: LoadSample | None = None
    # By how much the difference between the parties' clocks may falsify a phase.
    clock_uncertainty: float = 0
    # A party, the shaper or the harness was stopped for a time, so the times may be too long.
    disturbed: bool = False
