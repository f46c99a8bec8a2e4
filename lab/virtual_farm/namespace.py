"""Namespaces without a name. Each belongs to a process that ends with its input, and so with its maker."""

import os
import subprocess
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass

from virtual_farm.image import FarmUnavailable

_ENVIRONMENT = {"PATH": "/usr/sbin:/usr/bin:/sbin:/bin"}
_HOLD = ["sh", "-c", "echo up; exec cat"]


@dataclass(frozen=True)
class HeldNamespaces:
    pid: int
    # The options of nsenter that lead into it.
    kinds: Sequence[str] = ("--net",)

    @property
    def prefix(self) -> list[str]:
        return ["nsenter", f"--target={self.pid}", *self.kinds, "--"]

    def run(self, *argv: str) -> str:
        return subprocess.check_output([*self.prefix, *argv], stdin=subprocess.DEVNULL, env=_ENVIRONMENT, text=True)

    @contextmanager
    def held(self, command: Sequence[str]) -> Iterator[int]:
        with _held([*self.prefix, *command]) as pid:
            yield pid

    @contextmanager
    def child(self, *kinds: str) -> Iterator["HeldNamespaces"]:
        with self.held(["unshare", *kinds, *_HOLD]) as pid:
            child = HeldNamespaces(pid, list(dict.fromkeys([*self.kinds, *kinds])))
            child.run("ip", "link", "set", "lo", "up")
            yield child

    def connect(self, device: str, address: str, other: "HeldNamespaces", its_device: str, its_address: str) -> None:
        self.run("ip", "link", "add", device, "type", "veth", "peer", "name", its_device, "netns", str(other.pid))
        for side, name, own in ((self, device, address), (other, its_device, its_address)):
            side.run("ip", "address", "add", own, "dev", name)
            side.run("ip", "link", "set", name, "up")


@contextmanager
def new_network() -> Iterator[HeldNamespaces]:
    """It has no way out. Anyone but root gets a user namespace with it."""
    is_root = os.geteuid() == 0
    with _held(["unshare", *([] if is_root else ["--user", "--map-root-user"]), "--net", *_HOLD]) as pid:
        network = HeldNamespaces(pid, ["--net"] if is_root else ["--user", "--preserve-credentials", "--net"])
        network.run("ip", "link", "set", "lo", "up")
        # A new namespace inherits this setting from the machine.
        network.run("sh", "-c", "echo 0 >/proc/sys/net/ipv4/ip_forward")
        yield network


@contextmanager
def _held(command: Sequence[str]) -> Iterator[int]:
    """The process id of a command that prints "up" when it is ready, and ends when its input closes."""
    pipe = subprocess.PIPE
    with subprocess.Popen(command, stdin=pipe, stdout=pipe, env=_ENVIRONMENT, start_new_session=True) as process:
        assert process.stdout
        if process.stdout.readline() != b"up\n":
            raise FarmUnavailable("this machine does not allow new namespaces, or mounts in them; see the error above")
        yield process.pid
