"""`--budget` and `--precision`, and a user's own rows and papers."""

import re

import pytest

from support.command import Upsi
from upsi_bench.model.record_files import load_records
from upsi_bench.report.frame import load_cells

pytestmark = pytest.mark.usefixtures("empty_figure_files")

GRID = """
title = "Mine"
defaults = { protocol = "oprf-ristretto255", client_size = 4 }
rows = [{ key = "server_size", values = [64, "2^28"] }]
columns = [{ phase = "total" }, { phase = "total", metric = "bytes" }]
"""
PAPER = 'authors = "We"\ntitle = "Our paper"\nvenue = "Submitted"\n'
TABLE = """
title = "Table 1"
defaults = { server_size = 64, client_size = 4 }
rows = [{ heading = "Protocol", values = [{ label = "A", protocol = "gc-aes" }, { label = "B", protocol = "ecc-nr" }] }]
columns = [{ phase = "online", metric = "to_client" }]
"""
PUBLISHED = """table,row,server_size,client_size,link,threads,params,phase,metric,value,unit,origin
t1,A,64,4,,,,online,to_client,8,KiB,measured
t1,B,64,4,,,,online,to_client,1,KiB,measured
"""


@pytest.fixture
def upsi(tmp_path):
    return Upsi(tmp_path, in_process=True)


@pytest.fixture
def grid(tmp_path):
    (tmp_path / "grid.toml").write_text(GRID)
    return ["sweep", "grid.toml", "--out", "out"]


def test_a_budget_fills_every_cell_and_is_spent_only_once(upsi, grid, tmp_path):
    upsi(*grid, "--budget", "6s")
    cells = load_cells(tmp_path / "out")
    assert cells["ours"].gt(0).all()
    assert set(cells[cells["server_size"] == 2**28]["status"]) == {"extrapolated"}
    says_the_cost = cells["note"].str.contains(r"one sample at the real size takes \d.* and \d.*iB of memory")
    assert list(says_the_cost) == list(cells["status"] == "extrapolated")
    assert cells["ours"].iloc[-1] * {"MiB": 1, "KiB": 2**-10, "B": 2**-20}[cells["unit"].iloc[-1]] == pytest.approx(
        1072, rel=0.01
    )
    assert "the composed total differs by" in (tmp_path / "out/tables/setup.md").read_text()
    samples = {record.id: record.samples for record in load_records(tmp_path / "out")}
    upsi(*grid, "--budget", "6s")
    assert {record.id: record.samples for record in load_records(tmp_path / "out")} == samples


def test_the_progress_shows_the_rest_of_a_budget_only_where_there_is_one(upsi, grid, tmp_path):
    (tmp_path / "grid.toml").write_text(GRID.replace(', "2^28"', ""))
    assert re.search(r"left of this stage, [\d.]+ min of the budget\]", upsi(*grid, "--budget", "10m").stderr)
    assert " left] " in upsi(*grid[:-1], "other").stderr


def test_a_dry_run_says_what_more_time_buys_and_suggests_a_budget(upsi, grid, tmp_path):
    assert "With --budget" in upsi(*grid, "--dry-run").stdout
    outlook = upsi.json(*grid, "--budget", "10s", "--dry-run")["outlook"]
    assert [(each["budget_seconds"], sum(each["statuses"].values())) for each in outlook] == [
        (10, 4),
        (30, 4),
        (100, 4),
    ]
    assert not (tmp_path / "out").exists()


def test_a_precision_takes_more_samples(upsi, grid, tmp_path):
    (tmp_path / "grid.toml").write_text(GRID.replace(', "2^28"', ""))
    upsi(*grid, "--precision", "0.001%")
    (record,) = load_records(tmp_path / "out")
    assert record.samples > record.planning.pilot_samples == 3


@pytest.mark.parametrize(
    ("words", "message"),
    [
        (["--budget", "20"], "like 90s, 20m or 2h"),
        (["--budget", "0m"], "like 90s, 20m or 2h"),
        (["--precision", "0.05"], "such as 5%"),
        (["--precision", "5%", "--repeat", "1"], "raise --repeat"),
    ],
)
def test_a_budget_or_precision_without_a_meaning_is_refused(upsi, grid, words, message):
    assert message in upsi(*grid, *words, code=2).stderr


def test_a_users_paper_is_a_folder_and_takes_an_added_row(upsi, tmp_path):
    (folder := tmp_path / "our paper").mkdir()
    for name, text in (("paper.toml", PAPER), ("t1.toml", TABLE), ("published.csv", "\ufeff" + PUBLISHED)):
        (folder / name).write_text(text, newline="\r\n")
    upsi("reproduce", folder, "--add", "gc-lowmc:label=Ours", "--scale", "smoke", "--out", "out")
    cells = load_cells(tmp_path / "out").set_index("row")
    assert list(cells.index) == ["A", "B", "Ours"]
    assert cells["ratio"]["A"] == pytest.approx(cells["ours"]["A"] / 8)
    assert (cells["ours"]["Ours"] > 0, cells["value"].isna()["Ours"]) == (True, True)
