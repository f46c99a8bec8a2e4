"""Waits until a device is fit to be measured, and tells whether it stayed fit."""

import math
import sys
import threading
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass

from upsi_devices.attached import DeviceError, DeviceTarget
from upsi_devices.health import Health, Limits
from upsi_devices.target import TargetAbsent

_POLL_SECONDS = 1.0
# A reading costs the phone some work, so they are rare during a sample.
_WATCH_SECONDS = 10.0
# How long a phone may cool or charge while another waits for its server.
_YIELD_AFTER_SECONDS = 60.0


class DeviceAway(TargetAbsent):
    """The phone cannot go on. Unless `final`, another phone takes its turn, and it may be tried again."""

    def __init__(self, message: str, final: bool) -> None:
        super().__init__(message)
        self.final = final


@dataclass(frozen=True)
class Condition:
    """A device's condition during one sample."""

    # What a guard that is in force saw; the sample should be taken again.
    throttling: str | None
    # A guard would have objected, had it not been overridden.
    overridden: bool
    ignored: frozenset[str]
    figures: dict[str, float | None]


class Guard:
    def __init__(self, target: DeviceTarget, name: str, limits: Limits) -> None:
        self.target, self.name, self.limits = target, name, limits
        # Whether another phone could use the time that this one takes to recover.
        self.others_wait: Callable[[], bool] = lambda: False
        # Ends a wait or a sample from another thread, as Ctrl-C does in the main one.
        self.stop = threading.Event()
        self._prepared = True
        # Some phones never allow a core its nominal clock, so the measure is the most that this one has allowed.
        self._best_caps: dict[int, int] = {}
        # For each kind of trouble since the device was last fit: its best reading so far.
        self._progress: dict[str, float] = {}
        self._improved_at = 0.0
        self._said = ""
        self._warned = False

    def diagnose(self, error: Exception) -> str | None:
        """What happened to the phone, or None if the error has another cause."""
        fault = self.target.fault() or (str(error) if isinstance(error, DeviceError) else None)
        self._prepared = not fault
        return fault

    def require_preparation(self) -> None:
        """Has the target prepared again before its next use."""
        self._prepared = False

    def await_return(self) -> None:
        """Waits until the phone answers and has room. Raises DeviceAway."""
        if not self._prepared:
            self._await(cores=None)

    def begin(self, threads: int) -> "Watch":
        """Waits until the phone is also cool and charged. Raises DeviceAway."""
        cores = self.target.facts.fastest(threads)
        health = self._await(cores)
        for core in self.target.facts.cores[:threads]:
            if not self._warned and (cap := health.cap_mhz.get(core.number, math.inf)) < core.max_mhz:
                self._warned = True
                held = f"{self.name} allows core {core.number} only {cap} of its {core.max_mhz} MHz"
                print(f"Warning: {held}. Is its battery saver on?", file=sys.stderr, flush=True)
        return Watch(self, cores, health)

    def note_caps(self, health: Health) -> None:
        for core, cap in health.cap_mhz.items():
            self._best_caps[core] = max(cap, self._best_caps.get(core, 0))

    def objections(self, health: Health, cores: Sequence[int]) -> dict[str, str]:
        """The objection of each guard, overridden or not."""
        found, limits = {}, self.limits
        if health.battery_percent is not None and health.battery_percent < limits.min_battery:
            found["battery"] = f"its battery is at {health.battery_percent:.0f}%, under {limits.min_battery:g}%" + (
                "" if health.powered else ", and it is not charging"
            )
        if health.celsius is not None and health.celsius > limits.max_celsius:
            found["temperature"] = f"it is at {health.celsius:g} °C, over {limits.max_celsius:g} °C"
        self.note_caps(health)
        for core, cap in health.cap_mhz.items():
            if core in cores and cap < self._best_caps[core]:
                found["throttling"] = f"core {core} is held to {cap} of {self._best_caps[core]} MHz"
        if offline := [core for core in cores if health.online and core not in health.online]:
            found["throttling"] = f"core {offline[0]} is switched off"
        if health.thermal_status:
            found["throttling"] = f"its thermal status is {health.thermal_status}"
        return found

    def _await(self, cores: Sequence[int] | None) -> Health:
        began = time.monotonic()
        while True:
            try:
                if not self._prepared:
                    self.target.prepare()
                    self._prepared = True
                health = self.target.health()
            except DeviceError as error:
                self._prepared = False
                self._wait("absence", str(error), progress=0, may_yield=True)
                continue
            objections = self.objections(health, cores) if cores else {}
            if not (guard := next((name for name in objections if name not in self.limits.ignored), None)):
                self._progress, self._said = {}, ""
                return health
            progress = (health.battery_percent or 0) if guard == "battery" else -(health.celsius or 0)
            trouble = f"{objections[guard]} (--ignore-guard {guard} measures it as it is, flagged throttled)"
            self._wait(guard, trouble, progress, time.monotonic() - began > _YIELD_AFTER_SECONDS)

    def _wait(self, kind: str, trouble: str, progress: float, may_yield: bool) -> None:
        """The time-out restarts whenever the reading improves."""
        if progress > self._progress.get(kind, -math.inf):
            self._progress[kind], self._improved_at = progress, time.monotonic()
        elif time.monotonic() - self._improved_at > self.limits.patience_seconds:
            raise DeviceAway(f"gave up on the phone after {self.limits.patience_seconds:g} s: {trouble}", final=True)
        if kind != self._said:
            self._said = kind
            print(f"Waiting for {self.name}: {trouble}.", file=sys.stderr, flush=True)
        if self.stop.wait(_POLL_SECONDS):
            raise KeyboardInterrupt
        if may_yield and self.others_wait():
            raise DeviceAway(trouble, final=False)


class Watch:
    """The readings of one sample."""

    def __init__(self, guard: Guard, cores: Sequence[int], before: Health) -> None:
        self._guard, self._cores = guard, cores
        self._readings = [before]
        self._read_at = time.monotonic()

    def tick(self) -> None:
        """To be called often during the sample. Raises DeviceError at a fault of the phone."""
        if self._guard.stop.is_set():
            raise KeyboardInterrupt
        if time.monotonic() - self._read_at > _WATCH_SECONDS:
            self._read()

    def end(self) -> Condition:
        """Raises DeviceError at a fault of the phone, in which case the sample does not count."""
        self._read()
        guard, before, after = self._guard, self._readings[0], self._readings[-1]
        throttling = [guard.objections(reading, self._cores).get("throttling") for reading in self._readings]
        seen = next(filter(None, throttling), None)
        objections = {*guard.objections(before, self._cores), *(["throttling"] if seen else [])}
        statuses = [each.thermal_status for each in self._readings if each.thermal_status is not None]
        figures = {
            "battery_percent": before.battery_percent,
            "powered": float(before.powered),
            "celsius_before": before.celsius,
            "celsius_after": after.celsius,
            "cpu_celsius_before": before.cpu_celsius,
            "cpu_celsius_after": after.cpu_celsius,
            "thermal_status": max(statuses, default=None),
            "mhz_before": self._lowest([before.mhz]),
            "mhz_after": self._lowest([after.mhz]),
            "cap_mhz": self._lowest([each.cap_mhz for each in self._readings]),
            "nominal_mhz": self._lowest([{core.number: core.max_mhz for core in guard.target.facts.cores}]) or None,
            "min_battery": guard.limits.min_battery,
            "max_celsius": guard.limits.max_celsius,
        }
        ignored = guard.limits.ignored
        return Condition(None if "throttling" in ignored else seen, bool(objections & ignored), ignored, figures)

    def _read(self) -> None:
        self._readings.append(self._guard.target.health())
        self._read_at = time.monotonic()
        # A higher cap now shows that an earlier reading was a throttled one.
        self._guard.note_caps(self._readings[-1])

    def _lowest(self, clocks: Sequence[dict[int, int]]) -> int | None:
        return min((each[core] for each in clocks for core in self._cores if core in each), default=None)
