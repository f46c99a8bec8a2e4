"""Leases: locks that a process on the host itself holds, so that they bind every user and every controller."""

import getpass
import os
import platform
import re
import subprocess
import sys
import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from datetime import UTC, datetime
from typing import IO, Literal

from upsi_devices.host import Host, HostError

# A controller that loses power closes no connection. So a remote holder ends when its heartbeat does.
_HEARTBEAT_SECONDS, _PATIENCE_SECONDS = 10, 120

# $0 is the folder that the user chose, if any. Some distributions keep /run/lock for root.
_FOLDER = """
if [ -n "$0" ]; then folder=$0; elif [ -k /run/lock ]; then folder=/run/lock; else folder=/tmp; fi
"""
# The lock files belong to whoever came first. In a sticky folder Linux refuses O_CREAT on another user's file,
# hence the lock on a descriptor that only reads, and dd.
_HOLD = """
holder=$1 wait=$2 patience=$3
shift 3
umask 0
[ -d "$folder" ] || mkdir -p -m 1777 "$folder" || exit
for resource; do
  file=$folder/upsi-$resource
  (set -C; : >"$file") 2>/dev/null
  exec {lock}<"$file" || exit
  flock -E 75 -w 0.5 $lock
  case $? in
    0) ;;
    75) echo "busy $resource $(head -c 200 "$file" | tr -cd '[:print:]')"
        [ "$wait" ] || exit
        # Waiting in the background keeps the place in the queue, and lets us leave it with our controller.
        flock $lock & waiter=$!
        while kill -0 $waiter 2>/dev/null; do
          read -r -t 0.1 || [ $? -gt 128 ] || { kill $waiter; exit; }
        done
        wait $waiter || exit ;;
    *) exit 1 ;;
  esac
  echo "$holder" | dd of="$file" conv=nocreat oflag=nofollow status=none
done
echo held
while read -r ${patience:+-t $patience}; do :; done
"""
_LOOK = """
file=$folder/upsi-$1
if [ ! -e "$file" ]; then echo unknown; elif flock -n 9 9<"$file"; then echo free; else echo held; fi
"""
_WHO = """
file=$folder/upsi-$1
if [ -e "$file" ] && ! flock -n 9 9<"$file"; then echo "by $(head -c 200 "$file" | tr -cd '[:print:]')"; fi
"""


class LeaseBusy(Exception):
    """Another run holds the resource. Exit code 3."""


@dataclass(frozen=True)
class Lease:
    _host: Host
    _holder: subprocess.Popen[bytes]

    def check(self) -> None:
        """Raises LeaseBusy if the lease has ended early, for another run may hold it by now."""
        if self._holder.poll() is not None:
            raise LeaseBusy(f"the lease on {self._host.name} was lost; the same command goes on from here")


@contextmanager
def lease(host: Host, resource: str | list[str], wait: bool) -> Iterator[Lease]:
    """Holds a resource, or all of a list, until the block or this process ends. With `wait` it queues for them."""
    # Everyone takes them in one order, so that two runs never wait for each other.
    names = sorted({_file_name(name) for name in ([resource] if isinstance(resource, str) else resource)})
    patience = str(_PATIENCE_SECONDS) if host.ssh else ""
    argv = _script(_HOLD, _holder_name(), "yes" if wait else "", patience, *names)
    pipe, done = subprocess.PIPE, threading.Event()
    holder = subprocess.Popen(
        host.command(argv), stdin=pipe, stdout=pipe, stderr=subprocess.STDOUT, bufsize=0, process_group=0
    )
    assert holder.stdin
    assert holder.stdout
    heart = threading.Thread(target=_beat, args=(holder.stdin, done), daemon=True)
    heart.start()
    try:
        if (output := _await_grant(host, holder.stdout, wait)) is not None:
            raise HostError(host, ["flock", *names], output, holder.wait())
        yield Lease(host, holder)
    finally:
        done.set()
        heart.join()
        holder.stdin.close()
        with suppress(subprocess.TimeoutExpired):
            holder.wait(5)
        holder.kill()
        holder.wait()
        holder.stdout.close()


def lease_state(host: Host, resource: str) -> Literal["held", "free", "unknown"]:
    """`unknown` is a resource that nobody has leased on this host since it was started."""
    answer = host.run(_script(_LOOK, _file_name(resource))).strip()
    return "free" if answer == "free" else "unknown" if answer == "unknown" else "held"


def lease_holder(host: Host, resource: str) -> str | None:
    """Who holds it, or None if it is free."""
    answer = host.run(_script(_WHO, _file_name(resource)))
    return (answer.removeprefix("by ").strip() or "another run") if answer else None


def forget_lease(host: Host, resource: str) -> None:
    """Removes the lock file of a resource that will never be leased again. Another user's file stays."""
    with suppress(HostError):
        host.run(_script('rm -f "$folder/upsi-$1"', _file_name(resource)))


def _await_grant(host: Host, lines: IO[bytes], wait: bool) -> str | None:
    """None once the lease is held; otherwise the holder process's error message."""
    output = ""
    for line in (raw.decode(errors="replace").strip() for raw in lines):
        if line == "held":
            return None
        if busy := re.fullmatch(r"busy (\S+) ?(.*)", line):
            situation = f"{busy[1]} on {host.name} is leased to {busy[2] or 'another run'}"
            if not wait:
                raise LeaseBusy(f"{situation}; --wait queues for it")
            print(f"Waiting: {situation}.", file=sys.stderr, flush=True)
        else:
            output += f"{line}\n"
    return output


def _beat(holder_input: IO[bytes], done: threading.Event) -> None:
    with suppress(BrokenPipeError):
        while not done.wait(_HEARTBEAT_SECONDS):
            holder_input.write(b"\n")


def _script(text: str, *arguments: str) -> list[str]:
    return ["bash", "-c", _FOLDER + text, os.environ.get("UPSI_LEASE_DIR", ""), *arguments]


def _file_name(resource: str) -> str:
    return re.sub(r"[^\w.-]", "-", resource, flags=re.ASCII)


def _holder_name() -> str:
    try:
        user = getpass.getuser()
    except (KeyError, OSError):
        user = f"user {os.getuid()}"
    return f"process {os.getpid()} of {user} on {platform.node()}, started {datetime.now(UTC):%F %T} UTC"
