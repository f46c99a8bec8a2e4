"""Probing, refusing and flagging, with the one shaper that needs no privileges."""

import json
from dataclasses import replace

import pytest

from support.command import upsi
from upsi_bench.base.errors import UsageError
from upsi_bench.testbed.links import LinkRefused, Links
from upsi_bench.testbed.programs import find_program
from upsi_devices.local import LocalTarget
from upsi_netem.probe import Probe
from upsi_netem.profiles import LinkProfile, parse_link
from upsi_netem.trace import Trace

# No loopback is this fast, but with its delay it is not left unshaped.
IMPOSSIBLE = "900000/8/1"


def open_links(shaper="stream", **options):
    target = LocalTarget(find_program("upsi-party"))
    return Links(target, target, shaper, find_program("upsi-link"), **options)


def check(*arguments):
    return upsi("link", "check", "--server=local", "--shaper=stream", "--wait", *arguments, code=None)


def test_link_check_prints_what_it_measured():
    done = check("senker18-3g", "--json", "--accept-link")
    found = json.loads(done.stdout)
    assert (done.returncode, found["shaper"]) == (0, "stream")
    assert [found["down_mbit"], found["up_mbit"], found["rtt_ms"]] == pytest.approx([8, 2.8, 75], rel=0.3)
    assert found["unshaped"]["rtt_ms"] < 20
    assert found["tcp"]["client"]["congestion_control"]


def test_link_check_names_an_unknown_link():
    done = check("kales-lte")
    assert done.returncode == 2
    assert "did you mean 'kales19-lte'" in done.stderr


def test_a_link_out_of_reach_is_refused_with_the_figures_and_the_remedy():
    with (
        open_links() as links,
        pytest.raises(LinkRefused, match=r"reached [\d.]+ Mbit/s down.*unshaped.*--accept-link"),
    ):
        links.open(parse_link(IMPOSSIBLE))


def test_an_accepted_link_is_flagged():
    with open_links(accept_link=True) as links:
        link = links.open(parse_link(IMPOSSIBLE))
    assert link.off_link
    assert str(link.probed) in link.note


def test_only_the_missing_delay_is_added():
    with open_links(accept_link=True) as links:
        # As if the real link took 150 ms. Since it does not, the probe must find that much lacking.
        links.unshaped = Probe(1000, 1000, 150)
        link = links.open(parse_link("1/1/160"))
    assert 10 <= link.probed.rtt_ms < 100
    assert link.off_link


def test_a_link_as_fast_as_loopback_runs_unshaped_and_flagged():
    with open_links() as links:
        link = links.open(parse_link("kales19-lan"))
        assert links.shaper_name(parse_link("kiss17-lan")) == "stream"
    assert (link.shaper, link.off_link) == (None, True)
    assert link.probed.down_mbit > 0


@pytest.mark.parametrize(
    ("shaper", "change", "cause"),
    [("stream", {"loss_percent": 1}, "no jitter or loss"), ("tc", {"up_trace": Trace("t", (1,))}, "cannot replay")],
)
def test_a_shaper_never_drops_part_of_a_profile(shaper, change, cause):
    with open_links(shaper) as links, pytest.raises(UsageError, match=cause):
        links.open(replace(LinkProfile("odd", 12, 12, 10), **change))
