"""Pooling a folder with copies of itself."""

import itertools

import pytest

from upsi_bench.analysis.findings import analyse
from upsi_bench.analysis.results import load_results
from upsi_bench.model.case import Case
from upsi_bench.model.record import Phase, Seconds
from upsi_bench.model.record_files import save_record

CASE = Case(protocol="ecc-nr", server_size=1024, client_size=16)


@pytest.fixture
def state(make_record):
    def make(*seconds, **changes):
        phases = {"online": Phase(seconds=[each / 2 for each in seconds])}
        return make_record(CASE, len(seconds), total=Seconds(seconds=seconds), phases=phases, **changes)

    return make


@pytest.fixture
def pooled(tmp_path):
    """Gives the status, the number of samples and their mean, which the order of the folders must not change."""

    def pool(*records):
        folders = [tmp_path / str(n) for n in range(len(records))]
        for folder, record in zip(folders, records, strict=True):
            save_record(folder, record)
        found = set()
        for order in itertools.permutations(folders):
            values = {v.cell.phase: v for v in analyse(load_results(order)).values if v.cell.metric == "time"}
            total, online = values["total"], values["online"]
            found.add((total.status, total.ours and total.ours.n, total.ours and total.ours.mean))
            assert not total.ours or (online.ours.n, 2 * online.ours.mean) == (total.ours.n, total.ours.mean)
        (result,) = found
        return result

    return pool


def test_an_older_copy_adds_nothing(state, pooled):
    assert pooled(state(1, 2), state(1, 2, 6), state(1, 2, 6)) == ("measured", 3, 3)


def test_copies_that_were_continued_separately_share_their_first_samples(state, pooled):
    assert pooled(state(1, 2, 3), state(1, 2, 4, 5), state(1, 2, 4, 6), state(1, 7)) == ("measured", 7, 4)


def test_independent_runs_keep_all_their_samples(state, pooled):
    assert pooled(state(1, 2), state(1, 4, created="2026-02-02T00:00:00Z"), state(3, 1)) == ("measured", 6, 2)


def test_a_failure_counts_unless_a_later_copy_has_retried_it(state, pooled):
    failed = state(1, 2, status="failed", verified=False, note="the peer died")
    assert pooled(failed, state(1, 2, 6, earlier_failures=["the peer died"])) == ("measured", 3, 3)
    assert pooled(failed, state(1, 2))[0] == "failed"
    assert pooled(failed, state(1, 2, 6))[0] == "failed"
