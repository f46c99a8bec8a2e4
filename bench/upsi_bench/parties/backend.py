"""A backend: a kind of program that plays the parties. upsi-party is one, and each external party is another."""

import re
from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Self

from pydantic import BaseModel

from upsi_bench.base.errors import UsageError
from upsi_bench.inputs.own_sets import OwnSets
from upsi_bench.inputs.regions import Region
from upsi_bench.model.case import Case, Setting
from upsi_bench.model.record import BytesByPhase, External, ThreatModel
from upsi_bench.parties.load_size import LoadSize
from upsi_bench.parties.parts import Part
from upsi_bench.parties.sample import Sample
from upsi_bench.parties.state import State
from upsi_bench.testbed.links import OpenLink
from upsi_bench.testbed.testbed import Testbed
from upsi_devices.target import Target
from upsi_netem.profiles import DIRECTIONS, LinkProfile, parse_link

_ITEM_BYTES = 16

# Is called with a sample's current stage, at least once a second.
OnStage = Callable[[str], None]


class ExpectedBytes(BaseModel, defer_build=True):
    to_client: int = 0
    to_server: int = 0


class ExpectedCost(BaseModel, defer_build=True):
    """Estimates in bytes, for planning. The bytes of the phases also carry a measured count to a larger size."""

    server_memory: int = 0
    second_server_memory: int = 0
    client_memory: int = 0
    database_bytes: int = 0
    phases: dict[str, ExpectedBytes] = {}

    @property
    def kept_bytes(self) -> int:
        """A client keeps what it gets before the online phase."""
        return sum(phase.to_client for name, phase in self.phases.items() if name in ("base", "setup"))

    @property
    def bytes_by_phase(self) -> BytesByPhase:
        return {name: (each.to_client, each.to_server) for name, each in self.phases.items()}


class ProtocolInfo(BaseModel, defer_build=True):
    """A case's protocol with every default filled in."""

    protocol: str
    filter: str | None = None
    lookup: str | None = None
    ot: str | None = None
    servers: int = 1
    # By full name: all parameters, and those of them that the case sets.
    parameters: dict[str, Setting] = {}
    settings: dict[str, Setting] = {}
    threat_model: ThreatModel
    false_positive_rate: float = 0
    regions: list[Region] = []
    estimate: ExpectedCost = ExpectedCost.model_construct()
    # Each sample draws a secret key, so its false positives are independent of those of other samples.
    has_fresh_key: bool = False
    # A dealer gives the correlations free.
    is_ideal: bool = False
    # The server encrypts its set anew for each client.
    key_per_client: bool = False
    # The server's database can be stored and loaded again.
    is_cacheable: bool = False
    # Of a case with a load. The estimates of memory are then for all its clients.
    load: LoadSize = LoadSize(at_once=0, stored=0)


@dataclass(frozen=True)
class CheckedCase:
    """A case that can work, with the backend that runs it."""

    case: Case
    link: LinkProfile | None
    info: ProtocolInfo
    backend: "Backend"

    @classmethod
    def of(cls, case: Case, backend: "Backend", own_links: Mapping[str, LinkProfile]) -> Self:
        """Raises UsageError, with the cause, for a case that cannot work."""
        try:
            link = parse_link(case.link, own_links)
        except ValueError as error:
            raise UsageError(str(error)) from error
        if min(case.server_threads, case.client_threads) < 1:
            raise UsageError("each party needs at least one thread")
        if case.load and not backend.takes_load():
            raise UsageError(f"{case.protocol} has no long-running server, so it cannot be put under load")
        return cls(case, link, backend.check(case), backend)

    def describe(self) -> str:
        return self.case.describe(self.link.describe(self.case.link) if self.link else "")

    @property
    def record_id(self) -> str:
        return re.sub(r"[^\w.]", "-", self.info.protocol) + f"-{self.case.key}"

    @property
    def times_server_setup(self) -> bool:
        return not self.info.is_cacheable or (self.case.times_server_setup and not self.case.padded)

    @property
    def updates(self) -> int:
        """Insertions and deletions together."""
        return int(self.info.parameters.get("psi.updates", 0))

    @property
    def deletions(self) -> int:
        return int(self.info.parameters.get("psi.deletions", 0))

    @property
    def has_regions(self) -> bool:
        return len(self.info.regions) > 1

    @property
    def memory_bytes(self) -> int:
        """An estimate for all parties together."""
        cost = self.info.estimate
        return cost.server_memory + cost.second_server_memory + cost.client_memory

    @property
    def state_bytes(self) -> int:
        """An estimate of both parties' stored state: two filters, the server's items and the precomputation."""
        cost = self.info.estimate
        if not self.case.stored:
            return self.info.load.stored * cost.kept_bytes
        base = cost.phases["base"]
        return 2 * cost.database_bytes + _ITEM_BYTES * self.case.server_size + base.to_client + base.to_server

    @property
    def transfer_seconds(self) -> float:
        """An estimate of the time for which the link is busy."""
        if not self.link:
            return 0.0
        return sum(
            self.link.floor_seconds(each.to_client, each.to_server) for each in self.info.estimate.phases.values()
        )

    @property
    def outage_seconds(self) -> float:
        """How much longer than `transfer_seconds` a trace may hold a message up.

        A trace has its mean rate over each whole period. TCP's back-off may double a wait.
        """
        traces = [self.link.trace(way) for way in DIRECTIONS] if self.link else []
        return sum(2 * trace.times_ms[-1] / 1000 for trace in traces if trace)


@dataclass(frozen=True)
class DatabaseFiles:
    """Paths on the server's target. Without either, the database is built and not kept."""

    load: Path | None = None
    store: Path | None = None


@dataclass(frozen=True)
class SampleRequest:
    checked: CheckedCase
    testbed: Testbed
    link: OpenLink
    # None for synthetic sets.
    sets: OwnSets | None = None
    database: DatabaseFiles = DatabaseFiles()
    state: State | None = None
    # The sample's number in its record, which picks the unshared synthetic items.
    number: int = 0
    on_stage: OnStage = lambda _: None


class Backend(ABC):
    @abstractmethod
    def check(self, case: Case) -> ProtocolInfo:
        """Raises UsageError, with the cause, for a case that cannot work. It starts no server."""

    @abstractmethod
    def sample(self, request: SampleRequest) -> Sample:
        """Raises PipeError if a party or the shaper fails, dies or stalls. No process outlives the call."""

    def parts(self) -> list[Part]:
        """All parts that the backend offers."""
        return []

    def parts_of(self, case: Case) -> list[Part]:
        """The parts whose parameters the case may set, the protocol's first."""
        return []

    def takes_load(self) -> bool:
        """Whether it can run cases that have a load."""
        return False

    def server_on(self, testbed: Testbed) -> Target:
        return testbed.server

    def obstacle(self, testbed: Testbed) -> str | None:
        """Why the testbed's targets cannot run these parties."""
        return None

    def prepare(self) -> str | None:
        """Installs what the parties need, or says why that cannot be done."""
        return None

    def identity(self) -> External | None:
        """What a record says of parties that are not part of upsi's own build."""
        return None

    def without_paths(self, text: str) -> str:
        """A party's error message, as it may stand in a record."""
        return text
