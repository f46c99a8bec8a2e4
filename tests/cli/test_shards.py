import csv

import pytest

from support.harness import catalogue_with
from support.paths import DATA
from upsi_bench.measure.database_cache import database_key
from upsi_bench.schedule.shards import group_tasks, split
from upsi_bench.tables.plan import plan_reproduction

SWEEP = ["sweep", DATA / "shards.toml", "--scale", "smoke"]


@pytest.fixture(scope="module")
def catalogue():
    return catalogue_with()


@pytest.fixture(scope="module", params=["quick", "full"])
def plan(request):
    return plan_reproduction(["kales19"], request.param, None)


def keys(shards):
    return [sorted(task.case.key for task in tasks) for tasks in shards]


def read_cells(folder):
    with (folder / "cells.csv").open() as file:
        return list(csv.DictReader(file))


@pytest.mark.parametrize("count", [1, 2, 5, 200])
def test_each_case_runs_once_and_beside_those_it_needs(plan, catalogue, count):
    shards = split(group_tasks(plan.tasks, plan.cases_by_cell(), catalogue), count)
    assert sorted(key for shard in keys(shards) for key in shard) == keys([plan.tasks])[0]
    where = {key: number for number, shard in enumerate(keys(shards)) for key in shard}
    for cell in plan.manifest.cells():
        assert len({where[case.key] for case in cell.cases}) <= 1
    cases = [catalogue.check(task.case) for task in plan.tasks]
    for loader in (case for case in cases if not case.times_server_setup):
        assert len({where[case.case.key] for case in cases if database_key(case) == database_key(loader)}) == 1


def test_the_order_of_the_cases_does_not_change_the_split(plan, catalogue):
    before = keys(split(group_tasks(plan.tasks, plan.cases_by_cell(), catalogue), 3))
    plan.tasks.reverse()
    assert keys(split(group_tasks(plan.tasks, plan.cases_by_cell(), catalogue), 3)) == before


def test_no_shard_is_heavier_than_another_by_more_than_its_lightest_group(plan, catalogue):
    groups = group_tasks(plan.tasks, plan.cases_by_cell(), catalogue)
    costs = [[group.seconds for group in groups if group.tasks[0] in tasks] for tasks in split(groups, 3)]
    assert all(costs)
    for shard in costs:
        assert sum(shard) - min(shard) <= min(map(sum, costs)) + 0.001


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
