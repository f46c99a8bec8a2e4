import random
import subprocess
import sys

import numpy as np
import pytest

from upsi_bench.nightly.history import HistoryEntry, HistoryRow, append, baselines, load_history, read_entries
from upsi_bench.nightly.page import change_points

WRITER = """
import pathlib, sys
from upsi_bench.nightly.history import HistoryEntry, append
for n in range(200):
    append(pathlib.Path(sys.argv[1]), HistoryEntry(kind="night", commit=f"{sys.argv[2]} {n}", note="x" * 100_000))
    print(n, flush=True)
"""


def night(commit, seconds=1.0, size=100, **more):
    row = HistoryRow(
        case="<a>", measure="total", machine="m", seconds=seconds, samples=9, bytes=size, rounds=1, verdict="same"
    )
    return HistoryEntry(kind="night", commit=commit, rows=[row], **more)


def test_writers_that_run_at_once_and_are_killed_lose_and_damage_nothing(tmp_path, capsys):
    writers = [
        subprocess.Popen([sys.executable, "-c", WRITER, tmp_path, name], stdout=subprocess.PIPE) for name in "ab"
    ]
    for writer in writers:
        assert all(writer.stdout.readline() for _ in range(20))
    written = set()
    for name, writer in zip("ab", writers, strict=True):
        writer.kill()
        written |= {f"{name} {n}" for n in range(20 + len(writer.communicate()[0].split()))}
    assert {entry.commit for entry in read_entries(tmp_path)} >= written
    assert capsys.readouterr().err == ""


@pytest.mark.parametrize("damage", [lambda text: text[:-20], lambda text: text.replace("1.5", "NaN")])
def test_a_damaged_entry_is_named_and_not_counted(tmp_path, capsys, damage):
    append(tmp_path, night("bad", 1.5))
    (path,) = tmp_path.glob("*/*.json")
    path.write_text(damage(path.read_text()))
    append(tmp_path, night("good", 2))
    assert load_history(tmp_path)[["commit", "seconds"]].to_numpy().tolist() == [["good", 2]]
    assert path.name in capsys.readouterr().err


def test_the_base_follows_the_passes_of_its_scope_and_the_pin_the_acceptances():
    entries = [night("a"), night("b"), night("c", passed=False), night("d", scope="other")]
    assert baselines([], "") == (None, None)
    assert baselines(entries, "") == ("b", "a")
    assert baselines([*entries, HistoryEntry(kind="accept", commit="c"), night("e")], "") == ("e", "c")


def test_change_points_find_a_step_and_a_creep_but_no_bad_night():
    pytest.importorskip("ruptures")
    generator = random.Random(0)
    noise = np.array([generator.lognormvariate(0, 0.02) for _ in range(300)])
    assert change_points(noise * np.where(np.arange(300) == 100, 3, 1)) == []
    assert change_points(noise * np.where(np.arange(300) < 120, 1, 1.1)) == [pytest.approx(120, abs=1)]
    assert len(change_points(noise * np.linspace(1, 1.15, 300))) >= 2


def test_the_page_names_the_commit_of_each_change(upsi, tmp_path):
    pytest.importorskip("ruptures")
    for n in range(20):
        append(tmp_path / "h", night(f"commit{n}", 1 if n < 8 else 1.2, 100 + (n >= 15)))
    upsi("history", "--history", "h")
    page = (tmp_path / "h/index.html").read_text()
    assert "time +20.0% at commit8 " in page
    assert "+1 bytes at commit15 " in page
    assert "&lt;a&gt;" in page
    assert "no history in absent" in upsi("history", "--history", "absent", code=2).output
