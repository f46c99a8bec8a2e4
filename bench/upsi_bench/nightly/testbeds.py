"""Testbeds of several builds at once, on the same hosts and phones."""

from contextlib import ExitStack, closing
from dataclasses import dataclass, replace
from functools import cache, partial

from upsi_bench.measure.device_faults import retry_on_device_fault
from upsi_bench.measure.provenance import Provenance
from upsi_bench.measure.series import Series
from upsi_bench.model.case import Case
from upsi_bench.nightly.builds import Source
from upsi_bench.parties.backend import CheckedCase
from upsi_bench.parties.catalogue import Catalogue
from upsi_bench.parties.micro import MICRO, MicroBackend, micro_cases
from upsi_bench.testbed.devices import take_devices
from upsi_bench.testbed.leases import CoreLeases
from upsi_bench.testbed.options import TestbedOptions
from upsi_bench.testbed.targets import AUTO
from upsi_bench.testbed.testbed import Testbed, open_testbed
from upsi_devices.device import Device


@dataclass(frozen=True)
class TargetPair:
    server: str
    client: str
    device: Device | None = None

    @property
    def is_arm64(self) -> bool:
        return self.device is not None or self.client == "qemu"

    def for_micro(self) -> "TargetPair":
        """A micro benchmark runs on the client. A computer stands as the server too, so that its cores are leased."""
        return self if self.is_arm64 else TargetPair(self.client, self.client)


@dataclass(frozen=True)
class BuildTestbed:
    """One build's party, or its micro benchmarks, on one pair of targets."""

    testbed: Testbed
    catalogue: Catalogue
    provenance: Provenance

    def series(self, case: Case) -> Series:
        backend = MicroBackend() if case.protocol.startswith(MICRO) else self.catalogue.require_backend(case.protocol)
        # Builds see the same outside load only if they run on the same cores.
        return Series(CheckedCase.of(case, backend, {}), self.testbed.on_one_core_each(), self.provenance)

    def micro_cases(self) -> list[Case]:
        return retry_on_device_fault(
            self.testbed.device, "listing benchmarks", partial(micro_cases, self.testbed.client)
        )


class BuildTestbeds:
    """The testbeds and leases last until `stack` is closed."""

    def __init__(self, options: TestbedOptions, stack: ExitStack) -> None:
        self._options, self._stack = options, stack
        # The builds take turns on the same cores, under one lease, which ends after their testbeds.
        self._leases = CoreLeases(stack.enter_context(ExitStack()), options.wait)
        self._open: dict[tuple[Source, str, str, bool], BuildTestbed] = {}

    def pairs(self, source: Source) -> list[TargetPair]:
        """Leases the devices that the client stands for, and gives a pair for each."""
        options = replace(self._options, programs=replace(source.programs, arm64_party=partial(source.micro, True)))
        devices = self._stack.enter_context(take_devices(options, several=True))
        pairs = [TargetPair(options.server, device.name, device) for device in devices]
        return pairs or [TargetPair(options.server, "local" if options.client == AUTO else options.client)]

    def at(self, pair: TargetPair, source: Source, micro: bool) -> BuildTestbed:
        key = (source, pair.server, pair.client, micro)
        if key not in self._open:
            self._open[key] = self._make(pair, source, micro)
        return self._open[key]

    def _make(self, pair: TargetPair, source: Source, micro: bool) -> BuildTestbed:
        programs = source.programs
        if micro:
            benchmarks = cache(partial(source.micro, pair.is_arm64))
            programs = (
                replace(programs, arm64_party=benchmarks) if pair.is_arm64 else replace(programs, party=benchmarks)
            )
        options = replace(self._options, server=pair.server, client=pair.client, programs=programs)
        if device := pair.device and pair.device.with_program(programs.arm64_party()):
            self._stack.enter_context(closing(device.target))
        testbed, catalogue = self._stack.enter_context(open_testbed(options, device, self._leases)), Catalogue(options)
        provenance = retry_on_device_fault(device, "loading a program", partial(Provenance, testbed, catalogue))
        return BuildTestbed(testbed, catalogue, provenance)
