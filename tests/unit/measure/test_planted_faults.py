"""Faults that are planted in real parties must fail verification, and correct parties must pass it."""

import os
import signal
from dataclasses import dataclass, field, replace

import pytest

from support.harness import measure, plain_testbed
from support.paths import DATA
from upsi_bench.inputs.own_sets import open_own_sets
from upsi_bench.model.case import Case
from upsi_bench.parties.native.backend import NativeBackend
from upsi_devices.local import LocalTarget
from upsi_devices.stops import watch_for_stops

PLANTED = DATA / "plugins/planted"


@pytest.fixture
def planted():
    with plain_testbed(plugins=[PLANTED]) as testbed:
        yield lambda **case: measure(testbed, Case(**{"protocol": "planted", **SIZES, **case}))


SIZES = {"server_size": 1 << 14, "client_size": 1024}


@pytest.mark.parametrize("lane", [0, 37, 126])
def test_a_fault_in_one_lane_of_the_setup_fails(planted, lane):
    assert planted(settings={"lane": lane}).verified
    assert "the client missed" in planted(settings={"fault": "lane", "lane": lane}).note


def test_a_protocol_that_agrees_with_its_bulk_prf_but_not_with_the_plain_one_fails(planted):
    assert "disagrees with its plain PRF" in planted(settings={"fault": "other-prf"}).note


def test_a_false_positive_rate_of_one_in_4096_fails_in_one_sample_of_one_contact(planted):
    assert "false positives in 65536 random values" in planted(filter="understated", client_size=1).note


@pytest.mark.parametrize("schedule", ["barrier", "streamed"])
@pytest.mark.parametrize("fault", ["slow-server", "slow-client"])
def test_making_a_party_is_timed(planted, fault, schedule):
    record = planted(settings={"fault": fault}, schedule=schedule)
    assert (record.stream or record.phases["base"]).seconds[0] >= 0.3


def test_one_false_match_in_every_sample_fails(testbed, monkeypatch):
    def with_a_false_match(*arguments, real=NativeBackend.sample):
        sample = real(*arguments)
        sample.matches.positions.append(1)
        return sample

    monkeypatch.setattr(NativeBackend, "sample", with_a_false_match)
    record = measure(testbed, Case(protocol="naive-hash", **SIZES), repeat=3)
    assert "2 false positives in 1024 items of 2 samples" in record.note


@pytest.mark.parametrize("filter", ["bloom", "counting-bloom"])
def test_a_small_bloom_filter_is_held_to_the_rate_that_it_was_built_with(testbed, filter):
    sizes = {"server_size": 10, "client_size": 100_000, "seed": 1}
    record = measure(testbed, Case(protocol="naive-hash", filter=filter, settings={"fpr": 0.01}, **sizes), repeat=3)
    assert record.verified
    assert sum(record.false_positives) == pytest.approx(100_000 * sum(record.built_false_positive_rates), rel=0.2)
    assert len(set(record.false_positives)) > 1


def test_the_same_false_positives_of_a_users_sets_do_not_add_up(testbed, tmp_path):
    (tmp_path / "server").write_text("".join(f"user {n}\n" for n in range(100)))
    (tmp_path / "client").write_text("".join(f"contact {n}\n" for n in range(3)))
    case = Case(protocol="naive-hash", filter="bloom", settings={"fpr": 0.5}, own_sets=True, **SIZES)
    with open_own_sets(tmp_path / "server", tmp_path / "client") as sets:
        record = measure(testbed, case.model_copy(update={"server_size": 100, "client_size": 3}), 3, sets)
    assert record.verified
    assert len(set(record.false_positives)) == 1


@dataclass(frozen=True)
class Watched(LocalTarget):
    """Notes all that its parties are told, and calls `at_base` with a party's process id before its base phase."""

    at_base: object = None
    told: list = field(default_factory=list)

    def start_party(self, *arguments):
        party = super().start_party(*arguments)
        send = party.pipe.send

        def watch(message):
            self.told.append(message)
            if self.at_base and message.get("command") == "base":
                self.at_base(party.pipe.pid)
            send(message)

        party.pipe.send = watch
        return party


def stop_and_continue(pid):
    os.kill(pid, signal.SIGSTOP)
    os.waitid(os.P_PID, pid, os.WSTOPPED)
    os.kill(pid, signal.SIGCONT)
    # As for a party in a container or on another host, only the party itself can tell.
    os.waitid(os.P_PID, pid, os.WCONTINUED)


def continue_the_harness(_):
    os.kill(os.getpid(), signal.SIGCONT)


@pytest.mark.parametrize("disturb", [stop_and_continue, continue_the_harness])
@pytest.mark.parametrize(("stops", "runs", "flags"), [(1, 2, []), (9, 4, ["disturbed"])])
def test_a_disturbed_sample_is_taken_again_or_flagged(testbed, disturb, stops, runs, flags):
    watch_for_stops()
    seen = []

    def at_base(pid):
        seen.append(pid)
        if len(seen) <= stops:
            disturb(pid)

    server = Watched(testbed.server.program, at_base=at_base)
    record = measure(replace(testbed, server=server), Case(protocol="naive-hash", server_size=10, client_size=2))
    assert (len(seen), len(record.total.seconds), record.flags) == (runs, 1, flags)


@pytest.mark.parametrize("protocol", ["gc-aes", "ecc-dh", "pir-psi"])
def test_the_server_is_told_nothing_of_a_users_contacts(testbed, tmp_path, protocol):
    (tmp_path / "server").write_text("ann\nbob\n")
    (tmp_path / "client").write_text("bob\ncid\n")
    server = Watched(testbed.server.program)
    with open_own_sets(tmp_path / "server", tmp_path / "client") as sets:
        case = Case(protocol=protocol, server_size=2, client_size=2, own_sets=True)
        assert measure(replace(testbed, server=server), case, sets=sets).matches == [1]
    assert not any(value == str(sets.client_file) for message in server.told for value in message.values())
    assert {"command": "finish"} in server.told
    assert not any("witness" in message for message in server.told)
