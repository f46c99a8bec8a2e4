"""An external party's ARM64 binary on a stand-in phone."""

import json

from support.external_parties import SET_BYTES, SMALL, built_example
from support.phones import on
from support.targets import wait_for


def test_a_binary_runs_on_a_phone_and_is_removed_from_it(bench):
    phone = bench.hub.phones[0]
    record = bench.json("run", *SMALL, built_example(bench.folder, "aarch64"), f"--client=adb:{phone.serial}")
    assert (record["client"]["target"], record["matches"]) == ("adb", [5])
    assert record["phases"]["setup"]["to_client"] == [SET_BYTES]
    assert record["client"]["peak_memory"][0] > 0
    assert not list(phone.temporary.rglob("external-*"))


def test_its_exit_is_not_taken_for_a_fault_of_the_phone(bench):
    errors = bench.errors("run", *SMALL, built_example(bench.folder, "aarch64", "exit(255)"), "--client=adb", code=1)
    assert "the client exited with code 255" in errors
    assert "Lost" not in errors


def test_it_is_not_held_up_by_a_delayed_ack_and_runs_where_its_cores_are_refused(bench):
    phone = bench.hub.phones[0]
    phone.withhold_big_cores()
    with bench.start(
        "run", *SMALL, built_example(bench.folder, "aarch64", "usleep(900000)"), on(phone), "--json"
    ) as run:
        # Its port is then the relay's, and only the local socket leads to adbd.
        listing = ["-s", phone.serial, "reverse", "--list"]
        wait_for(lambda: bench.hub.adb(*listing).split()[1::3] == ["localabstract:upsi-28471"])
        record = json.loads(run.finish())
    assert (record["flags"], record["client"]["pinned_cores"]) == (["emulated", "unpinned"], None)
    wait_for(lambda: not phone.parties())
