"""Runs the same cases on several phones: at the same time where they share nothing, and otherwise in turn."""

from collections import deque
from collections.abc import Callable, Hashable, Iterator, Sequence, Set
from concurrent.futures import ThreadPoolExecutor, wait
from contextlib import contextmanager
from functools import partial
from itertools import chain
from typing import TypeVar

from upsi_bench.base.terminal import say
from upsi_bench.inputs.own_sets import OwnSets
from upsi_bench.measure.device_faults import TooManyFaults, retry_on_device_fault
from upsi_bench.model.case import Scale
from upsi_bench.model.component import Work
from upsi_bench.model.record import Record
from upsi_bench.model.result_folder import ResultFolder
from upsi_bench.schedule.budgeted import runner
from upsi_bench.schedule.estimate import FarmEstimate
from upsi_bench.schedule.round_robin import RoundRobin
from upsi_bench.testbed.devices import take_devices
from upsi_bench.testbed.lab import Lab
from upsi_bench.testbed.options import TestbedOptions
from upsi_bench.testbed.targets import find_host
from upsi_bench.testbed.testbed import open_testbed
from upsi_devices.device import Device
from upsi_devices.guard import DeviceAway
from upsi_devices.machine import allowed_cores, read_there
from upsi_devices.target import TargetAbsent

_WAKE_SECONDS = 0.5

Item = TypeVar("Item")


def needs(phone: Device, server: str, lab: Lab) -> set[Hashable]:
    """The cores and links that a run on this phone keeps busy."""
    host = find_host(phone.server or server, lab)
    used: set[Hashable] = {("core", host.ssh, core) for core in host.cores or allowed_cores(read_there(host.host))}
    hub, bus = phone.target.host.ssh, phone.attached.usb_bus
    # Nothing tells which phones share a channel, so all do. Wireless debugging uses it too.
    if phone.target.connection == "wifi" or not (bus or phone.target.facts.emulated):
        used.add("wifi")
    if bus:
        used.add(("usb", hub, bus))
    if hub != host.ssh:
        used |= {("wire", hub), ("wire", host.ssh)}
    return used


def lanes(items: Sequence[Item], needs_of: Callable[[Item], Set[Hashable]]) -> list[list[Item]]:
    """The most groups such that no two need the same thing."""
    groups: list[tuple[list[Item], set[Hashable]]] = []
    for item in items:
        needed = set(needs_of(item))
        joined = [group for group in groups if group[1] & needed]
        groups = [group for group in groups if not group[1] & needed]
        members = [member for group in joined for member in group[0]]
        groups.append(([*members, item], needed.union(*(group[1] for group in joined))))
    return [members for members, _ in groups]


def _placement(phone: Device) -> Hashable:
    return phone.target.host, phone.target.connection, phone.server


class Farm:
    """A RoundRobin for each phone. While one phone is unfit, the next may use its server."""

    def __init__(
        self,
        tasks: Work,
        options: TestbedOptions,
        phones: list[Device],
        out: ResultFolder,
        scale: Scale | None,
        sets: OwnSets | None = None,
    ) -> None:
        self._sets = sets
        self._tasks, self._options, self._out, self._scale = tasks, options, out, scale
        self._lanes = lanes(phones, lambda phone: needs(phone, options.server, options.lab))
        self._records: dict[str, list[Record]] = {}
        self._given_up: dict[str, str] = {}
        self.left_out: dict[str, str] = {}
        turns = (", then ".join(f"{each.name} ({each.target.facts.model})" for each in lane) for lane in self._lanes)
        say(f"The client runs on {'; and at the same time on '.join(turns)}.")
        # Check the later phones' cases now, so that an error does not wait hours for the first phone to finish.
        for first, *later in self._lanes:
            for phone in (each for each in later if _placement(each) != _placement(first)):
                with open_testbed(options, phone) as testbed:
                    runner(tasks, testbed, out, scale)

    def estimate(self) -> FarmEstimate:
        estimates = {}
        for phone in chain(*self._lanes):
            with open_testbed(self._options, phone) as testbed:
                estimates[phone.name] = runner(self._tasks, testbed, self._out, self._scale).estimate()
        names = [[phone.name for phone in lane] for lane in self._lanes]
        return FarmEstimate(estimates, names, max(sum(estimates[name].seconds for name in lane) for lane in names))

    def run(self) -> list[Record]:
        """The records of every phone. The caller holds the folder's lock."""
        if len(self._lanes) == 1:
            self._run_lane(self._lanes[0])
        else:
            with ThreadPoolExecutor(len(self._lanes)) as pool:
                try:
                    running = {pool.submit(self._run_lane, lane) for lane in self._lanes}
                    while running:
                        # Ctrl-C may reach any thread, and Python acts on it only once this one wakes up.
                        ended, running = wait(running, timeout=_WAKE_SECONDS)
                        for future in ended:
                            future.result()
                finally:
                    for phone in chain(*self._lanes):
                        phone.guard.stop.set()
        return list(chain(*self._records.values()))

    def require_complete(self) -> None:
        if self._given_up:
            reasons = "; ".join(f"{name}: {reason}" for name, reason in self._given_up.items())
            raise TargetAbsent(f"{reasons}. The same command goes on from here")

    def _run_lane(self, phones: list[Device]) -> None:
        queue = deque(phones)
        while queue:
            phone = queue.popleft()
            phone.guard.others_wait = lambda: bool(queue)
            try:
                retry_on_device_fault(phone, "set-up", partial(self._run_on, phone))
            except (DeviceAway, TooManyFaults) as error:
                if isinstance(error, DeviceAway) and not error.final:
                    queue.append(phone)
                else:
                    self._given_up[phone.name] = str(error)

    def _run_on(self, phone: Device) -> None:
        with open_testbed(self._options, phone) as testbed:
            round_robin = runner(self._tasks, testbed, self._out, self._scale, self._sets)
            try:
                round_robin.run()
            finally:
                self._records[phone.name] = round_robin.records
                self.left_out |= round_robin.left_out


@contextmanager
def open_work(
    tasks: Work, options: TestbedOptions, out: ResultFolder, scale: Scale | None, sets: OwnSets | None = None
) -> Iterator[RoundRobin | Farm]:
    """What runs the tasks: on each phone that the client stands for, or else on the one client."""
    with take_devices(options, several=True) as phones:
        if phones:
            yield Farm(tasks, options, phones, out, scale, sets)
        else:
            with open_testbed(options) as testbed:
                yield runner(tasks, testbed, out, scale, sets)
