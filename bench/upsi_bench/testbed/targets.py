"""Turns the names of targets into targets."""

import re
from dataclasses import replace
from pathlib import Path

from upsi_bench.base.errors import UsageError, unknown_name
from upsi_bench.base.terminal import say
from upsi_bench.testbed.lab import SSH_DESTINATION, Lab, LabHost
from upsi_bench.testbed.programs import Programs
from upsi_devices.attached import KINDS
from upsi_devices.docker import DockerTarget
from upsi_devices.engine import engine_version
from upsi_devices.host import Host
from upsi_devices.local import LocalTarget
from upsi_devices.pipe import PipeError
from upsi_devices.qemu import QemuTarget, find_qemu
from upsi_devices.ssh import SshTarget
from upsi_devices.target import Site, Target

TARGETS = [
    "local",
    "docker",
    "ssh:HOST",
    "docker:HOST",
    "qemu",
    *KINDS,
    *(f"{kind}:SERIAL" for kind in KINDS),
    "phones",
]
# As a server: `docker` where an engine answers. As a client: the phones, where there are any. Otherwise `local`.
AUTO = "auto"
ALL_PHONES = "phones"


def is_device(name: str, lab: Lab) -> bool:
    return name.partition(":")[0] in KINDS or name == ALL_PHONES or name in lab.phones


def make_server(name: str, client: Host, lab: Lab, programs: Programs) -> Target:
    """A server that listens where a client on, or attached to, the host `client` can reach it."""
    server = find_host(name, lab)
    site = replace(_site(server), address=server.address or _address_between(server, client))
    return _best_local(programs.party(), site) if name == AUTO else _target(name, server, site, programs)


def local_fallback(server: Target, lab: Lab, programs: Programs) -> Target:
    """The target that `auto` would have chosen without Docker."""
    return LocalTarget(programs.party(), site=replace(_site(find_host("local", lab)), address=server.address))


def make_client(name: str, lab: Lab, programs: Programs) -> Target:
    host = find_host(name, lab)
    return _target(name, host, _site(host), programs, for_client=True)


def find_host(name: str, lab: Lab) -> LabHost:
    """A built-in name for a host that the lab file describes takes that host's address, cores and memory."""
    name = "local" if name == AUTO else name
    kind, colon, destination = name.partition(":")
    if name in lab.hosts:
        return lab.hosts[name]
    if is_device(name, lab):
        raise UsageError(f"{name!r} stands for a phone, which can only be the client")
    if name not in ("local", "docker", "qemu") and not (kind in ("ssh", "docker") and colon):
        raise unknown_name("target", name, [*TARGETS, *lab.hosts, *lab.phones])
    if colon and not re.fullmatch(SSH_DESTINATION, destination, re.ASCII):
        raise UsageError(f"the target {name!r} wants a destination as ssh takes it, like {kind}:me@big")
    described = (host for host in lab.hosts.values() if host.ssh == (destination or None))
    host = lab.hosts.get(destination) or next(described, LabHost(ssh=destination or None))
    return host.model_copy(update={"docker": kind == "docker"})


def _site(host: LabHost) -> Site:
    return Site(host.host, None, host.cores, host.memory)


def _address_between(server: LabHost, client: Host) -> str | None:
    """The best guess without a lab file is the address that ssh uses."""
    if server.ssh == client.ssh:
        return None
    return server.host.ssh_addresses()[1] if server.ssh else client.ssh_addresses()[0]


def _target(name: str, host: LabHost, site: Site, programs: Programs, for_client: bool = False) -> Target:
    if name == "qemu":
        find_qemu()  # Before a build that takes minutes.
        return QemuTarget(programs.arm64_party(), site=site)
    program = programs.party()
    if host.docker:
        return DockerTarget(program, site, for_client)
    return SshTarget(program, site) if host.ssh else LocalTarget(program, site=site)


def _best_local(program: Path, site: Site) -> Target:
    docker = DockerTarget(program, site)
    try:
        version = engine_version(site.host)
        docker.free_memory()  # Starts a container.
    except (OSError, PipeError) as error:
        docker.close()
        say(f"The server runs as `local`, a plain process, because {error}.")
        return LocalTarget(program, site=site)
    say(f"The server runs in Docker, since an engine ({version}) answers; --server local runs it without.")
    return docker
