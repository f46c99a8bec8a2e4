"""Leases on the cores of servers."""

from collections.abc import Sequence
from contextlib import ExitStack

from upsi_bench.base.errors import UsageError
from upsi_devices.lease import Lease, lease
from upsi_devices.machine import allowed_cores, format_cores, read_there
from upsi_devices.target import Target


class CoreLeases:
    """Testbeds that share one of these may take turns on the same cores. The leases end when `stack` is closed."""

    def __init__(self, stack: ExitStack, wait: bool) -> None:
        self._stack, self._wait = stack, wait
        self._held: dict[tuple[str | None, tuple[int, ...]], Lease] = {}

    def claim(self, server: Target, others: Sequence[Target]) -> None:
        """Leases the server's cores, or checks that we still hold them. Raises LeaseBusy.

        The cores of `others` are only checked to exist.
        """
        key = (server.host.ssh, tuple(server.cores))
        if key not in self._held:
            for target in (server, *others):
                _check_cores(target)
            names = [f"core-{core}" for core in server.cores]
            self._held[key] = self._stack.enter_context(lease(server.host, names, self._wait))
        self._held[key].check()


def _check_cores(target: Target) -> None:
    there = allowed_cores(read_there(target.host))
    if absent := [core for core in target.cores if core not in there]:
        raise UsageError(
            f"the lab file's `cores` for {target.host.name} include {format_cores(absent)}: "
            f"expected some of {format_cores(there)}"
        )
