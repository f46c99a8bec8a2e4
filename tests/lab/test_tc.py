"""The `tc` shaper against real netem, in User-Mode Linux. ssh reaches it over the interface that is shaped."""

import os
import shutil
import signal
import socket
import subprocess
import time
from contextlib import suppress

import pytest

from support.command import upsi
from support.links import DEADLINE_SECONDS, json_on_link, slow_check, wait_until
from support.uml_host import KERNEL, start_uml
from upsi_devices.host import Host
from upsi_devices.lease import LeaseBusy
from upsi_devices.target import Address
from upsi_netem.profiles import LinkProfile
from upsi_netem.shaper import ShaperError
from upsi_netem.tc import open_tc_on_interface

ROOT, USER = Host("root@uml"), Host("uml")


@pytest.fixture(scope="module")
def uml(debian_tree):
    if not shutil.which(KERNEL):
        pytest.skip("user-mode-linux is not installed")
    with start_uml(debian_tree) as host, pytest.MonkeyPatch.context() as patch:
        patch.setenv("UPSI_SSH_CONFIG", str(host.ssh_config))
        yield host


@pytest.fixture
def lab(uml, tmp_path):
    """The options for a server in User-Mode Linux and a client here."""
    path = tmp_path / "lab.toml"
    path.write_text(f'[hosts.box]\nssh = "uml"\naddress = "{uml.address}"\ninterface = "{uml.interface}"\n')
    return [f"--lab={path}", "--server=box", "--client=local", "--shaper=tc"]


def as_root(script):
    return ROOT.run(["sh", "-ec", script], timeout_seconds=DEADLINE_SECONDS)


def qdiscs():
    return as_root("tc qdisc show")


def is_clean():
    shown = qdiscs()
    return not any(word in shown for word in ("htb", "netem", "ingress", "ifb"))


def wait_for_rules(process):
    wait_until(lambda: as_root("tc qdisc show; sleep 1").count("delay") == 2, process)


def handshake_seconds(address):
    started = time.monotonic()
    with suppress(ConnectionRefusedError), socket.create_connection(address, timeout=120):
        pass
    return time.monotonic() - started


def test_a_kernel_without_netem_is_refused():
    if os.geteuid() != 0 or subprocess.run(["unshare", "--net", "true"]).returncode:
        pytest.skip("trying netem needs root and a network namespace")
    if subprocess.run(["unshare", "--net", "tc", "qdisc", "add", "dev", "lo", "root", "netem"]).returncode == 0:
        pytest.skip("this machine's kernel has netem")
    done = upsi("link", "check", "lte", "--server=local", "--shaper=tc", "--wait", code=None)
    assert done.returncode == 2
    assert "has no netem" in done.stderr


def test_only_the_benchmark_is_shaped_under_a_lease_and_a_failure_undoes_it(uml):
    link = LinkProfile("rough", 20, 5, 3000, jitter_ms=2, loss_percent=0.5)
    server = Address(uml.address, 7000)

    def fail_while_shaped():
        with open_tc_on_interface(USER, uml.interface, wait=True) as shaper, shaper.route(link, server):
            assert qdiscs().count("delay 1.5s  2ms loss 0.5%") == 2
            assert handshake_seconds(server) > 2.9
            assert min(handshake_seconds((uml.address, 22)) for _ in range(3)) < 1.4
            with pytest.raises(LeaseBusy, match="interface-eth0"), open_tc_on_interface(ROOT, uml.interface, False):
                pass
            raise ZeroDivisionError

    with pytest.raises(ZeroDivisionError):
        fail_while_shaped()
    assert is_clean()


def test_rules_of_others_are_left_alone(uml):
    as_root(f"tc qdisc add dev {uml.interface} root handle 7: pfifo; tc qdisc add dev {uml.interface} ingress")
    try:
        with (
            pytest.raises(ShaperError, match=r"not upsi's \(pfifo, ingress\)"),
            open_tc_on_interface(ROOT, uml.interface, wait=True),
        ):
            pass
    finally:
        # These fail if the qdiscs are gone.
        as_root(f"tc qdisc del dev {uml.interface} root handle 7:; tc qdisc del dev {uml.interface} ingress")


def test_ctrl_c_undoes_the_shaping(lab):
    with slow_check(*lab) as process:
        wait_for_rules(process)
        os.killpg(process.pid, signal.SIGINT)
        assert process.wait(DEADLINE_SECONDS) != 0
    assert is_clean()


def test_the_run_after_kill_9_clears_up_and_its_probe_finds_the_profile(lab):
    with slow_check(*lab) as process:
        wait_for_rules(process)
    assert not is_clean()
    found = json_on_link("link", "check", "senker18-3g", *lab)
    assert found["shaper"] == "tc"
    assert [found["down_mbit"], found["up_mbit"], found["rtt_ms"]] == pytest.approx([8, 2.8, 75], rel=0.1)
    assert found["unshaped"]["rtt_ms"] < 40
    assert is_clean()


def test_packet_and_tc_agree_on_a_protocol_run(uml):
    run = ["run", "gc-lowmc", "--server-size=2^19", "--client-size=16", "--padded", "--link=4/2/75", "--accept-link"]
    run += ["--server=ssh:root@uml", "--client=ssh:root@uml"]
    tc, packet = (json_on_link(*run, f"--shaper={shaper}") for shaper in ("tc", "packet"))
    assert [(record["shaper"], record["verified"]) for record in (tc, packet)] == [("tc", True), ("packet", True)]
    # The filter's download takes over 4 s, nearly all of it on the link.
    seconds = [record["phases"]["setup"]["seconds"][0] for record in (tc, packet)]
    print("setup with tc and packet:", seconds)
    assert 1 / 3 < seconds[0] / seconds[1] < 3
    assert "upsi" not in as_root("ip link")


@pytest.mark.parametrize("shaper", ["tc", "packet"])
def test_two_servers_share_one_link(uml, shaper):
    run = ["run", "naive-hash", "--lookup=dpf", "--server-size=4096", "--client-size=1024", "--link=4/2/75"]
    record = json_on_link(*run, "--accept-link", "--server=ssh:root@uml", "--client=ssh:root@uml", f"--shaper={shaper}")
    online = record["phases"]["online"]
    assert (record["shaper"], record["verified"]) == (shaper, True)
    # Each server gets half of the bytes, so a link of its own, or none, would halve the time.
    assert online["seconds"][0] > 0.9 * online["to_server"][0] * 8 / 2e6
    assert online["link_to_server"] == (online["to_server"] if shaper == "packet" else [])
