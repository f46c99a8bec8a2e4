"""`upsi load`, against the real server."""

import csv
import os
import signal
import time
from dataclasses import replace

import pytest

from support.command import Upsi
from support.harness import check, measure
from support.paths import DATA
from upsi_bench.model.case import Case
from upsi_bench.model.load import Load
from upsi_bench.model.record_files import load_records
from upsi_bench.parties.native.backend import NativeBackend

SMALL = ["--server-size", 512, "--client-size", 20, "--seconds", 0.2]
LOAD = ["load", "oprf-ristretto255", *SMALL]


@pytest.fixture
def upsi(tmp_path):
    return Upsi(tmp_path, in_process=True)


def test_several_loads_become_records_a_table_and_a_plot(upsi, tmp_path):
    result = upsi.json(*LOAD, "--clients", "4,1", "--repeat", 2, "--out", "out")
    assert [each["load"]["clients"] for each in result["loads"]] == [1, 4]
    assert (result["verified"], result["errors"], result["load"]["clients"]) == (True, 0, 4)
    assert 1 <= result["most_connections"] <= 4
    assert 0 < result["latency_seconds"]["p50"] <= result["latency_seconds"]["p99"]
    assert result["server_peak_memory"] > 2**20
    record = result["loads"][-1]["record"]
    assert sum(record["matches"]) == 10 * result["discoveries"] >= 80
    assert sum(record["load"]["strangers"]) == 10 * result["discoveries"]

    assert "Report: out/report.html" in upsi(*LOAD, "--rate", 50, "--out", "out").stdout
    assert len(load_records(tmp_path / "out")) == 3
    assert (tmp_path / "out/figures/load.pdf").stat().st_size > 1000
    with (tmp_path / "out/cells.csv").open() as file:
        cells = {row["metric"]: float(row["ours"]) for row in csv.DictReader(file) if "clients=4" in row["params"]}
    assert cells["contacts_per_core_second"] == pytest.approx(result["contacts_per_core_second"])
    assert cells["formula"] == pytest.approx(result["dollars_per_million"])


def test_known_contacts_are_not_counted_as_evaluated(upsi):
    result = upsi.json(*LOAD, "--rate", 100, "--returning", "75%", "--new-contacts", 4, "--price", "gigabyte=0")
    assert (result["discoveries"], result["returning_discoveries"]) == (20, 15)
    share = (15 * 4 + 5 * 20) / (20 * 20)
    assert result["evaluated_per_core_second"] == pytest.approx(share * result["contacts_per_core_second"])
    assert result["dollars_per_million"] == pytest.approx(1e6 * 1.5e-5 * 20 / result["contacts_per_core_second"])


@pytest.mark.parametrize(
    "parts", [["gc-lowmc"], ["ecc-nr", "--lookup", "batch-dpf"], ["naive-hash", "--lookup", "rlwe"]]
)
def test_other_parts_take_new_and_returning_clients_of_a_padded_set(upsi, parts):
    result = upsi.json("load", *parts, *SMALL, "--padded", "--clients", 2, "--returning", 0.5)
    assert (result["verified"], result["errors"]) == (True, 0)
    assert result["discoveries"] > result["returning_discoveries"] > 0
    assert bool(result["second_server_peak_memory"]) == ("batch-dpf" in parts)


def test_the_cpu_time_is_that_of_the_timed_discoveries_alone(testbed):
    """Encrypting the set and preparing the clients each take many times longer than the one timed discovery."""
    load = Load(rate=10, seconds=0.1, returning=1, new_contacts=1)
    case = Case(protocol="rsa", server_size=1000, client_size=500, load=load)
    first_discovery = measure(testbed, case.model_copy(update={"load": Load(rate=10, seconds=0.1), "padded": True}))
    assert measure(testbed, case).load.server_cpu_seconds[0] < first_discovery.load.server_cpu_seconds[0] / 3


def test_all_clients_share_the_link_and_refusals_are_counted(upsi):
    result = upsi.json(*LOAD, "--clients", 8, "--link", "10/10/40", "--most-connections", 2)
    assert result["verified"]
    assert result["latency_seconds"]["p50"] > 3 * 0.04
    assert result["errors"] == result["errors_by_kind"]["refused: busy"] > 0
    assert "errors" in result["flags"]


def test_a_wrong_result_fails_the_run(upsi):
    planted = ["load", "planted", "--plugin", DATA / "plugins/planted", "--clients", 2, "--seconds", 0.1]
    planted += ["--server-size", 2**14]
    assert upsi.json(*planted)["verified"]
    failed = upsi(*planted, "--set", "fault=lane", "--json", code=1)
    assert (failed.json["verified"], failed.json["contacts_per_core_second"]) == (False, None)
    assert "the clients missed" in failed.stderr
    assert "false positives" in upsi(*planted, "--filter", "understated", code=1).stderr


def test_one_false_match_in_every_sample_fails(testbed, monkeypatch):
    def with_a_false_match(*arguments, real=NativeBackend.sample):
        sample = real(*arguments)
        return replace(sample, load=replace(sample.load, false_positives=sample.load.false_positives._replace(found=1)))

    monkeypatch.setattr(NativeBackend, "sample", with_a_false_match)
    case = Case(protocol="naive-hash", server_size=4096, client_size=1024, load=Load(rate=100, seconds=0.01))
    assert "2 false positives in 1024 items of 2 samples" in measure(testbed, case, repeat=3).note


def test_false_positives_at_the_filters_rate_pass_although_returning_clients_repeat_them(upsi):
    result = upsi.json(*LOAD, "--clients", 2, "--returning", 1, "--new-contacts", 2, "--set", "tag_bits=4")
    assert result["verified"]
    assert result["loads"][0]["record"]["false_positives"][0] > 0


@pytest.mark.parametrize("is_killed", [False, True])
def test_scratch_state_is_removed(tmp_path, is_killed):
    (scratch := tmp_path / "scratch").mkdir()
    upsi = Upsi(tmp_path, {**os.environ, "TMPDIR": str(scratch)})

    def await_state(is_there):
        deadline = time.monotonic() + 60
        while bool(list(scratch.glob("*/*/clients/*" if is_there else "*"))) != is_there:
            assert time.monotonic() < deadline
            time.sleep(0.01)

    with upsi.start(*LOAD, "--rate", 2, "--returning", 1, "--seconds", 60 if is_killed else 1) as process:
        await_state(True)
        if is_killed:
            process.kill()
        assert process.wait() == (-signal.SIGKILL if is_killed else 0)
    await_state(False)


@pytest.mark.parametrize(
    ("arguments", "named"),
    [
        ([*LOAD], "either --clients"),
        ([*LOAD, "--clients", 1, "--rate", 1], "either --clients"),
        ([*LOAD, "--clients", "1,x"], "numbers above 0"),
        ([*LOAD, "--clients", "1.5"], "--clients"),
        ([*LOAD, "--clients", 5000], "4096"),
        ([*LOAD, "--rate", "nan"], "numbers above 0"),
        ([*LOAD, "--rate", "1e9"], "arrivals"),
        ([*LOAD, "--rate", 10, "--seconds", 0], "--seconds"),
        ([*LOAD, "--clients", 1, "--returning", 2], "share from 0 to 1"),
        ([*LOAD, "--clients", 1, "--new-contacts", 2], "needs --returning"),
        ([*LOAD, "--clients", 1, "--returning", 1, "--new-contacts", 21], "cannot have 21 new"),
        ([*LOAD, "--clients", 1, "--returning", 1, "--filter", "ribbon"], "returning clients keep state"),
        ([*LOAD, "--clients", 1, "--client-size", 0], "at least one contact"),
        ([*LOAD, "--clients", 1, "--price", "gigabite=1"], "gigabyte"),
        ([*LOAD, "--clients", 1, "--set", "updates=5"], "psi.updates"),
        ([*LOAD, "--clients", 4096, "--server-size", "2^30"], "of memory"),
        (["load", "pir-psi", *SMALL, "--clients", 1], "cannot share a database"),
        (["load", "apsi", *SMALL, "--clients", 1], "no long-running server"),
    ],
)
def test_bad_usage_is_named(upsi, arguments, named):
    assert named in upsi(*arguments, code=2).stderr


def test_a_case_without_a_load_keeps_its_id():
    (record,) = load_records(DATA / "runs-format-1")
    assert check(record.case).record_id == record.id
