import random
from types import SimpleNamespace

import pytest

from support.harness import catalogue_with
from upsi_bench.analysis.estimate import estimate, ratio
from upsi_bench.analysis.link_model import MBITS, LinkForecast, LinkModel, ModelCheck, PhaseCost
from upsi_bench.tables.versus_rows import BASELINES, parse_rows, with_shared


def test_a_row_alone_meets_the_baselines_but_not_itself():
    assert [row.label for row in parse_rows(["mine"])] == ["mine", *BASELINES]
    assert [row.label for row in parse_rows(["ecc-nr:label=Ours"])] == ["Ours", "gc-lowmc", "oprf-ristretto255"]
    assert [row.label for row in parse_rows(["gc-lowmc:rounds=287"])] == ["gc-lowmc rounds=287", *BASELINES]


def test_a_value_may_hold_commas_and_colons():
    row, _ = parse_rows(["gc-aes:regions=us:25%,de:12%,filter=bloom", "ecc-nr"])
    assert (row.settings, row.filter) == ({"regions": "us:25%,de:12%"}, "bloom")


def test_shared_options_reach_the_rows_that_have_the_part_and_made_no_choice():
    rows = parse_rows(["gc-lowmc", "gc-lowmc:oprf.rounds=20,ot=kos", "rsa", "rsa:filter=bloom"])
    rows = with_shared(rows, {"ot": "iknp", "filter": None}, {"rounds": 30, "tag_bits": 40}, catalogue_with())
    assert [(row.ot, row.settings) for row in rows] == [
        ("iknp", {"rounds": 30, "tag_bits": 40}),
        ("kos", {"oprf.rounds": 20, "tag_bits": 40}),
        (None, {"tag_bits": 40}),
        (None, {}),
    ]


def test_an_external_party_takes_only_its_own_keys():
    rows = parse_rows(["openmined-psi", "rsa"])
    rows = with_shared(rows, {"filter": "bloom"}, {"fpr": "1e-6", "updates": 4}, catalogue_with())
    assert [(row.filter, list(row.settings)) for row in rows] == [(None, ["fpr"]), ("bloom", ["fpr", "updates"])]


def test_a_ratios_interval_covers_the_true_ratio_19_times_in_20():
    generator = random.Random(1)

    def covers():
        over, under = ([generator.gauss(mean, spread) for _ in range(5)] for mean, spread in ((6, 0.9), (2, 0.1)))
        low, high = ratio(estimate(over), estimate(under)).interval
        return low < 3 < high

    assert 930 < sum(covers() for _ in range(1000)) < 970


def test_a_ratio_of_exact_or_single_or_empty_values():
    assert ratio(estimate([6, 6]), estimate([2, 2])).interval == (3, 3)
    assert ratio(estimate([6]), estimate([2, 3])).interval is None
    assert ratio(estimate([6]), estimate([0])) is None


def test_the_model_adds_round_trips_and_the_overlap_of_work_and_transfer():
    model = LinkModel({"base": PhaseCost(1, 2e6, 1e6, 2), "online": PhaseCost(3, 1e6, 0, 0.5)}, slow_start=False)
    assert model.seconds("online", 8, 4, 100) == pytest.approx(0.05 + 3 + 1 / 2)
    assert model.seconds("total", 8, 4, 100) == pytest.approx(0.2 + 4 + 1 / 2 + 3.55)


def test_slow_start_costs_a_round_trip_for_each_doubling_and_only_once():
    phases = {"base": PhaseCost(0, 8 * 14_600, 0, 0), "online": PhaseCost(0, 8 * 14_600, 0, 0)}
    assert LinkModel(phases, slow_start=True).seconds("base", 1e6, 1e6, 100) == pytest.approx(0.3, abs=1e-4)
    assert LinkModel(phases, slow_start=True).seconds("online", 1e6, 1e6, 100) == pytest.approx(0.1, abs=1e-4)
    assert LinkModel(phases, slow_start=True).seconds("online", 1, 1, 100) == pytest.approx(8 * 14_600 / 125_000)


def test_the_verdict_owns_up_to_a_wrong_winner_and_a_busy_machine():
    checks = [ModelCheck(SimpleNamespace(link="lte"), None, "total", *times) for times in ((1, 4), (3, 3))]
    calm, busy = (LinkForecast(dict.fromkeys("ab"), checks, stretch) for stretch in (1.1, 3))
    assert calm.verdict().endswith("75% at worst, and names the winner on 0 of 1 links.")
    assert calm.worst_factor("total") == 4
    assert "took 3.0 times their CPU time" in busy.verdict()


@pytest.mark.parametrize(("computed", "is_too_low"), [((0.5, 0.7), True), ((1.36, 1.1), False), ((1.36, 0.9), False)])
def test_the_model_is_called_too_low_only_where_its_errors_say_so(computed, is_too_low):
    checks = [ModelCheck(SimpleNamespace(link="lte"), None, "total", seconds, 1) for seconds in computed]
    assert ("too low" in LinkForecast(dict.fromkeys("ab"), checks, stretch=3).verdict()) == is_too_low


def test_the_map_changes_hands_where_the_saved_bytes_pay_for_the_work():
    costs = {"talkative": PhaseCost(0, 12.5e6, 0, 1), "busy": PhaseCost(1, 0, 0, 1)}
    grid = LinkForecast({name: LinkModel({"online": cost}, False) for name, cost in costs.items()}, []).grid("total")
    winners = grid.argmin(axis=0)
    assert (winners[:, MBITS < 99] == 1).all()
    assert (winners[:, MBITS > 101] == 0).all()
