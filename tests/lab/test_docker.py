"""The `docker` target, against this machine's engine."""

import json
import os
import re
import shutil
import signal
import subprocess
import tempfile
import time
from collections.abc import Iterator
from contextlib import ExitStack, closing
from pathlib import Path
from typing import Any

import pytest

from support.command import upsi
from support.harness import check
from support.paths import CHECKOUT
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
from upsi_devices import engine
from upsi_devices.docker import DockerTarget
from upsi_devices.host import Host
from upsi_devices.lease import lease
from upsi_devices.pipe import PipeError
from upsi_devices.scratch import RemoteScratch
from upsi_devices.target import Placement, Site

SERVER_JOB = {"role": "server", "protocol": "gc-aes", "server_size": 10, "client_size": 1, "token": "t"}


@pytest.fixture(autouse=True)
def leases(tmp_path: Path, monkeypatch: pytest.MonkeyPatch) -> Path:
    need_docker()
    monkeypatch.delenv("UPSI_SERVER", raising=False)
    monkeypatch.setenv("UPSI_LEASE_DIR", str(tmp_path / "leases"))
    return tmp_path / "leases"


@pytest.fixture
def target() -> Iterator[DockerTarget]:
    with closing(DockerTarget(find_program("upsi-party"), Site(memory_bytes=64 << 20))) as target:
        yield target


def docker(*arguments: str) -> str:
    return engine.docker(Host(), *arguments)


def runs(leases: Path) -> list[str]:
    """This test's runs, whatever else the engine is doing."""
    return [path.name.removeprefix("upsi-docker-") for path in leases.glob("upsi-docker-*")]


def belongings(run: str) -> list[str]:
    """The run's containers, then its networks."""
    labelled = ("--quiet", f"--filter=label={engine.RUN_LABEL}={run}")
    return [*docker("ps", "--all", *labelled).split(), *docker("network", "ls", *labelled).split()]


def container_of(leases: Path) -> Any:
    (run,) = runs(leases)
    return json.loads(docker("inspect", belongings(run)[0]))[0]


def test_a_load_runs_between_containers(leases: Path) -> None:
    result = upsi.json(*UNDER_LOAD, "--server=docker", "--client=docker")
    assert (result["verified"], result["errors"]) == (True, 0)
    assert result["discoveries"] > result["returning_discoveries"] > 0
    record = result["loads"][0]["record"]
    assert [record[party]["target"] for party in ("server", "second_server", "client")] == ["docker"] * 3
    assert [belongings(run) for run in runs(leases)] == [[]] * len(runs(leases))


def test_a_record_has_the_image_and_the_limits(leases: Path) -> None:
    record = upsi.json("run", *SMALL, "--server", "docker", "--repeat", 2)
    server = record["server"]
    assert (record["verified"], record["matches"], server["target"]) == (True, [5, 5], "docker")
    assert (server["pinned_cores"], server["memory_limit"]) == ([min(os.sched_getaffinity(0))], 1 << 30)
    assert docker("image", "inspect", "--format={{.Id}} {{.Config.User}}", server["image"]).split() == [
        server["image"],
        "65534:65534",
    ]
    assert not runs(leases)


def test_a_server_is_confined_and_leaves_nothing(target: DockerTarget, leases: Path) -> None:
    with target.start_party("the server", Placement(threads=1)) as party:
        party.pipe.ask(SERVER_JOB | party.listen)
        container = container_of(leases)
        pids = docker("top", container["Id"], "-o", "pid").split()[1:]
        assert len(pids) == 2
        for pid in pids:
            lines = Path(f"/proc/{pid}/status").read_text().splitlines()
            status = {key: value.split() for key, _, value in (line.partition(":") for line in lines)}
            assert (status["Uid"], int(status["CapBnd"][0], 16)) == (["65534"] * 4, 0)
            assert status["Cpus_allowed_list"] == [str(target.cores[0])]
    (run,) = runs(leases)
    assert list(container["NetworkSettings"]["Networks"]) == [f"upsi-{run}"]
    assert not container["HostConfig"]["PortBindings"]
    target.close()
    assert not belongings(run)
    wait_for(lambda: container["Mounts"][0]["Name"] not in docker("volume", "ls", "--quiet"))


def test_a_kill_for_memory_is_told_from_another_kill(target: DockerTarget, leases: Path) -> None:
    with target.start_party("the server") as party:
        party.pipe.ask(SERVER_JOB | party.listen | {"server_size": 2**26, "padded": True})
        with pytest.raises(PipeError, match=r"the server was killed for running out of memory: .* 64 MiB"):
            party.pipe.ask({"command": "server_setup"})

    with target.start_party("the server") as party:
        party.pipe.ask(SERVER_JOB | party.listen)
        container = container_of(leases)
        pids = set(map(int, docker("top", container["Id"], "-o", "pid").split()[1:]))
        (server,) = pids - {container["State"]["Pid"]}
        os.kill(server, signal.SIGKILL)
        with pytest.raises(PipeError, match="the server died of signal 9"):
            party.pipe.ask({"command": "server_setup"})


def test_a_container_that_is_lost_is_replaced(target: DockerTarget, leases: Path) -> None:
    keeper = target.scratch
    docker("kill", container_of(leases)["Id"])
    wait_for(lambda: not keeper.alive)
    with target.start_party("the server") as party:
        assert party.pipe.ask(SERVER_JOB | party.listen)["size"] == 10


def test_a_killed_runs_leftovers_are_removed_by_the_next(leases: Path, tmp_path: Path) -> None:
    with upsi.start("run", *ENDLESS, "--server", "docker", "--out", tmp_path / "out") as harness:
        wait_for(lambda: load_records(tmp_path / "out"))
        harness.kill()
    (run,) = runs(leases)
    # Its container ends with its pipe, and its network stays.
    wait_for(lambda: len(belongings(run)) == 1)
    assert "Removed what" in upsi("run", *SMALL, "--server", "docker", "--wait").stderr
    assert not belongings(run)


def test_only_the_dead_are_swept(target: DockerTarget, leases: Path) -> None:
    image = str(target.describe().image)
    keeper = target.scratch
    (alive,) = runs(leases)
    starting, dead, elsewhere = (f"{alive}-{kind}" for kind in ("starting", "dead", "elsewhere"))
    try:
        with lease(Host(), engine.run_resource(dead), wait=False):
            pass
        with lease(Host(), engine.run_resource(starting), wait=False):
            for run in (starting, dead, elsewhere):
                labels = (f"--label={engine.RUN_LABEL}={run}", f"--label={engine.STARTED_LABEL}={int(time.time())}")
                docker("run", "--detach", "--interactive", "--network=none", *labels, image)
            engine.remove_dead_runs(Host())
        assert [len(belongings(run)) for run in (alive, starting, dead, elsewhere)] == [2, 1, 0, 1]
        assert keeper.names() == []
    finally:
        for run in (starting, dead, elsewhere):
            engine.remove_run(Host(), run)


@pytest.mark.parametrize("role", ["--server", "--client"])
def test_set_files_reach_a_container(tmp_path: Path, role: str) -> None:
    upsi("run", "gc-aes", role, "docker", *own_sets(tmp_path))
    assert found(tmp_path)


def test_a_database_is_built_once(tmp_path: Path, monkeypatch: pytest.MonkeyPatch) -> None:
    assert database_use("docker", tmp_path, monkeypatch) == ["store_database", "load_database"]


def test_a_full_cache_drops_the_database_that_is_no_longer_needed(tmp_path, monkeypatch):
    size, held = check(Case(protocol="gc-aes", server_size=500, client_size=2)).info.estimate.database_bytes, []

    def free_disk(scratch):
        held.append(sum(name.endswith(".db") for name in scratch.names()))
        return (256 << 20) + (1.5 - held[-1]) * size

    monkeypatch.setattr(RemoteScratch, "free_disk", free_disk)
    assert database_use("docker", tmp_path, monkeypatch, seeds=3) == ["store_database", "load_database"] * 3
    assert max(held) == 1


def test_a_published_port_serves_one_sample_after_another(tmp_path: Path) -> None:
    (tmp_path / "lab.toml").write_text("[hosts.here]\ndocker = true\naddress = '127.0.0.1'\n[roles]\nserver = 'here'")
    assert upsi.json("run", *SMALL, "--lab", tmp_path / "lab.toml", "--repeat", 3)["matches"] == [5, 5, 5]


def test_reproduce_takes_docker_and_says_so(tmp_path: Path) -> None:
    done = upsi("reproduce", "kales19/t4", "--scale", "smoke", "--accept-link", "--out", tmp_path / "out")
    assert "The server runs in Docker" in done.stderr
    records = load_records(tmp_path / "out")
    assert {(record.server.target, record.verified) for record in records} == {("docker", True)}
    assert "in a Docker container" in (tmp_path / "out/report.html").read_text(encoding="utf-8")


@pytest.mark.parametrize("table", ["copied", "shared"])
def test_two_servers_have_a_container_each(table: str) -> None:
    record = upsi.json(
        "run", *SMALL, "--server=docker", "--lookup=checklist", f"--set=table={table}", "--set=updates=9"
    )
    first, second = record["server"], record["second_server"]
    assert (record["verified"], second["target"], second["image"]) == (True, "docker", first["image"])
    assert (first["pinned_cores"] != second["pinned_cores"]) == (len(os.sched_getaffinity(0)) > 1)
    assert (record["phases"]["server_setup"]["between_servers"][0] > 1000) == (table == "copied")


def test_both_parties_keep_their_state_in_volumes(tmp_path: Path) -> None:
    try:
        check_returning_client(lambda *words: upsi.json(*words, "--server=docker", "--client=docker"), tmp_path)
    finally:
        names = [path.read_text().split("name=")[1].strip() for path in tmp_path.glob("state/*/location")]
        removed = [docker("volume", "rm", f"upsi-state-{name}") for name in names]
    assert len(removed) == 2


def test_both_parties_run_with_the_command_of_docker_29(monkeypatch: pytest.MonkeyPatch) -> None:
    monkeypatch.setenv("PATH", f"{CHECKOUT}/build/docker-cli/bin:{os.environ['PATH']}")
    if int(re.findall(r"\d+", docker("--version"))[0]) < 29:
        pytest.skip("Docker CLI 29 is not installed, and there is no micromamba to fetch it")
    record = upsi.json("run", *SMALL, "--server=docker", "--client=docker")
    assert (record["verified"], record["client"]["target"]) == (True, "docker")


@pytest.mark.parametrize("way", ["command", "socket"])
def test_podman_is_refused_with_the_remedy(way: str, tmp_path: Path, monkeypatch: pytest.MonkeyPatch) -> None:
    if not (podman := shutil.which("podman")):
        pytest.skip("podman is not installed")
    with tempfile.TemporaryDirectory() as name, ExitStack() as stack:  # Podman wants short paths.
        storage = f'[storage]\ndriver = "vfs"\ngraphroot = "{name}/images"\nrunroot = "{name}/run"\n'
        (tmp_path / "storage.conf").write_text(storage)
        monkeypatch.setenv("CONTAINERS_STORAGE_CONF", str(tmp_path / "storage.conf"))
        if way == "command":
            (tmp_path / "docker").symlink_to(podman)
            monkeypatch.setenv("PATH", f"{tmp_path}:{os.environ['PATH']}")
        else:
            monkeypatch.setenv("DOCKER_HOST", socket := f"unix://{name}/socket")
            service = stack.enter_context(subprocess.Popen([podman, "system", "service", "--time=120", socket]))
            stack.callback(service.terminate)
            wait_for(Path(name, "socket").exists)
        refusal = upsi("run", *SMALL, "--server=docker", code=1).stderr
        assert "leads to Podman, which upsi does not support: install Docker Engine" in refusal
        assert upsi.json("run", *SMALL, "--server=auto")["server"]["target"] == "local"
