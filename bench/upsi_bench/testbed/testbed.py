"""A testbed: one server target, one client target, and the links between them."""

from collections.abc import Callable, Iterator
from contextlib import ExitStack, closing, contextmanager
from dataclasses import dataclass, replace
from functools import partial
from typing import Self

from upsi_bench.base.errors import UsageError
from upsi_bench.base.terminal import say
from upsi_bench.testbed.devices import take_devices
from upsi_bench.testbed.leases import CoreLeases
from upsi_bench.testbed.links import Links
from upsi_bench.testbed.options import TestbedOptions
from upsi_bench.testbed.targets import AUTO, find_host, local_fallback, make_client, make_server
from upsi_devices.device import Device
from upsi_devices.local import LocalTarget
from upsi_devices.target import Target


@dataclass(frozen=True)
class Testbed:
    __test__ = False  # pytest would take the name for a test's.

    options: TestbedOptions
    server: Target
    client: Target
    # Set where the client is a device.
    device: Device | None
    # Where Docker was chosen automatically: the same cores without a container, for parties that cannot run in one.
    local_fallback: Target | None
    _links: Links
    _claim_cores: Callable[[], None]

    def claim(self) -> None:
        """Leases the server's cores, or checks that we still hold them and the device. Raises LeaseBusy.

        The lease is first taken just before measuring, so that a typing error is reported without queuing.
        """
        self._claim_cores()
        if self.device:
            self.device.lease.check()

    @property
    def links(self) -> Links:
        self.claim()
        return self._links

    def on_one_core_each(self) -> Self:
        """With a local server on its first core and a local client on its last, as containers and phones are anyway.

        The cores of a virtual machine have different noisy neighbours, and may differ by half for seconds.
        """
        return replace(self, server=_pinned(self.server, 0), client=_pinned(self.client, -1))


@contextmanager
def open_testbed(
    options: TestbedOptions, device: Device | None = None, leases: CoreLeases | None = None
) -> Iterator[Testbed]:
    """The client is `device`, or else the options' target. Leaving the block undoes everything on every host."""
    lab, programs, server_name = options.lab, options.programs, (device and device.server) or options.server
    client_host = device.target.host if device else find_host(options.client, lab).host
    # The leases end last, when nothing of ours is left on the cores.
    with ExitStack() as last, ExitStack() as stack:
        server = stack.enter_context(closing(make_server(server_name, client_host, lab, programs)))
        if device and device.target.connection == "wifi" and not server.address:
            raise UsageError(f"{device.name} is on WiFi, so its server needs an `address` in the lab file")
        client: Target = (
            device.target if device else stack.enter_context(closing(make_client(options.client, lab, programs)))
        )
        shaped = lab.hosts[lab.roles.link_host] if lab.roles.link_host else find_host(server_name, lab)
        links = Links(
            server,
            client,
            options.shaper,
            programs.link(),
            shaped.host,
            shaped.interface,
            options.accept_link,
            options.wait,
        )
        fallback = local_fallback(server, lab, programs) if server_name == AUTO else None
        claim = partial((leases or CoreLeases(last, options.wait)).claim, server, [] if device else [client])
        yield Testbed(options, server, client, device, fallback, stack.enter_context(links), claim)


@contextmanager
def open_first_testbed(options: TestbedOptions) -> Iterator[Testbed]:
    """Where the client stands for several devices, it is the first free one."""
    with take_devices(options, several=False) as devices, open_testbed(options, next(iter(devices), None)) as testbed:
        if testbed.device and options.client != testbed.device.name:
            say(f"The client runs on {testbed.device.name} ({testbed.device.target.facts.model}).")
        yield testbed


def _pinned(target: Target, core: int) -> Target:
    if not isinstance(target, LocalTarget):
        return target
    return replace(target, site=replace(target.site, cores=[target.cores[core]]))
