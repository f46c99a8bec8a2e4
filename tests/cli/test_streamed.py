import pytest

from support.harness import measure
from upsi_bench.model.case import Case
from upsi_bench.model.metrics import CLIENT_PHASES, METRICS

CASES = [
    {"protocol": "gc-lowmc", "link": "500/500/2"},
    {"protocol": "gc-lowmc", "client_size": 0},
    {"protocol": "gc-aes", "settings": {"transfer": "plain", "precomputed": 40}, "server_threads": 2},
    {"protocol": "gc-lowmc", "settings": {"inputs_per_circuit": 8, "updates": 10}, "lookup": "checklist"},
    {"protocol": "ecc-nr", "filter": "ribbon"},
    {"protocol": "oprf-ristretto255", "lookup": "batch-dpf", "link": "500/500/2", "padded": True},
    {"protocol": "oprf-ristretto255", "lookup": "singlepass", "settings": {"mode": "verifiable"}},
    {"protocol": "naive-hash"},
    {"protocol": "ecc-dh", "filter": "ribbon"},
    {"protocol": "pir-psi"},
]


@pytest.mark.parametrize("given", CASES, ids=str)
def test_streaming_moves_the_same_bytes_and_times_only_their_total(testbed, given):
    def run(schedule):
        case = Case(**{"server_size": 300, "client_size": 19, "schedule": schedule} | given)
        record = measure(testbed, case)
        assert record.verified, record.note
        return record

    barrier, streamed = run("barrier"), run("streamed")
    for name in CLIENT_PHASES:
        assert streamed.phases[name].seconds == []
        assert METRICS["bytes"].read(streamed, [name]) == []
        # Messages are cut differently, and a ribbon's size is random.
        for way in ("to_client", "to_server"):
            expected = getattr(barrier.phases[name], way)
            assert getattr(streamed.phases[name], way) == pytest.approx(expected, abs=200)
    assert streamed.total.seconds == streamed.stream.seconds
    each = sum(phase.to_client[0] + phase.to_server[0] for phase in map(streamed.phases.get, CLIENT_PHASES))
    assert METRICS["bytes"].read(streamed, CLIENT_PHASES) == [each]
    assert METRICS["server_cpu_time"].read(streamed, CLIENT_PHASES)[0] > 0


def test_the_command_prints_and_reports_a_streamed_run(upsi, tmp_path):
    printed = upsi("run", "gc-lowmc", "--schedule=streamed", "--server-size=99", "--client-size=9", "--out=out").stdout
    assert "streamed" in printed
    assert len(next(line for line in printed.splitlines() if line.startswith("base")).split()) == 5
    upsi("report", "out")
    assert "Streamed phases overlap" in (tmp_path / "out/cells.csv").read_text()


def test_a_ribbon_takes_no_updates(upsi):
    assert "'update'" in upsi("run", "gc-aes", "--filter=ribbon", "--set=updates=1", code=2).stderr
