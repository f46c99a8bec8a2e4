"""The `ssh:HOST` target, and Docker through it, against a real sshd."""

import json
import re
import shutil
import subprocess
import time
from collections.abc import Iterator
from contextlib import closing
from dataclasses import replace
from pathlib import Path

import pytest

from support.command import upsi
from support.debian_tree import DebianTree
from support.harness import measure, plain_testbed
from support.ssh_host import SshHost, start_host
from support.targets import (
    ENDLESS,
    SMALL,
    UNDER_LOAD,
    check_returning_client,
    database_use,
    found,
    need_docker,
    own_sets,
    wait_for,
)
from upsi_bench.model.case import Case
from upsi_bench.model.record_files import load_records
from upsi_bench.testbed.programs import find_program
from upsi_devices.host import Host, HostError
from upsi_devices.ssh import SshTarget
from upsi_devices.target import UNPLACED, Placement, RunningParty, Site

THERE = "ssh:lab@lab-host"


@pytest.fixture(autouse=True)
def configured(lab_host: SshHost, tmp_path: Path, monkeypatch: pytest.MonkeyPatch) -> None:
    monkeypatch.setenv("UPSI_SSH_CONFIG", str(lab_host.ssh_config))
    monkeypatch.setenv("UPSI_LEASE_DIR", str(tmp_path / "leases"))


def traces(host: SshHost) -> list[str]:
    """The parties that run there, and their folders."""
    names = host.run("sh", "-c", "cat /proc/[0-9]*/comm 2>/dev/null; ls /var/tmp").split()
    return [name for name in names if name.startswith("upsi-")]


def test_arguments_stay_text_and_a_failure_has_its_output(lab_host: SshHost) -> None:
    host, words = Host(lab_host.ssh_name), ["two words", "$HOME", "it's", "*", ""]
    assert host.run(["printf", "%s\\n", *words]).splitlines() == words
    with pytest.raises(HostError, match="failed on lab-host with code 2: ls: cannot access '/absent'"):
        host.run(["ls", "/absent"])


def test_a_program_is_sent_only_when_the_copy_differs(lab_host: SshHost) -> None:
    host, program = Host(lab_host.ssh_name), find_program("upsi-party")
    copy = lab_host.root / host.install(program).lstrip("/")
    inode = copy.stat().st_ino
    host.install(program)
    assert copy.stat().st_ino == inode
    copy.unlink()
    copy.write_bytes(b"damaged")
    host.install(program)
    assert copy.read_bytes() == program.read_bytes()


@pytest.mark.parametrize("roles", [["server"], ["client"], ["server", "client"]])
def test_set_files_reach_a_host_and_are_gone_afterwards(lab_host: SshHost, tmp_path: Path, roles: list[str]) -> None:
    record = upsi.json("run", "gc-aes", *(f"--{role}={THERE}" for role in roles), *own_sets(tmp_path))
    assert found(tmp_path)
    assert [role for role in ("server", "client") if record[role]["target"] == "ssh"] == roles
    assert not re.search(rf"lab@|lab-host|/home/|{lab_host.address}", json.dumps(record))
    wait_for(lambda: not traces(lab_host))


def test_a_load_leaves_no_state_there(lab_host: SshHost) -> None:
    result = upsi.json(*UNDER_LOAD, f"--server={THERE}", f"--client={THERE}")
    assert (result["verified"], result["errors"]) == (True, 0)
    wait_for(lambda: not traces(lab_host))


def test_a_database_is_built_once(tmp_path: Path, monkeypatch: pytest.MonkeyPatch) -> None:
    assert database_use(THERE, tmp_path, monkeypatch) == ["store_database", "load_database"]


def test_a_killed_run_leaves_nothing_there(lab_host: SshHost, tmp_path: Path) -> None:
    with upsi.start("run", *ENDLESS, "--server", THERE, "--out", tmp_path / "out") as harness:
        wait_for(lambda: load_records(tmp_path / "out"))
        assert traces(lab_host)
        harness.kill()
    wait_for(lambda: not traces(lab_host))


@pytest.mark.parametrize("known", ["nothing", "another key"])
def test_a_host_whose_key_is_not_the_known_one_is_refused(
    lab_host: SshHost, tmp_path: Path, monkeypatch: pytest.MonkeyPatch, known: str
) -> None:
    other_key = lab_host.ssh_config.with_name("key.pub").read_text()
    (tmp_path / "known_hosts").write_text(f"{lab_host.address} {other_key}" if known == "another key" else "")
    # Without the fixture's strictness, so that what refuses is OpenSSH's default and our batch mode.
    config = re.sub(r".*(StrictHostKeyChecking|BatchMode).*\n", "", lab_host.ssh_config.read_text())
    (tmp_path / "config").write_text(f"UserKnownHostsFile {tmp_path / 'known_hosts'}\n{config}")
    monkeypatch.setenv("UPSI_SSH_CONFIG", str(tmp_path / "config"))
    assert "Host key verification failed" in upsi("run", *SMALL, "--server", THERE, code=3).stderr


def test_each_host_must_have_the_memory_for_its_party(tmp_path: Path) -> None:
    (tmp_path / "lab.toml").write_text("[hosts.small]\nssh = 'lab-host'\nmemory = '8 MiB'")
    for role in ("server", "client"):
        refusal = upsi("run", "gc-aes", "--lab", tmp_path / "lab.toml", f"--{role}", "small", code=2)
        assert f"its {role} needs about" in refusal.stderr


def test_phases_are_timed_across_clocks_that_differ(lab_host: SshHost) -> None:
    a_day_ahead = ["sudo", "unshare", "--time", "--monotonic=86400", "--fork"]
    try:
        lab_host.run(*a_day_ahead, "true")
    except subprocess.CalledProcessError:
        pytest.skip("this kernel has no time namespaces")

    class Ahead(SshTarget):
        def start_party(self, name: str, placement: Placement = UNPLACED) -> RunningParty:
            return super().start_party(name, placement._replace(prefix=a_day_ahead))

    case = Case(protocol="gc-aes", server_size=1000, client_size=10, link="100/100/100")
    server = Ahead(find_program("upsi-party"), Site(Host(lab_host.ssh_name), lab_host.address))
    with plain_testbed(THERE) as testbed, closing(server):
        begun = time.monotonic()
        record = measure(replace(testbed, server=server), case, repeat=2)
        elapsed = time.monotonic() - begun
    assert record.verified, record.note
    assert sum(record.total.seconds) < elapsed
    for online, uncertainty in zip(record.phases["online"].seconds, record.clock_uncertainty.seconds, strict=True):
        assert uncertainty > 0
        assert online + uncertainty > 0.05


def test_doctor_follows_the_whole_path(lab_host: SshHost, tmp_path: Path) -> None:
    def examine(address: str, interface: str, code: int) -> dict[str, str]:
        (tmp_path / "lab.toml").write_text(
            f"[hosts.big]\nssh = 'lab-host'\naddress = '{address}'\ninterface = '{interface}'\n"
            "[links.office]\ndown_mbit = 40\nup_mbit = 20\nrtt_ms = 20\n[roles]\nserver = 'big'\nshaper = 'stream'"
        )
        answer = upsi.json("doctor", "--lab", tmp_path / "lab.toml", "--bundle", tmp_path / "bundle.json", code=code)
        bundle = (tmp_path / "bundle.json").read_text()
        assert not re.search(r"lab-host|lab@|\bbig\b|198\.19\.|/home/", bundle)
        assert len(json.loads(bundle)["checks"]) == len(answer["checks"])
        assert ["MemTotal" in host["memory"] for host in json.loads(bundle)["hosts"]] == [True, True]
        return {check["subject"]: check["status"] for check in answer["checks"]}

    good = examine(lab_host.address, lab_host.interface, code=0)
    assert {good[key] for key in ("hosts.big", "hosts.big.address", "hosts.big.interface", "gc-aes")} == {"ok"}
    assert good["link office"] in ("ok", "warning")
    bad = examine(lab_host.controller_address, "absent0", code=1)
    assert {bad[key] for key in ("hosts.big.address", "hosts.big.interface", "gc-aes")} == {"failed"}


@pytest.fixture
def docker_host(debian_tree: DebianTree, monkeypatch: pytest.MonkeyPatch) -> Iterator[SshHost]:
    """A host whose docker command reaches this machine's engine, through a socket that ssh forwards."""
    need_docker()
    engine = subprocess.check_output(["docker", "context", "inspect", "-f", "{{.Endpoints.docker.Host}}"], text=True)
    if not engine.startswith("unix://"):
        pytest.skip("this machine's engine has no Unix socket")
    with start_host(debian_tree.tarball) as host:
        shutil.copy(str(shutil.which("docker")), host.root / "usr/local/bin")
        host.run("sudo", "ln", "-s", "/home/lab/docker.sock", "/run/docker.sock")
        forward = f"/home/lab/docker.sock:{engine.strip().removeprefix('unix://')}"
        ssh = ["ssh", "-F", str(host.ssh_config), "-R", forward, host.ssh_name, "cat"]
        with subprocess.Popen(ssh, stdin=subprocess.PIPE):
            wait_for((host.root / "home/lab/docker.sock").exists)
            monkeypatch.setenv("UPSI_SSH_CONFIG", str(host.ssh_config))
            yield host


def test_docker_runs_through_ssh(docker_host: SshHost, tmp_path: Path) -> None:
    # The engine publishes ports where it really runs, which is this machine's end of the veth pair.
    lab = f"[hosts.big]\nssh = 'lab-host'\naddress = '{docker_host.controller_address}'"
    (tmp_path / "lab.toml").write_text(lab)
    options = ("--lab", tmp_path / "lab.toml", "--server", "docker:big", "--repeat", 2)
    record = upsi.json("run", "gc-aes", *options, *own_sets(tmp_path))
    assert found(tmp_path)
    assert (record["server"]["target"], len(record["server"]["pinned_cores"])) == ("ssh+docker", 1)
    assert record["server"]["image"].startswith("sha256:")


def test_both_parties_keep_their_state_on_a_host(lab_host: SshHost, tmp_path: Path) -> None:
    check_returning_client(lambda *arguments: upsi.json(*arguments, f"--server={THERE}", f"--client={THERE}"), tmp_path)
    assert len(list(lab_host.root.glob("home/lab/.local/state/upsi/*/*seal"))) == 2
    assert "choose another --state" in upsi("run", *SMALL, "--state", tmp_path / "state", code=2).stderr
