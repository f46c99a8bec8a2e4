"""Each check must be able to fail: a real sample passes, and fails once it is tampered with."""

import copy
from dataclasses import replace

import pytest

from support.harness import plain_testbed, unverified_sample
from upsi_bench.base.errors import RunError
from upsi_bench.inputs.synthetic import synthetic_truth
from upsi_bench.measure.verify import binomial_tail, verify
from upsi_bench.model.case import Case
from upsi_bench.parties.native.replies import Result
from upsi_netem.shaper import Traffic

CASE = Case(protocol="gc-aes", server_size=100, client_size=8, link="100/100/2")


@pytest.fixture(scope="module")
def real():
    with plain_testbed() as testbed:
        return unverified_sample(testbed, CASE)


@pytest.fixture
def sample(real):
    return copy.deepcopy(real[0])


@pytest.fixture
def check(real):
    return lambda sample: verify(sample, real[1], {0, 2, 4, 6}, real[2])


def test_a_real_sample_passes(sample, check):
    assert check(sample).found == 0


def test_one_false_positive_is_bad_luck_and_is_counted(sample, real):
    sample.matches.positions.append(1)
    assert verify(sample, real[1], {0, 2, 4, 6}, real[2]).found == 1


def with_phase(sample, name, **changes):
    return replace(sample, phases={**sample.phases, name: replace(sample.phases[name], **changes)})


@pytest.mark.parametrize(
    ("positions", "cause"),
    [
        ([0, 2, 4], "missed 1 of the 4"),
        ([0, 1, 2, 3, 4, 6], "2 false positives"),
        ([0, 2, 4, 6, 8], "not distinct positions"),
        ([0, 2, 4, 6, 6], "not distinct positions"),
    ],
)
def test_a_wrong_result_fails(sample, check, positions, cause):
    sample.matches.positions[:] = positions
    with pytest.raises(RunError, match=cause):
        check(sample)


def test_outputs_that_are_not_the_plain_prfs_fail(testbed, check, monkeypatch):
    def parse(message, real=Result.parse):
        return real(message | {"outputs_digest": "00" * 32} if "witness" in message else message)

    monkeypatch.setattr(Result, "parse", parse)
    with pytest.raises(RunError, match="differ from the plain PRF"):
        check(unverified_sample(testbed, CASE)[0])


def test_a_set_of_another_size_fails(sample, check):
    with pytest.raises(RunError, match="hold 99 and 8 items"):
        check(replace(sample, server=replace(sample.server, size=99)))


@pytest.mark.parametrize("direction", Traffic._fields)
@pytest.mark.parametrize("counter", ["sent", "received", "on_link"])
def test_a_party_or_a_link_that_miscounts_fails(sample, check, counter, direction):
    counted = getattr(sample.phases["online"], counter)
    wrong = counted._replace(**{direction: getattr(counted, direction) + 1})
    with pytest.raises(RunError, match="online phase disagree"):
        check(with_phase(sample, "online", **{counter: wrong}))


def test_a_phase_under_the_floor_fails(sample, check):
    seconds = 0.99 * sample.phases["base"].sent.to_client * 8 / 100e6
    with pytest.raises(RunError, match="under the link's floor"):
        check(replace(with_phase(sample, "base", seconds=seconds), clock_uncertainty=0))


def test_the_synthetic_intersection_is_limited_by_both_sets():
    assert synthetic_truth(Case(protocol="gc-aes", server_size=100, client_size=5)) == {0, 2, 4}
    assert synthetic_truth(Case(protocol="gc-aes", server_size=2, client_size=100)) == {0, 2}
    assert synthetic_truth(Case(protocol="gc-aes", server_size=0, client_size=100)) == set()


def test_the_binomial_tail_includes_its_first_term():
    assert binomial_tail(9, 9, 0.5) == pytest.approx(2**-9)
    assert binomial_tail(1, 512, 1e-18) == pytest.approx(512e-18, rel=1e-9, abs=0)
    assert (binomial_tail(1, 9, 0), binomial_tail(4, 9, 0.5)) == (0, 1)
