"""The update phase and the other settings of the phases, through the real command."""

from dataclasses import replace

import pytest

from support.harness import check, unverified_sample
from upsi_bench.base.errors import RunError, UsageError
from upsi_bench.measure.verify import truth_of, verify
from upsi_bench.model.case import Case


def sample_of(testbed, server_size, client_size, *, filter=None, padded=False, **settings):
    sizes = {"server_size": server_size, "client_size": client_size}
    case = Case(protocol="gc-aes", filter=filter, padded=padded, settings=settings, **sizes)
    return unverified_sample(testbed, case)[:2]


def verified(testbed, sample, checked):
    return verify(sample, checked, truth_of(checked, None), testbed.links.open(None))


def test_an_update_is_a_phase_outside_the_total(upsi):
    sizes = ("--server-size", "2^14", "--client-size", 8)
    record = upsi.json("run", "gc-aes", *sizes, "--set", "updates=1000", "--set", "deletions=400")
    phases, update = record["phases"], record["phases"]["update"]
    assert (record["facts"]["update_inserted"], record["facts"]["update_erased"]) == ([600], [400])
    bits = record["parameters"]["filter.tag_bits"] + (record["parameters"]["filter.buckets"] - 1).bit_length()
    assert 1000 * bits / 8 <= update["to_client"][0] <= 1000 * bits / 8 + 256
    assert update["seconds"][0] > update["timers"]["exchange"][0] + update["timers"]["encrypt"][0]
    in_total = sum(phases[name]["seconds"][0] for name in ("base", "setup", "online"))
    assert record["total"]["seconds"] == [pytest.approx(in_total)]


@pytest.mark.parametrize(
    ("server_size", "options", "after"),
    [
        (100, {"updates": 1}, {0, 2, 4, 6, 1}),
        (100, {"updates": 20, "deletions": 10}, {4, 6, 1, 3}),
        (100, {"updates": 100, "deletions": 100}, set()),
        (0, {"updates": 3}, {1, 3}),
        (10, {"updates": 5000, "deletions": 1}, {2, 4, 6, 1, 3}),
        (100, {"updates": 5000, "padded": True}, {0, 2, 4, 6, 1, 3}),
    ],
)
def test_the_client_sees_what_joined_and_left(testbed, server_size, options, after):
    sample, checked = sample_of(testbed, server_size, 8, tag_bits=60, **options)
    assert set(sample.matches_after_update.positions) == truth_of(checked, None, after_update=True) == after
    assert verified(testbed, sample, checked).found == 0


@pytest.mark.parametrize(("filter", "downloads"), [("counting-bloom", 0), ("bloom", 1)])
def test_a_filter_that_cannot_delete_is_downloaded_anew(testbed, filter, downloads):
    sample, checked = sample_of(testbed, 1000, 8, filter=filter, updates=4, deletions=2, fpr=1e-12)
    assert sample.facts["update_downloads"] == downloads
    assert sample.matches_after_update.positions == [1, 3, 4, 6]
    assert verified(testbed, sample, checked).found == 0


@pytest.mark.parametrize(("settings", "message"), [({}, "missed 2"), ({"deletions": 4}, "2 false positives")])
def test_an_update_that_changed_nothing_fails_the_sample(testbed, settings, message):
    sample, checked = sample_of(testbed, 100, 8, updates=4, tag_bits=60, **settings)
    sample = replace(sample, matches_after_update=sample.matches)
    with pytest.raises(RunError, match=f"after the update, .*{message}"):
        verified(testbed, sample, checked)


def test_a_base_phase_can_cover_more_than_is_asked(testbed):
    few, prepared, many = (sample_of(testbed, 100, n, precomputed=p)[0] for n, p in ((1, 0), (1, 16), (16, 0)))
    assert prepared.phases["base"].sent.to_client == many.phases["base"].sent.to_client
    assert prepared.phases["online"].sent.to_client == few.phases["online"].sent.to_client


def test_the_query_limit_holds_without_stored_state(upsi):
    run = ("run", "gc-aes", "--server-size", 100, "--set", "query_limit=8", "--client-size")
    assert upsi.json(*run, 8)["verified"]
    assert "asks for 9 items, but has 8 left of its query limit of 8" in upsi(*run, 9, code=1).stderr


def test_a_query_limit_that_could_not_hold_is_refused():
    case = Case(protocol="naive-hash", settings={"query_limit": 8}, server_size=100, client_size=8)
    with pytest.raises(UsageError, match="cannot hold a client of naive-hash"):
        check(case)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"deletions": 1}, "psi.updates must be at least 1"),
        ({"updates": 200, "deletions": 101}, "the server has only 100 items"),
        ({"updates": 2, "deletions": 1, "padded": True}, "no items to delete"),
    ],
)
def test_impossible_updates_are_refused(testbed, options, message):
    with pytest.raises(UsageError, match=message):
        sample_of(testbed, 100, 8, **options)
