"""The `qemu` target: the ARM64 program on this machine, under user-mode emulation."""

import shutil
from dataclasses import dataclass, replace

from upsi_devices.local import LocalTarget, start_process
from upsi_devices.machine import Machine, file_sha256
from upsi_devices.target import UNPLACED, Placement, RunningParty, TargetAbsent

_CPU = "max"


def find_qemu() -> str:
    if path := shutil.which("qemu-aarch64") or shutil.which("qemu-aarch64-static"):
        return path
    raise TargetAbsent("the target qemu needs qemu-aarch64: install the package qemu-user")


@dataclass(frozen=True)
class QemuTarget(LocalTarget):
    name: str = "qemu"
    architecture: str = "aarch64"

    def start_party(self, name: str, placement: Placement = UNPLACED) -> RunningParty:
        argv = [find_qemu(), "-cpu", _CPU, str(placement.external.program if placement.external else self.program)]
        return start_process(name, argv, self.site, placement, self.silence_seconds)

    def describe(self) -> Machine:
        host = super().describe()
        cpu = f"ARM64 emulated by qemu on {host.cpu}"
        return replace(host, cpu=cpu, emulated=True, program_sha256=file_sha256(self.program))
