import csv
import os
import shlex

import pytest

from support.command import Upsi
from upsi_bench.model.record_files import load_records
from upsi_bench.model.result_folder import ResultFolder

SETS = "--server-set a.txt --client-set b.txt"

BAD_USAGE = {
    "reprodce": "reproduce",
    "run": "PROTOCOL",
    "run gc-aes --bogus": "--bogus",
    "run gc-aes --repeat 0": "--repeat",
    "run gc-aes --seed x": "--seed",
    "run gc-lowmx": "did you mean 'gc-lowmc'",
    "run gc-aes --filter cukoo": "did you mean 'cuckoo'",
    "run gc-aes --ot inkp": "did you mean 'iknp'",
    "run gc-aes --link wify": "did you mean 'wifi'",
    "run gc-aes --set tagbits=8": "did you mean 'tag_bits'",
    "run gc-aes --set rounds=8": "unknown setting 'rounds'",
    "run gc-aes --set tag_bits": "KEY=VALUE",
    "run gc-aes --set tag_bits=many": "whole number",
    "run gc-aes --set tag_bits=0": "tag_bits",
    "run gc-aes --set tag_bits=8 --set filter.tag_bits=9": "set twice",
    "run gc-aes --set buckets=4": "buckets",
    "run gc-aes --server-size -1": "not a size",
    "run gc-aes --server-size 2^38": "cannot run",
    "run gc-aes --threads 0": "--threads",
    "run gc-aes --out a.txt": "not a folder",
    "run gc-aes --shaper tcc": "did you mean 'tc'",
    "run gc-aes --server dokcer": "did you mean 'docker'",
    "run gc-aes --server ssh:": "wants a destination",
    "run gc-aes --server ssh:-v": "wants a destination",
    "run gc-aes --server adb:1234": "can only be the client",
    "run gc-aes --schedule streamed --state kept": "cannot be streamed",
    "run gc-aes --items phone": "needs --server-set",
    "run gc-aes --server-set a.txt": "go together",
    "run gc-aes --matches c.txt": "needs --server-set",
    "run gc-aes --server-set absent.txt --client-set b.txt": "cannot read absent.txt",
    "run gc-aes --server-set . --client-set b.txt": "cannot read .",
    f"run gc-aes {SETS} --padded": "synthetic",
    f"run gc-aes {SETS} --matches ./b.txt": "one of the input files",
    f"run gc-aes {SETS} --matches absent/c.txt": "folder does not exist",
    f"run gc-aes {SETS} --matches .": "not a regular file",
    "prf gc-aes --key 0g --input 00": "--key",
    "prf gc-aes --key 00 --input 00": "16 bytes",
    "reproduce kales18": "kales19",
    "reproduce --scale quik": "did you mean 'quick'",
    "reproduce --lab lab.toml": "cannot read the lab file lab.toml",
    "sweep absent.toml": "absent.toml",
    "report .": "no records",
}


@pytest.mark.parametrize("command", BAD_USAGE)
def test_bad_usage_is_one_line_and_exit_2(command, tmp_path):
    for name in ("a.txt", "b.txt"):
        (tmp_path / name).write_text("item\n")
    done = Upsi(tmp_path, in_process=True)(*shlex.split(command), code=2)
    assert (done.stdout, done.stderr.count("\n")) == ("", 1), done.stderr
    assert BAD_USAGE[command] in done.stderr
    assert sorted(path.name for path in tmp_path.iterdir()) == ["a.txt", "b.txt"]


def test_prf_gives_the_aes_vector_of_fips_197(upsi):
    done = upsi("prf", "gc-aes", "--key", bytes(range(16)).hex(), "--input", "00112233445566778899aabbccddeeff")
    assert done.stdout == "69c4e0d86a7b0430d8cdb78070b4c55a\n"


def test_prf_gives_a_lowmc_vector(upsi):
    instance = ("--set", "sboxes=42", "--set", "rounds=13")
    answer = upsi.json("prf", "gc-lowmc", *instance, "--key", f"{1:032x}", "--input", f"{0:032x}")
    assert answer == {"output": "4564b75cf4690aed385700f8e2678669"}


def test_list_names_what_can_be_asked_for(upsi):
    names = ("gc-aes", "sboxes", "cuckoo", "iknp", "kales19-lte", "kales19/t3")
    for listing in (upsi("list").stdout, str(upsi.json("list"))):
        assert all(name in listing for name in names)


def test_doctor_tries_every_protocol(upsi):
    statuses = {check["subject"]: check["status"] for check in upsi.json("doctor")["checks"]}
    assert statuses["gc-aes"] == statuses["gc-lowmc"] == statuses["ecc-nr"] == "ok"


def test_a_missing_program_is_named(upsi, tmp_path, monkeypatch):
    monkeypatch.setenv("UPSI_BIN_DIR", str(tmp_path))
    assert "upsi-party is not in UPSI_BIN_DIR" in upsi("doctor", code=2).stderr


def test_a_folder_has_one_writer(upsi, tmp_path):
    with ResultFolder(tmp_path / "out").locked():
        assert "another run" in upsi("run", "gc-aes", "--out", "out", code=3).stderr


@pytest.mark.parametrize(
    ("arguments", "unwanted"),
    [(["--help"], {"pydantic", "rich"}), (["run", "gc-aes", "--client-size", "1"], {"pandas", "scipy", "numpy"})],
)
def test_commands_import_only_what_they_need(arguments, unwanted):
    lines = Upsi(environment=os.environ | {"PYTHONPROFILEIMPORTTIME": "1"})(*arguments).stderr.splitlines()
    imported = {line.rpartition("|")[2].strip() for line in lines}
    assert "typer" in imported
    assert not imported & unwanted


def test_a_smoke_reproduction_fills_the_tables_from_verified_records(upsi, tmp_path):
    summary = upsi.json("reproduce", "kales19", "--scale", "smoke")
    out = tmp_path / "results/smoke"
    records = load_records(out)
    assert summary["cases"] == {"measured": len(records), "missing": 0, "failed": 0}
    assert all(record.verified and record.scale == "smoke" for record in records)
    assert (tmp_path / summary["report"]).stat().st_size > 0
    assert not (out / "cache").exists()
    with (out / "cells.csv").open(encoding="utf-8") as file:
        cells = list(csv.DictReader(file))
    assert {cell["table"] for cell in cells if cell["ours"]} == {f"kales19/t{n}" for n in (2, 3, 4, 5, 6, 8)}
    assert not [cell for cell in cells if cell["status"] == "failed"]

    upsi("report", out, "--out", "again")
    assert (tmp_path / "again/cells.csv").read_bytes() == (out / "cells.csv").read_bytes()
