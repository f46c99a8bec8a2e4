import shutil

from support.paths import DATA
from upsi_bench.nightly.history import baselines, load_history, read_entries

# Never make it anew: users have such folders.
FORMAT_1 = DATA / "history-format-1"


def test_a_history_of_format_1_opens_whole(upsi, tmp_path):
    frame, entries = load_history(FORMAT_1), read_entries(FORMAT_1)
    assert list(frame["measure"]) == ["total", "server_setup", "update"] * 2
    assert list(frame["verdict"]) == ["new"] * 3 + ["same"] * 3
    assert (set(frame["bytes"]), frame["seconds"][0]) == ({555224}, 0.0038586635000115166)
    assert set(baselines(entries, entries[0].scope)) == {"98b654f3b08d0d01c3141a9ffbcd0659055578fb"}
    upsi("history", "--history", shutil.copytree(FORMAT_1, tmp_path / "copy"))
    assert "wider tags" in (tmp_path / "copy" / "index.html").read_text()
