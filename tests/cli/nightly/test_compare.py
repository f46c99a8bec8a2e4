import json
from xml.etree import ElementTree

import pytest

from upsi_bench.model.record_files import record_path, save_record

TIMES = [1, 1.001, 1.002, 0.999, 0.998]


@pytest.fixture
def folders(tmp_path, timed):
    """Two folders with equal records, and the path of the new one."""
    for side in ("old", "new"):
        save_record(tmp_path / side, timed(TIMES))
    return record_path(tmp_path / "new", timed(TIMES))


@pytest.mark.parametrize(
    ("seconds", "code", "verdict"),
    [(TIMES, 0, "same"), ([2 * each for each in TIMES], 1, "slower"), ([1], 3, "inconclusive")],
)
def test_the_exit_code_and_every_form_follow_the_verdict(upsi, folders, tmp_path, timed, seconds, code, verdict):
    save_record(tmp_path / "new", timed(seconds))
    (case,) = upsi.json("compare", "old", "new", "--out", "report", code=code)["cases"]
    assert case["verdict"] == verdict
    assert f"| naive-hash, 64 × 8 | {verdict} |" in (tmp_path / "report/summary.md").read_text()
    (suite,) = ElementTree.parse(tmp_path / "report/junit.xml").getroot()
    assert [suite.get(key) for key in ("tests", "failures", "skipped")] == ["1", f"{code == 1:d}", f"{code == 3:d}"]
    assert verdict in suite.find("testcase/system-out").text


def edited(change):
    def edit(text):
        record = json.loads(text)
        change(record)
        return json.dumps(record)

    return edit


@pytest.mark.parametrize(
    ("damage", "named"),
    [
        (lambda text: text[: len(text) // 2], "is not a record"),
        (lambda text: "[]", "is not a record"),
        (edited(lambda record: record["total"]["seconds"].append(float("nan"))), "total.seconds[6]"),
        (edited(lambda record: record["total"].update(seconds=[0] * 5)), "not positive"),
        (edited(lambda record: record["total"].update(seconds=[])), "not measured"),
        (edited(lambda record: record["phases"]["online"]["to_client"].pop()), "cut-off or negative online.to_client"),
        (edited(lambda record: record["phases"].pop("setup")), "lacks setup"),
        (edited(lambda record: record.update(verified=False)), "not verified"),
        (edited(lambda record: record.update(status="failed", note="it died\x1b")), "it died"),
        (edited(lambda record: record["case"].update(client_size=9)), "vanished"),
    ],
)
def test_a_bad_result_is_named_and_fails(upsi, folders, tmp_path, damage, named):
    folders.write_text(damage(folders.read_text()))
    cases = upsi.json("compare", "old", "new", "--out", "report", code=1)["cases"]
    assert cases[0]["verdict"] == "failed"
    assert named in cases[0]["note"]
    assert all(case["ratio"] is None for case in cases)
    assert named in ElementTree.parse(tmp_path / "report/junit.xml").find("testsuite/testcase/error").get("message")


def test_nothing_measured_is_no_pass(upsi, folders, tmp_path):
    (tmp_path / "empty").mkdir()
    for pair in (("empty", "empty"), ("empty", "new"), ("old", "empty")):
        assert "nothing was measured" in upsi("compare", *pair, code=1).output
    assert "absent is not a folder" in upsi("compare", "old", "absent", code=2).output
