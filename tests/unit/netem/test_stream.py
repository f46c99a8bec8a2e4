import json
import random
import socket
import subprocess
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager

import pytest

from support.paths import SHARED
from upsi_bench.testbed.programs import find_program
from upsi_bench.testbed.trace_file import read_trace
from upsi_devices.target import Address
from upsi_netem.profiles import LinkProfile, parse_link
from upsi_netem.stream import StreamShaper

TRACE = SHARED / "traces/ATT-LTE-driving-2016.down"


@contextmanager
def connection(link):
    with (
        socket.create_server(("127.0.0.2", 0)) as listener,
        StreamShaper([str(find_program("upsi-link"))]).route(link, Address(*listener.getsockname())) as route,
        socket.create_connection(route.address) as client,
        listener.accept()[0] as server,
    ):
        yield server, client, route


def timed_transfer(sender, receiver, data):
    started = time.monotonic()
    with ThreadPoolExecutor() as pool, receiver.makefile("rb") as reader:
        pool.submit(sender.sendall, data)
        assert reader.read(len(data)) == data
        return time.monotonic() - started


def test_bytes_arrive_intact_counted_and_no_sooner_than_the_link_allows():
    down, up = random.Random(1).randbytes(5_000_000), random.Random(2).randbytes(100_000)
    with connection(parse_link("200/8/20")) as (server, client, route):
        assert timed_transfer(server, client, down) >= 0.2 + 0.01
        assert route.take_count() == (len(down), 0)
        assert timed_transfer(client, server, up) >= 0.1 + 0.01
        assert route.take_count() == (0, len(up))


@pytest.mark.skipif(not TRACE.exists(), reason="../shared/traces is not beside the checkout")
def test_a_recorded_trace_sets_the_pace():
    trace = read_trace(TRACE)
    slots = sum(time <= 2000 for time in trace.times_ms)
    link = LinkProfile("driving", trace.mean_mbit, 1, 20, down_trace=trace)
    with connection(link) as (server, client, _):
        seconds = timed_transfer(server, client, bytes(1500 * slots))
    assert link.floor_seconds(1500 * slots, 0) <= trace.times_ms[slots - 1] / 1000 < seconds
    # The trace starts far above its mean rate.
    assert seconds < 1500 * slots / link.bytes_per_second("down")


JOB = {"mode": "stream", "server_host": "127.0.0.1", "server_port": 1, "down_mbit": 1, "up_mbit": 1, "rtt_ms": 0}


@pytest.mark.parametrize(
    ("job", "code", "event"),
    [
        (JOB, 0, "ready"),
        (JOB | {"down_mbit": 0}, 2, "error"),
        (JOB | {"mode": "other"}, 2, "error"),
        (JOB | {"up_trace": [2, 1]}, 2, "error"),
        (JOB | {"up_trace": [-1]}, 2, "error"),
        ("no object", 2, "error"),
    ],
)
def test_the_relay_checks_its_job_and_ends_with_its_input(job, code, event):
    line = json.dumps(job) + "\n"
    done = subprocess.run([find_program("upsi-link")], input=line, capture_output=True, text=True, timeout=20)
    assert (done.returncode, json.loads(done.stdout)["event"]) == (code, event)
