"""upsi removes or replaces only files that it wrote."""

import json
import os
import random
import shutil
import subprocess
from pathlib import Path

import pytest

from support.command import UPSI, Upsi
from support.paths import DATA
from upsi_bench.base.errors import UsageError
from upsi_bench.base.generated import REPORT
from upsi_bench.model.record_files import load_record, load_records, save_record

pytestmark = pytest.mark.usefixtures("empty_figure_files")

SMALL = ["--server-size", "16", "--client-size", "2"]
SETS = ["--server-set", "users.txt", "--client-set", "contacts.txt"]
SWEEP = """
title = "Tiny"
repeat = 2
[defaults]
server_size = "{size}"
client_size = 2
[[rows]]
key = "protocol"
values = ["naive-hash"]
[[columns]]
label = "total"
phase = "total"
"""
# Every command that writes into a folder, which is its last word.
COMMANDS = {
    "run": ["run", "naive-hash", *SMALL, "--out"],
    "state": ["run", "naive-hash", *SMALL, "--state"],
    "sweep": ["sweep", "tiny.toml", "--scale", "smoke", "--out"],
    "reproduce": ["reproduce", "senker18/t6.6", "--scale", "smoke", "--out"],
    "versus": ["versus", "naive-hash", "naive-hash:filter=bloom", *SMALL, "--link", "none", "--repeat", "1", "--out"],
    "report": ["report", DATA / "folder-format-1", "--out"],
    "compare": ["compare", *[DATA / "folder-format-1"] * 2, "--out"],
    "history": ["history", "--history"],
    "new": ["oprf", "new", "mine"],
}
COMMANDS["anonymous"] = [*COMMANDS["versus"][:-1], "--anonymous", "--out"]
# Names that upsi uses, or that its patterns might match.
NAMES = [
    *("notes.txt", "report.tex", "report.md", "report.html", "cells.csv", "summary.md", "junit.xml", "index.html"),
    *("manifest.json", "versus.json", ".lock", ".draft.partial", "mine.cc", "cache/thesis.db", "cache-old/a"),
    *("figures/versus-mine.pdf", "figures/plot.pdf", "tables/versus-mine.tex", "tables/setup.tex", "earlier/1/a.txt"),
    *("records/notes.json", "records/notes.txt", "server/database", "server/www.conf", "client-default/filter"),
]


@pytest.fixture
def upsi(monkeypatch, tmp_path):
    """Gives the command's exit code and its standard error."""
    monkeypatch.chdir(tmp_path)
    Path("tiny.toml").write_text(SWEEP.format(size=16))
    Path("users.txt").write_text("ann\nbob\n")
    Path("contacts.txt").write_text("bob\ncid\n")

    def run(*arguments):
        done = Upsi(in_process=True)(*arguments, code=None)
        return done.returncode, done.stderr

    return run


def plant(folder, names, source):
    """Writes those of the files that are not there yet, some as links. Gives them with their folders and targets."""
    planted = []
    for name in names:
        if os.path.lexists(path := folder / name):
            continue
        if not path.parent.exists() and path.parent != folder and source.random() < 0.3:
            (elsewhere := Path(f"elsewhere-{source.random()}").absolute()).mkdir()
            path.parent.parent.mkdir(parents=True, exist_ok=True)
            path.parent.symlink_to(elsewhere)
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(json.dumps({"mine": source.random()}))
        planted += [path, path.resolve()]
    return planted


def look(paths):
    return [(path.read_bytes(), path.stat().st_mode, path.parent.stat().st_mode) for path in paths]


@pytest.mark.parametrize("command", COMMANDS)
def test_no_foreign_byte_changes(upsi, command):
    source = random.Random(command)
    for trial in range(6):
        planted = plant(folder := Path(f"mine-{trial}"), source.sample(NAMES, 1 + 4 * trial), source)
        before, listing = look(planted), sorted(folder.rglob("*"))
        code, _ = upsi(*COMMANDS[command], folder)
        assert look(planted) == before
        if command not in ("history", "new"):
            assert (code, sorted(folder.rglob("*"))) == (2, listing)

    # Now the user's files lie in a folder that upsi made: by this command, or by one that leaves no report.
    first = {"history": "run", "new": "run", "anonymous": "versus"}.get(command, command)
    for start in dict.fromkeys([first, "state" if command == "state" else "run"]):
        assert upsi(*COMMANDS[start], f"made-by-{start}")[0] in (0, 3)
        for trial in range(2):
            folder = Path(shutil.copytree(f"made-by-{start}", f"{start}-{trial}"))
            harmless = [name for name in NAMES if not name.endswith(".json")]
            planted = plant(folder, source.sample(NAMES, 4) if trial else harmless[8:], source)
            before = look(planted)
            assert upsi(*COMMANDS[command], folder)[0] in (0, 2, 3)
            assert look(planted) == before


def test_a_report_file_that_the_user_changed_is_kept(upsi):
    assert upsi(*COMMANDS["report"], "out")[0] == 0
    Path("out/tables/setup.tex").write_text("my words")
    code, message = upsi(*COMMANDS["report"], "out")
    assert (code, Path("out/tables/setup.tex").read_text()) == (2, "my words")
    assert "out/tables/setup.tex is not as upsi wrote it" in message


@pytest.mark.parametrize("name", ["versus-format-1", "runs-format-1"])
def test_a_released_report_is_known_without_a_list(upsi, name):
    folder = Path(shutil.copytree(DATA / name, "out"))
    generated = {path for path in folder.rglob("*") if path.is_file() and path.suffix != ".json"}
    (folder / "figures" / "versus-mine.pdf").write_text("mine")
    assert set(REPORT.own(folder)) == generated
    assert upsi("report", folder)[0] == 0


def test_records_of_another_machine_move_into_a_whole_result_folder(upsi):
    assert upsi(*COMMANDS["sweep"], "out")[0] == 0
    (record,) = load_records(Path("out"))
    record.client.cpu = "another"
    save_record(Path("out"), record)
    cells = Path("out/cells.csv").read_text()
    for command in ("sweep", "run"):
        code, message = upsi(*COMMANDS[command], "out", "--dry-run")
        assert (code, Path("out/earlier").exists()) == (0, False)
        assert "would move records aside to out/earlier/1: 1 from another machine" in message

    assert upsi(*COMMANDS["run"], "out")[0] == 0
    assert not list(Path("out").glob("tables/*"))
    assert upsi("report", "out/earlier/1")[0] == 0
    assert Path("out/earlier/1/cells.csv").read_text() == cells


def test_a_rebuilt_report_leaves_none_of_its_older_files(upsi):
    assert upsi("report", DATA / "versus-format-1", "--out", "out")[0] == 0
    assert upsi(*COMMANDS["report"], "out")[0] == 0
    assert not [path for path in Path("out").rglob("*") if "versus" in path.name or path.name == "report.tex"]


@pytest.mark.parametrize("name", ["lab.toml", "up.trace", "link", "state/server/database", "out/records/a.json"])
def test_the_matches_replace_no_input(upsi, name):
    Path("up.trace").write_text("1\n2\n")
    Path("lab.toml").write_text('[links.slow]\ndown_mbit = 1\nup_trace = "up.trace"\nrtt_ms = 1\n')
    Path("link").hardlink_to("users.txt")
    run = ["run", "naive-hash", *SETS, "--lab", "lab.toml", "--state", "state", "--out", "out"]
    assert upsi(*run)[0] == 0
    before = {path: path.read_bytes() for path in Path().rglob("*") if path.is_file()}
    code, message = upsi(*run, "--matches", name)
    assert (code, "cannot write the matches" in message) == (2, True)
    assert {path: path.read_bytes() for path in Path().rglob("*") if path.is_file()} == before


@pytest.mark.parametrize("name", ["-", "/dev/stdout"])
def test_the_matches_can_go_to_standard_output(upsi, name):
    with Path("log").open("a") as log:
        print("before", file=log, flush=True)
        command = [*UPSI, "run", "naive-hash", *SETS, "--matches", name]
        subprocess.run(command, stdout=log, check=True)
    assert Path("log").read_text() == "before\nbob\n"


def test_a_sweep_that_measures_nothing_exits_3(upsi):
    Path("huge.toml").write_text(SWEEP.format(size="2^38"))
    code, message = upsi("sweep", "huge.toml")
    assert (code, "nothing was measured" in message) == (3, True)


def test_running_out_of_memory_is_one_line(upsi, monkeypatch):
    monkeypatch.setattr("upsi_bench.inputs.own_sets._distinct", lambda *_: bytes(1 << 62))
    assert upsi("run", "naive-hash", *SETS) == (
        1,
        "upsi: there is not enough memory: use smaller sets, or raise the memory limit\n",
    )


def test_a_full_disk_names_the_folder(upsi, monkeypatch):
    monkeypatch.setattr("tempfile.tempdir", "/somewhere")
    monkeypatch.setattr("tempfile.TemporaryFile", lambda real=open, **options: real("/dev/full", "w+b", **options))
    code, message = upsi("run", "naive-hash", *SETS)
    assert (code, "/somewhere" in message, "No space left" in message) == (1, True, True)


def test_a_record_may_have_unknown_keys_but_no_negative_time(tmp_path):
    record = json.loads(next((DATA / "folder-format-1" / "records").iterdir()).read_text())
    record["case"]["colour"] = "blue"
    (path := tmp_path / "record.json").write_text(json.dumps(record))
    assert load_record(path).verified
    record["phases"]["online"]["seconds"][0] = -1
    path.write_text(json.dumps(record))
    with pytest.raises(UsageError, match=r"phases\.online\.seconds\[1\]"):
        load_record(path)
