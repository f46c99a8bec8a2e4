"""Whole nights with the real party, on a repository whose build only wraps it. `make nightly-gate` has real builds."""

import subprocess

import pytest

from support.harness import catalogue_with
from upsi_bench.nightly.history import load_history, read_entries
from upsi_bench.nightly.suite import suite_cases
from upsi_bench.testbed.programs import find_program

CMAKE = """
cmake_minimum_required(VERSION 3.22)
project(wrapper NONE)
add_custom_target(upsi-party COMMAND install -D ../party protocols/upsi-party)
add_custom_target(upsi-link COMMAND install -D ../party netem/upsi-link)
"""
# It passes the job through an edit.
PARTY = """#!/bin/sh
read -r job
{{ printf '%s\\n' "$job" | sed '{edit}'; exec cat; }} | {program}{then}
"""
LONGER_TAGS = 's/"psi.updates"/"filter.tag_bits": 33, &/'
# It lists no benchmark.
MICRO = """#!/bin/sh
read -r job
case $job in *micro*) echo '{{"event": "result", "output": ""}}' ;; *) echo "$job" | {program} ;; esac
"""
NIGHT = ["nightly", "--repo", "repo", "--only", "^naive-hash cuckoo", "--minutes", "1e-9"]


@pytest.fixture
def commit(tmp_path):
    repo, program = tmp_path / "repo", find_program("upsi-party")

    def git(*arguments):
        identity = ["-c", "user.name=test", "-c", "user.email=test@invalid", "-c", "commit.gpgsign=false"]
        return subprocess.check_output(["git", "-C", repo, *identity, *arguments], text=True).strip()

    (repo / "scripts").mkdir(parents=True)
    git("init", "--quiet")
    (repo / ".gitignore").write_text("/build")
    (repo / "micro").write_text(MICRO.format(program=f"'{program}'"))
    (repo / "scripts/build-micro").write_text("install -D micro build/bench/micro/upsi-micro")

    def make(subject, edit="", cmake=CMAKE, then=""):
        (repo / "CMakeLists.txt").write_text(cmake)
        (repo / "party").write_text(PARTY.format(edit=edit, then=then, program=f"'{program}'"))
        git("add", "--all")
        git("commit", "--allow-empty", "--message", subject)
        return git("rev-parse", "HEAD")

    return make


def test_a_regression_is_confirmed_bisected_and_then_accepted(upsi, commit, tmp_path):
    out, first = tmp_path / "results/nightly", commit("Begin")
    assert [case["verdict"] for case in upsi.json(*NIGHT)["cases"]] == ["new"]

    commit("Change nothing")
    culprit, head = commit("Lengthen the tags", LONGER_TAGS), commit("Go on", LONGER_TAGS)
    night = upsi.json(*NIGHT, "--bisect", code=1)
    (case,) = night["cases"]
    assert (night["head"], night["base"], case["larger"], case["culprits"]) == (head, first, True, [culprit])
    assert "Lengthen the tags" in (out / "summary.md").read_text()
    second = max((out / "runs").iterdir()) / "second"
    (again,) = upsi.json("compare", second / "base", second / "head", code=1)["cases"]
    assert (again["paired"], again["note"]) == (True, case["note"])

    assert "wants a reason" in upsi("accept", "--repo", "repo", "--why", " ", code=2).output
    upsi("accept", "--repo", "repo", "--why", "fewer false positives")
    assert "fewer false positives" in (out / "history/index.html").read_text()
    night = upsi.json(*NIGHT, "--pinned", first, code=1)
    assert night["base"] == head
    assert {case["against"]: case["larger"] for case in night["cases"]} == {"base": False, "pinned": True}
    totals = load_history(out / "history").query("measure == 'total'")
    assert totals["commit"].tolist() == [first, head, head]
    assert totals["bytes"].diff().tolist()[1:] == [pytest.approx(2**17 / 8, rel=0.02), 0]


def test_the_load_is_new_against_a_base_that_has_no_server_and_is_compared_from_then_on(upsi, commit, tmp_path):
    night = [*NIGHT, "--only", "clients for"]
    base = commit("Begin", then=" | sed -u s/takes_load/unknown/")
    head = commit("Serve many clients")
    assert [case["verdict"] for case in upsi.json(*night, "--base", base)["cases"]] == ["new"]
    commit("Change nothing")
    # Two samples decide nothing for certain, so the exit code varies.
    (case,) = upsi.json(*night, "--base", head, code=None)["cases"]
    assert case["ratio"] > 0
    assert set(load_history(tmp_path / "results/nightly/history")["measure"]) == {"total", "server_cpu"}


@pytest.mark.parametrize(
    ("change", "named"),
    [
        ({"cmake": "no cmake"}, "did not build"),
        ({"edit": '/"role": "client"/s/"seed": 0/"seed": 1/'}, "other parts, parameters or sets"),
        ({"edit": '/"role": "check"/s/cuckoo/gone/'}, "vanished"),
    ],
)
def test_a_broken_head_fails_the_night(upsi, commit, tmp_path, change, named):
    base = commit("Begin")
    commit("Break it", **change)
    (case,) = upsi.json(*NIGHT, "--base", base, code=1)["cases"]
    assert case["verdict"] == "failed"
    assert named in case["note"]
    (entry,) = read_entries(tmp_path / "results/nightly/history")
    assert (entry.passed, entry.rows) == (False, [])


@pytest.mark.parametrize(
    ("arguments", "named"),
    [
        (["--only", "("], "regular expression"),
        (["--only", "absent"], "matches no case"),
        (["--base", "absent"], "has no commit absent"),
        (["--minutes", "nan"], "positive number"),
        (["--repo", "absent"], "git cannot read"),
    ],
)
def test_bad_usage_is_named(upsi, commit, arguments, named):
    commit("Begin")
    assert named in upsi("nightly", "--repo", "repo", *arguments, code=2).output


def test_the_suite_covers_every_part_that_is_installed():
    catalogue = catalogue_with()
    cases, _ = suite_cases(catalogue)
    for axis, key in (("oprf", "protocol"), ("filter", "filter"), ("lookup", "lookup"), ("ot", "ot")):
        wanted = {name for name, part in catalogue.on_axis(axis).items() if not (part.unavailable or part.default)}
        assert wanted <= {getattr(case, key) for case in cases}
