"""The `tc` shaper: the kernel's htb and netem, on a lab's interface or on a veth pair of our own.

The rules match the servers' addresses and ports, and last for one route. All other traffic passes unshaped.
They are the root qdisc 1a0e: and a device upsi-ifbN.
"""

import json
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

from upsi_devices.host import Host
from upsi_devices.lease import lease
from upsi_devices.pipe import JsonPipe, PipeError, await_answers
from upsi_devices.target import Address
from upsi_netem import tc_rules
from upsi_netem.namespace import CLIENT_DEVICE, Namespace, new_device_name
from upsi_netem.profiles import DIRECTIONS, Direction, LinkProfile
from upsi_netem.shaper import Ends, Route, ShaperError
from upsi_netem.shell import run_script, uninterrupted

# htb lets a whole packet go on credit, and with segmentation offload a packet is this large.
_LARGEST_PACKET_BYTES = 1 << 16
_VETH_MTU = 1500
_HOLD_NAMESPACE = r'echo "{\"event\": \"ready\", \"pid\": $$}"; exec cat'


@dataclass(frozen=True)
class ShapedInterface:
    """A network device on which we shape what leaves and, if it has an `ifb`, what comes in."""

    host: Host
    name: str
    # Enters the device's namespace, or gains the privileges.
    prefix: Sequence[str] = ()
    ifb: str | None = None

    @uninterrupted()
    def run(self, *commands: Sequence[str]) -> str:
        return run_script(self.host, [[*self.prefix, *command] for command in commands])

    def shape(self, rule: tc_rules.Rule, server: Address, incoming: bool, second: Address | None = None) -> None:
        ifb = self.ifb if incoming else None
        commands = tc_rules.commands_for(rule, self.name, server, ifb, second)
        shown = self.run(*commands, *tc_rules.show_commands(ifb or self.name))
        if differences := tc_rules.differences(rule, server, shown, second):
            raise ShaperError(f"the rules on {ifb or self.name} are not as asked: {'; '.join(differences)}")

    @uninterrupted()
    def clear(self) -> list[str]:
        """Removes our rules, whichever run left them, and returns the kinds of the qdiscs that someone else added."""
        qdiscs, ingress_filters, ifbs = self._query(
            ["tc", "-json", "qdisc", "show", "dev", self.name],
            ["tc", "-json", "filter", "show", "dev", self.name, "parent", "ffff:"],
            ["ip", "-json", "link", "show", "type", "ifb"],
        )
        # The kernel's own default qdiscs have no handle.
        added = [qdisc for qdisc in qdiscs if qdisc["handle"] != "0:"]
        ours = [qdisc for qdisc in added if tc_rules.HANDLE in (qdisc["handle"], qdisc.get("parent", "")[:5])]
        undo = [["tc", "qdisc", "del", "dev", self.name, "root"]] if ours else []
        # The ifb is made first and removed last, so without it nothing on the way in is ours.
        if self.ifb and any(link.get("ifname") == self.ifb for link in ifbs):
            redirects = {entry["pref"] for entry in ingress_filters if f'"{self.ifb}"' in json.dumps(entry)}
            ingress = [qdisc for qdisc in added if qdisc["kind"] == "ingress"]
            if ingress and all(entry["pref"] in redirects for entry in ingress_filters):
                ours += ingress
                undo.append(["tc", "qdisc", "del", "dev", self.name, "ingress"])
            else:
                undo += [["tc", "filter", "del", "dev", self.name, "ingress", "pref", str(n)] for n in redirects]
            undo.append(["ip", "link", "del", "dev", self.ifb])
        if undo:
            self.run(*undo)
        return [qdisc["kind"] for qdisc in added if qdisc not in ours]

    def faces(self, server: Address) -> bool:
        """Whether packets for the server leave through this device."""
        (routes,) = self._query(["ip", "-json", "route", "get", server.host])
        return bool(routes[0].get("dev") == self.name)

    def _query(self, *commands: Sequence[str]) -> list[Any]:
        return [json.loads(line) for line in self.run(*commands).splitlines()]


@dataclass(frozen=True)
class Leg:
    """Where one direction is shaped."""

    device: ShapedInterface
    incoming: bool = False


@dataclass(frozen=True)
class TcShaper:
    legs: Callable[[Address], dict[Direction, Leg]]
    mtu: int
    ends: Ends

    def burst_bytes(self, profile: LinkProfile) -> int:
        bursts = (tc_rules.rule_for(profile, direction, self.mtu).burst_bytes for direction in DIRECTIONS)
        return max(bursts) + _LARGEST_PACKET_BYTES

    @contextmanager
    def route(self, profile: LinkProfile, server: Address, second: Address | None = None) -> Iterator[Route]:
        if ":" in server.host:
            raise ShaperError(f"the tc shaper filters IPv4 only, and the server is at {server.host}")
        legs = self.legs(server)
        try:
            for direction, leg in legs.items():
                leg.device.shape(tc_rules.rule_for(profile, direction, self.mtu), server, leg.incoming, second)
            yield Route(server, second=second)
        finally:
            with uninterrupted():
                for device in {leg.device.name: leg.device for leg in legs.values()}.values():
                    device.clear()


@contextmanager
def open_tc_on_veth(host: Host) -> Iterator[TcShaper]:
    """For two parties on `host`. Raises ShaperError."""
    with JsonPipe("unshare", host.command(["unshare", "--net", "sh", "-c", _HOLD_NAMESPACE])) as holder:
        try:
            namespace = Namespace(host, await_answers([holder])[0]["pid"])
        except PipeError as error:
            raise ShaperError(f"it needs root on {host.name} ({error})") from error
        outside, inside = (
            ShapedInterface(host, new_device_name()),
            ShapedInterface(host, CLIENT_DEVICE, namespace.prefix),
        )
        _require_netem(inside, "lo")
        # Without segmentation offload, netem queues and loses single packets.
        single = ["mtu", str(_VETH_MTU), "gso_max_segs", "1"]
        peer = ["peer", "name", inside.name, *single, "netns", str(namespace.pid)]
        outside.run(["ip", "link", "add", "name", outside.name, *single, "type", "veth", *peer])
        yield TcShaper(lambda _: {"down": Leg(outside), "up": Leg(inside)}, _VETH_MTU, namespace.connect(outside.name))


@contextmanager
def open_tc_on_interface(host: Host, interface: str, wait: bool) -> Iterator[TcShaper]:
    """For an interface that the parties' traffic passes, which it leases. Raises ShaperError or LeaseBusy."""
    (link,) = json.loads(run_script(host, [["ip", "-json", "link", "show", "dev", interface]]))
    ifb = f"upsi-ifb{link['ifindex']}"
    is_root = run_script(host, [["id", "-u"]]).strip() == "0"
    device = ShapedInterface(host, link["ifname"], () if is_root else ("sudo", "-n"), ifb)

    with lease(host, f"interface-{device.name}", wait) as held:
        try:
            foreign = device.clear()
        except ShaperError as error:
            raise ShaperError(f"it needs root, or sudo for tc and ip without a password ({error})") from error
        if foreign:
            raise ShaperError(
                f"{interface} on {host.name} has rules that are not upsi's ({', '.join(foreign)}): "
                "remove them, or name another interface"
            )
        try:
            device.run(["ip", "link", "add", "name", ifb, "type", "ifb"])
            _require_netem(device, ifb)
        finally:
            device.clear()

        def legs(server: Address) -> dict[Direction, Leg]:
            held.check()
            faces_server = device.faces(server)
            return {"down": Leg(device, incoming=faces_server), "up": Leg(device, incoming=not faces_server)}

        yield TcShaper(legs, link["mtu"], Ends())


def _require_netem(device: ShapedInterface, scratch: str) -> None:
    """Tries netem on `scratch`, a device of ours that carries nothing."""
    try:
        device.run(["tc", "qdisc", "add", "dev", scratch, "root", "netem"])
    except ShaperError as error:
        if "kind is unknown" not in str(error) and "No such file or directory" not in str(error):
            raise
        raise ShaperError(f"the kernel of {device.host.name} has no netem (the module sch_netem)") from error
