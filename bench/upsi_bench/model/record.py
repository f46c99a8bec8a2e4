"""A record: every sample of one case, with the evidence for it.

Each list holds one entry for each sample. Times are in seconds and sizes in bytes.
"""

from typing import Literal

from pydantic import BaseModel, ConfigDict, Field, NonNegativeFloat, NonNegativeInt, PositiveFloat, PositiveInt

from upsi_bench.model.case import Case, Scale, Schedule, Setting

# To the client, and to the server.
BytesByPhase = dict[str, tuple[int, int]]


class Model(BaseModel):
    model_config = ConfigDict(extra="allow", allow_inf_nan=False, serialize_by_alias=True, defer_build=True)


class Phase(Model):
    # Wall time.
    seconds: list[NonNegativeFloat] = []
    # Summed over threads and servers.
    client_cpu_seconds: list[NonNegativeFloat] = []
    server_cpu_seconds: list[NonNegativeFloat] = []
    # With framing.
    to_client: list[NonNegativeInt] = []
    to_server: list[NonNegativeInt] = []
    between_servers: list[NonNegativeInt] = []
    # Round trips, as the client sees them.
    rounds: list[NonNegativeInt] = []
    # Named parts of the phase; if both parties have one, the longer. An OPRF's server_setup has "read", "encrypt" and
    # "insert". Without stored state, update has "encrypt", "insert" and "exchange".
    timers: dict[str, list[NonNegativeFloat]] = {}
    # The same bytes as the shaper counted them; empty on a link without one.
    link_to_client: list[NonNegativeInt] = []
    link_to_server: list[NonNegativeInt] = []
    # No earlier phase had sent anything, so TCP was still in slow start.
    fresh_connection: list[bool] = []


class Seconds(Model):
    seconds: list[NonNegativeFloat] = []


class Storage(Model):
    """What one party's stored state cost, outside the phases."""

    load_seconds: list[NonNegativeFloat] = []
    store_seconds: list[NonNegativeFloat] = []
    bytes: list[NonNegativeInt] = []


class UnderLoad(Model):
    """What a load gave. The counts, bytes and latencies are those of the discoveries that succeeded."""

    # From the start until the last discovery had ended.
    seconds: list[PositiveFloat] = []
    discoveries: list[PositiveInt] = []
    # Those of them that were a returning client's.
    returning: list[NonNegativeInt] = []
    # The contacts for which the OPRF ran.
    evaluated: list[NonNegativeInt] = []
    # The discoveries that failed, by kind.
    errors: list[dict[str, NonNegativeInt]] = []
    # Of all servers, with the work for discoveries that failed.
    server_cpu_seconds: list[PositiveFloat] = []
    generator_cpu_seconds: list[NonNegativeFloat] = []
    p50_latency: list[NonNegativeFloat] = []
    p99_latency: list[NonNegativeFloat] = []
    # Without TLS's own bytes.
    to_client: list[NonNegativeInt] = []
    to_server: list[NonNegativeInt] = []
    # Open at once to the first server.
    most_connections: list[NonNegativeInt] = []
    mean_connections: list[NonNegativeFloat] = []
    # The distinct contacts that the server lacks, among which `false_positives` were counted.
    strangers: list[NonNegativeInt] = []
    # How the generator held the load back; empty if it did not.
    generator_limit: list[str] = []


class ThreatModel(Model):
    client: str
    server: str
    # Of the weakest part. None where a party, or the upsi that made the record, did not say.
    post_quantum: bool | None = None
    security_bits: int | None = None
    assumptions: list[str] = []
    caveats: list[str] = []

    @property
    def strength(self) -> str:
        """Such as "128 bits, post-quantum"; empty if nothing was declared."""
        bits = "" if self.security_bits is None else f"{self.security_bits} bits"
        kind = {True: "post-quantum", False: "classical", None: ""}[self.post_quantum]
        return ", ".join(filter(None, [bits, kind]))


class LinkFigures(Model):
    down_mbit: float
    up_mbit: float
    rtt_ms: float
    # As asked; a probe does not measure these.
    jitter_ms: float | None = None
    loss_percent: float | None = None
    # The SHA-256 of the trace for "down" and for "up".
    traces: dict[str, str] = {}


class Link(Model):
    name: str
    asked: LinkFigures | None = None
    probed: LinkFigures | None = None
    # The path before it was shaped.
    unshaped: LinkFigures | None = None
    # The settings of TCP that the probe's "server" and "client" had.
    tcp: dict[str, dict[str, str]] = {}
    note: str = ""


class PartyRecord(Model):
    # "local", "docker", "ssh", "ssh+docker", "qemu", "adb" or "adb+wifi".
    target: str
    threads: int
    cpu: str
    cores: int
    kernel: str
    # Tells machines of the same make apart, without naming them.
    fingerprint: str = ""
    is_phone: bool = False
    # What a phone calls itself, such as "Pixel 2 XL".
    model: str | None = None
    # It ran under an emulator, so its times say nothing about a phone.
    emulated: bool = False
    # Of the party's program, where that is not the one in `build`.
    program_sha256: str | None = None
    code_path: str = ""
    # The digest of the container image.
    image: str | None = None
    # Of a phone: the kind of cores that was asked for, "big", "little" or "none".
    pin: str | None = None
    pinned_cores: list[int] | None = None
    # Of a phone: the cores that the party was on at the start and the end of its timed phases.
    ran_on: list[list[int]] = []
    memory_limit: int | None = None
    # A phone's readings around each sample, and the guards' limits; None is what the phone does not tell.
    #   battery_percent, powered         before the sample
    #   celsius_before, celsius_after    of the battery; cpu_celsius_* are of the hottest CPU sensor
    #   thermal_status, cooling_step     the highest reading, from 0 to 6; the highest step of a CPU's cooling device
    #   mhz_before, mhz_after            the clock after the first and the last warm-up
    #   cap_mhz, nominal_mhz             the lowest cap under load, and that core's top clock
    #   screen_on, retakes               on WiFi only; how often the sample was repeated
    #   min_battery, max_celsius, max_thermal_status    the limits
    health: dict[str, list[float | None]] = {}
    ignored_guards: list[str] = []
    # The guards for which the phone had no reading.
    unknown_guards: list[str] = []
    peak_memory: list[NonNegativeInt] = []

    @property
    def is_oversubscribed(self) -> bool:
        """Whether the party had more threads than cores."""
        return self.threads > (len(self.pinned_cores) if self.pinned_cores else self.cores)


class Build(Model):
    # Covers the binaries and the harness: records with different ids are never mixed.
    id: str
    version: str
    commit: str | None
    compiler: str
    flags: str
    libraries: dict[str, str]
    binary_sha256: dict[str, str]


class External(Model):
    """An external party: what it says that it is, and what it was made of."""

    version: str
    # Of its manifest, its binaries and the files that it names. Records that differ here are never mixed.
    files_sha256: dict[str, str]
    # Of its Python environment, if it has one: the versions, and one hash of all that pip installed.
    packages: dict[str, str] = {}
    packages_sha256: str | None = None


class Planning(Model):
    """What the planner notes of a case."""

    # Counts the commands that began records in the folder. Only records with one number were sampled in turns.
    command: int = 0
    # All that its samples took, with starting the parties and verifying.
    seconds: NonNegativeFloat = 0
    # If not 0, the spread of so many first samples decided how many were taken in all.
    pilot_samples: NonNegativeInt = 0
    # The budget, in seconds, of the last command that had this case in its plan and came to its end.
    finished_budget: NonNegativeFloat = 0
    # The id of the record of which this one is a later copy, to show whether the machine has changed.
    control_of: str = ""
    # By the party's own formula.
    expected_bytes: BytesByPhase = {}


class Record(Model):
    schema_version: Literal[1] = Field(default=1, alias="schema")
    # The file's name in records/, without ".json".
    id: str
    # As requested. Its own_sets and stored mark a user's files and --state, and load has the options of `upsi load`.
    case: Case
    # The last that added to it.
    scale: Scale | None = None
    # The start, in UTC.
    created: str
    # The case with its defaults filled in; None for a part that the protocol lacks.
    protocol: str
    filter: str | None
    lookup: str | None
    ot: str | None
    parameters: dict[str, Setting]
    server_size: int
    client_size: int
    schedule: Schedule
    # "missing" is a case that was not tried because it cannot fit; `note` says why, as it does for "failed".
    # A failed record keeps its good samples.
    status: Literal["measured", "failed", "missing"]
    note: str = ""
    # The notes of failures after which the case was tried again.
    earlier_failures: list[str] = []
    # Those of a cell that apply to a run, and "stored".
    flags: list[str] = []
    # Whether all checks passed.
    verified: bool
    # The items that were found, and the wrong ones among them.
    matches: list[NonNegativeInt] = []
    false_positives: list[NonNegativeInt] = []
    # Of one lookup, as planned.
    false_positive_rate: float
    # An upper bound for the filter that each sample built. Verification tests `false_positives` against these.
    built_false_positive_rates: list[NonNegativeFloat] = []
    # The chance of at least one false positive in a run, if the server has none of the client's items.
    run_false_positive_rate: float | None = None
    total: Seconds = Seconds()
    # Reading the sets.
    ingest: Seconds = Seconds()
    # The slower party's loading of constants, once for each process; it belongs to no phase.
    startup: Seconds = Seconds()
    # How far the difference between the parties' clocks may falsify a phase; 0 where they share one.
    clock_uncertainty: Seconds = Seconds()
    # There is no "server_setup" where the database was padded or may have come from the cache.
    phases: dict[str, Phase] = {}
    # With the schedule "streamed": base, setup and online together. They then have no times of their own.
    stream: Phase | None = None
    # A load has no phases, and its `total` is the mean latency.
    load: UnderLoad | None = None
    facts: dict[str, list[float]] = {}
    # What the client must keep between setup and online.
    client_storage: list[NonNegativeInt] = []
    # For the "server" and the "client", if they keep state between runs.
    state: dict[str, Storage] = {}
    threat_model: ThreatModel
    link: Link
    shaper: str | None
    server: PartyRecord
    # It runs on the first one's target.
    second_server: PartyRecord | None = None
    client: PartyRecord
    build: Build
    external: External | None = None
    # Of the program with the plug-ins, if one of the case's parts comes from a plug-in.
    plugin_sha256: str | None = None
    planning: Planning = Planning()

    @property
    def samples(self) -> int:
        return len(self.total.seconds)
