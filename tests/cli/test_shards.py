import csv
from dataclasses import replace

import pytest

from support.command import Upsi
from support.paths import DATA
from support.plans import parts, plan_reproduction
from upsi_bench.model.case import Case, Task
from upsi_bench.schedule.shards import groups_of, split

pytestmark = pytest.mark.usefixtures("empty_figure_files")

SWEEP = ["sweep", DATA / "shards.toml", "--scale", "smoke"]


@pytest.fixture
def upsi(tmp_path):
    return Upsi(tmp_path, in_process=True)


@pytest.fixture(scope="module")
def plan():
    return plan_reproduction(["kales19"], "quick")


@pytest.fixture(scope="module")
def groups(plan):
    return groups_of(plan.work, plan.cases_by_cell(), parts())


def keys(work):
    return {each.case.key for need in work.needs for each in need.components}


def read_cells(folder):
    with (folder / "cells.csv").open() as file:
        return list(csv.DictReader(file))


@pytest.mark.parametrize("count", [1, 2, 5, 200])
def test_each_cell_and_each_component_is_in_one_shard_and_they_share_the_budget(plan, groups, count):
    shards = split(plan.work, groups, count)
    assert sorted(id(need) for shard in shards for need in shard.needs) == sorted(map(id, plan.work.needs))
    assert sum(len(keys(shard)) for shard in shards) == len(keys(plan.work))
    assert sum(shard.seconds for shard in shards) == pytest.approx(plan.work.seconds)


def test_the_order_of_the_cells_does_not_change_the_split(plan, groups):
    turned = replace(plan.work, needs=plan.work.needs[::-1])
    again = split(turned, groups_of(turned, plan.cases_by_cell(), parts()), 3)
    assert list(map(keys, again)) == list(map(keys, split(plan.work, groups, 3)))


def test_no_shard_is_heavier_than_another_by_more_than_its_lightest_group(plan, groups):
    shards = [set(map(id, shard.needs)) for shard in split(plan.work, groups, 3)]
    costs = [[each.seconds for each in groups if id(plan.work.needs[each.members[0]]) in shard] for shard in shards]
    assert all(costs)
    for shard in costs:
        assert sum(shard) - min(shard) <= min(map(sum, costs)) + 0.001


def test_cases_that_share_a_cached_database_stay_together():
    cases = [
        Case(protocol="gc-aes", server_size=size, client_size=1, link=link, times_server_setup=False)
        for size in (64, 128)
        for link in ("none", "lte")
    ]
    found = groups_of([Task(case=case, repeat=1) for case in cases], [], parts())
    assert sorted(group.members for group in found) == [[0, 1], [2, 3]]


def test_merged_shards_give_the_cells_of_one_run(upsi, tmp_path):
    upsi(*SWEEP, "--out", "whole")
    counts = [upsi.json(*SWEEP, "--shard", shard)["cases"]["measured"] for shard in ("1/2", "2/2", "5/5")]
    assert (sum(counts), counts[2]) == (4, 0)
    assert all(counts[:2])
    upsi("report", *tmp_path.glob("results/sweep-shards/shard-*"), "--out", "merged")

    whole, merged = read_cells(tmp_path / "whole"), read_cells(tmp_path / "merged")
    for cell in whole + merged:
        if cell["metric"] == "time":
            assert float(cell.pop("ours")) > 0
    assert merged == whole


def test_a_dry_run_shows_the_jobs_without_a_cluster(upsi, tmp_path):
    shards = upsi.json(*SWEEP, "--executor", "slurm", "--dry-run")["shards"]
    assert {shard: len(cases) for shard, cases in shards.items()} == {"1/4": 1, "2/4": 1, "3/4": 1, "4/4": 1}
    assert not (tmp_path / "results").exists()


@pytest.mark.parametrize("text", ["0/2", "3/2", "1/0", "a/b", "2", "", "1/99999"])
def test_a_bad_shard_is_refused(upsi, text):
    assert "--shard wants I/N" in upsi(*SWEEP, f"--shard={text}", code=2).stderr


def test_slurm_is_refused_where_there_is_none(upsi, monkeypatch, tmp_path):
    monkeypatch.setenv("PATH", str(tmp_path))
    assert "needs sbatch" in upsi(*SWEEP, "--executor", "slurm", code=2).stderr
