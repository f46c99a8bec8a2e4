"""The `packet` shaper on this machine's kernel."""

import json
import os
import signal
import subprocess
from pathlib import Path

import pytest

from support.command import upsi
from support.links import json_on_link, slow_check, wait_until
from support.paths import SHARED
from support.targets import UNDER_LOAD
from upsi_devices.engine import engine_version
from upsi_devices.host import Host

PACKET = ["--server=local", "--shaper=packet"]
TRACES = SHARED / "traces"


@pytest.fixture(autouse=True)
def _privileges():
    if os.geteuid() != 0 or not Path("/dev/net/tun").exists():
        pytest.skip("the packet shaper needs root and /dev/net/tun")
    if subprocess.run(["unshare", "--net", "true"]).returncode:
        pytest.skip("this machine does not allow new network namespaces")


def run(link, *options, server_size="2^16"):
    sizes = [f"--server-size={server_size}", "--client-size=4"]
    return json_on_link("run", "gc-lowmc", *sizes, f"--link={link}", "--accept-link", *options)


def assert_counted(record):
    assert (record["verified"], record["shaper"]) == (True, "packet")
    for name in ("base", "setup", "online"):
        phase = record["phases"][name]
        assert (phase["link_to_client"], phase["link_to_server"]) == (phase["to_client"], phase["to_server"])


def test_the_probe_finds_the_profile():
    found = json_on_link("link", "check", "senker18-3g", *PACKET)
    assert found["shaper"] == "packet"
    assert [found["down_mbit"], found["up_mbit"], found["rtt_ms"]] == pytest.approx([8, 2.8, 75], rel=0.1)
    assert {settings["congestion_control"] for settings in found["tcp"].values()} == {"cubic"}


def test_auto_says_which_shaper_and_why(tmp_path):
    (tmp_path / "trace").write_text("2\n")
    lab = tmp_path / "lab.toml"
    lab.write_text('[links.traced]\ndown_trace = "trace"\nup_mbit = 5\nrtt_ms = 20\n')
    done = upsi(
        "link",
        "check",
        "traced",
        f"--lab={lab}",
        "--server=local",
        "--shaper=auto",
        "--accept-link",
        "--wait",
        code=None,
    )
    assert done.returncode == 0, done.stderr
    assert "Shaper: packet, the best that works here. Not tc: it cannot replay a trace." in done.stderr


def test_a_load_passes_the_shaper():
    result = json_on_link(*UNDER_LOAD, "--link=100/100/40", "--accept-link", *PACKET)
    assert (result["verified"], result["errors"], result["loads"][0]["record"]["shaper"]) == (True, 0, "packet")
    assert result["latency_seconds"]["p50"] > 4 * 0.04


def test_slow_start_shows():
    record = run("100/2/200", *PACKET, "--padded", server_size="2^19")
    assert_counted(record)
    setup = record["phases"]["setup"]
    # An ideal pipe would need 0.18 s and half a round trip. Here the window must double several times.
    assert setup["to_client"][0] < 2_300_000
    assert setup["seconds"][0] > 0.6


def test_a_run_survives_loss_and_jitter_and_each_byte_counts_once(tmp_path):
    lab = tmp_path / "lab.toml"
    lab.write_text("[links.rough]\ndown_mbit = 20\nup_mbit = 5\nrtt_ms = 10\njitter_ms = 1\nloss_percent = 2\n")
    record = run("rough", f"--lab={lab}", *PACKET, server_size="2^18")
    assert_counted(record)
    # At 2% loss, TCP stays far below the rate.
    assert record["phases"]["setup"]["seconds"][0] > 1.2 * record["phases"]["setup"]["to_client"][0] * 8 / 20e6


def test_the_outage_of_a_trace_holds_up_a_run(tmp_path):
    (tmp_path / "outage").write_text("".join(f"{time}\n" for time in [*range(50), *range(5000, 15000)]))
    lab = tmp_path / "lab.toml"
    lab.write_text('[links.tunnel]\ndown_trace = "outage"\nup_mbit = 5\nrtt_ms = 10\n')
    record = run("tunnel", f"--lab={lab}", *PACKET)
    assert_counted(record)
    assert record["total"]["seconds"][0] > 2


@pytest.mark.skipif(not TRACES.exists(), reason="../shared/traces is not beside the checkout")
def test_a_run_over_recorded_traces(tmp_path):
    lab = tmp_path / "lab.toml"
    traces = "".join(f"{way}_trace = '{TRACES}/ATT-LTE-driving-2016.{way}'\n" for way in ("down", "up"))
    lab.write_text(f"[links.driving]\nrtt_ms = 40\n{traces}")
    record = run("driving", f"--lab={lab}", *PACKET)
    assert_counted(record)
    assert record["link"]["asked"]["down_mbit"] == pytest.approx(4.56, abs=0.01)


def test_a_server_in_docker_is_reached_through_the_shaper():
    try:
        engine_version(Host())
    except OSError as error:
        pytest.skip(str(error))
    record = run("20/20/20", "--server=docker", "--shaper=packet")
    assert_counted(record)
    assert record["server"]["target"] == "docker"


def devices():
    return {link["ifname"] for link in json.loads(subprocess.check_output(["ip", "-json", "link"]))}


def devices_of(parent):
    """Those of this machine's TUN devices that the children of a process hold."""
    children = subprocess.run(["pgrep", "--parent", str(parent)], capture_output=True, text=True).stdout.split()
    folders = [f"/proc/{child}/fdinfo" for child in children]
    found = subprocess.run(["grep", "-rhs", "^iff:", os.devnull, *folders], capture_output=True, text=True)
    return set(found.stdout.split()) & devices()


@pytest.mark.parametrize("ending", [signal.SIGINT, signal.SIGKILL])
def test_the_devices_end_with_the_run(ending):
    with slow_check(*PACKET) as process:
        wait_until(lambda: devices_of(process.pid), process)
        (device,) = devices_of(process.pid)
        os.killpg(process.pid, ending)
        assert process.wait(60) != 0
    wait_until(lambda: device not in devices())
