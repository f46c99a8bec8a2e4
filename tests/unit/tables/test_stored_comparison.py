import csv
import shutil
from pathlib import Path

from support.paths import DATA
from upsi_bench.report.writer import write_report

# Never make it anew: users have such folders.
FORMAT_1 = DATA / "versus-format-1"


def measured(folder):
    with (folder / "cells.csv").open(encoding="utf-8") as file:
        kept = ("row", "link", "phase", "metric", "ours", "ci_low", "ci_high", "n", "status", "ratio")
        return {tuple(row[key] for key in kept) for row in csv.DictReader(file)}


def test_a_comparison_of_format_1_opens_whole(tmp_path):
    folder = Path(shutil.copytree(FORMAT_1, tmp_path / "copy"))
    write_report([folder], folder)
    assert len(measured(FORMAT_1)) > 50
    assert measured(folder) >= measured(FORMAT_1)
