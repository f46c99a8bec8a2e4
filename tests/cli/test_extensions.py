"""The two extensions of Kales et al., Appendix A, through the harness."""

import pytest

from support.harness import check, measure
from upsi_bench.base.errors import UsageError
from upsi_bench.model.case import Case

USERS, CONTACTS = 5000, 10


def case(lookup, filter=None, protocol="ecc-dh-oprf", **settings):
    return Case(
        protocol=protocol, lookup=lookup, filter=filter, server_size=USERS, client_size=CONTACTS, settings=settings
    )


def sent(phase):
    return phase.to_client[0] + phase.to_server[0]


@pytest.mark.parametrize("lookup", ["rlwe-then-download", "filter-server"])
def test_a_run_with_an_update_is_verified_and_sends_what_was_estimated(testbed, lookup):
    chosen = case(lookup, updates=60, deletions=10)
    record = measure(testbed, chosen)
    assert record.verified, record.note
    expected = check(chosen).info.estimate.phases
    for name in ("setup", "online", "update"):
        estimate = expected[name].to_client + expected[name].to_server
        assert sent(record.phases[name]) == pytest.approx(estimate, rel=0.03, abs=300), name
    assert sent(record.phases["setup"]) < record.facts["filter_bytes"][0] / 10


@pytest.mark.parametrize("lookup", ["rlwe-then-download", "filter-server"])
def test_updates_can_go_into_filters_of_their_own(testbed, lookup):
    record = measure(testbed, case(lookup, updates=60, update_method="waterfall", update_batches=6))
    assert (record.verified, record.facts["filters"]) == (True, [3]), record.note


def test_a_stored_client_downloads_at_its_second_run_and_then_takes_updates(upsi, tmp_path):
    (tmp_path / "contacts").write_text("".join(f"{number}\n" for number in range(USERS - 3, USERS + 7)))

    def visit(users):
        (tmp_path / "users").write_text("".join(f"{number}\n" for number in range(users)))
        sets = ("--server-set", tmp_path / "users", "--client-set", tmp_path / "contacts")
        record = upsi.json("run", "oprf-ristretto255", "--lookup=rlwe-then-download", *sets, "--state", tmp_path / "s")
        assert record["verified"]
        assert record["matches"] == [users - USERS + 3]
        return [record["phases"][name]["to_client"][0] for name in ("setup", "update", "online")]

    setup, update, online = visit(USERS)
    assert setup < USERS
    assert update == 0
    assert online > 10_000
    setup, update, online = visit(USERS)
    assert setup == online == 0
    assert update > 3 * USERS
    assert visit(USERS) == [0, 0, 0]
    setup, update, online = visit(USERS + 2)
    assert setup == online == 0
    assert 0 < update < 200


@pytest.mark.parametrize("filter", ["cuckoo", "bloom", "ribbon"])
def test_the_filter_server_downloads_any_filter_in_place_of_the_client(testbed, filter):
    record = measure(testbed, case("filter-server", filter))
    assert (record.verified, record.matches) == (True, [CONTACTS // 2]), record.note
    assert record.phases["server_setup"].between_servers[0] > 3 * USERS
    assert record.phases["online"].between_servers == [0]
    assert record.facts["lookup_bytes"][0] < 16 * CONTACTS + 64


def test_the_record_says_what_the_filter_server_learns():
    threats = check(case("filter-server", protocol="oprf-ristretto255")).info.threat_model
    assert (threats.client, threats.server) == ("malicious", "semi-honest")
    assert "a trusted filter server" in threats.assumptions
    leaks = ("sees every PRF value", "have in common", "can also query the OPRF", "colludes with the first server")
    for fact in ("against the first server alone", *leaks):
        assert fact in " ".join(threats.caveats)


def test_the_first_discovery_has_the_threat_model_of_rlwe():
    assert check(case("rlwe-then-download")).info.threat_model == check(case("rlwe")).info.threat_model


def test_the_filter_server_takes_no_batches_of_edits():
    with pytest.raises(UsageError, match="needs two-server PIR"):
        check(case("filter-server", updates=60, update_batches=2))
