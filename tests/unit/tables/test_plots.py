"""The lines and crossovers of a plotted sweep, on made-up times."""

import pytest

from support.plans import plan_sweep, tasks_of
from upsi_bench.analysis.crossovers import crossovers
from upsi_bench.analysis.findings import analyse
from upsi_bench.analysis.lines import lines_of
from upsi_bench.analysis.results import Results
from upsi_bench.model.record import Phase, Seconds
from upsi_bench.report.arrange import side_by_side, stacked
from upsi_bench.report.curves import curves
from upsi_bench.report.drawing import TWO_COLUMNS
from upsi_bench.report.view import table_view

SIZES = '{ heading = "Users", key = "server_size", values = [4, 16, 64, 256] }'
PROTOCOLS = '{ key = "protocol", values = ["gc-aes", "ecc-nr"] }'
ONLINE = '{ label = "online", phase = "online" }'
TOTAL = '{ label = "total", phase = "total" }'
# The online time at each size. The total is 10 s more.
RISING_AND_LEVEL = {"gc-aes": lambda size: size, "ecc-nr": lambda _: 32}


@pytest.fixture
def sweep(tmp_path, make_record):
    """Gives the sweep's table for each client."""

    def fill(rows, columns, laws=RISING_AND_LEVEL, noise=(0.999, 1, 1.001), phones=(None,), **changes):
        text = 'title = "T"\nplot_over = "server_size"\ncrossovers = true\ndefaults.client_size = 2\n'
        (tmp_path / "s.toml").write_text(f"{text}rows = [{', '.join(rows)}]\ncolumns = [{', '.join(columns)}]")
        plan, records = plan_sweep(tmp_path / "s.toml", "quick"), []
        for case, phone in ((task.case, phone) for task in tasks_of(plan) for phone in phones):
            seconds = [laws[case.protocol](case.server_size) * factor for factor in noise]
            record = make_record(case, len(noise), total=Seconds(seconds=[each + 10 for each in seconds]), **changes)
            record.phases["online"] = Phase(seconds=seconds, to_client=[50] * len(noise))
            if phone:
                record.client = record.client.model_copy(
                    update={"is_phone": True, "model": phone, "fingerprint": phone}
                )
            records.append(record)
        return analyse(Results(records, plan.manifest)).tables[0]

    return fill


def drawn(filled):
    """The solid lines of each panel."""
    return [
        [pytest.approx(list(line.get_ydata())) for line in axes.lines if line.get_linestyle() == "-"]
        for axes in curves(filled, TWO_COLUMNS).axes
    ]


@pytest.mark.parametrize("rows", [(SIZES, PROTOCOLS), (PROTOCOLS, SIZES)])
def test_each_value_of_a_second_axis_has_its_own_line(sweep, rows):
    (filled,) = sweep(rows, [TOTAL, ONLINE])
    assert drawn(filled) == [[[14, 26, 74, 266], [42] * 4, [4, 16, 64, 256], [32] * 4]]
    assert curves(filled, TWO_COLUMNS).axes[0].get_xlabel() == "Users"
    assert [(each.lower, each.higher) for each in crossovers(filled)] == [
        ("ecc-nr, total [s]", "gc-aes, total [s]"),
        ("ecc-nr, online [s]", "gc-aes, online [s]"),
    ]


def test_one_axis_that_lists_two_protocols_gives_two_lines(sweep):
    values = ", ".join(f'{{ protocol = "{name}", server_size = {n} }}' for n in (4, 64) for name in RISING_AND_LEVEL)
    (filled,) = sweep([f'{{ heading = "Case", values = [{values}] }}'], [ONLINE])
    assert drawn(filled) == [[[4, 64], [32, 32]]]
    assert [line.rows for line in lines_of(filled)] == ["protocol=gc-aes", "protocol=ecc-nr"]


def test_seconds_and_bytes_share_no_panel_and_do_not_cross(sweep):
    size = '{ label = "down", phase = "online", metric = "to_client", unit = "B" }'
    (filled,) = sweep([SIZES, '{ key = "protocol", values = ["gc-aes"] }'], [ONLINE, size])
    assert drawn(filled) == [[[4, 16, 64, 256]], [[50] * 4]]
    assert crossovers(filled) == []


def test_lines_cross_where_they_are_equal(sweep):
    (filled,) = sweep([SIZES, PROTOCOLS], [ONLINE])
    (found,) = crossovers(filled)
    assert (found.between, found.size, found.value) == ((16, 64), pytest.approx(32), pytest.approx(32))


def test_a_crossover_spans_the_sizes_at_which_the_intervals_overlap(sweep):
    wavering = {4: 16, 16: 32.01, 64: 31.99, 256: 64}
    (filled,) = sweep([SIZES, PROTOCOLS], [ONLINE], RISING_AND_LEVEL | {"gc-aes": wavering.get})
    assert [each.between for each in crossovers(filled)] == [(4, 256)]


@pytest.mark.parametrize(
    "change",
    [{"noise": (0.5, 1, 1.5)}, {"noise": (1,)}, {"flags": ["oversubscribed"]}],
    ids=["overlapping intervals", "one sample", "oversubscribed"],
)
def test_times_that_cannot_be_told_apart_show_no_crossover(sweep, change):
    assert crossovers(sweep([SIZES, PROTOCOLS], [ONLINE], **change)[0]) == []


@pytest.mark.parametrize("arranged", [side_by_side, stacked])
def test_each_client_has_its_own_crossovers(sweep, arranged):
    view = table_view(arranged(sweep([SIZES, PROTOCOLS], [ONLINE], phones="AB")), None)
    assert [text for mark, text in view.footnotes if mark == "×"] == [
        f"Time [s] on {phone}: ecc-nr, online [s] goes under gc-aes, online [s] between 16 and 64." for phone in "AB"
    ]
