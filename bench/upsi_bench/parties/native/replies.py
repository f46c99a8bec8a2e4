"""The JSON that upsi-party answers with. docs/reference/party.md has the order of the commands.

A night steers older commits too, so a key that a release has added needs a default.
"""

from collections.abc import Sequence
from typing import Self

from pydantic import BaseModel, ValidationError

from upsi_bench.parties.parts import Part
from upsi_devices.health import CoreUse, Load
from upsi_devices.pipe import Message, PipeError


class Reply(BaseModel, defer_build=True):
    @classmethod
    def parse(cls, message: Message) -> Self:
        try:
            return cls.model_validate(message)
        except ValidationError as error:
            problem = error.errors()[0]
            key = ".".join(map(str, problem["loc"]))
            raise PipeError(f"upsi-party's {message.get('event')!r} is malformed: {key}: {problem['msg']}") from None


class Listing(Reply):
    # The compiler, its flags, and the version of each library.
    build: dict[str, str]
    code_path: str
    parts: list[Part]
    # Whether it has the roles "serve" and "load".
    takes_load: bool = False


class Ready(Reply):
    size: int
    ingest_seconds: float = 0
    startup_seconds: float = 0
    # Of a server.
    port: int = 0
    key_per_client: bool = False


class CoreReport(Reply):
    """Part of a pong, and of the result of a micro benchmark."""

    # Where the party was when its last timed work ended.
    last_core: int | None = None
    warm_up: Load | None = None


def core_use(before: Sequence[CoreReport], after: Sequence[CoreReport]) -> CoreUse:
    """From the reports before and after each piece of timed work."""
    loads = [report.warm_up for report in before if report.warm_up]
    ends = [report.last_core for report in after if report.last_core is not None]
    return CoreUse(loads, sorted({*(load.core for load in loads), *ends}))


class Counts(Reply):
    sent: int
    received: int
    # Half the number of unbroken runs of sending or receiving, rounded up. A client counts both servers together.
    rounds: int


class Done(Counts):
    """One command, with its times on the party's own clock."""

    started: float
    ended: float
    cpu_seconds: float
    between_servers: int
    timers: dict[str, float]
    # Whether the party has been stopped since it started.
    stopped: bool = False
    # Of `stream`.
    phases: dict[str, Counts] = {}
    # Of `server_setup` without stored state, if the server holds the filter.
    false_positive_rate: float | None = None
    # Of `store`.
    bytes: int = 0

    @property
    def seconds(self) -> float:
        return self.ended - self.started


class FilterCheck(Reply):
    """An upper bound on a filter's false-positive rate, and the hits among lookups of random values."""

    rate: float
    lookups: int
    hits: int


class Result(Reply):
    """The answer to `finish`. A second server gives only its peak resident set."""

    peak_memory: int
    # Counts such as and_gates and filter_bytes; with regions, NAME.filter_bytes and so on.
    facts: dict[str, float] = {}
    # SHA-256 of the PRF values of the client's items, from the client and from a server with a synthetic set.
    outputs_digest: str = ""
    # From the filter's holder, at the end of the run.
    false_positive_rate: float | None = None
    filter: FilterCheck | None = None
    filter_before_update: FilterCheck | None = None
    # From the client: the positions that it found, and the record's client_storage.
    matches: list[int] = []
    matches_after_update: list[int] | None = None
    storage: int = 0
    # The client's key in hex, if its values depend on one, as in dh.
    witness: str = ""
    # In hex, from a server with a set file, for the role "verify".
    key: str = ""


class Serving(Reply):
    """The role "serve" is ready."""

    port: int
    certificate: str
    protocol: str
    size: int = 0
    false_positive_rate: float = 0
    filter: FilterCheck | None = None

    @property
    def built_rate(self) -> float:
        return self.filter.rate if self.filter else self.false_positive_rate


class Stats(Reply):
    cpu_seconds: float
    peak_memory: int
    connections: int


class Answers(Reply):
    """Lookups of members and the missed among them; distinct strangers and the false positives among them."""

    members: int
    missed: int
    strangers: int
    false_positives: int


class LoadDone(Reply):
    seconds: float
    discoveries: int
    returning: int
    evaluated: int
    sent: int
    received: int
    errors: dict[str, int]
    first_error: str
    mean_latency: float
    p50_latency: float
    p99_latency: float
    p99_delay: float
    own_seconds: float
    seconds_without_core: float
    generator_cpu_seconds: float
    most_connections: int
    mean_connections: float
    peak_memory: int
    answers: Answers
