"""What a sample will take, from the party's estimates and brief calibration runs. No result depends on it."""

import math
import statistics
import time
from collections.abc import Iterable
from dataclasses import dataclass

from upsi_bench.measure.resources import why_cannot_run
from upsi_bench.measure.series import SAMPLE_FAILURES
from upsi_bench.model.case import Case
from upsi_bench.model.metrics import PHASES
from upsi_bench.parties.backend import Backend, CheckedCase, SampleRequest
from upsi_bench.parties.sample import Sample
from upsi_bench.testbed.testbed import Testbed

# The sizes of the calibration runs. The larger server set is as large as the time allows.
_SMALL_SERVER = 1 << 6
_LARGE_CLIENT = 128
# The seconds and the most items of that run, in a brief calibration and in a thorough one.
_BRIEF, _THOROUGH = (0.15, 1 << 20), (2.0, 1 << 22)
# Loading a cached database, with its checksum, and storing it.
_DISK_BYTES_PER_SECOND = 4e8
# A calibration's filter fits the caches. Filling a larger one takes so many times as long on top, but the misses add no
# more than so many seconds for each item.
_CACHE_BYTES, _SLOWDOWN_BEYOND_CACHES, _MOST_MISSES_SECONDS = 32 << 20, 1.5, 1e-7

# Rough seconds for each item of the server and of the client. They serve where there is no calibration: at the
# smoke scale, and for shards, since every machine must arrive at the same split.
_ITEM_SECONDS = {
    "gc-aes": (3e-8, 5e-4),
    "gc-lowmc": (1e-7, 2e-4),
    "ecc-nr": (7e-6, 2e-4),
    "nr": (1e-4, 5e-4),
    "rsa": (7e-4, 8e-4),
    "dh": (7e-4, 7e-4),
    "ecc-dh": (1e-3, 1e-3),
    "ecc-dh-oprf": (6e-5, 2e-4),
    "naive-hash": (1e-7, 1e-6),
    "apsi": (7e-5, 3e-4),
    "fhe-psi": (8e-5, 1e-3),
}
_UNKNOWN_ITEM_SECONDS = (1e-5, 5e-4)
_SAMPLE_SECONDS = 0.1


def rough_seconds(checked: CheckedCase) -> float:
    """For one sample, on any machine."""
    case = checked.case
    per_server_item, per_client_item = _ITEM_SECONDS.get(case.protocol, _UNKNOWN_ITEM_SECONDS)
    # Padding draws tags instead of encrypting, which costs about what AES does.
    build = case.server_size * (_ITEM_SECONDS["gc-aes"][0] if case.padded else per_server_item)
    return (
        _SAMPLE_SECONDS + build + _for_all(checked, max(per_client_item * case.client_size, checked.transfer_seconds))
    )


def _for_all(checked: CheckedCase, seconds: float) -> float:
    """Given one discovery's seconds. A load prepares its returning clients, and then lets every discovery end."""
    if not (load := checked.case.load):
        return seconds
    size = checked.info.load
    return size.stored * seconds + max(load.seconds, size.at_once * seconds)


@dataclass(frozen=True)
class Speeds:
    """One protocol on one thread and no link, in seconds."""

    fixed: float
    build_per_server_item: float
    # What the client's phases take for each of the server's items.
    serve_per_server_item: float
    per_client_item: float
    round_trips: int
    round_trips_per_client_item: float


@dataclass(frozen=True)
class SampleCost:
    """In seconds."""

    # Of a sample that has its database, and of building that.
    run: float
    build: float
    # Of taking the database from the cache instead; as `build` if no cache may hold it.
    load: float

    def of(self, samples: int) -> float:
        """The first builds the database."""
        return samples and self.run + self.build + (samples - 1) * (self.run + self.load)


class Costs:
    def __init__(self, testbed: Testbed, important: Iterable[CheckedCase] = ()) -> None:
        """The protocols of the `important` cases get a thorough calibration."""
        self._testbed = testbed
        self._thorough = {_calibration_case(checked).key for checked in important}
        self._cores = testbed.server.describe().cores
        self._obstacles: dict[str, str | None] = {}
        # The reason, where the calibration failed.
        self._speeds: dict[str, Speeds | str] = {}
        # For each kind of case, its largest run so far: that run's modelled seconds, and its real ones over those.
        self._corrections: dict[str, tuple[float, float]] = {}

    def of(self, checked: CheckedCase) -> SampleCost | str:
        """Or the reason why the case cannot run."""
        if isinstance(modelled := self._modelled(checked), str):
            return modelled
        _, factor = self._corrections.get(_kind(checked), (0, 1))
        return SampleCost(modelled.run * factor, modelled.build * factor, modelled.load * factor)

    def observe(self, checked: CheckedCase, samples: int, seconds: float) -> None:
        """Corrects the model for the cases that differ from this one only in their sizes."""
        if samples and seconds and not isinstance(modelled := self._modelled(checked), str):
            guess = modelled.of(samples)
            if guess / samples >= self._corrections.get(_kind(checked), (0, 1))[0]:
                # A short run shows mostly what starting one takes, and little of what a long one will.
                self._corrections[_kind(checked)] = (guess / samples, (seconds + samples) / (guess + samples))

    def _modelled(self, checked: CheckedCase) -> SampleCost | str:
        if (key := checked.case.key) not in self._obstacles:
            self._obstacles[key] = why_cannot_run(checked, self._testbed)
        if reason := self._obstacles[key]:
            return reason
        model = _calibration_case(checked)
        if model.key not in self._speeds:
            try:
                limits = _THOROUGH if model.key in self._thorough else _BRIEF
                self._speeds[model.key] = _calibrate(model, checked.backend, self._testbed, *limits)
            except SAMPLE_FAILURES as error:
                self._speeds[model.key] = f"its calibration failed: {error}"
        if isinstance(speeds := self._speeds[model.key], str):
            return speeds

        case = checked.case
        threads = min(case.server_threads, self._cores)
        build = speeds.build_per_server_item * case.server_size / threads
        if checked.info.estimate.database_bytes > _CACHE_BYTES:
            build += min(_SLOWDOWN_BEYOND_CACHES * build, _MOST_MISSES_SECONDS * case.server_size)
        # Precomputation counts as if it were used, and an update as the same number of items in a database.
        items = max(case.client_size, int(checked.info.parameters.get("psi.precomputed", 0)))
        work = speeds.serve_per_server_item * (case.server_size + checked.updates) / threads
        work += speeds.per_client_item * items + speeds.build_per_server_item * checked.updates
        round_trips = speeds.round_trips + speeds.round_trips_per_client_item * items
        latency = round_trips * checked.link.rtt_ms / 1000 if checked.link else 0
        shorter, longer = sorted([work, checked.transfer_seconds])
        from_disk = checked.info.estimate.database_bytes / _DISK_BYTES_PER_SECOND
        run = speeds.fixed + _for_all(checked, longer + shorter / 2) + latency
        return SampleCost(run, build, build if checked.times_server_setup else from_disk)


def _calibrate(case: Case, backend: Backend, testbed: Testbed, most_seconds: float, most_items: int) -> Speeds:
    overheads = []

    def seconds(sample: Sample, *names: str) -> float:
        phases = {"server_setup": sample.server_setup, **sample.phases}
        return sum(phase.seconds or 0 for name in names if (phase := phases.get(name)))

    def run(server_size: int, client_size: int) -> Sample:
        sized = case.model_copy(update={"server_size": server_size, "client_size": client_size})
        request = SampleRequest(CheckedCase.of(sized, backend, {}), testbed, testbed.links.open(None))
        started = time.monotonic()
        sample = backend.sample(request)
        overheads.append(time.monotonic() - started - seconds(sample, *PHASES))
        return sample

    def rounds(sample: Sample) -> int:
        return sum(phase.rounds for phase in sample.phases.values())

    small = run(_SMALL_SERVER, 1)
    # So few items mostly show what does not grow, so the size rises until the growth shows.
    size, large = _SMALL_SERVER, small
    while size < most_items and (spent := seconds(large, "server_setup", "setup")) < most_seconds / 4:
        # A power of two, since some tables are padded to one.
        size = min(size << int(math.log2(most_seconds / max(spent, 1e-6))), most_items)
        large = run(size, 1)
    if large is small:
        large = run(size := 4 * size, 1)
    many = run(_SMALL_SERVER, _LARGE_CLIENT)

    def growth(sample: Sample, *names: str) -> float:
        return max(seconds(sample, *names) - seconds(small, *names), 0)

    return Speeds(
        # The first run may have had to start a container.
        fixed=max(statistics.median(overheads), 0) + seconds(small, *PHASES),
        build_per_server_item=max(growth(large, "server_setup"), seconds(large, "server_setup") / 4) / size,
        serve_per_server_item=growth(large, "setup", "online") / size,
        per_client_item=growth(many, "base", "online") / _LARGE_CLIENT,
        # The connection and its handshake take two.
        round_trips=2 + rounds(small),
        round_trips_per_client_item=max(rounds(many) - rounds(small), 0) / _LARGE_CLIENT,
    )


def _kind(checked: CheckedCase) -> str:
    return checked.case.model_copy(update={"server_size": 0, "client_size": 0}).key


def _calibration_case(checked: CheckedCase) -> Case:
    """The case without its sizes, link and threads, or the settings that may suit one size only."""
    info = checked.info
    settings = {
        name: value
        for name, value in info.parameters.items()
        if name.startswith(("oprf.", "ot.")) or (name.startswith("lookup.") and isinstance(value, float))
    }
    return Case(
        protocol=info.protocol,
        filter=info.filter,
        lookup=info.lookup,
        ot=info.ot,
        settings=settings,
        padded=checked.case.padded,
        server_size=0,
        client_size=0,
    )
