"""Ends the real command in mid-run, and starts it again."""

import os
import signal
import time
from pathlib import Path

import pytest

from upsi_bench.model.record_files import load_records

SWEEP = """
title = "Interrupted"

[defaults]
protocol = "gc-aes"
server_size = 100
link = "100/100/60"

[[rows]]
heading = "Contacts"
key = "client_size"
values = [1, 2]

[[columns]]
label = "online"
phase = "online"
"""
COMMAND = ("sweep", "sweep.toml", "--scale", "smoke", "--repeat", 2, "--out", "out")


def wait_for(condition):
    deadline = time.monotonic() + 60
    while not (value := condition()):
        assert time.monotonic() < deadline
        time.sleep(0.005)
    return value


def living_processes():
    """The parent of every process that has not ended."""
    parents = {}
    for path in Path("/proc").glob("[0-9]*/stat"):
        try:
            state, parent = path.read_text().rpartition(")")[2].split()[:2]
        except OSError:
            continue
        if state != "Z":
            parents[int(path.parent.name)] = int(parent)
    return parents


def parties_and_shaper(harness):
    children = {pid for pid, parent in living_processes().items() if parent == harness.pid and is_ours(pid)}
    return children if len(children) == 3 else None


def is_ours(pid):
    try:
        return Path(f"/proc/{pid}/comm").read_text().startswith("upsi-")
    except OSError:
        return False


def samples(folder):
    return {record.id: record.total.seconds for record in load_records(folder)}


@pytest.fixture(autouse=True)
def sweep_file(tmp_path):
    (tmp_path / "sweep.toml").write_text(SWEEP)


@pytest.fixture(autouse=True)
def interruptible():
    """A test run in the background inherits an ignored SIGINT, and would pass that on."""
    previous = signal.signal(signal.SIGINT, signal.default_int_handler)
    yield
    signal.signal(signal.SIGINT, previous)


@pytest.mark.parametrize(("ending", "code"), [(signal.SIGINT, 130), (signal.SIGKILL, -9)])
def test_an_ended_run_leaves_no_process_and_goes_on_where_it_was(upsi, tmp_path, ending, code):
    with upsi.start(*COMMAND) as harness:
        wait_for(lambda: samples(tmp_path / "out"))
        children = wait_for(lambda: parties_and_shaper(harness))
        harness.send_signal(ending)
        assert "Traceback" not in harness.communicate()[1]
    assert harness.returncode == code
    wait_for(lambda: not children & living_processes().keys())
    before = samples(tmp_path / "out")
    assert 0 < sum(map(len, before.values())) < 4

    assert upsi.json(*COMMAND)["cases"] == {"measured": 2, "missing": 0, "failed": 0}
    after = samples(tmp_path / "out")
    assert [len(seconds) for seconds in after.values()] == [2, 2]
    assert all(after[name][: len(seconds)] == seconds for name, seconds in before.items())


def test_a_failed_case_sets_the_exit_code_and_still_gets_its_report(upsi, tmp_path):
    with upsi.start(*COMMAND) as harness:
        wait_for(lambda: samples(tmp_path / "out"))  # The link's probe is over.
        os.kill(min(wait_for(lambda: parties_and_shaper(harness))), signal.SIGKILL)
        stderr = harness.communicate()[1]
    assert harness.returncode == 1
    assert "1 of 2 cases failed" in stderr
    assert sorted(record.status for record in load_records(tmp_path / "out")) == ["failed", "measured"]
    assert "died of signal 9" in (tmp_path / "out/report.html").read_text(encoding="utf-8")
