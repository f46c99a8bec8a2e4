"""The adb target, against a real adb server and two stand-in phones."""

import os
import re
import sys
from pathlib import Path

import pytest

from support.phones import BIG, LITTLE, TINY, on
from support.targets import UNDER_LOAD, check_returning_client, found, own_sets, wait_for
from upsi_bench.testbed.programs import arm64_party

HOST_CORES = sorted(os.sched_getaffinity(0))
# A device that asks for a key, and whose owner never accepts one.
LOCKED_PHONE = """
import socket, struct, sys
listener = socket.create_server(("127.0.0.1", 7001))
print("up", flush=True)
peer, _ = listener.accept()
auth, token = int.from_bytes(b"AUTH", "little"), bytes(20)
while header := peer.recv(24, socket.MSG_WAITALL):
    _, kind, _, length, _, _ = struct.unpack("<6I", header)
    peer.recv(length, socket.MSG_WAITALL)
    if not (header.startswith(b"AUTH") and kind == 3):
        peer.sendall(struct.pack("<6I", auth, 1, 0, len(token), 0, auth ^ 0xFFFFFFFF) + token)
"""


def test_no_process_of_a_stand_in_has_a_vsock(hub):
    descriptors = [path for pid in hub.phones[0].processes() for path in Path(f"/proc/{pid}/fd").iterdir()]
    sockets = [path for path in descriptors if str(path.readlink()).startswith("socket:")]
    protocols = {os.getxattr(path, "system.sockprotoname").rstrip(b"\0").decode() for path in sockets}
    assert any(name.startswith("TCP") for name in protocols)
    assert not any("VSOCK" in name for name in protocols)


def test_devices_describes_each_phone_and_keeps_its_properties_as_text(bench):
    first, second = bench.hub.phones
    model = 'it\'s $(touch /data/local/tmp/ran) `id` "5"'
    first.set_properties(product_model=model)
    first.set_health(battery=71, celsius=30.5)
    second.set_properties(product_cpu_abilist="armeabi-v7a,armeabi")
    one, two = bench.json("devices")
    assert (one["serial"], one["model"], one["soc"]) == (first.serial, model, "Imitated Snapdragon")
    assert (one["abis"], one["extensions"]) == (["arm64-v8a"], ["aes", "pmull", "sha2"])
    assert (one["big_cores"], one["little_cores"]) == (BIG, LITTLE)
    assert (one["battery_percent"], one["celsius"], one["held_by"], one["problem"]) == (71, 30.5, None, None)
    assert "32-bit only" in two["problem"]
    assert "install a 64-bit Android" in bench.errors("run", *TINY, on(second), code=3)
    assert bench.json("run", *TINY, "--client=adb")["client"]["model"] == model
    assert not (first.temporary / "ran").exists()


def test_a_phone_that_adb_cannot_use_comes_with_its_remedy(bench):
    first, _ = bench.hub.phones
    first.power_off()
    with bench.start("-c", LOCKED_PHONE, program=(sys.executable,)) as locked:
        assert locked.process.stdout.readline() == "up\n"
        with bench.start("connect", "127.0.0.1:7001", program=(bench.hub.program,)):
            wait_for(lambda: {"unauthorized", "offline"} <= set(bench.hub.adb("devices").split()))
            with bench.start("devices") as run:
                shown = run.finish()
        bench.hub.adb("disconnect", "127.0.0.1:7001")
    assert "127.0.0.1:7001 is unauthorized: unlock it and accept the prompt" in shown
    assert f"{first.serial} is offline: plug it in again" in shown
    assert "is absent: plug it in" in bench.errors("run", *TINY, "--client=adb:$(id); 'x", code=3)


def test_a_run_pins_pushes_once_and_leaves_only_the_program(bench):
    phone = bench.hub.phones[0]
    bench.use_arm64()
    program = phone.temporary / "upsi/upsi-party"
    record = bench.json("run", "ecc-nr", *own_sets(bench.folder, 100), on(phone))
    assert record["verified"]
    assert found(bench.folder, 100)
    assert (record["flags"], record["client"]["is_phone"]) == (["emulated"], False)
    assert (record["client"]["code_path"], record["client"]["pinned_cores"]) == ("neon", BIG)
    assert record["client"]["ran_on"][0][-1] == 7
    assert record["client"]["health"]["battery_percent"] == [90]
    assert record["client"]["health"]["cap_mhz"] == [2800]
    assert phone.serial not in str(record)
    assert list(phone.temporary.glob("upsi/**/*")) == [program]
    assert not bench.hub.adb("-s", phone.serial, "reverse", "--list").strip()

    pushed = program.stat().st_ino
    assert bench.json("run", *TINY, "--threads=1/64", on(phone))["client"]["pinned_cores"] == LITTLE + BIG
    assert program.stat().st_ino == pushed
    with program.open("r+b") as file:
        file.write(b"damage")
    assert bench.json("run", *TINY, "--lookup=dpf", "--link=lte", "--accept-link", on(phone))["verified"]
    assert program.read_bytes() == arm64_party().read_bytes()
    bench.json("devices", "--clean")
    assert not list(phone.temporary.iterdir())


def test_a_phone_generates_a_load(bench):
    phone = bench.hub.phones[0]
    result = bench.json(*UNDER_LOAD, on(phone))
    assert (result["verified"], result["errors"]) == (True, 0)
    assert result["loads"][0]["record"]["client"]["health"]["battery_percent"] == [90]
    assert list(phone.temporary.glob("upsi/**/*")) == [phone.temporary / "upsi/upsi-party"]


def test_a_phone_on_which_the_self_test_fails_is_not_used(bench):
    programs = bench.folder / "bin"
    programs.mkdir()
    for name in ("upsi-party", "upsi-link"):
        (programs / name).symlink_to(Path(sys.executable).with_name(name))
    wrong = '{"event": "error", "kind": "failure", "message": "wrong answers: aes"}'
    (programs / "upsi-party-arm64").write_text(f"#!/bin/sh\nread job; echo '{wrong}'; exit 1\n")
    (programs / "upsi-party-arm64").chmod(0o755)
    bench.environment["UPSI_BIN_DIR"] = str(programs)
    assert "the self-test failed: wrong answers: aes" in bench.errors("run", *TINY, on(bench.hub.phones[0]), code=1)


def test_a_phone_that_damages_the_program_is_not_measured(bench):
    first, _ = bench.hub.phones
    first.damage_files()
    assert "differs from the original" in bench.errors("run", *TINY, on(first), code=3)


def test_a_phone_with_two_serials_is_one_phone(bench):
    phone = bench.hub.phones[0]
    phone.set_health(celsius=45)
    wireless = phone.access_point.removesuffix("1") + "2:5555"
    bench.hub.adb("connect", wireless)
    try:
        wait_for(lambda: f"{wireless}\tdevice" in bench.hub.adb("devices"))
        with bench.start(*bench.sweep(f"--client=adb:{phone.serial},adb:{wireless}", "--wait")) as holder:
            holder.await_line("Waiting for adb")
            assert ", then " not in holder.log.read_text()
            assert re.search("phone-.* is leased to", bench.errors("run", *TINY, f"--client=adb:{wireless}", code=3))
    finally:
        bench.hub.adb("disconnect", wireless)


def test_a_lease_keeps_others_off_a_phone_and_dies_with_its_holder(bench):
    first, second = bench.hub.phones
    first.set_health(celsius=45)  # So that its run waits, and uses no core.
    if len(HOST_CORES) < 2:
        pytest.skip("two runs need a core each")
    lab = bench.lab(f"[hosts.a]\ncores = {HOST_CORES[:1]}\n[hosts.b]\ncores = {HOST_CORES[1:]}")
    with bench.start("run", *TINY, lab, "--server=a", on(first)) as holder:
        holder.await_line("Waiting for")
        who = f"process {holder.process.pid} of"
        assert [who in (phone["held_by"] or "") for phone in bench.json("devices")] == [True, False]
        assert who in bench.errors("run", *TINY, lab, "--server=b", on(first), code=3)
        assert bench.json("run", *TINY, lab, "--server=b", "--client=adb")["client"]["model"] == second.model
        with bench.start("run", *TINY, lab, "--server=b", "--wait", on(first)) as waiter:
            waiter.await_line("is leased to")
            holder.process.kill()
            first.set_health()
            assert "Verified" in waiter.finish()


def test_the_plan_counts_each_phone_and_marks_what_cannot_fit(bench):
    first, second = bench.hub.phones
    second.set_memory(513)
    plan = bench.json(*bench.sweep("--client=phones", "--dry-run"))
    roomy, cramped = (plan["phones"][f"adb:{phone.serial}"] for phone in (first, second))
    assert plan["seconds"] == roomy["seconds"] > 0
    assert 0 < roomy["phone"]["memory_bytes"] < roomy["phone"]["free_memory_bytes"] == (4096 - 512) << 20
    assert 0 < roomy["phone"]["storage_bytes"] < roomy["phone"]["free_storage_bytes"]
    assert all(
        re.match("its client needs .* of memory, .* before the phone ends apps", case["note"])
        for case in cramped["cases"]
    )
    huge = ("ecc-nr", "--padded", "--server-size=2^26", "--client-size=1")
    assert "of storage" in bench.errors("run", *huge, on(first), code=2)


def test_a_usb_path_that_is_too_slow_for_the_profile_is_refused(bench):
    phone = bench.hub.phones[0]
    phone.change(usb_speed="")  # So that only the probe can tell.
    refusal = bench.errors("link", "check", "100000/100/5", on(phone), code=1)
    assert re.search("Even unshaped, .* over USB", refusal)
    assert "not its packets" in bench.errors("link", "check", "lte", "--shaper=tc", on(phone), code=2)


def test_a_phone_on_wifi_dials_the_server_itself(bench):
    phone = bench.hub.phones[0]
    entry = f'[phones.p]\nserial = "{phone.serial}"\nvia = "wifi"\n'
    last = bench.sweep(bench.lab(entry), f"--client=adb:{bench.hub.phones[1].serial},p")
    assert "needs an `address`" in bench.errors(*last, code=2)
    assert not bench.records()
    lab = bench.lab(f'{entry}[hosts.here]\naddress = "{phone.access_point}"')
    before = phone.wifi_bytes()
    record = bench.json("run", *TINY, lab, "--client=p")
    assert (record["verified"], record["client"]["target"]) == (True, "adb+wifi")
    assert record["client"]["health"]["screen_on"] == [1]
    assert phone.wifi_bytes() - before > record["phases"]["base"]["to_client"][0]
    phone.change(screen="  mWakefulness=Asleep\n")
    assert "the screen of p is off" in bench.errors("run", *TINY, lab, "--client=p", "--out=out", code=0)
    assert bench.records()[0]["client"]["health"]["screen_on"] == [0]


def test_phones_with_servers_of_their_own_run_at_the_same_time(bench):
    first, second = bench.hub.phones
    if len(HOST_CORES) < 2:
        pytest.skip("two servers need a core each")
    lab = bench.lab(f"""
        hosts.a.cores = {HOST_CORES[:1]}
        hosts.b.cores = {HOST_CORES[1:]}
        phones.one = {{ serial = "{first.serial}", server = "a" }}
        phones.two = {{ serial = "{second.serial}", server = "b" }}
    """)
    for phone in (first, second):
        phone.set_health(battery=5)
    with bench.start(*bench.sweep(lab, "--client=one,two")) as run:
        for line in ("and at the same time on two", "Waiting for one", "Waiting for two"):
            run.await_line(line)
        for phone in (first, second):
            phone.set_health()
        run.finish()
    for phone, cores in ((first, HOST_CORES[:1]), (second, HOST_CORES[1:])):
        servers = [(record["verified"], record["server"]["pinned_cores"]) for record in bench.records(phone.model)]
        assert servers == [(True, cores)] * 2


def test_a_returning_client_pays_only_for_its_new_contacts(bench):
    first, second = bench.hub.phones
    check_returning_client(lambda *arguments: bench.json(*arguments, on(first)), bench.folder)
    (kept,) = first.temporary.glob("upsi/state/*")
    assert (kept / "values").is_file()
    assert [path.name for path in bench.folder.glob("state/client-default/*")] == ["location"]
    for elsewhere in (on(second), "--client=local"):
        assert "choose another --client-name" in bench.errors("run", *TINY, "--state=state", elsewhere, code=2)
    bench.json("devices", "--clean")
    assert not kept.exists()


def test_a_throttled_sample_with_state_is_kept_since_it_cannot_be_taken_again(bench):
    bench.hub.phones[0].throttle_after_each_client(1)
    record = bench.json("run", *TINY, "--state=state", "--client=adb")
    assert ("throttled" in record["flags"], record["facts"]["evaluated_items"]) == (True, [2])
    bench.json("devices", "--clean")
