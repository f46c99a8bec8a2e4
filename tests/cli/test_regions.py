"""A database split by region."""

import pytest

from support.harness import check, measure
from upsi_bench.base.errors import UsageError
from upsi_bench.model.case import Case


def case_with(*, own_sets=False, padded=False, protocol="gc-aes", **settings):
    sizes = {"server_size": 100_003, "client_size": 30}
    return Case(protocol=protocol, settings=settings, own_sets=own_sets, padded=padded, **sizes)


def test_a_client_downloads_only_its_share(testbed):
    split = {"regions": "us:25%,de:12%,ru:5%", "updates": 1000, "deletions": 500}
    world, part = (measure(testbed, case_with(client_regions=chosen, **split)) for chosen in ("all", "us,de"))
    assert (world.note, part.note) == ("", "")
    for phase in ("setup", "update"):
        assert part.phases[phase].to_client[0] / world.phases[phase].to_client[0] == pytest.approx(0.37, abs=0.05)
    assert 0 < part.matches[0] < world.matches[0] == 15
    assert part.facts["de.filter_items"] == [12_000]
    assert "the server learns which regions" in " ".join(part.threat_model.caveats)


def test_lines_fall_to_their_longest_prefix_and_a_client_can_choose_anew(upsi, tmp_path):
    numbers = ["+12025550100", "+14165550100", "+4930100", "+4630100", "+4730100", "+8130100"]
    (tmp_path / "s").write_text("\n".join(numbers))
    (tmp_path / "c").write_text("\n".join([*numbers, "+4930999"]))
    run = ("run", "gc-aes", "--server-set", "s", "--client-set", "c", "--matches", "m", "--state", "state")
    run += ("--set", "regions=us:+1,ca:+1416,de:+49,nordic:+46,nordic:+47")

    assert "4 of the client's items are outside its regions" in upsi(*run, "--set", "client_regions=us,nordic").stderr
    assert (tmp_path / "m").read_text().split() == ["+12025550100", "+4630100", "+4730100"]
    assert upsi.json(*run, "--set", "client_regions=ca,other")["facts"]["evaluated_items"] == [0]
    assert (tmp_path / "m").read_text().split() == ["+14165550100", "+8130100"]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"regions": "de"}, "wants entries like de:"),
        ({"regions": "de:1%,"}, "wants entries like de:"),
        ({"regions": "other:1%"}, "neither all nor other"),
        ({"regions": "de:1.5%"}, "whole percentages"),
        ({"regions": "de:60%,us:41%"}, "more than 100%"),
        ({"regions": "de:+49,us:1%"}, "mixes prefixes with percentages"),
        ({"regions": "us:1%,de:+49"}, "mixes prefixes with percentages"),
        ({"regions": "de:+4,at:+4"}, "twice"),
        ({"regions": ",".join(f"r{n}:1%" for n in range(64))}, "more than 63 regions"),
        ({"regions": "de:1%", "client_regions": "fr"}, "lacks 'fr'"),
        ({"client_regions": "de"}, "needs psi.regions"),
        ({"regions": "de:+49"}, "a synthetic set by percentages"),
        ({"regions": "de:1%", "own_sets": True}, "a file by prefixes"),
        ({"regions": "de:1%", "padded": True}, "cannot be padded"),
    ],
)
def test_a_split_that_cannot_work_is_refused(options, message):
    with pytest.raises(UsageError, match=message):
        check(case_with(**options))
