"""An external party's ARM64 binary on a stand-in phone."""

from support.external_parties import SET_BYTES, SMALL, built_example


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
