"""Each check must be able to fail: a real sample passes, and fails once it is tampered with."""

import copy
from dataclasses import replace

import pytest
from scipy.stats import binom

from upsi_bench.case import Case
from upsi_bench.errors import RunError
from upsi_bench.runner.resolve import resolve
from upsi_bench.runner.sample import Files, take_sample
from upsi_bench.runner.testbed import open_testbed
from upsi_bench.runner.verify import binomial_tail, synthetic_truth, verify
from upsi_netem.shaper import Traffic

CASE = Case(protocol="gc-aes", server_size=100, client_size=8, link="100/100/2")


@pytest.fixture(scope="module")
def real():
    with open_testbed(shaper="stream", accept_link=True) as testbed:
        resolved = resolve(CASE, testbed.catalogue)
        link = testbed.links.open(resolved.link)
        return take_sample(resolved, testbed, link, Files()), resolved, link


@pytest.fixture
def sample(real):
    return copy.deepcopy(real[0])


@pytest.fixture
def check(real):
    return lambda sample: verify(sample, real[1], {0, 2, 4, 6}, real[2])


def test_a_real_sample_passes(sample, check):
    assert check(sample).found == 0


def test_one_false_positive_is_bad_luck_and_is_counted(sample, real):
    sample.result.client["matches"].append(1)
    assert verify(sample, real[1], {0, 2, 4, 6}, real[2]).found == 1


@pytest.mark.parametrize(
    ("key", "value", "cause"),
    [
        ("matches", [0, 2, 4], "missed 1 of the 4"),
        ("matches", [0, 1, 2, 3, 4, 6], "2 false positives"),
        ("matches", [0, 2, 4, 6, 8], "not distinct positions"),
        ("matches", [0, 2, 4, 6, 6], "not distinct positions"),
        ("outputs_digest", "00" * 32, "differ from the plain PRF"),
    ],
)
def test_a_wrong_result_fails(sample, check, key, value, cause):
    sample.result.client[key] = value
    with pytest.raises(RunError, match=cause):
        check(sample)


def test_a_set_of_another_size_fails(sample, check):
    sample.ready.server["size"] -= 1
    with pytest.raises(RunError, match="hold 99 and 8 items"):
        check(sample)


@pytest.mark.parametrize("party", ["server", "client"])
@pytest.mark.parametrize("counter", ["sent", "received"])
def test_a_party_that_miscounts_fails(sample, check, party, counter):
    getattr(sample.phases["online"], party)[counter] += 1
    with pytest.raises(RunError, match="online phase disagree"):
        check(sample)


@pytest.mark.parametrize("direction", Traffic._fields)
def test_bytes_that_the_link_did_not_see_fail(sample, check, direction):
    base = sample.phases["base"]
    sample.phases["base"] = replace(base, link=base.link._replace(**{direction: 0}))
    with pytest.raises(RunError, match="0 counted by the link"):
        check(sample)


def test_a_phase_under_the_floor_fails(sample, check):
    base = sample.phases["base"]
    for party in (base.server, base.client):
        party.update(started=0.0, ended=0.99 * base.server["sent"] * 8 / 100e6)
    with pytest.raises(RunError, match="under the link's floor"):
        check(sample)


def test_the_synthetic_intersection_is_limited_by_both_sets():
    assert synthetic_truth(100, 5) == {0, 2, 4}
    assert synthetic_truth(2, 100) == {0, 2}
    assert synthetic_truth(0, 100) == set()


@pytest.mark.parametrize(
    ("k", "n", "p"), [(1, 512, 1e-9), (2, 512, 1e-9), (40, 512, 0.02), (9, 9, 0.5), (5200, 10**4, 0.5)]
)
def test_the_binomial_tail_agrees_with_scipy(k, n, p):
    assert binomial_tail(k, n, p) == pytest.approx(binom.sf(k - 1, n, p), rel=1e-6, abs=0)
