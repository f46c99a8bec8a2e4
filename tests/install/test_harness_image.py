"""The image for artifact evaluators, and for a server."""

import csv
import os
import subprocess
import uuid
from collections.abc import Iterator
from pathlib import Path

import pytest

from support.command import Upsi
from support.paths import CHECKOUT
from support.service import make_certificate, serving, write_lines


def docker(*arguments: str | Path) -> None:
    subprocess.run(["docker", *arguments], stdin=subprocess.DEVNULL, check=True)


@pytest.fixture
def image(base_image: str) -> Iterator[str]:
    name = f"upsi-test-harness:{uuid.uuid4().hex[:12]}"
    options = ["--force-rm", "--network=host", f"--build-arg=BASE={base_image}", f"--tag={name}"]
    docker("build", *options, "--file", CHECKOUT / "docker/harness.Dockerfile", CHECKOUT)
    yield name
    docker("rmi", "--force", name)


def test_the_image_reproduces_a_table_without_root_or_network(image: str, tmp_path: Path) -> None:
    results = tmp_path / "results"
    results.mkdir()
    results.chmod(0o777)
    command = ["reproduce", "kales19/t6", "--scale=smoke", "--accept-link"]
    options = ["--rm", "--network=none", "--hostname=desk", f"--volume={results}:/data/results"]
    docker("run", *options, "--user=4321:4321", image, *command)

    with (results / "smoke/cells.csv").open() as file:
        statuses = {row["status"] for row in csv.DictReader(file)}
    assert statuses & {"measured", "extrapolated"}
    assert "failed" not in statuses
    assert (results / "smoke/report.html").stat().st_uid == 4321

    # A later container of the same name is the same machine, and has nothing left to measure.
    records = {path: path.read_bytes() for path in results.glob("smoke/records/*.json")}
    docker("run", *options, "--user=4321:4321", image, *command)
    assert records
    assert records == {path: path.read_bytes() for path in results.glob("smoke/records/*.json")}


def test_the_image_serves_over_tls_and_takes_a_change(image: str, tmp_path: Path) -> None:
    certificate, _ = make_certificate(tmp_path)
    write_lines(tmp_path / "users.txt", ["ann", "bob"])
    write_lines(tmp_path / "contacts.txt", ["bob", "eve"])
    name = f"upsi-test-server-{uuid.uuid4().hex[:12]}"
    options = [f"--user={os.getuid()}", f"--volume={tmp_path}:/data"]
    docker_run = Upsi(program=("docker", "run", "--rm", f"--name={name}", "--network=none", *options, image))
    client = Upsi(program=("docker", "run", "--rm", f"--network=container:{name}", *options, image))
    discover = ["discover", "localhost:7000", "--ca", certificate.name, "--client-set=contacts.txt", "--matches=-"]
    files = ["--server-set=users.txt", "--state=server", "--cert=server.crt", "--key=server.key"]

    with serving(docker_run, "gc-lowmc", *files, listen="0.0.0.0:7000") as served:
        assert client(*discover, "--state=client").stdout == "bob\n"
        write_lines(tmp_path / "users.txt", ["eve"])
        docker("kill", "--signal=HUP", name)
        assert "1 added, 2 removed" in served.next_change()
        assert client(*discover, "--state=client").stdout == "eve\n"
