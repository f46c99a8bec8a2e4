import itertools
import math

import pytest

from upsi_bench.analysis.claims import judge
from upsi_bench.analysis.results import Results
from upsi_bench.analysis.values import evaluate
from upsi_bench.model.case import Case
from upsi_bench.model.component import Component, Dependencies, Fit, Need, Step
from upsi_bench.model.record import Phase
from upsi_bench.schedule.budgeted import readings
from upsi_bench.tables.manifest import VERSION, Cell, Claim, Formula, Manifest, Table
from upsi_bench.tables.published import Entry

CASE = Case(protocol="gc-lowmc", server_size=2**20, client_size=1024)


def cell(case=CASE, components=(), on_phone=False, **entry):
    fields = {"table": "t", "row": "r", "phase": "online", "metric": "time", "unit": "s"} | entry
    return Cell(entry=Entry(**fields), case=case, components=list(components), on_phone=on_phone)


def value_of(cell, *records):
    return evaluate(cell, Results(records, None))


def test_phases_add_up_within_each_repetition(make_record):
    phases = {"base": Phase(seconds=[1, 2, 3]), "online": Phase(seconds=[3, 2, 1])}
    value = value_of(cell(phase="base+online", unit="ms", value="8000"), make_record(CASE, phases=phases))
    assert (value.status, value.ours.n, value.ratio) == ("measured", 3, 0.5)
    assert value.ours.interval == (4000, 4000)


def test_bytes_are_both_directions(make_record):
    assert value_of(cell(metric="bytes", unit="KiB"), make_record(CASE)).ours.mean == 2048 + 16


def test_a_count_names_the_same_unpadded_run_in_whatever_order_they_ran(make_record):
    count = cell(metric="bytes", unit="KiB").model_copy(update={"declared": Dependencies()})
    manifest = Manifest(version=VERSION, scale=None, tables={"t": Table(name="t", title="T", cells=[count])})
    changes = [{"link": "kales19-wifi"}, {"link": "kales19-lte"}, {"link": "kales19-lte", "padded": True}]
    records = [make_record(CASE.model_copy(update=change)) for change in changes]
    values = [evaluate(count, Results(order, manifest)) for order in itertools.permutations(records)]
    assert len({record.id for value in values for record in value.records}) == 1
    assert (values[0].ours.mean, values[0].flags) == (2048 + 16, [])


def test_a_time_without_a_run_of_its_own_has_the_interval_that_the_planner_made_precise(make_record):
    time = cell().model_copy(update={"declared": Dependencies()})
    manifest = Manifest(version=VERSION, scale=None, tables={"t": Table(name="t", title="T", cells=[time])})
    few = make_record(CASE.model_copy(update={"times_server_setup": not CASE.times_server_setup}), 3)
    many = make_record(CASE.model_copy(update={"padded": True}), 12)
    many.planning.pilot_samples = 5
    (reading,) = readings(Need(CASE, "online", "time", []), {CASE.run_key: [few, many]})
    for order in itertools.permutations([few, many]):
        ours = evaluate(time, Results(order, manifest)).ours
        assert (ours.n, ours.high - ours.mean) == (12, pytest.approx(reading.spread / math.sqrt(12)))


def test_the_published_figure_changes_only_the_ratio(make_record):
    low, high, zero = (value_of(cell(value=figure), make_record(CASE)) for figure in ("1", "100", "0"))
    assert low.ours == high.ours == zero.ours
    assert (low.ratio, zero.ratio) == (pytest.approx(100 * high.ratio), None)


@pytest.mark.parametrize(
    ("changes", "status", "note"),
    [
        ({"status": "failed", "note": "the peer died"}, "failed", "the peer died"),
        ({"verified": False}, "failed", "not verified"),
        ({"status": "missing", "note": "needs 3 GiB"}, "missing", "needs 3 GiB"),
        ({"schedule": "streamed"}, "missing", "Streamed phases overlap"),
        ({"case": CASE.model_copy(update={"seed": 1})}, "missing", "Not run yet"),
    ],
)
def test_only_a_verified_measurement_gives_a_number(make_record, changes, status, note):
    record = make_record(CASE).model_copy(update=changes)
    value = value_of(cell(value="1"), record)
    assert (value.status, value.ours, value.ratio) == (status, None, None)
    assert note in value.note


def test_a_good_record_does_not_hide_a_failed_one(make_record):
    assert value_of(cell(), make_record(CASE), make_record(CASE, status="failed")).status == "failed"


def test_a_retried_case_tells_of_its_failure(make_record):
    value = value_of(cell(), make_record(CASE, earlier_failures=["the peer died"]))
    assert (value.status, value.note) == ("measured", "An earlier attempt failed: the peer died.")


def test_a_padded_run_gives_no_server_setup_time(make_record):
    case = CASE.model_copy(update={"padded": True})
    record = make_record(case)
    assert record.phases["server_setup"].seconds
    assert value_of(cell(case, phase="server_setup"), record).status == "missing"
    assert value_of(cell(case, phase="setup"), record).flags == ["padded"]


def test_a_time_from_a_computer_is_flagged_where_the_papers_is_from_a_phone(make_record):
    record = make_record(CASE)
    on_phone = make_record(CASE, client=record.client.model_copy(update={"is_phone": True}))
    assert value_of(cell(on_phone=True), record).flags == ["not-a-phone"]
    assert value_of(cell(on_phone=True), on_phone).flags == []


@pytest.mark.parametrize(("formula", "words"), [(2**21, "agrees (+0.00%)"), (2**20, "DOES NOT AGREE (+100.00%)")])
def test_a_formula_checks_the_count_and_never_feeds_it(make_record, formula, words):
    counted = cell(metric="to_client", unit="KiB")
    counted.our_formula = Formula(text="2048·Nc", bytes=formula)
    value = value_of(counted, make_record(CASE))
    assert value.ours.mean == 2048
    assert "2048·Nc" in value.note
    assert words in value.note


@pytest.mark.parametrize(
    "phases",
    [
        {"server_setup": Phase(seconds=[9], timers={"encrypt": [7], "insert": [2]}), "setup": Phase(seconds=[3])},
        {"server_setup": Phase(seconds=[7]), "setup": Phase(seconds=[12], timers={"encrypt": [7], "insert": [2]})},
    ],
    ids=["by the server", "by the client"],
)
def test_building_and_sending_the_filter_leaves_out_encryption(make_record, phases):
    assert value_of(cell(phase="setup", metric="build_and_send_time"), make_record(CASE, phases=phases)).ours.mean == 5


def test_a_substitute_has_no_ratio(make_record):
    assert value_of(cell(value="1"), make_record(CASE, flags=["substitute"])).ratio is None


@pytest.fixture
def fitted():
    case = CASE.model_copy(update={"server_size": 2**28, "link": "8/8/10"})
    fit = Fit(over="server_size", steps=[Step(size=2**k) for k in (12, 14, 16)])
    return cell(case, [Component(case=case, phase="setup", metric="time", fit=fit)], phase="setup")


def test_an_extrapolation_names_its_sizes_model_and_error(make_record, fitted):
    value = value_of(fitted, *map(make_record, fitted.components[0].smaller))
    assert (value.status, value.ours.mean) == ("extrapolated", pytest.approx(0.011 + 4 * 2**28 / 1e6))
    assert "2^12, 2^14 and 2^16 server items. With 2^16 left out, its error" in value.note


def test_an_extrapolation_is_never_under_the_links_floor(make_record, fitted):
    records = [make_record(case) for case in fitted.components[0].smaller]
    for record in records:
        record.phases["setup"].seconds = [record.server_size * 1e-6, record.server_size * 1.1e-6]
    value = value_of(fitted, *records)
    assert value.ours.mean == value.ours.interval[0] == pytest.approx(4 * 2**28 / 1e6)
    assert "its bytes need on the link is computed" in value.note


@pytest.mark.parametrize(
    ("cpu_share", "margin"), [(0.2, 0.03), (0.3, 0.03 + 12 * 0.02), (None, 0.03 + 12 * 0.02)], ids=str
)
def test_the_margin_for_caches_leaves_out_the_wait_for_the_link(make_record, fitted, cpu_share, margin):
    records = [make_record(case) for case in fitted.components[0].smaller]
    for record in records:
        phase, on_the_link = record.phases["setup"], 4 * record.server_size / 1e6
        phase.seconds = [on_the_link + 0.01] * 3
        phase.client_cpu_seconds = phase.server_cpu_seconds = [cpu_share * on_the_link] * 3 if cpu_share else []
    ours = value_of(fitted, *records).ours
    assert ours.high / ours.mean - 1 == pytest.approx(margin, abs=1e-4)


def test_the_work_after_a_transfer_keeps_its_margin_for_caches(make_record, fitted):
    records = [make_record(case) for case in fitted.components[0].smaller]
    for record in records:
        phase, on_the_link = record.phases["setup"], 4 * record.server_size / 1e6
        phase.seconds = [1.25 * on_the_link] * 3
        phase.client_cpu_seconds, phase.server_cpu_seconds = [0.25 * on_the_link] * 3, [0.0] * 3
    ours = value_of(fitted, *records).ours
    assert ours.high / ours.mean - 1 == pytest.approx(0.03 + 12 * 0.02 / 5)


def test_a_line_over_the_contacts_keeps_its_whole_margin_for_caches(make_record):
    case = CASE.model_copy(update={"client_size": 2**12, "link": "8/8/10"})
    fit = Fit(over="client_size", steps=[Step(size=2**k) for k in (4, 6, 8)])
    online = cell(case, [Component(case=case, phase="online", metric="time", fit=fit)], phase="online")
    records = [make_record(each) for each in online.components[0].smaller]
    for record in records:
        phase = record.phases["online"]
        phase.seconds = [2048 * record.client_size / 1e6 + 0.01] * 3
        phase.client_cpu_seconds = phase.server_cpu_seconds = [0.001] * 3
    ours = value_of(online, *records).ours
    assert ours.high / ours.mean - 1 == pytest.approx(0.03 + 4 * 0.02)


def test_an_extrapolation_needs_all_of_its_sizes(make_record, fitted):
    assert value_of(fitted, *map(make_record, fitted.components[0].smaller[:2])).status == "missing"


def verdict(make_record, samples, **claim):
    cases = [CASE.model_copy(update={"seed": seed}) for seed in range(len(samples))]
    records = [make_record(c, phases={"online": Phase(seconds=s)}) for c, s in zip(cases, samples, strict=True)]
    cells = [cell(case, row=str(case.seed)) for case in cases]
    return judge(Claim(text="", cells=cells, **claim), Results(records, None)).outcome


@pytest.mark.parametrize(
    ("samples", "outcome"),
    [
        ([[1.0, 1.01, 1.02], [2.0, 2.01, 2.02], [3.0, 3.01, 3.02]], "holds"),
        ([[2.0, 2.01, 2.02], [1.0, 1.01, 1.02], [3.0, 3.01, 3.02]], "differs"),
        ([[1.0, 1.1, 1.2], [1.3, 1.4, 1.5], [3.0, 3.01, 3.02]], "undecided"),
        ([[1.0], [2.0], [3.0]], "undecided"),
        ([[1.0, 1.01, 1.02], [2.0, 2.01, 2.02], []], "not tested"),
    ],
)
def test_a_winner_needs_intervals_that_tell(make_record, samples, outcome):
    assert verdict(make_record, samples, kind="least", winner="0") == outcome


def test_the_greatest_is_judged_as_the_least_is(make_record):
    samples = [[1.0, 1.01, 1.02], [2.0, 2.01, 2.02]]
    assert [verdict(make_record, samples, kind="greatest", winner=row) for row in "01"] == ["differs", "holds"]


@pytest.mark.parametrize(
    ("kind", "expected", "first", "outcome"),
    [
        ("ratio", 0.7, [7.0, 7.0], "holds"),
        ("ratio", 0.8, [7.0, 7.0], "differs"),
        ("factor", 0.5, [7.0, 7.0], "holds"),
        ("factor", 0.8, [7.0, 7.0], "differs"),
        ("saving", 0.3, [7.0, 7.0], "holds"),
        ("saving", 0.7, [7.0, 7.0], "differs"),
        ("ratio", 0.7, [6.9, 7.1], "undecided"),
    ],
)
def test_a_factor_holds_within_its_tolerance(make_record, kind, expected, first, outcome):
    assert verdict(make_record, [first, [10.0, 10.0]], kind=kind, expected=expected, tolerance=0.01) == outcome


def composed_total(make_record, users=2**20, **changes):
    """The total, and its two components alone, on a link whose window takes seven round trips of 70 ms to open."""
    on_wifi = CASE.model_copy(update={"link": "kales19-wifi"})
    cases = {
        "base+online": on_wifi.model_copy(update={"server_size": 64}),
        "setup": on_wifi.model_copy(update={"server_size": users, "client_size": 0, "protocol": "naive-hash"}),
    }
    records = [make_record(case, **changes) for case in cases.values()]
    for record, names in zip(records, (["base", "online"], ["setup"]), strict=True):
        for name in names:
            record.phases[name].seconds = [seconds + 0.5 for seconds in record.phases[name].seconds]
    components = [Component(case=case, phase=phase, metric="time") for phase, case in cases.items()]
    parts = [value_of(cell(each.case, phase=each.phase), *records).ours for each in components]
    return value_of(cell(on_wifi, components, phase="total"), *records), parts


@pytest.mark.parametrize(("own", "status"), [(1, "composed"), (2, "composed"), (3, "measured")])
def test_a_cells_own_run_with_few_samples_gives_way_to_its_components(make_record, own, status):
    small = CASE.model_copy(update={"server_size": 64})
    whole = cell(components=[Component(case=small, phase="online", metric="time")])
    assert value_of(whole, make_record(CASE, own), make_record(small, 5)).status == status


def test_a_note_keeps_the_capitals_of_a_components_name(make_record):
    small = CASE.model_copy(update={"server_size": 64})
    one = cell(components=[Component(case=small, phase="online", metric="time", name="the OPRF")])
    assert value_of(one, make_record(small)).note.startswith("The OPRF, from ")


def test_a_sum_counts_slow_start_once(make_record):
    total, parts = composed_total(make_record, shaper="packet")
    # The window doubles 7.1 times up to 2 MB, and what is sent meanwhile is worth nearly one round trip.
    assert sum(part.mean for part in parts) - total.ours.mean == pytest.approx(0.07 * 6.11, abs=0.005)
    assert total.ours.high == pytest.approx(sum(part.high for part in parts))
    assert "slow start" in total.note


def test_a_phase_has_no_slow_start_after_a_download(make_record):
    whole = CASE.model_copy(update={"link": "kales19-wifi", "protocol": "ecc-nr"})
    record = make_record(alone := whole.model_copy(update={"server_size": 64}), shaper="packet")
    record.phases["online"].seconds = [1.0] * 3
    online, results = cell(whole, [Component(case=alone, phase="online", metric="time")]), Results([record], None)
    assert evaluate(online, results).ours.mean == pytest.approx(1, abs=0.02)
    results.expected_bytes = {whole.count_key: {"base": (4000, 2**21), "setup": (2**22, 0)}}
    assert evaluate(online, results).ours.mean == pytest.approx(1 - 0.07 * 6.11, abs=0.02)


def test_a_phase_that_was_timed_after_a_download_needs_no_correction(make_record):
    whole = CASE.model_copy(update={"link": "kales19-wifi", "protocol": "ecc-nr", "server_size": 2**28})
    record = make_record(opened := whole.model_copy(update={"server_size": 2**20, "padded": True}), shaper="packet")
    results = Results([record], None)
    results.expected_bytes = {whole.count_key: {"base": (4000, 2**21), "setup": (2**30, 0)}}
    value = evaluate(cell(whole, [Component(case=opened, phase="online", metric="time")]), results)
    assert value.ours.mean == pytest.approx(record.phases["online"].seconds[1])
    assert "slow start" not in value.note


@pytest.mark.parametrize(("users", "shaper"), [(2**20, "stream"), (64, "packet")])
def test_a_sum_without_a_second_slow_start_stays_as_it_is(make_record, users, shaper):
    total, parts = composed_total(make_record, users, shaper=shaper)
    assert total.ours.mean == pytest.approx(sum(part.mean for part in parts))


def test_a_fit_does_not_take_slow_start_for_growth(make_record):
    def download(users):
        case = CASE.model_copy(update={"server_size": users, "link": "hetz23-lte"})
        record = make_record(case, shaper="packet")
        record.phases["base"].to_client = [0] * 3
        # Each doubling of the window, up to the 185 kB that the link holds, takes a round trip.
        window = min(4 * users, 185_000)
        waits = 0.0493 * math.log2(window / 14_600) - (window - 14_600) / 3.75e6
        record.phases["setup"].seconds = [seconds + waits for seconds in record.phases["setup"].seconds]
        return record

    real, sizes = download(2**24), (2**12, 2**14, 2**16)
    fit = Fit(over="server_size", steps=[Step(size=size) for size in sizes])
    component = Component(case=real.case, phase="setup", metric="time", fit=fit)
    fitted = value_of(cell(real.case, [component], phase="setup"), *map(download, sizes)).ours
    assert not fitted.is_bound
    assert fitted.mean == pytest.approx(real.phases["setup"].seconds[1], rel=0.01)


def test_a_filters_bound_starts_from_the_largest_filter_that_was_built(make_record):
    def built(users):
        return CASE.model_copy(update={"server_size": users})

    fit = Fit(over="server_size", steps=[Step(size=4**n) for n in range(6, 15)], law="unknown")
    reading = {"phase": "server_setup", "metric": "insert_time"}
    huge = cell(built(2**30), [Component(case=built(2**30), fit=fit, **reading)], **reading)
    records = [make_record(built(users)) for users in (2**12, 2**25)]
    assert value_of(huge, *records).ours.low > value_of(cell(built(2**25), **reading), *records).ours.high
