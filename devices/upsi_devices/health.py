"""The state of a device, and the limits within which it is fit to be measured. An unknown figure is None."""

from dataclasses import dataclass

GUARDS = ("battery", "temperature", "throttling")


@dataclass(frozen=True)
class Health:
    # Changes when the device restarts.
    boot: str
    battery_percent: float | None
    powered: bool
    # The battery's, since every phone has this sensor.
    celsius: float | None
    # The hottest sensor of the CPU.
    cpu_celsius: float | None
    # 0 if the system does not throttle, and higher for stronger throttling.
    thermal_status: int | None
    # A phone may switch cores off, and the kernel then moves a pinned client to any other.
    online: list[int] | None
    # By core: the clock, and the highest that the kernel allows just now.
    mhz: dict[int, int]
    cap_mhz: dict[int, int]
    free_memory: int
    free_storage: int


@dataclass(frozen=True)
class Limits:
    # In per cent. Phones save power below this, and AndroidX Benchmark refuses to measure.
    min_battery: float = 25
    # Of the battery.
    max_celsius: float = 38
    # How long a phone may stay away, or unfit without getting better.
    patience_seconds: float = 600
    # For one call to the device.
    deadline_seconds: float = 30
    # Those of GUARDS that the user has overridden.
    ignored: frozenset[str] = frozenset()
