import pytest

from upsi_bench.testbed.trace_file import read_trace
from upsi_netem.probe import Probe, chunks_per_second
from upsi_netem.profiles import LinkProfile, parse_link
from upsi_netem.trace import Trace


def test_names_aliases_and_figures():
    assert parse_link("none") is None
    assert parse_link("kales19-lte") == LinkProfile("kales19-lte", 42, 4, 80)
    assert parse_link("wifi") == parse_link("hetz23-wifi")
    assert parse_link("8.0/2.8/0") == LinkProfile("8/2.8/0", 8, 2.8, 0)


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("kales-lte", "did you mean 'kales19-lte'"),
        ("42/4", "DOWN/UP/RTT"),
        ("42/x/80", "DOWN/UP/RTT"),
        ("0/4/80", "a rate must be"),
        ("nan/4/80", "a rate must be"),
        ("42/4/-1", "round-trip time"),
    ],
)
def test_a_bad_link_is_refused(text, cause):
    with pytest.raises(ValueError, match=cause):
        parse_link(text)


def test_the_floor_is_the_slower_direction_less_the_burst():
    link = parse_link("80/8/100")
    assert link.floor_seconds(20_000_000, 1_000_000) == 2
    assert link.floor_seconds(20_000_000, 3_000_000) == 3
    assert link.floor_seconds(0, 3_000_000, burst_bytes=1_000_000) == 2
    assert link.floor_seconds(10, 10, burst_bytes=1000) == 0


@pytest.mark.parametrize(
    ("probe", "meets"),
    [(Probe(41, 3.9, 82), True), (Probe(30, 4, 80), False), (Probe(42, 5, 80), False), (Probe(42, 4, 0.1), False)],
)
def test_a_probe_must_meet_every_figure(probe, meets):
    assert probe.meets(parse_link("42/4/80")) is meets


def test_a_lab_adds_names():
    field = LinkProfile("field", 9, 1, 60, loss_percent=1)
    assert parse_link("field", {"field": field}) is field
    with pytest.raises(ValueError, match="did you mean 'field'"):
        parse_link("feild", {"field": field})


def test_the_rate_ignores_slow_start_and_a_stall():
    slow_start = [0.1 * n for n in range(10)]
    steady = [1 + 0.005 * n for n in range(60)]
    steady[40:46] = [steady[46] + n * 1e-6 for n in range(-6, 0)]
    assert chunks_per_second(slow_start + steady, seconds=0.2) == pytest.approx(200)


def test_the_floor_of_a_trace_is_its_best_stretch():
    trace = Trace("bursts", (10, 500, 501, 502, 1000))
    link = LinkProfile("bursts", trace.mean_mbit, 1000, 0, down_trace=trace)
    assert trace.mean_mbit == 0.06
    slots = (0, 1, 3, 4, 6, 13)
    assert [link.floor_seconds(1500 * count, 0) for count in slots] == [0, 0, 0.002, 0.492, 1, 2.002]


@pytest.mark.parametrize(
    ("text", "cause"),
    [("1\nx\n", "line 2: expected a time"), ("5\n4\n", "line 2: the times must not"), ("", "last"), ("0\n", "last")],
)
def test_a_bad_trace_is_refused(tmp_path, text, cause):
    (tmp_path / "trace").write_text(text)
    with pytest.raises(ValueError, match=cause):
        read_trace(tmp_path / "trace")
