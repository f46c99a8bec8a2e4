"""Stored state: every visit starts both parties anew."""

import fcntl
import os
import shutil
import subprocess

import pytest

from support.harness import catalogue_with, measure
from support.paths import DATA
from upsi_bench.base.errors import BusyError, UsageError
from upsi_bench.inputs.own_sets import open_own_sets
from upsi_bench.model.case import Case
from upsi_bench.parties.state import State

FORMAT_1 = DATA / "state-format-1"


def write_set(path, numbers):
    path.write_text("".join(f"+4930{number}\n" for number in numbers))
    return path


def files_in(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def facts_of(record, *names):
    assert record.verified, record.note
    return [record.facts[name][0] for name in names]


@pytest.fixture
def state(tmp_path):
    return tmp_path / "state"


@pytest.fixture
def visit(testbed, tmp_path, state):
    def visit(server, client, protocol="gc-aes", name="default", **settings):
        with open_own_sets(write_set(tmp_path / "s", server), write_set(tmp_path / "c", client)) as sets:
            sizes = {"server_size": len(server), "client_size": len(client)}
            case = Case(protocol=protocol, settings=settings, own_sets=True, stored=True, **sizes)
            return measure(testbed, case, sets=sets, state=State(state, name))

    return visit


def test_a_returning_client_pays_only_for_new_contacts_and_updates(upsi, tmp_path, state):
    def run(server, client):
        sets = ("--server-set", write_set(tmp_path / "s", server), "--client-set", write_set(tmp_path / "c", client))
        record = upsi.json("run", "gc-aes", *sets, "--matches", "m", "--state", state, "--set", "precomputed=16")
        assert (tmp_path / "m").read_text().split() == [f"+4930{n}" for n in client if n in server]
        return record, {name: phase["to_client"][0] for name, phase in record["phases"].items()}

    _, first = run(range(5000), [0, 1, 2, 3, 5000, 5001, 6000, 6001])
    record, second = run(range(2, 5001), [0, 1, 2, 3, 5000, 5001, 6000, 7, 7000])
    assert (second["setup"], first["update"]) == (0, 0)
    assert second["base"] < 100
    assert 0 < second["update"] < 200
    assert second["online"] == pytest.approx(first["online"] * 2 / 8, abs=16)
    assert [record["facts"][name] for name in ("inserted", "deleted", "precomputed_left")] == [[1], [2], [6]]
    assert record["flags"] == ["stored"]
    assert str(state) not in str(record)
    for party, folder in (("server", "server"), ("client", "client-default")):
        assert record["state"][party]["bytes"] == [sum(map(len, files_in(state / folder).values()))]
    assert not any(path.stat().st_mode & 0o077 for path in (state, *state.rglob("*")))


def test_every_protocol_resumes_and_starts_a_new_base_phase_when_it_runs_out(visit, state):
    for name, part in catalogue_with().on_axis("oprf").items():
        if "two-servers" in part.offers or part.external:
            continue
        assert "stored-state" in part.offers, name
        visits = [(range(20), range(18, 20)), (range(1, 22), [0, 19, 21]), (range(1, 22), range(17, 24))]
        seen = [
            facts_of(visit(server, client, name, precomputed=4), "evaluated_items", "base_phases")
            for server, client in visits
        ]
        assert seen == [[2, 1], [2, 0], [4, 1]], name
        shutil.rmtree(state)


def test_a_visit_without_news_changes_no_file(visit, state):
    visit(range(50), range(4), precomputed=8)
    before = files_in(state)
    record = visit(range(50), range(3), precomputed=8)
    assert [record.phases[name].to_client for name in ("setup", "update", "online")] == [[0]] * 3
    assert files_in(state) == before


def test_an_old_copy_of_the_client_is_refused(visit, state, tmp_path):
    client = state / "client-default"
    visit(range(50), range(2), precomputed=8)
    shutil.copytree(client, tmp_path / "old")
    visit(range(50), range(4), precomputed=8)
    shutil.copytree(tmp_path / "old", client, dirs_exist_ok=True)
    before = files_in(state)
    record = visit(range(50), [0, 1, 8, 9], precomputed=8)
    assert record.status == "failed"
    assert "an old copy, whose precomputation is spent" in record.note
    assert "Remove STATE/client-default" in record.note
    assert files_in(state) == before
    shutil.rmtree(client)
    assert facts_of(visit(range(50), [0, 1, 8, 9]), "base_phases", "queries") == [1, 8]


def test_an_old_copy_of_the_server_reuses_nothing(visit, state, tmp_path):
    visit(range(50), range(2), precomputed=8)
    shutil.copytree(state / "server", tmp_path / "old")
    visit(range(50), range(4), precomputed=8)
    shutil.copytree(tmp_path / "old", state / "server", dirs_exist_ok=True)
    assert facts_of(visit(range(50), range(5), precomputed=8), "base_phases") == [1]


@pytest.mark.parametrize(
    "restore",
    [
        "rm -r state && cp -a old state",
        "rm -r state && mv old state",
        "rm -r state && tar -xf old.tar",
        "tar -xf old.tar",
        "cp -a old/. state",
        "for file in $(cd old && echo */*account */*seal); do cp -a old/$file state/$file; done",
        "rsync -a --checksum --delete old/ state",
        "rsync -a --checksum --inplace old/ state",
    ],
)
def test_a_restored_state_starts_a_new_base_phase_and_keeps_its_filter_and_values(visit, tmp_path, restore):
    if restore.startswith("rsync") and not shutil.which("rsync"):
        pytest.skip("rsync is not installed")
    visit(range(50), range(2), precomputed=8)
    subprocess.run(["sh", "-c", "cp -a state old && tar -cf old.tar state"], cwd=tmp_path, check=True)
    assert facts_of(visit(range(50), range(3), precomputed=8), "base_phases") == [0]
    subprocess.run(["sh", "-ec", restore], cwd=tmp_path, check=True)
    record = visit(range(50), [0, 1, 9], precomputed=8)
    assert facts_of(record, "base_phases", "evaluated_items", "precomputed_left") == [1, 1, 7]
    assert record.phases["setup"].to_client == [0]
    assert facts_of(visit(range(50), [0, 1, 9, 10], precomputed=8), "base_phases") == [0]


def test_a_copy_does_not_become_trusted_by_a_run_that_asks_for_nothing(visit, state, tmp_path):
    visit(range(50), range(2), precomputed=8)
    shutil.copytree(state.rename(tmp_path / "original"), state)
    assert facts_of(visit(range(50), range(2)), "base_phases", "precomputed_left") == [0, 0]
    assert facts_of(visit(range(50), range(3)), "base_phases") == [1]
    shutil.rmtree(state)
    (tmp_path / "original").rename(state)
    assert facts_of(visit(range(50), range(3)), "base_phases") == [0]


def test_a_client_of_another_key_is_refused(visit, state):
    visit(range(50), range(2))
    (state / "server" / "database").unlink()
    before = files_in(state / "client-default")
    assert "belongs to a database with another key" in visit(range(50), range(3)).note
    assert files_in(state / "client-default") == before


def test_each_client_has_a_quota_that_outlasts_its_files(visit, state):
    assert facts_of(visit(range(50), range(4), query_limit=6), "queries") == [4]
    assert "asks for 3 items, but has 2 left" in visit(range(50), range(7), query_limit=6).note
    assert facts_of(visit(range(50), range(6), query_limit=6), "queries") == [6]
    assert facts_of(visit(range(50), range(5), name="bob", query_limit=6), "queries") == [5]
    shutil.rmtree(state / "client-default")
    assert "asks for 1 items, but has 0 left" in visit(range(50), range(1), query_limit=6).note


def test_a_client_catches_up_with_changes_that_it_missed(visit):
    visit(range(3000), [0, 1, 3000, 3001])
    visit(range(1, 3001), [5], name="bob")
    record = visit(range(2, 3002), [0, 1, 3000, 3001])
    assert facts_of(record, "update_inserted", "update_erased", "update_downloads") == [2, 2, 0]
    assert facts_of(visit(range(40000), [0, 1, 3000, 3001]), "update_downloads", "evaluated_items") == [1, 0]


def test_a_stored_filter_outgrows_its_parameters(visit):
    doublings = [facts_of(visit(range(size), [0, size - 1], buckets=10), "filter_doublings") for size in (20, 100)]
    assert doublings == [[0], [2]]


def test_each_damaged_file_is_refused_by_name(visit, state):
    visit(range(50), range(2), precomputed=4)
    good = files_in(state)
    assert len(good) == 9
    for path, content in good.items():
        damaged = content[:-1] + bytes([content[-1] ^ 1])
        path.write_bytes(damaged)
        with pytest.raises(UsageError, match=f"{path} is damaged"):
            visit(range(60), range(3), precomputed=4)
        assert files_in(state) == good | {path: damaged}
        path.write_bytes(content)


def test_state_is_bound_to_its_parameters_and_to_one_run_at_a_time(visit, state):
    visit(range(50), range(2))
    with pytest.raises(UsageError, match=r"with filter.tag_bits=32, and this run has filter.tag_bits=40"):
        visit(range(50), range(2), tag_bits=40)
    held = os.open(state / "server", os.O_RDONLY)
    fcntl.flock(held, fcntl.LOCK_EX)
    with pytest.raises(BusyError, match="another run is using the state"):
        visit(range(50), range(2))
    os.close(held)


def test_a_state_of_format_1_still_opens(visit, state):
    """Never make it anew: users have such files. Its key is a throwaway.

    The client asked for 0 and 20 with one evaluation to spare, and the server has since gone from range(20) to
    range(1, 21). As a copy, it starts a new base phase.
    """
    shutil.copytree(FORMAT_1, state)
    record = visit(range(2, 22), [0, 20, 21], "gc-lowmc")
    assert facts_of(record, "base_phases", "evaluated_items", "queries", "update_downloads") == [1, 1, 3, 0]
    assert record.matches == [2]
    assert record.phases["setup"].to_client == [0]


@pytest.mark.parametrize("settings", [{}, {"encrypt": "tables"}])
def test_a_state_made_when_tables_were_the_default_opens_under_either_setting(visit, state, settings):
    """Never make it anew. The server has range(20) under a throwaway key, and the client asked for 0 and 20."""
    shutil.copytree(FORMAT_1.with_name("state-format-1-ecc-nr"), state)
    record = visit(range(1, 21), [0, 5, 20], "ecc-nr", **settings)
    assert facts_of(record, "inserted", "evaluated_items", "queries", "update_downloads") == [1, 1, 3, 0]
    assert record.matches == [2]
    assert record.phases["setup"].to_client == [0]


@pytest.mark.parametrize("out", ["kept", "kept/out"])
def test_results_may_share_the_folder_of_the_state(upsi, out):
    run = ("run", "gc-aes", "--server-size", 50, "--client-size", 2, "--state", "kept", "--out", out)
    assert [upsi.json(*run)["facts"]["base_phases"] for _ in range(2)] == [[1], [0]]


def test_synthetic_updates_reach_a_returning_client(upsi, state):
    run = ("run", "gc-aes", "--server-size", 5000, "--client-size", 8, "--state", state)
    upsi(*run)
    printed = upsi(*run, "--set", "updates=30", "--set", "deletions=10").stdout
    assert "gained 20 items and lost 10. The client had 0 new items" in printed


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (("--client-name", "../x"), "a client's name must be"),
        (("--repeat", 2), "leave out --repeat"),
        (("--padded",), "neither padded nor cached"),
    ],
)
def test_what_cannot_keep_state_is_refused(upsi, state, options, message):
    assert message in upsi("run", "gc-aes", "--state", state, *options, code=2).stderr
    assert not state.exists()
