import pytest

from support.harness import catalogue_with
from upsi_bench.plugins.conformance import Suite
from upsi_bench.testbed.programs import find_program

OPRFS = [name for name, part in catalogue_with().on_axis("oprf").items() if not part.driver]


@pytest.mark.parametrize(
    "job",
    [
        *({"protocol": name} for name in OPRFS if name != "naive-hash"),
        {"protocol": "oprf-ristretto255", "settings": {"oprf.mode": "verifiable"}},
    ],
    ids=str,
)
def test_the_built_in_oprfs_pass(job):
    verdicts = list(Suite(find_program("upsi-party"), job, 240).verdicts())
    assert [verdict.detail for verdict in verdicts] == [""] * 8


def test_naive_hashing_fails(upsi):
    result = upsi.json("oprf", "check", "naive-hash", code=1)
    assert [check["name"] for check in result["checks"] if not check["passed"]] == ["keys", "outputs", "fresh"]


def test_a_driver_has_no_oprf_to_check(upsi):
    assert "no OPRF" in upsi("oprf", "check", "ecc-dh", code=2).stderr
