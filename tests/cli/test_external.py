"""External parties: the example, and copies of it with one fault each. No test here installs anything."""

import json
import shutil
import struct
import sys
import time
from dataclasses import replace
from pathlib import Path

import pytest

from support.harness import catalogue_with, check, measure, plain_testbed, run_tasks
from support.paths import CHECKOUT
from upsi_bench.base.errors import UsageError
from upsi_bench.inputs.synthetic import synthetic_truth
from upsi_bench.model.case import Case, Task
from upsi_bench.parties.external.sets import open_sets
from upsi_devices.machine import file_sha256, read_here
from upsi_devices.qemu import QemuTarget

EXAMPLE = CHECKOUT / "examples" / "external"
NAME = "in-the-clear"
CASE = Case(protocol=NAME, server_size=200, client_size=100)
ONLINE = 'case "client", "online":\n'
ANSWER = 'say("done", **answer)'


class Party:
    """A copy of the example."""

    def __init__(self, folder):
        self.folder = Path(shutil.copytree(EXAMPLE, folder, ignore=shutil.ignore_patterns("build")))
        text = (self.folder / "party.toml").read_text()
        (self.folder / "party.toml").write_text(text.replace('"python3"', f'{json.dumps(sys.executable)}, "-S"'))

    def edit(self, old, new, file="party.py"):
        text = (self.folder / file).read_text()
        assert old in text
        (self.folder / file).write_text(text.replace(old, new))

    def declare(self, text):
        self.edit('files = ["party.c"]', text, "party.toml")

    def before_matching(self, statement):
        self.edit(ONLINE, f"{ONLINE}            {statement}\n")

    def record(self, **changes):
        with plain_testbed(plugins=[self.folder]) as testbed:
            return measure(testbed, CASE.model_copy(update=changes))

    def execute(self, out):
        with plain_testbed(plugins=[self.folder]) as testbed:
            return run_tasks([Task(case=CASE, repeat=1)], testbed, out)[0]


@pytest.fixture
def party(tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))
    return Party(tmp_path / "my party")


def test_the_example_gives_an_ordinary_record_with_bytes_that_the_harness_counted(upsi):
    record = upsi.json("run", NAME, "--plugin", EXAMPLE, "--server-size", 1000, "--client-size", 11, "--repeat", 2)
    assert (record["verified"], record["matches"]) == (True, [6, 6])
    assert [record[axis] for axis in ("filter", "lookup", "ot", "shaper")] == [None] * 4
    traffic = {name: (phase["to_client"], phase["to_server"]) for name, phase in record["phases"].items()}
    quiet = ([0, 0], [0, 0])
    assert traffic == {"server_setup": quiet, "base": quiet, "setup": ([33000, 33000], [0, 0]), "online": quiet}
    assert record["phases"]["setup"]["rounds"] == [1, 1]
    assert min(record["server"]["peak_memory"] + record["client"]["peak_memory"]) > 1 << 20
    assert record["threat_model"]["server"] == "insecure"
    assert record["external"]["version"] == "1.0"
    for name in ("party.toml", "party.py", "party.c"):
        assert record["external"]["files_sha256"][name] == file_sha256(EXAMPLE / name)
    assert str(EXAMPLE) not in json.dumps(record)


def test_a_users_files_reach_it_without_duplicates(upsi, party, tmp_path):
    (tmp_path / "server").write_text("a\nzoë\nb\na\n", encoding="utf-8")
    (tmp_path / "client").write_text("zoë\nc\nzoë\na\n", encoding="utf-8")
    files = ("--server-set", "server", "--client-set", "client", "--matches", "found")
    record = upsi.json("run", NAME, "--plugin", party.folder, *files)
    assert (record["server_size"], record["client_size"], record["phases"]["setup"]["to_client"]) == (3, 3, [9])
    assert (tmp_path / "found").read_text(encoding="utf-8") == "zoë\na\n"


def test_its_link_is_shaped(party):
    record = party.record(server_size=1000, link="8/8/2")
    setup = record.phases["setup"]
    assert (record.verified, record.shaper, setup.to_client, setup.link_to_client) == (True, "stream", [33000], [33000])


def test_its_server_setup_and_its_phases_each_start_with_warm_memory(party, monkeypatch):
    warmed = []
    monkeypatch.setattr("upsi_bench.parties.warm_memory.warm_memory", warmed.append)
    party.edit("[server]", '[server]\nmemory = "2^27"', "party.toml")
    party.edit("[client]", '[client]\nmemory = "2^26"', "party.toml")
    assert party.record().verified
    assert [size >> 20 for size in warmed] == [128, 128 + 64]


def test_its_own_figures_are_ignored_and_a_childs_cpu_time_counts(party):
    party.edit(ANSWER, 'say("done", **answer, sent=7, cpu_seconds=1e6, started=0, ended=1e6)')
    burn = "import time\\nwhile time.process_time() < 0.1: pass"
    party.before_matching(f'import subprocess; subprocess.run([sys.executable, "-S", "-c", "{burn}"])')
    online = party.record().phases["online"]
    assert online.to_server == [0]
    assert 0.05 < online.client_cpu_seconds[0] < 1e6
    assert online.seconds != [1e6]


@pytest.mark.parametrize(("server_size", "client_size"), [(0, 0), (0, 3), (2, 9), (70000, 5)])
def test_synthetic_sets_share_what_the_harness_expects(server_size, client_size):
    case = CASE.model_copy(update={"server_size": server_size, "client_size": client_size})
    with open_sets(case, None) as sets:
        server, client = set(sets.server_file.read_text().split()), sets.client_file.read_text().split()
    assert (len(server), len(set(client))) == (server_size, client_size)
    shared = {position for position, item in zip(sets.positions, client, strict=True) if item in server}
    assert shared == synthetic_truth(case)


@pytest.mark.parametrize(
    ("old", "new", "note"),
    [
        (ANSWER, 'say("done", matches=answer.get("matches", [])[1:])', "missed 1 of the 50 items"),
        (ANSWER, 'say("done", matches=list(range(100)))', "50 false positives"),
        (ANSWER, 'say("done", matches=list(range(0, 100, 2)))', "the client missed"),
        (ANSWER, 'say("done", matches=answer.get("matches", []) * 2)', "not distinct"),
        (ANSWER, 'say("done", matches=[-1])', 'needs "matches"'),
        (ANSWER, 'say("done", matches="all")', 'needs "matches"'),
        (ANSWER, 'say("done")', 'needs "matches"'),
        (ANSWER, 'say("result")', "the server said 'result' at server_setup"),
        (ANSWER, 'print("Hello", flush=True)', "the server printed b'Hello', which is no JSON event"),
        (ANSWER, 'print("[" * 100000, flush=True)', "no JSON event"),
        (ANSWER, 'say("error", message="no key")', "the server failed: no key"),
        (ANSWER, "import os; os.kill(os.getpid(), 9)", "the server died of signal 9"),
        (ANSWER, "sys.exit()", "the server exited with code 0"),
        ("in theirs]", "in thiers]", "name 'thiers' is not defined"),
        (", port=listener.getsockname()[1]", "", 'needs the "port"'),
    ],
)
def test_a_wrong_party_fails_with_the_cause(party, old, new, note):
    party.edit(old, new)
    record = party.record()
    assert (record.status, record.verified, record.total.seconds) == ("failed", False, [])
    assert note in record.note
    assert str(party.folder) not in record.note


@pytest.mark.parametrize(("command", "when"), [("server_setup", "before the base"), ("finish", "after the online")])
def test_bytes_outside_the_phases_fail_the_run(party, command, when):
    send = 'socket.create_connection((job["host"], job["port"])).send(b"stray")'
    if command == "finish":
        party.edit(ANSWER, f'if "finish" in line and job["role"] == "client": connection.close(); {send}\n    {ANSWER}')
    else:
        party.edit('    say("ready")', '    connection.send(b"stray"); say("ready")')
        party.edit("with listener.accept()[0] as connection", "with connection")
    receive = "connection = listener.accept()[0]; connection.recv(5)"
    party.edit(ANSWER, f'if "{command}" in line and job["role"] == "server": {receive}\n    {ANSWER}')
    assert f"sent 5 bytes {when} phase" in party.record().note


def test_a_party_that_hangs_is_ended_with_its_children(party):
    party.declare("timeout_seconds = 1.5\ntimeout_seconds_per_item = 0")
    party.edit(
        "job = json",
        'import os, time\nif child := os.fork(): Path("child").write_text(str(child))\ntime.sleep(600)\njob = json',
    )
    assert "the server gave no answer in" in party.record().note
    status = Path(f"/proc/{(party.folder / 'child').read_text()}/status")
    while status.exists() and "zombie" not in read_here(str(status)):
        time.sleep(0.01)  # The test's own time limit ends this if the child lives on.


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"padded": True}, "takes no --padded"),
        ({"stored": True}, "takes no --state"),
        ({"filter": "bloom"}, "takes no --filter"),
        ({"lookup": "dpf"}, "takes no --lookup"),
        ({"ot": "kos"}, "takes no --ot"),
        ({"settings": {"psi.updates": 1}}, "takes no setting psi.updates"),
        ({"settings": {"fpx": 1}}, "did you mean 'fpr'"),
        ({"settings": {"fpr": 2}}, "oprf.fpr must be from"),
        ({"settings": {"structure": "tree"}}, "choose from gcs, bloom, raw"),
    ],
)
def test_what_it_cannot_do_is_refused_by_name(change, message):
    with pytest.raises(UsageError, match=message):
        check(CASE.model_copy(update={"protocol": "openmined-psi", **change}))


def test_settings_reach_it_and_may_give_its_false_positive_rate(party):
    party.declare('false_positive_rate = "rate"\n[settings]\nrate = { default = 0.0, max = 1 }\nn = { default = 1 }')
    party.before_matching('assert job["settings"] == {"rate": 0.9, "n": 1024}')
    party.edit("in theirs]", "in theirs or True]")
    record = party.record(settings={"rate": "0.9", "n": "2^10"})
    assert (record.verified, record.false_positives, record.false_positive_rate) == (True, [50], 0.9)
    assert record.parameters == {"oprf.rate": 0.9, "oprf.n": 1024}


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        (NAME, "gc-aes", "there is a protocol 'gc-aes' already"),
        (NAME, "apsi", "there is a protocol 'apsi' already"),
        (NAME, "../up", "name: expected up to 40"),
        ("summary", "sumary", "did you mean 'summary'"),
        ('version = "1.0"', "", "version: Field required"),
        ("aarch64 =", "arm64 =", "expected x86_64 or aarch64"),
        ('client = "insecure"', 'client = "safe"', "threat_model.client"),
        ('files = ["party.c"]', "false_positive_rate = 1", "from 0 to under 1"),
        ('files = ["party.c"]', 'python.requirements = ["numpy"]', "a pinned requirement"),
    ],
)
def test_a_mistake_in_the_manifest_is_named(party, old, new, message):
    party.edit(old, new, "party.toml")
    with pytest.raises(UsageError, match=f"party.toml: .*{message}"):
        catalogue_with([party.folder]).on_axis("oprf")


def test_samples_of_a_changed_party_are_not_mixed_with_the_earlier_ones(party, tmp_path):
    first = party.execute(tmp_path / "out")
    assert party.execute(tmp_path / "out").total == first.total
    party.before_matching("pass")
    second = party.execute(tmp_path / "out")
    assert second.verified
    assert second.external.files_sha256 != first.external.files_sha256
    assert len(list(tmp_path.glob("out/earlier/1/records/*.json"))) == 1


def elf(machine, loader=None):
    header = struct.pack("<7s11xH12xQ14xHH6x", b"\x7fELF\x02\x01\x01", machine, 64, 56, bool(loader))
    return header + struct.pack("<I4xQ40x", 3, 120) + (loader or b"") + b"\0"


@pytest.mark.parametrize(
    ("content", "obstacle"),
    [
        (None, "is missing"),
        (b"#!/bin/sh", "is no program"),
        (elf(62), "is for x86_64, not for aarch64"),
        (elf(183, b"/lib/ld-linux-aarch64.so.1"), "needs it static"),
        (elf(183, b"/system/bin/linker64"), None),
        (elf(183), None),
    ],
    ids=range(6),
)
def test_a_binary_that_cannot_run_is_found_before_it_is_sent(party, testbed, content, obstacle):
    if content:
        (party.folder / "build").mkdir()
        (party.folder / "build/party-aarch64").write_bytes(content)
        (party.folder / "build/party-aarch64").chmod(0o755)
    catalogue, emulated = catalogue_with([party.folder]), replace(testbed, client=QemuTarget(Path("unused")))
    found = catalogue.backend(NAME).obstacle(emulated)
    assert obstacle in found if obstacle else found is None
    assert "no client binary for aarch64, which the target qemu needs" in catalogue.backend("apsi").obstacle(emulated)


def test_an_environment_that_cannot_be_made_leaves_its_cases_missing(party, tmp_path, monkeypatch):
    party.declare('python.versions = ["3.99"]')
    monkeypatch.setattr(shutil, "which", lambda _: None)
    record = party.execute(tmp_path / "out")
    assert record.status == "missing"
    assert "it needs Python 3.99: install python3.99, uv or micromamba" in record.note


def test_listing_the_adapters_installs_nothing(party, tmp_path):
    parts = catalogue_with().on_axis("oprf")
    assert all("not made yet" in parts[name].unavailable for name in ("apsi", "openmined-psi"))
    assert not (tmp_path / "cache").exists()


def test_a_failed_installation_leaves_nothing_behind_and_names_no_index(party, tmp_path, monkeypatch):
    tool = tmp_path / "python3.99"
    tool.write_text(
        '#!/bin/sh\nmkdir "$3"\necho "error: no answer from https://me:secret@index.invalid/ for $3"\nexit 1'
    )
    tool.chmod(0o755)
    monkeypatch.setenv("PATH", str(tmp_path), prepend=":")
    monkeypatch.setattr(shutil, "which", lambda name: name == tool.name)
    party.declare('python.versions = ["3.99"]')
    reason = catalogue_with([party.folder]).backend(NAME).prepare()
    assert reason.endswith("(python3.99 failed: error: no answer from ... for ...)")
    assert not [path for path in (tmp_path / "cache/upsi").iterdir() if path.is_dir()]
