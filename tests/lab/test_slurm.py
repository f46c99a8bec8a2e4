"""`--executor slurm` against Debian's Slurm on one node."""

import csv
import json
import os
import shutil
import signal
import subprocess
import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path

import pytest

from support.command import UPSI
from support.paths import CHECKOUT
from support.ssh_host import held

GRID = CHECKOUT / "tests/data/shards.toml"
SWEEP = [*UPSI, "sweep", str(GRID), "--scale=smoke", "--server=local", "--shaper=stream", "--json"]


def until(condition: Callable[[], object], what: str) -> None:
    deadline = time.monotonic() + 120
    while not condition():
        assert time.monotonic() < deadline, f"waited in vain for {what}"
        time.sleep(0.5)


@dataclass(frozen=True)
class Cluster:
    folder: Path
    holder: int

    def start(self, *argv: str, **variables: str) -> "subprocess.Popen[str]":
        """Starts a command on the cluster's login node."""
        inherited = {name: value for name, value in os.environ.items() if not name.startswith(("SLURM", "SBATCH"))}
        environment = inherited | {"SLURM_CONF": str(self.folder / "slurm.conf"), **variables}
        environment["UPSI_LEASE_DIR"] = str(self.folder)
        command = ["nsenter", f"--target={self.holder}", "--net", "--uts", *argv]
        return subprocess.Popen(
            command, cwd=self.folder, env=environment, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True
        )

    def run(self, *argv: str) -> str:
        with self.start(*argv) as process:
            stdout, stderr = process.communicate()
        assert process.returncode == 0, stderr
        return stdout

    def queue(self) -> list[str]:
        return self.run("squeue", "--noheader", "--format=%i").split()


@pytest.fixture(scope="module")
def cluster(tmp_path_factory: pytest.TempPathFactory) -> Iterator[Cluster]:
    if os.geteuid() != 0:
        pytest.skip("slurmd and its namespaces need root")
    for program in ("munged", "slurmctld", "slurmd", "sbatch", "ip"):
        if not shutil.which(program):
            pytest.skip(f"{program} is not installed")
    namespaces = ["unshare", "--net", "--uts", "--pid", "--mount-proc", "--kill-child"]
    if subprocess.run([*namespaces, "true"]).returncode:
        pytest.skip("this machine does not allow new namespaces")
    folder = tmp_path_factory.mktemp("slurm")
    with held([*namespaces, "sh", str(Path(__file__).with_name("slurm-node.sh"))], cwd=folder) as holder:
        cluster = Cluster(folder, holder)
        until(lambda: cluster.start("sinfo", "-h", "-o%t").communicate()[0] == "idle\n", f"the node in {folder}")
        yield cluster


@pytest.fixture
def stalled(cluster: Cluster) -> Iterator[None]:
    """Jobs are accepted, and do not start."""
    cluster.run("scontrol", "update", "PartitionName=main", "State=DOWN")
    yield
    cluster.run("scontrol", "update", "PartitionName=main", "State=UP")


def test_shards_run_as_exclusive_jobs_and_end_in_one_report(cluster: Cluster, tmp_path: Path) -> None:
    out = tmp_path / "with space"
    summary = json.loads(cluster.run(*SWEEP, "--executor=slurm", "--shard=2", f"--out={out}"))

    assert summary["cases"] == {"measured": 4, "missing": 0, "failed": 0}
    assert [len(list(out.glob(f"shard-{n}-of-2/records/*.json"))) > 0 for n in (1, 2)] == [True, True]
    with (out / "cells.csv").open() as file:
        assert {row["status"] for row in csv.DictReader(file)} == {"measured"}
    jobs = [line for line in cluster.run("scontrol", "--oneliner", "show", "job").splitlines() if str(out) in line]
    assert len(jobs) == 2
    for job in jobs:
        assert " JobState=COMPLETED " in job
        assert " NumCPUs=8 " in job


@pytest.mark.usefixtures("stalled")
def test_a_cancelled_job_fails_the_run_instead_of_hanging_it(cluster: Cluster, tmp_path: Path) -> None:
    with cluster.start(*SWEEP, "--executor=slurm", "--shard=1/2", f"--out={tmp_path}") as process:
        until(cluster.queue, "the job")
        cluster.run("scancel", *cluster.queue())
        _, stderr = process.communicate(timeout=120)
    assert process.returncode == 1
    assert "shard 1/2 was cancelled" in stderr


@pytest.mark.usefixtures("stalled")
def test_an_interruption_cancels_the_jobs(cluster: Cluster, tmp_path: Path) -> None:
    with cluster.start(*SWEEP, "--executor=slurm", "--shard=2", f"--out={tmp_path}") as process:
        assert process.stderr
        next(line for line in process.stderr if line.startswith("Submitted shard 2/2"))
        assert len(cluster.queue()) == 2
        process.send_signal(signal.SIGTERM)
        process.communicate(timeout=120)
    until(lambda: not cluster.queue(), "an empty queue")


def test_a_refusal_by_slurm_is_passed_on(cluster: Cluster, tmp_path: Path) -> None:
    with cluster.start(*SWEEP, "--executor=slurm", f"--out={tmp_path}", SBATCH_PARTITION="absent") as process:
        _, stderr = process.communicate(timeout=120)
    assert process.returncode == 1
    assert "invalid partition" in stderr.splitlines()[-1].lower()
