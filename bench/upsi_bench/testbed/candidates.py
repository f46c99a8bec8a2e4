"""Finds the devices of the lab file, and those that its hosts and this machine list."""

from collections.abc import Sequence
from dataclasses import dataclass

from upsi_bench.testbed.lab import Lab, LabHost, LabPhone
from upsi_devices.attached import KINDS, Attached, DeviceError, Hub, load_kind
from upsi_devices.facts import DeviceFacts
from upsi_devices.lease import lease_holder
from upsi_devices.target import TargetAbsent


@dataclass(frozen=True)
class Candidate:
    # The lab file's name for the device, or KIND:SERIAL.
    name: str
    entry: LabPhone
    host: LabHost
    attached: Attached
    # Why its hub cannot be asked.
    unreachable: str | None = None

    @property
    def address(self) -> str:
        return f"{self.entry.kind}:{self.entry.serial}"

    def resources(self, facts: DeviceFacts | None) -> list[str]:
        """The names of its leases. A device may have two serials (USB and WiFi), and has no facts while it restarts."""
        return [f"phone-{name}" for name in (self.entry.serial, facts and facts.fingerprint) if name]

    def holder(self, facts: DeviceFacts | None) -> str | None:
        holders = (lease_holder(self.host.host, resource) for resource in self.resources(facts))
        return None if self.unreachable else next(filter(None, holders), None)

    def examine(self) -> tuple[DeviceFacts | None, str | None]:
        """Its facts if it answers, and what keeps it from being used."""
        return (None, self.unreachable) if self.unreachable else self.attached.examine()


def this_host(lab: Lab) -> LabHost:
    return next((host for host in lab.hosts.values() if not host.ssh), LabHost())


def hub_of(kind: str, host: LabHost, lab: Lab) -> Hub:
    return load_kind(kind).hub(host.host, host.adb_port, lab.guards.deadline_seconds)


def find_candidates(lab: Lab, only: Sequence[str] = ()) -> list[Candidate]:
    """The lab file's devices, then the others on their hosts and on this machine.

    If `only` names devices of the lab file and nothing else, no other host is asked.
    """
    here = this_host(lab)
    entries = {name: (entry, lab.hosts[entry.host] if entry.host else here) for name, entry in lab.phones.items()}
    places = [(kind, here) for kind in KINDS]
    if only and all(name in entries for name in only):
        entries, places = {name: entries[name] for name in only}, []
    places += [(entry.kind, host) for entry, host in entries.values()]

    named, others = {}, []
    for hub, (kind, host) in {hub_of(kind, host, lab): (kind, host) for kind, host in places}.items():
        unreachable = None
        try:
            listing = {attached.serial: attached for attached in hub.devices()}
        except (TargetAbsent, DeviceError) as error:
            if not entries:
                raise TargetAbsent(str(error)) from error
            listing, unreachable = {}, f"out of reach: {error}"
        for name, (entry, its_host) in entries.items():
            if hub_of(entry.kind, its_host, lab) == hub:
                attached = listing.pop(entry.serial, None) or hub.absent(entry.serial)
                named[name] = Candidate(name, entry, its_host, attached, unreachable)
        for serial, attached in listing.items():
            entry = LabPhone.model_construct(serial=serial, kind=kind)
            others.append(Candidate(f"{kind}:{serial}", entry, host, attached))
    return [*(named[name] for name in entries), *others]
