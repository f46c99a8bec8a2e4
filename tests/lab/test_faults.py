"""One smoke run that is killed again and again, runs out of disk, and meets a second run in its folder."""

import csv
import json
import os
import random
import signal
import subprocess
import time
import uuid
from contextlib import contextmanager, suppress
from pathlib import Path

import pytest
from virtual_farm.namespace import new_network

from support.command import UPSI
from support.targets import wait_for
from upsi_bench.model.record_files import load_records

TABLE = "kales19/t5"
VICTIMS = ["harness", "server", "client", "shaper", "server", "client", "shaper", "harness", "server", "client"] * 5


class Run:
    """The command on one folder. A mark in the environment tells its processes from all others."""

    def __init__(self, folder, network):
        self.folder, self.network, self.repeat, self._mark = folder, network, 1, uuid.uuid4().hex
        self._kept = {}

    @contextmanager
    def started(self, leases="leases"):
        options = ["--scale=smoke", "--server=local", "--shaper=packet", "--accept-link", f"--repeat={self.repeat}"]
        command = [*self.network.prefix, *UPSI, "reproduce", TABLE, *options, f"--out={self.folder}"]
        environment = os.environ | {"UPSI_TEST_MARK": self._mark, "UPSI_LEASE_DIR": f"{self.folder.parent}-{leases}"}
        with subprocess.Popen(command, env=environment, stderr=subprocess.PIPE, text=True) as harness:
            try:
                yield harness
            finally:
                harness.kill()

    def finish(self):
        with self.started() as harness:
            errors = harness.communicate()[1]
        assert harness.returncode == 0, errors
        self.check()

    def processes(self):
        """The name of each, the oldest first."""
        found = {}
        for folder in sorted(Path("/proc").glob("[0-9]*"), key=lambda path: int(path.name)):
            with suppress(OSError):
                if self._mark.encode() in (folder / "environ").read_bytes():
                    found[int(folder.name)] = (folder / "comm").read_text().strip()
        return found

    def find(self, victim):
        named = self.processes()
        parties = [pid for pid, name in named.items() if name == "upsi-party"]
        if len(parties) < 2:
            return None
        shaper = next((pid for pid, name in named.items() if name == "upsi-link"), None)
        return {"server": parties[0], "client": parties[-1], "shaper": shaper}[victim]

    def check(self):
        """Nothing runs, no sample is lost, and every sample is right."""
        wait_for(lambda: not self.processes())
        records = load_records(self.folder)
        samples = {record.id: record.total.seconds for record in records}
        assert {name: samples[name][: len(kept)] for name, kept in self._kept.items()} == self._kept
        self._kept = samples
        for record in records:
            count = len(record.total.seconds)
            assert record.verified == (record.status == "measured")
            assert record.matches == [(record.client_size + 1) // 2] * count
            for phase in record.phases.values():
                assert len(phase.seconds) == count
                assert len(set(phase.to_client)) <= 1

    def cells(self):
        """But for the times, which differ from run to run, and what depends on the number of samples."""
        with (self.folder / "cells.csv").open(encoding="utf-8") as file:
            rows = list(csv.DictReader(file))
        same = ["table", "row", "server_size", "client_size", "link", "phase", "metric", "status", "records"]
        return [[*(row[key] for key in same), row["metric"] == "time" or row["ours"]] for row in rows]


def devices(network):
    return {link["ifname"] for link in json.loads(network.run("ip", "-json", "link"))}


@pytest.fixture
def disk(tmp_path):
    """A small file system of its own."""
    if os.geteuid() != 0 or not Path("/dev/net/tun").exists():
        pytest.skip("the packet shaper and a mount need root")
    (tmp_path / "disk").mkdir()
    subprocess.run(["mount", "-t", "tmpfs", "-o", "size=16m", "upsi-test", tmp_path / "disk"], check=True)
    yield tmp_path / "disk"
    subprocess.run(["umount", tmp_path / "disk"], check=True)


@pytest.fixture
def network(disk):
    """A namespace in which every device is this test's."""
    with new_network() as network:
        yield network


def suffer_kills(run, victims):
    """Takes victims off the list, until the harness is one or ends by itself."""
    with run.started() as harness:
        while victims and harness.poll() is None:
            time.sleep(random.uniform(0, 1.5 if victims[-1] == "harness" else 0.5))
            if victims[-1] == "harness":
                if harness.poll() is None:
                    harness.kill()
                    victims.pop()
                break
            pid = wait_for(lambda: run.find(victims[-1]) or harness.poll() is not None)
            if harness.poll() is None:
                with suppress(ProcessLookupError):
                    os.kill(pid, signal.SIGKILL)
                    victims.pop()
        errors = harness.communicate()[1]
    assert "Traceback" not in errors
    assert harness.returncode in (0, 1, -signal.SIGKILL), errors
    run.check()
    if harness.returncode != -signal.SIGKILL:
        run.repeat += 1  # So that there is always more to do.


def suffer_a_full_disk(run, disk):
    run.repeat += 1
    with run.started() as harness:
        wait_for(lambda: run.find("client"))
        with suppress(OSError):
            (disk / "ballast").write_bytes(bytes(16 << 20))
        errors = harness.communicate()[1]
    assert harness.returncode in (1, 2)
    assert "No space left on device" in errors.splitlines()[-1]
    assert "Traceback" not in errors
    run.check()
    (disk / "ballast").unlink()


def suffer_a_rival(run):
    with run.started() as first, run.started(leases="other") as second:
        errors = first.communicate()[1] + second.communicate()[1]
    assert 3 in (first.returncode, second.returncode)
    assert "another run is writing to" in errors
    run.check()


@pytest.mark.timeout(1200)  # As under `make test-lab`.
def test_a_run_survives_fifty_kills_a_full_disk_and_a_rival(disk, network):
    before = devices(network)
    run = Run(disk / "out", network)
    run.finish()
    undisturbed = run.cells()
    run = Run(disk / "troubled", network)

    victims = random.sample(VICTIMS, len(VICTIMS))
    while victims:
        suffer_kills(run, victims)
        wait_for(lambda: devices(network) <= before)
    suffer_a_full_disk(run, disk)
    suffer_a_rival(run)

    run.finish()
    assert run.cells() == undisturbed
    assert any(record.earlier_failures for record in load_records(run.folder))
    assert not (run.folder / "earlier").exists()
    assert not list(run.folder.rglob("*.partial"))
    assert devices(network) <= before
