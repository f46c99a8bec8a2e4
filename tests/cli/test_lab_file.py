import os
from dataclasses import replace

import pytest

from support.harness import catalogue_with
from support.paths import CHECKOUT
from upsi_bench.base.errors import UsageError
from upsi_bench.measure.provenance import Provenance
from upsi_bench.model.record_files import load_records
from upsi_bench.testbed.lab import load_lab
from upsi_bench.testbed.targets import find_host

EXAMPLE = CHECKOUT / "examples/lab.toml"
LINK = "[links.office]\nup_mbit = 40\nrtt_ms = 4\n"
SMALL = ("gc-aes", "--server-size", 100, "--client-size", 2)

MISTAKES = {
    "[hosts": "expected TOML",
    "[host.a]": "host: unknown key 'host'; expected one of hosts, phones, links, roles, guards (did you mean 'hosts'?)",
    "hosts = 3": "hosts: expected a table, not 3",
    "[hosts.a]\nadress = '192.0.2.1'": "hosts.a.adress: unknown key 'adress'; expected one of ssh, docker, address",
    "[hosts.a]\naddress = 'big.example'": "hosts.a.address: expected the host's numeric IP address",
    "[hosts.a]\naddress = '0.0.0.0'": "hosts.a.address: expected the host's numeric IP address",
    "[hosts.a]\ndocker = 'yes'": "hosts.a.docker: expected true or false, not 'yes'",
    "[hosts.a]\nssh = '-v'": "hosts.a.ssh: expected a destination",
    "[hosts.a]\ninterface = 'eth 0'": "hosts.a.interface: expected a network interface",
    "[hosts.a]\ncores = 4": "hosts.a.cores: expected the numbers of cores",
    "[hosts.a]\ncores = '5-2'": "hosts.a.cores: expected the numbers of cores",
    "[hosts.a]\ncores = []": "hosts.a.cores: expected the numbers of cores",
    "[hosts.a]\nmemory = 16": "hosts.a.memory: expected a size",
    "[hosts.'a b']": "hosts.a b: expected a name",
    "[hosts.docker]": "hosts.docker: expected a name of its own",
    "[phones.p]": "phones.p.serial: expected this key",
    "[phones.p]\nserial = 'x'\nhost = 'desk'": "phones.p.host: unknown host 'desk'",
    LINK: "links.office.down_mbit: expected either this key or down_trace",
    LINK + "down_mbit = 0": "links.office.down_mbit: expected a number greater than or equal to 0.01, not 0",
    LINK + "down_mbit = nan": "links.office.down_mbit: expected a finite number",
    LINK + "down_trace = 'absent'": "links.office.down_trace: expected the path of a Mahimahi trace (cannot read",
    LINK.replace("office", "wifi"): "links.wifi: expected a name of its own",
    "[roles]\nshaper = 'netem'": "roles.shaper: expected 'auto', 'tc', 'packet' or 'stream'",
    "[hosts.big]\n[roles]\nserver = 'bgi'": "roles.server: unknown target 'bgi'; expected one of big, local",
    "[hosts.a]\n[roles]\nlink_host = 'a'": "hosts.a.interface: expected the interface to shape",
}


@pytest.fixture
def lab(tmp_path):
    def write(text):
        (tmp_path / "lab.toml").write_text(text)
        return tmp_path / "lab.toml"

    return write


@pytest.mark.parametrize("text", MISTAKES)
def test_a_mistake_gets_the_file_the_key_and_what_is_expected(lab, text):
    path = lab(text)
    with pytest.raises(UsageError) as refusal:
        load_lab(path)
    assert str(refusal.value).startswith(f"{path}: {MISTAKES[text]}")


def test_the_example_is_valid_and_its_host_answers_to_every_name():
    lab = load_lab(EXAMPLE)
    big = lab.hosts[lab.roles.server]
    assert (big.cores, big.memory) == (list(range(2, 10)), 64 << 30)
    assert lab.profiles()["office"].jitter_ms == 2
    assert find_host("big", lab) == find_host("docker:big", lab) == big
    assert find_host("ssh:big", lab) == big.model_copy(update={"docker": False})


def test_a_trace_is_found_beside_the_lab_file_and_sets_the_rate(lab, tmp_path):
    (tmp_path / "down.trace").write_text("1\n2\n")
    assert load_lab(lab(LINK + "down_trace = 'down.trace'")).profiles()["office"].down_mbit == 12


def test_a_sweep_may_name_a_link_of_the_lab(upsi, lab, tmp_path):
    (tmp_path / "grid.toml").write_text(
        'title = "t"\n[defaults]\nprotocol = "gc-aes"\nserver_size = 9\nlink = "office"\n'
        '[[rows]]\nheading = "n"\nkey = "client_size"\nvalues = [1]\n[[columns]]\nlabel = "o"\nphase = "online"\n'
    )
    upsi("sweep", "grid.toml", "--lab", lab(LINK + "down_mbit = 80"), "--scale", "smoke", "--out", "out")
    (record,) = load_records(tmp_path / "out")
    assert (record.link.name, record.link.asked.down_mbit, record.verified) == ("office", 80, True)


def test_a_host_gives_its_cores_memory_and_address_to_a_run(upsi, lab):
    core = max(os.sched_getaffinity(0))
    path = lab(f"[hosts.here]\ncores = [{core}]\nmemory = '1 GiB'\naddress = '127.0.0.2'")
    record = upsi.json("run", *SMALL, "--lab", path, "--server", "here")
    assert (record["server"]["pinned_cores"], record["verified"]) == ([core], True)
    refusal = upsi("run", "gc-aes", "--server-size", "2^29", "--lab", path, "--server", "here", code=2)
    assert "1.00 GiB are free" in refusal.stderr


def test_cores_that_the_host_lacks_are_refused(upsi, lab):
    assert "include 9999" in upsi("run", *SMALL, "--lab", lab("[hosts.here]\ncores = '9999'"), code=2).stderr


def test_a_second_run_on_the_same_cores_is_told_who_has_them(upsi, testbed):
    testbed.claim()
    assert f"leased to process {os.getpid()}" in upsi("run", *SMALL, code=3).stderr


def test_a_note_for_a_record_names_no_user_and_no_host(testbed, lab):
    options = replace(testbed.options, lab=load_lab(lab("[hosts.a]\nssh = 'alice@big.example'")))
    note = "alice@192.0.2.1: Permission denied; big.example cannot run /srv/alice/.cache/upsi/1 in /home/alice"
    expected = "HOST: Permission denied; HOST cannot run ~/.cache/upsi/1 in ~"
    assert Provenance(replace(testbed, options=options), catalogue_with()).anonymous(note) == expected


def test_reproduce_says_that_it_runs_without_docker_where_there_is_none(upsi, tmp_path, monkeypatch):
    monkeypatch.delenv("UPSI_SERVER")
    fake = tmp_path / "bin/docker"
    fake.parent.mkdir()
    fake.write_text("#!/bin/sh\necho 'Cannot connect to the Docker daemon' >&2\nexit 1\n")
    fake.chmod(0o755)
    monkeypatch.setenv("PATH", f"{fake.parent}:{os.environ['PATH']}")
    done = upsi("reproduce", "kales19/t2", "--scale", "smoke", "--out", "out")
    assert "runs as `local`" in done.stderr
    assert "Cannot connect to the Docker daemon" in done.stderr
    assert {record.server.target for record in load_records(tmp_path / "out")} == {"local"}
    assert "no Docker engine answers" in upsi("run", *SMALL, "--server", "docker", code=3).stderr
