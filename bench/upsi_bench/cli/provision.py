"""`upsi inventory`: a lab file as the Ansible inventory that `make provision` gives to ansible/site.yml."""

import os
import shlex
from pathlib import Path
from typing import Annotated
from urllib.parse import urlsplit

from typer import Option

from upsi_bench.base.errors import UsageError
from upsi_bench.cli.output import print_json
from upsi_bench.testbed.lab import Lab, LabHost, load_lab


def inventory(path: Annotated[Path, Option("--lab", metavar="FILE", help="The lab file.")]) -> None:

    lab = load_lab(path)
    if not lab.hosts:
        raise UsageError(f"{path}: hosts: expected at least one host to provision")
    groups = _groups(lab)
    if clash := next((name for name in lab.hosts if name in ("all", "ungrouped", *groups)), None):
        raise UsageError(f"{path}: hosts.{clash}: expected another name, since Ansible has a group of this one")
    hosts = {name: _connection(host) | {"quiet_enabled": host.quiet} for name, host in lab.hosts.items()}
    children = {group: {"hosts": dict.fromkeys(names)} for group, names in groups.items()}
    print_json({"all": {"hosts": hosts, "children": children}})


def _groups(lab: Lab) -> dict[str, list[str]]:
    # A phone without a host is attached to this machine, which is provisioned only if the file lists it.
    phone_hosts = {phone.host for phone in lab.phones.values()}
    return {
        "server_hosts": [name for name, host in lab.hosts.items() if host.docker],
        "link_hosts": [name for name, host in lab.hosts.items() if host.interface],
        "phone_hosts": [
            name for name, host in lab.hosts.items() if name in phone_hosts or (None in phone_hosts and not host.ssh)
        ],
    }


def _connection(host: LabHost) -> dict[str, object]:
    if host.ssh is None:
        return {"ansible_connection": "local"}
    variables: dict[str, object] = {"ansible_host": host.ssh}
    if host.ssh.startswith("ssh://"):
        try:
            url = urlsplit(host.ssh)
            variables = {"ansible_host": url.hostname, "ansible_user": url.username, "ansible_port": url.port}
        except ValueError as error:
            raise UsageError(f"{host.ssh} is not an ssh destination: {error}") from error
    elif "@" in host.ssh:
        user, _, name = host.ssh.rpartition("@")
        variables = {"ansible_host": name, "ansible_user": user}
    if config := os.environ.get("UPSI_SSH_CONFIG"):
        variables["ansible_ssh_common_args"] = shlex.join(["-F", str(Path(config).absolute())])
    return {key: value for key, value in variables.items() if value is not None}
