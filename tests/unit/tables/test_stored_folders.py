"""Result folders that are committed: one of each format, and the reference run."""

import csv
import shutil

import pytest

from support.paths import CHECKOUT, DATA
from upsi_bench.model.record_files import load_records
from upsi_bench.report.writer import write_report

REFERENCE = CHECKOUT / "results" / "reference"
# Never make one anew: users have such folders.
FORMATS = sorted(DATA.glob("folder-format-*"))


def cells(folder):
    with (folder / "cells.csv").open(encoding="utf-8") as file:
        return list(csv.DictReader(file))


def rebuilt(folder, scratch):
    shutil.copytree(folder / "records", scratch / "records")
    shutil.copy(folder / "manifest.json", scratch)
    write_report([scratch], scratch)
    return cells(scratch)


@pytest.mark.parametrize("folder", FORMATS, ids=lambda folder: folder.name)
def test_a_folder_of_each_format_opens_whole(folder, tmp_path):
    kept = ("row", "phase", "metric", "ours", "ci_low", "ci_high", "n", "status", "flags", "records")
    old, new = ([[row[key] for key in kept] for row in rows] for rows in (cells(folder), rebuilt(folder, tmp_path)))
    assert new == old
    assert all(record.verified and len(record.total.seconds) == 2 for record in load_records(folder))


def test_the_papers_tables_of_format_1_keep_their_values_and_records(tmp_path):
    def by_cell(rows):
        keys = ("table", "row", "server_size", "client_size", "link", "params", "phase", "metric")
        return {tuple(row[key] for key in keys): row for row in rows}

    old, new = by_cell(cells(DATA / "papers-format-1")), by_cell(rebuilt(DATA / "papers-format-1", tmp_path))
    assert new.keys() == old.keys()
    for key, row in new.items():
        if row["is_lower_bound"] == "yes":  # Version 1 drew a line through these.
            assert 0 < float(row["ours"]) <= float(old[key]["ci_high"])
        elif row["status"] == "extrapolated" and row["metric"] == "time":
            # A fit leaves out what the bytes need on the link, and that of version 1 did not.
            assert float(old[key]["ci_low"]) <= float(row["ours"]) <= float(old[key]["ci_high"])
        else:
            assert float(row["ours"]) == pytest.approx(float(old[key]["ours"]), rel=1e-9)
        assert set(row["records"].split(";")) <= set(old[key]["records"].split(";"))


def test_the_reference_run_follows_from_its_records(tmp_path):
    assert sum(path.stat().st_size for path in REFERENCE.rglob("*") if path.is_file()) < 15_000_000
    kept = ("table", "row", "phase", "metric", "status", "flags", "records")
    old, new = cells(REFERENCE), rebuilt(REFERENCE, tmp_path)
    assert [[row[key] for key in kept] for row in new] == [[row[key] for key in kept] for row in old]
    assert [float(row["ours"] or 0) for row in new] == pytest.approx([float(row["ours"] or 0) for row in old], rel=1e-4)
    assert "failed" not in {row["status"] for row in old}
