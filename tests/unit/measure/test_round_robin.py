import os
import shutil
import signal
import stat
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from types import SimpleNamespace

import pytest

from support.harness import check, run_tasks
from upsi_bench.base.errors import UsageError
from upsi_bench.measure import database_cache
from upsi_bench.model.case import Case, Task
from upsi_bench.model.record_files import load_records, save_record
from upsi_bench.schedule.control import CONTROL_SAMPLES
from upsi_bench.schedule.progress import TimeLeft
from upsi_devices.local import LocalTarget
from upsi_netem.profiles import parse_link
from upsi_netem.stream import StreamShaper

TIMED = Case(protocol="gc-aes", server_size=500, client_size=4)
CACHED = TIMED.model_copy(update={"times_server_setup": False, "client_size": 6})
DOOMED = TIMED.model_copy(update={"client_size": 13})


@dataclass(frozen=True)
class WatchedTarget(LocalTarget):
    """Real servers, whose jobs are noted. The one for DOOMED gets `fate` as its base phase starts."""

    fate: int = 0
    jobs: list = field(default_factory=list)

    def start_party(self, *arguments):
        party = super().start_party(*arguments)
        send = party.pipe.send

        def watch(message):
            if message.get("role") == "server":
                self.jobs.append(message)
            if message.get("command") == "base" and self.jobs[-1]["client_size"] == DOOMED.client_size:
                os.kill(party.pipe.pid, self.fate)
            send(message)

        party.pipe.send = watch
        return party


@pytest.fixture
def execute(testbed, tmp_path):
    """Runs cases, and returns their records and the servers' jobs."""

    def execute(*cases, repeat=1, fate=0):
        server = WatchedTarget(testbed.server.program, silence_seconds=3, fate=fate)
        tasks = [Task(case=case, repeat=repeat) for case in cases]
        run_tasks(tasks, replace(testbed, server=server), tmp_path)
        records = {record.case.key: record for record in load_records(tmp_path)}
        return [records[case.key] for case in cases], server.jobs

    return execute


def cache_use(jobs):
    return ["load" if "load_database" in job else "store" if "store_database" in job else "build" for job in jobs]


def test_only_the_missing_samples_are_taken(execute):
    (first,), _ = execute(TIMED)
    (second,), jobs = execute(TIMED, repeat=3)
    assert len(jobs) == 2
    assert second.total.seconds[:1] == first.total.seconds
    assert len(second.total.seconds) == 3
    assert execute(TIMED, repeat=3) == ([second], [])


def test_a_case_that_times_its_database_goes_first_and_never_loads(execute, tmp_path):
    (cached, timed), jobs = execute(CACHED, TIMED, repeat=2)
    assert cache_use(jobs) == ["store", "load", "build", "load"]
    assert len(timed.phases["server_setup"].seconds) == 2
    assert cached.verified
    assert "server_setup" not in cached.phases
    assert not (tmp_path / "cache").exists()


@pytest.mark.parametrize(
    "change", [{"seed": 1}, {"server_size": 501}, {"settings": {"tag_bits": 33}}, {"padded": True}]
)
def test_another_database_is_not_taken_from_the_cache(execute, change):
    _, jobs = execute(TIMED, CACHED.model_copy(update=change))
    assert cache_use(jobs) == ["build", "build"]


@pytest.mark.parametrize(
    ("databases_on_the_disk", "repeat", "uses"),
    [
        (1.2, 1, "build build build build"),
        # The second database takes the place of the first, unless a sample still needs that.
        (2.4, 1, "store load store load"),
        (2.4, 2, "store load build build load load store load"),
        (2.8, 2, "store load store load load load load load"),
    ],
)
def test_the_cache_leaves_a_quarter_of_the_disk(execute, tmp_path, monkeypatch, databases_on_the_disk, repeat, uses):
    case = CACHED.model_copy(update={"server_size": 2**16})
    capacity, free = databases_on_the_disk * check(case).info.estimate.database_bytes, []

    def disk_usage(_):
        free.append(capacity - sum(path.stat().st_size for path in tmp_path.glob("cache/*")))
        return SimpleNamespace(free=free[-1])

    monkeypatch.setattr(shutil, "disk_usage", disk_usage)
    monkeypatch.setattr(database_cache, "_BYTES_LEFT_FREE", 0)
    # The last reading is taken where the run would empty the cache.
    monkeypatch.setattr(database_cache.LocalCache, "remove", disk_usage)
    cases = [case.model_copy(update={"seed": seed, "client_size": size}) for seed in (0, 1) for size in (2, 4)]
    records, jobs = execute(*cases, repeat=repeat)
    assert cache_use(jobs) == uses.split()
    assert all(record.verified for record in records)
    assert min(free) >= capacity / 4


@pytest.mark.parametrize(("damaged", "use"), [(False, "load"), (True, "build")])
def test_the_cache_outlives_an_unfinished_run_and_a_damaged_file_is_rebuilt(execute, tmp_path, damaged, use):
    execute(TIMED, CACHED, DOOMED, fate=signal.SIGKILL)
    (database,) = (tmp_path / "cache").iterdir()
    assert stat.S_IMODE(database.stat().st_mode) == 0o600
    if damaged:
        data = bytearray(database.read_bytes())
        data[len(data) // 2] ^= 1
        database.write_bytes(data)
    (record,), jobs = execute(CACHED, repeat=2)
    assert (record.verified, cache_use(jobs)) == (True, [use])


@pytest.mark.parametrize(
    ("fate", "cause"), [(signal.SIGKILL, "the server died of signal 9"), (signal.SIGSTOP, "the server stalled")]
)
def test_a_failed_case_does_not_end_the_run_and_is_tried_again(execute, fate, cause):
    (doomed, other), _ = execute(DOOMED, TIMED, repeat=2, fate=fate)
    assert (doomed.status, doomed.verified, other.status) == ("failed", False, "measured")
    assert doomed.note.startswith(cause)

    (retried, _), jobs = execute(DOOMED, TIMED, repeat=2)
    assert (retried.status, retried.earlier_failures, len(jobs)) == ("measured", [doomed.note], 2 + CONTROL_SAMPLES)


@pytest.mark.parametrize(
    ("fate", "cause"), [(signal.SIGKILL, "the shaper died of signal 9"), (signal.SIGSTOP, "the shaper stalled")]
)
def test_a_dead_or_stalled_shaper_fails_the_case(testbed, tmp_path, monkeypatch, fate, cause):
    healthy_route = StreamShaper.route

    @contextmanager
    def doomed_route(shaper, profile, *servers):
        with healthy_route(replace(shaper, silence_seconds=2), profile, *servers) as route:
            os.kill(route.processes[0].pid, fate)
            yield route

    case = TIMED.model_copy(update={"link": "100/100/1"})
    testbed.links.open(parse_link(case.link))
    monkeypatch.setattr(StreamShaper, "route", doomed_route)
    (record,) = run_tasks([Task(case=case, repeat=1)], testbed, tmp_path)
    assert record.status == "failed"
    assert cause in record.note


def test_a_case_that_cannot_fit_is_marked_and_not_started(execute):
    (huge, small), jobs = execute(TIMED.model_copy(update={"server_size": 2**38}), TIMED)
    assert (huge.status, small.status, len(jobs)) == ("missing", "measured", 1)
    assert "TiB of memory" in huge.note


def test_an_impossible_case_stops_the_run_before_it_starts(execute, tmp_path):
    with pytest.raises(UsageError, match="did you mean 'gc-aes'"):
        execute(TIMED, TIMED.model_copy(update={"protocol": "gc-ase"}))
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize(
    ("part", "key", "reason"), [("build", "id", "another build"), ("client", "cpu", "another machine")]
)
def test_foreign_records_are_moved_aside(execute, tmp_path, capsys, part, key, reason):
    (foreign,), _ = execute(TIMED)
    setattr(getattr(foreign, part), key, "other")
    save_record(tmp_path, foreign)
    (fresh,), _ = execute(TIMED)
    assert fresh.total.seconds != foreign.total.seconds
    assert len(fresh.total.seconds) == 1
    assert load_records(tmp_path / "earlier/1") == [foreign]
    assert reason in capsys.readouterr().err


@pytest.mark.parametrize("change", ["figures", "shaper"])
def test_samples_of_another_link_are_moved_aside(execute, tmp_path, capsys, change):
    case = TIMED.model_copy(update={"link": "100/100/1"})
    (foreign,), _ = execute(case)
    if change == "shaper":
        foreign.shaper = "packet"
    else:
        foreign.link.asked.rtt_ms = 2
    save_record(tmp_path, foreign)
    (fresh,), _ = execute(case)
    assert (fresh.shaper, fresh.link.asked.rtt_ms, len(fresh.total.seconds)) == ("stream", 1, 1)
    assert load_records(tmp_path / "earlier/1") == [foreign]
    assert "another link or shaper" in capsys.readouterr().err


def test_the_time_left_follows_how_the_guesses_fared():
    left = TimeLeft([10, 10, 10, 10])
    assert left.seconds_left(into_current=4) == pytest.approx(36)
    left.finish(20)
    left.finish(None)
    assert left.seconds_left() == pytest.approx(40, rel=0.05)
