"""Leases between users and controllers, on a host with a real sshd."""

import os
import subprocess
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import pytest

from support.command import upsi
from support.ssh_host import SshHost
from support.targets import ENDLESS, SMALL, wait_for
from upsi_bench.model.record_files import load_records
from upsi_devices import lease as leases
from upsi_devices.host import Host
from upsi_devices.lease import LeaseBusy, lease, lease_state

USER, ROOT = Host("lab-host"), Host("root@lab-host")

CONTROLLER = """
import sys
from upsi_devices.host import Host
from upsi_devices.lease import lease
with lease(Host(sys.argv[1] or None), sys.argv[2:], wait=True):
    print("held", flush=True)
    sys.stdin.read()
"""


@pytest.fixture(autouse=True)
def configured(lab_host: SshHost, monkeypatch: pytest.MonkeyPatch) -> None:
    monkeypatch.setenv("UPSI_SSH_CONFIG", str(lab_host.ssh_config))
    monkeypatch.delenv("UPSI_LEASE_DIR", raising=False)


@contextmanager
def controller(host: Host, *resources: str) -> Iterator[subprocess.Popen[str]]:
    """Another process that queues for a lease, and holds it until its input closes."""
    command, pipe = [sys.executable, "-c", CONTROLLER, host.ssh or "", *resources], subprocess.PIPE
    with subprocess.Popen(command, stdin=pipe, stdout=pipe, stderr=subprocess.STDOUT, text=True) as process:
        try:
            yield process
        finally:
            process.kill()


def next_line(process: subprocess.Popen[str]) -> str:
    assert process.stdout
    return str(process.stdout.readline())


@pytest.mark.parametrize(("first", "second"), [(ROOT, USER), (USER, ROOT)])
def test_a_lease_binds_another_user_and_names_its_holder(first: Host, second: Host) -> None:
    resource = f"first-used-by-{first.name}"
    with controller(first, resource) as holder:
        assert next_line(holder) == "held\n"
        with pytest.raises(LeaseBusy, match=f"leased to process {holder.pid} "), lease(second, resource, wait=False):
            pass
    busy = pytest.raises(LeaseBusy, match=f"leased to process {os.getpid()} ")
    with lease(second, resource, wait=True), busy, lease(first, resource, wait=False):
        pass


def test_only_overlapping_sets_conflict_and_a_refusal_holds_nothing() -> None:
    with lease(USER, ["b", "c"], wait=False), lease(USER, ["d"], wait=False):
        with pytest.raises(LeaseBusy, match="c on lab-host"), lease(USER, ["c", "a"], wait=False):
            pass
        wait_for(lambda: lease_state(USER, "a") == "free")


@pytest.mark.parametrize("host", [Host(), USER], ids=["here", "there"])
def test_the_queue_moves_on_when_a_holder_or_a_waiter_is_killed(
    host: Host, tmp_path: Path, monkeypatch: pytest.MonkeyPatch
) -> None:
    if not host.ssh:
        monkeypatch.setenv("UPSI_LEASE_DIR", str(tmp_path))
    with controller(host, "queue") as holder:
        assert next_line(holder) == "held\n"
        with controller(host, "queue") as quitter, controller(host, "queue") as patient:
            for waiter in (quitter, patient):
                assert next_line(waiter).startswith(f"Waiting: queue on {host.name} is leased to process {holder.pid} ")
            quitter.kill()
            holder.kill()
            assert next_line(patient) == "held\n"
    wait_for(lambda: lease_state(host, "queue") == "free")


def test_a_controller_that_falls_silent_loses_its_lease_and_learns_of_it(monkeypatch: pytest.MonkeyPatch) -> None:
    monkeypatch.setattr(leases, "_HEARTBEAT_SECONDS", 1000)
    monkeypatch.setattr(leases, "_PATIENCE_SECONDS", 1)

    def is_lost() -> bool:
        try:
            held.check()
        except LeaseBusy:
            return True
        return False

    with lease(USER, "silent", wait=False) as held:
        wait_for(is_lost)
        assert lease_state(USER, "silent") == "free"


def test_two_runs_never_share_a_servers_cores(tmp_path: Path) -> None:
    with upsi.start("run", *ENDLESS, "--server", "ssh:root@lab-host", "--wait", "--out", tmp_path) as first:
        wait_for(lambda: load_records(tmp_path))
        assert f"leased to process {first.pid} " in upsi("run", *SMALL, "--server", "ssh:lab-host", code=3).stderr
        with upsi.start("run", *SMALL, "--server", "ssh:lab-host", "--wait") as second:
            assert second.stderr
            assert second.stderr.readline().startswith("Waiting: core-")
            first.kill()
            assert "Verified" in second.communicate()[0]
