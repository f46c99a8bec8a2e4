"""What a device is: its make, its CPU and its cores."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Core:
    number: int
    # The scheduler's measure of its speed, and its highest clock; 0 where the kernel does not tell.
    capacity: int
    max_mhz: int

    @property
    def speed(self) -> tuple[int, int]:
        return self.capacity, self.max_mhz


@dataclass(frozen=True)
class DeviceFacts:
    model: str
    soc: str
    system: str
    # The instruction sets that it runs, in its own words, the preferred first.
    abis: list[str]
    # Its instructions for cryptography.
    extensions: list[str]
    # Those that a party may use, the fastest first.
    cores: list[Core]
    emulated: bool
    # Tells devices apart without naming them, however each is attached.
    fingerprint: str

    @property
    def little_cores(self) -> list[int]:
        """The slowest kind, where there are several."""
        slowest = self.cores[-1].speed
        return sorted(core.number for core in self.cores if core.speed == slowest != self.cores[0].speed)

    @property
    def big_cores(self) -> list[int]:
        return sorted({core.number for core in self.cores} - set(self.little_cores))

    def fastest(self, count: int) -> list[int]:
        return sorted(core.number for core in self.cores[:count])
