"""The PIR variants through the harness: a second process, one link, and one account of both servers."""

import os
import signal
from dataclasses import dataclass, field, replace

import pytest

from support.harness import check, measure
from upsi_bench.base.errors import UsageError
from upsi_bench.model.case import Case
from upsi_devices.local import LocalTarget

VARIANTS = {
    "checklist": {"protocol": "ecc-dh-oprf", "lookup": "checklist"},
    "dpf": {"protocol": "ecc-dh-oprf", "lookup": "dpf"},
    "pir-psi": {"protocol": "pir-psi"},
}


def run(testbed, variant, server_size=4096, client_size=10, link="none", **settings):
    case = Case(
        **VARIANTS[variant], server_size=server_size, client_size=client_size, link=link, seed=7, settings=settings
    )
    return measure(testbed, case)


@pytest.mark.parametrize("variant", VARIANTS)
def test_a_table_is_copied_or_shared(testbed, variant):
    copied, shared = (run(testbed, variant, table=way) for way in ("copied", "shared"))
    for record in (copied, shared):
        assert (record.verified, record.matches) == (True, [5]), record.note
        assert record.second_server.peak_memory[0] > 0
        assert "not collude" in str(record.threat_model)
    sent = [record.phases["server_setup"].between_servers[0] for record in (copied, shared)]
    assert sent[0] > copied.facts["filter_bytes"][0] > 1000 > sent[1]
    assert (copied.phases["online"].between_servers[0] > 0) == (variant == "pir-psi")


def test_both_servers_share_the_link(testbed):
    record = run(testbed, "dpf", client_size=256, link="50/4/2")
    online = record.phases["online"]
    assert (record.verified, online.link_to_server) == (True, online.to_server), record.note
    # Each server gets half of the queries, so on two links they would take half of this time.
    assert record.facts["lookup_bytes"][0] > 0.8 * online.to_server[0]
    assert online.seconds[0] >= online.to_server[0] * 8 / 4e6


@pytest.mark.parametrize("table", ["copied", "shared"])
@pytest.mark.parametrize(
    ("variant", "settings", "fresh_hints"),
    [
        ("checklist", {"updates": 300, "deletions": 100, "update_batches": 3}, [0]),
        ("checklist", {"updates": 5000}, [1]),
        ("checklist", {"updates": 300, "update_method": "additional", "update_batches": 2}, [0]),
        ("dpf", {"updates": 300, "deletions": 100}, [0]),
    ],
)
def test_updates_reach_the_second_server_and_the_client(testbed, variant, settings, fresh_hints, table):
    record = run(testbed, variant, table=table, **settings)
    assert (record.verified, record.facts.get("update_downloads")) == (True, fresh_hints), record.note
    assert (record.phases["update"].between_servers[0] > 1000) == (table == "copied")


def test_an_edit_takes_a_bucket_and_its_number(testbed):
    record = run(testbed, "checklist", updates=300)
    edits = record.facts["update_edits"][0]
    assert 250 < edits <= 300 + record.facts["update_evictions"][0]
    assert 0 <= record.phases["update"].to_client[0] - 16 * edits < 128


def test_additional_filters_work_with_the_download_too(upsi):
    options = ["--server-size=4096", "--client-size=8", "--set=updates=100", "--set=update_method=additional"]
    record = upsi.json("run", "gc-lowmc", *options)
    assert record["second_server"] is None
    assert 400 < record["phases"]["update"]["to_client"][0] < 700


@dataclass(frozen=True)
class WatchedTarget(LocalTarget):
    """Notes all that the second server is told. `victim` is killed as the online phase starts."""

    victim: str = ""
    told: list = field(default_factory=list)

    def start_party(self, name, *arguments):
        party = super().start_party(name, *arguments)
        send = party.pipe.send

        def watch(message):
            if name == "the second server":
                self.told.append(message)
            send(message)
            if name == self.victim and message.get("command") == "online":
                os.kill(party.pipe.pid, signal.SIGKILL)

        party.pipe.send = watch
        return party


@pytest.mark.parametrize("victim", ["the server", "the second server"])
@pytest.mark.parametrize("variant", VARIANTS)
def test_a_server_that_dies_fails_the_run_by_name(testbed, variant, victim):
    record = run(
        replace(testbed, server=WatchedTarget(testbed.server.program, victim=victim)), variant, client_size=300
    )
    assert (record.status, record.matches) == ("failed", [])
    assert f"{victim} died of signal 9" in record.note


def test_own_sets_work(upsi, tmp_path):
    (tmp_path / "users").write_text("a\nb\nc\n")
    (tmp_path / "contacts").write_text("c\nd\na\n")
    for protocol in (["gc-lowmc", "--lookup=checklist"], ["pir-psi"]):
        upsi("run", *protocol, "--server-set=users", "--client-set=contacts", "--matches=found")
        assert (tmp_path / "found").read_text() == "c\na\n"


def test_the_second_server_is_told_nothing_of_keys_or_items(testbed):
    target = WatchedTarget(testbed.server.program)
    assert run(replace(testbed, server=target), "checklist").verified
    job, *commands = target.told
    assert [job.get(key) for key in ("seed", "set_file", "load_database", "store_database", "state")] == [None] * 5
    assert {key for command in commands for key in command} == {"command", "not_before"}


@pytest.mark.parametrize(
    ("case", "message"),
    [
        ({"protocol": "gc-aes", "lookup": "dpf", "filter": "bloom"}, "lookup dpf needs 'buckets'"),
        ({"protocol": "dh", "lookup": "checklist"}, "uses no lookup"),
        ({"protocol": "pir-psi", "filter": "cuckoo"}, "uses no filter"),
        ({"protocol": "gc-aes", "lookup": "checklist", "stored": True}, "would use a hint twice"),
        ({"protocol": "gc-aes", "lookup": "dpf", "server_size": 2**34}, "less than 2.32 records"),
        (
            {"protocol": "gc-aes", "settings": {"updates": 2, "deletions": 1, "update_method": "additional"}},
            "takes no deletions",
        ),
    ],
)
def test_what_cannot_work_is_refused_by_name(case, message):
    with pytest.raises(UsageError, match=message):
        check(Case(**{"server_size": 10, "client_size": 1} | case))
