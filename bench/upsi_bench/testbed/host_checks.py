"""Checks each host and phone of a lab file against what the file says of it. Nothing on them is changed."""

import ipaddress
import json
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Literal

from upsi_bench.testbed.candidates import find_candidates
from upsi_bench.testbed.lab import Lab, LabHost
from upsi_devices.engine import engine_version
from upsi_devices.host import Host, HostError
from upsi_devices.machine import allowed_cores, format_cores, read_there
from upsi_devices.target import TargetError

_TOOLS = ["bash", "dd", "flock", "sha256sum", "taskset"]
# An ordinary user's PATH lacks the folders of ip and tc.
_WITH_SBIN = 'PATH="$PATH:/usr/sbin:/sbin"; '


@dataclass(frozen=True)
class Finding:
    # A warning leaves results right but timings poor.
    status: Literal["info", "ok", "warning", "failed"]
    subject: str
    detail: str


def check_hosts(lab: Lab) -> Iterator[Finding]:
    for name, entry in lab.hosts.items():
        try:
            yield from _check_host(f"hosts.{name}", entry)
        except HostError as error:
            yield Finding("failed", f"hosts.{name}", str(error))
    if lab.phones:
        yield from _check_phones(lab)


def _check_phones(lab: Lab) -> Iterator[Finding]:
    for candidate in find_candidates(lab, list(lab.phones)):
        if candidate.name in lab.phones:
            facts, problem = candidate.examine()
            detail = f"{facts.model}, {facts.soc}, {facts.system}" if facts and not problem else f"it is {problem}"
            yield Finding("failed" if problem else "ok", f"phones.{candidate.name}", detail)


def _check_host(key: str, entry: LabHost) -> Iterator[Finding]:
    host = entry.host
    if lacking := _lacking(host, _TOOLS):
        yield Finding("failed", key, f"{host.name} lacks {', '.join(lacking)}: install bash, coreutils and util-linux")
    else:
        yield Finding("ok", key, f"{host.name} answers")
    if entry.cores:
        there = allowed_cores(read_there(host))
        if set(entry.cores) <= set(there):
            yield Finding("ok", f"{key}.cores", format_cores(entry.cores))
        else:
            yield Finding("failed", f"{key}.cores", f"expected some of {format_cores(there)}")
    if entry.docker:
        try:
            yield Finding("ok", f"{key}.docker", f"engine {engine_version(host)} can pin cores and limit memory")
        except TargetError as error:
            yield Finding("failed", f"{key}.docker", f"{error}; `make provision` sets up a host")
    if entry.address or entry.interface:
        yield from _check_network(key, entry)


def _check_network(key: str, entry: LabHost) -> Iterator[Finding]:
    host = entry.host
    if _lacking(host, ["ip"]):
        yield Finding("warning", key, "its address and interface are not checked: install iproute2")
        return
    listing = json.loads(host.run(["sh", "-c", f"{_WITH_SBIN}ip -json address"]))
    addresses = {link["ifname"]: [address["local"] for address in link["addr_info"]] for link in listing}
    if entry.address:
        own = [address for held in addresses.values() for address in held]
        if entry.address in own or ipaddress.ip_address(entry.address).is_loopback:
            yield Finding("ok", f"{key}.address", entry.address)
        else:
            yield Finding("failed", f"{key}.address", f"expected one of the host's own: {', '.join(own)}")
    if entry.interface and entry.interface not in addresses:
        yield Finding("failed", f"{key}.interface", f"expected one of {', '.join(addresses)}")
    elif entry.interface:
        yield _may_shape(f"{key}.interface", host)


def _may_shape(key: str, host: Host) -> Finding:
    if _lacking(host, ["tc"]):
        return Finding("warning", key, "the tc shaper needs tc: install iproute2")
    try:
        host.run(["sh", "-c", '[ "$(id -u)" = 0 ] || sudo -n true'])
    except HostError:
        return Finding("warning", key, "the tc shaper needs root there, or sudo without a password")
    return Finding("ok", key, "it exists, and this user may shape it")


def _lacking(host: Host, tools: list[str]) -> list[str]:
    script = f'{_WITH_SBIN}for tool; do command -v "$tool" >/dev/null || echo "$tool"; done'
    return host.run(["sh", "-c", script, "sh", *tools]).split()
