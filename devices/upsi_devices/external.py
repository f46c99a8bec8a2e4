"""Somebody else's program in a party's place, and what the kernel says that it has used."""

import re
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from upsi_devices.machine import Reader

# $0 is the folder. The shell's process becomes the external party.
_ANNOUNCE = r'cd "$0" && echo "{\"event\": \"started\", \"pid\": $$}" && exec "$@"'
# The unit of /proc/PID/stat on every architecture that we run on.
_TICKS_PER_SECOND = 100


class ExternalProgram(NamedTuple):
    """Every target but `local` takes `program` alone, as one static file, and copies it where it must."""

    program: Path
    arguments: Sequence[str] = ()
    # Its working directory, where that is on this machine.
    folder: Path | None = None


class Usage(NamedTuple):
    cpu_seconds: float
    peak_memory: int


def announced(argv: Sequence[str], folder: Path | None = None) -> list[str]:
    """The command, with a `started` event before its own output."""
    return ["sh", "-c", _ANNOUNCE, str(folder or "."), *argv]


def read_usage(read: Reader, pid: int) -> Usage:
    """Of a process and its descendants so far. Those that have ended count with their time, but not their memory."""
    ticks = sum(map(int, read(f"/proc/{pid}/stat").rpartition(")")[2].split()[11:15]))
    peak = re.search(r"^VmHWM:\s*(\d+) kB", read(f"/proc/{pid}/status"), re.MULTILINE)
    children = [read_usage(read, int(child)) for child in read(f"/proc/{pid}/task/{pid}/children").split()]
    return Usage(
        ticks / _TICKS_PER_SECOND + sum(child.cpu_seconds for child in children),
        (int(peak[1]) << 10 if peak else 0) + sum(child.peak_memory for child in children),
    )


def last_pid(read: Reader) -> int:
    """The newest in the reader's namespace."""
    return int(read("/proc/loadavg").split()[-1])


def entered_after(read: Reader, pid: int) -> int | None:
    """The first living process after `pid` whose parent is outside the reader's container."""
    for later in range(pid + 1, last_pid(read) + 1):
        status = read(f"/proc/{later}/status")
        if f"\nTgid:\t{later}\n" in status and "\nPPid:\t0\n" in status:
            return later
    return None
