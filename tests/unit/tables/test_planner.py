"""What the planner chooses on a made-up machine, and how cells are split."""

import math

import pytest

from support.plans import parts, plan_reproduction, plan_sweep, planner_for, price
from upsi_bench.base.errors import UsageError
from upsi_bench.model.case import Case
from upsi_bench.model.component import Need
from upsi_bench.model.effort import Effort
from upsi_bench.parties.catalogue import Catalogue
from upsi_bench.schedule.budgeted import needs_whole, readings
from upsi_bench.schedule.planner import Planner
from upsi_bench.tables.components import components_of, dependencies_of
from upsi_bench.tables.plan import plan_comparison
from upsi_bench.tables.versus import Versus, load_versus
from upsi_bench.tables.versus_rows import parse_row
from upsi_bench.testbed.options import TestbedOptions

GRID = """
title = "Mine"
columns = [{ phase = "server_setup" }, { phase = "total", link = "lte" }, { phase = "total", metric = "bytes" }]
rows = [
  { key = "server_size", values = ["2^16", "2^22", "2^28"] },
  { key = "client_size", values = [1, 1024] },
  { key = "protocol", values = ["gc-lowmc", "ecc-nr"] },
]
"""


@pytest.fixture(scope="module")
def work(tmp_path_factory):
    (path := tmp_path_factory.mktemp("grid") / "grid.toml").write_text(GRID)
    return plan_sweep(path, "quick", budget_seconds=600).work


def split(phase="total", metric="time", **case):
    case = Case(**{"protocol": "gc-lowmc", "server_size": 2**24, "client_size": 1024, "link": "lte"} | case)
    return components_of(case, phase, metric, dependencies_of(case, parts()))


def test_a_larger_budget_gives_better_statuses_and_none_is_overspent(work):
    planners = {seconds: planner_for(work, seconds) for seconds in (60, 600, 6000, 10**6)}
    found = [planner.statuses() for planner in planners.values()]
    extrapolated = [each.get("extrapolated", 0) for each in found]
    assert extrapolated == sorted(extrapolated, reverse=True)
    assert extrapolated[0] > 0
    # A count is exact in its components, so it gets no run of its own.
    assert found[-1] == {"measured": 30, "composed": 6}
    for seconds, planner in planners.items():
        assert sum(price(task.case, task.repeat) for task in planner.tasks()) <= seconds


def test_filters_are_built_at_their_real_size_first(work):
    def built(spare):
        planner = planner_for(work, 0)
        planner.spend(planner.seconds + spare, share=0)
        return {task.case.server_size for task in planner.tasks() if task.case.protocol == "gc-aes"}

    assert 2**28 not in built(10)
    assert built(130) == {2**16, 2**22, 2**28}


def test_a_cell_with_priority_gets_its_real_size_from_the_long_scale_on(tmp_path):
    priority = '[[overrides]]\nwhere = { server_size = "2^28", protocol = "ecc-nr" }\nset.priority = true\n'

    def largest(text, scale):
        (tmp_path / "grid.toml").write_text(text)
        planner = planner_for(plan_sweep(tmp_path / "grid.toml", scale, budget_seconds=2000).work, 0)
        planner.spend(2000, share=0, is_first=True)
        return max(task.case.server_size for task in planner.tasks() if encrypts(task.case))

    def encrypts(case):
        return case.protocol == "ecc-nr" and not case.padded

    assert largest(GRID + priority, "long") == 2**28
    assert largest(GRID + priority, "quick") < 2**28
    assert largest(GRID, "long") < 2**28


def test_a_long_sample_is_taken_once_unless_a_claim_or_the_user_asks_for_more(tmp_path):
    claim = """
[[claims]]
kind = "at_most"
text = "The setup takes under a minute."
of = { server_size = "2^28", client_size = 1, protocol = "ecc-nr", phase = "server_setup" }
expected = 60
"""

    def samples(text, repeat=None):
        (tmp_path / "grid.toml").write_text(text)
        work = plan_sweep(tmp_path / "grid.toml", "quick", repeat, budget_seconds=10**4).work
        tasks = [task for task in planner_for(work, 10**5).tasks() if task.case.protocol == "ecc-nr"]
        return max(task.repeat for task in tasks if task.case.server_size == 2**28 and not task.case.padded)

    assert [samples(GRID), samples(GRID + claim), samples(GRID, repeat=2)] == [1, 3, 2]
    assert samples(GRID + claim + 'not_tested = "it is about other code"') == 1


def test_a_claim_about_a_phones_time_needs_an_interval_only_if_a_phone_runs():
    def with_interval(work):
        return {need.metric for need in work.needs if need.needs_interval}

    work = plan_reproduction(["hetz23/t3"], "long").work
    assert with_interval(work) == {"time", "bytes"}
    assert with_interval(work.without_phone()) == {"bytes"}


def test_a_folder_with_one_long_sample_needs_no_second(work):
    def samples(case, _):
        return 1 if price(case, 1) > work.single_sample_seconds else work.repeat

    planner = Planner(work, price, samples)
    assert (planner.tasks(), planner.left_out()) == ([], [])


def test_the_largest_filter_is_built_without_a_copy_at_the_client():
    work = plan_reproduction(["hetz23/t3"], "long").work
    builds = [each.case for need in work.needs for each in need.components if each.metric == "build_time"]
    assert {(case.server_size, case.protocol, case.lookup) for case in builds} == {
        (2**28, "gc-aes", None),
        (2**31, "naive-hash", None),
    }


def test_discos_largest_tables_serve_all_cells_that_they_can():
    work = plan_reproduction(["hetz23/t3"], "long").work
    timed = [each.case for need in work.needs if need.has_priority and not need.is_exact for each in need.components]
    largest = {(case.client_size, case.link) for case in timed if case.server_size == 2**31 and case.padded}
    assert largest == {(contacts, link) for contacts in (1, 1024) for link in ("hetz23-wifi", "hetz23-lte")}
    checked = {name for name, needs in work.checks.items() if any(need.has_priority for need in needs)}
    assert checked == {"ecc-nr", "gc-lowmc", "ecc-nr checklist", "gc-lowmc checklist"}


def test_an_external_partys_setup_is_read_from_the_runs_of_its_online_time():
    cells = plan_reproduction(["kales19/t8"], "smoke").manifest.cells()
    timed = [cell for cell in cells if cell.case and cell.case.protocol == "fhe-psi" and cell.metric == "time"]
    assert 2 * len({each.case.key for cell in timed for each in cell.components}) == len(timed) > 0


def test_cells_share_their_components(work):
    tasks = planner_for(work, 600).tasks()
    assert len({task.case.key for task in tasks}) == len(tasks)
    downloads = [task.case for task in tasks if task.case.protocol == "naive-hash" and task.case.link != "none"]
    assert 0 < len(downloads) == len({case.server_size for case in downloads})


def test_a_folder_that_has_every_run_needs_no_more(work):
    assert Planner(work, price, lambda *_: work.repeat).tasks() == []


def test_a_settled_count_is_not_taken_at_a_larger_size(work):
    def counts(is_settled):
        planner = Planner(work, price, lambda case, _: 3 * (case.server_size <= 2**16), is_settled)
        planner.spend(10**6)
        return [task.case for task in planner.tasks() if task.repeat == 1]

    assert counts(lambda case, is_exact: not is_exact)
    assert not counts(lambda case, is_exact: case.server_size <= 2**16)


def test_a_size_that_does_not_fit_into_memory_is_extrapolated(work):
    planner = Planner(work, lambda case, n: math.inf if case.server_size > 2**24 else price(case, n), lambda *_: 0)
    planner.spend(10**6)
    assert planner.statuses() == {"measured": 20, "composed": 4, "extrapolated": 12}
    assert max(task.case.server_size for task in planner.tasks()) == 2**24


def test_each_protocol_gets_a_run_from_end_to_end(work):
    whole = {need.whole.key for needs in work.checks.values() for need in needs}
    assert {task.case.protocol for task in planner_for(work, 60).tasks() if task.case.key in whole} == set(work.checks)


def test_only_a_cell_that_needs_its_own_run_gets_one_before_the_precisions_samples(work):
    def measured(is_needed):
        planner = Planner(work, price, lambda *_: 0, needs_whole=is_needed)
        planner.spend(10**6, with_wholes=False)
        return planner.statuses()["measured"]

    def is_small_total(need):
        return need.phase == "total" and need.whole.server_size == 2**16

    assert measured(is_small_total) == measured(lambda _: False) + 4


@pytest.mark.parametrize(
    ("protocol", "phase", "users", "shaper", "precision", "is_needed"),
    [
        ("ecc-nr", "online", 2**19, "packet", 0.05, True),
        ("ecc-nr", "online", 2**19, "packet", None, False),
        ("ecc-nr", "online", 2**19, "stream", 0.05, False),
        ("ecc-nr", "online", 2**28, "packet", 0.05, False),
        ("gc-lowmc", "total", 2**21, "packet", 0.05, True),
        ("gc-lowmc", "total", 2**28, "packet", 0.05, False),
    ],
)
def test_a_cell_needs_its_own_run_if_slow_start_widens_its_sum_beyond_the_precision(
    make_record, protocol, phase, users, shaper, precision, is_needed
):
    whole = Case(protocol=protocol, server_size=users, client_size=1024, link="kales19-wifi")
    components, by_run = components_of(whole, phase, "time", dependencies_of(whole, parts())), {}
    for each in components:
        record = make_record(each.case, shaper=shaper)
        record.planning.expected_bytes = parts().check(each.case).info.estimate.bytes_by_phase
        by_run[each.case.run_key] = [record]
    assert needs_whole(by_run, precision, parts(), Need(whole, phase, "time", components)) == is_needed


def test_a_sum_is_made_more_precise_only_if_every_component_has_an_interval_at_its_real_size(make_record):
    whole = Case(protocol="ecc-nr", server_size=2**28, client_size=1024, link="kales19-wifi")
    components = components_of(whole, "total", "time", dependencies_of(whole, parts()))
    need = Need(whole, "total", "time", components)
    by_run = {each.case.run_key: [make_record(each.case)] for each in components}
    assert len(readings(need, by_run)) == len(components) > 1
    del by_run[components[0].case.run_key]
    assert by_run
    assert readings(need, by_run) == []


def test_of_two_records_that_do_the_same_only_the_one_that_the_cell_shows_is_made_more_precise(make_record):
    whole = Case(protocol="ecc-nr", server_size=2**20, client_size=1024)
    own, padded = make_record(whole, 3), make_record(whole.model_copy(update={"padded": True}), 5)
    (reading,) = readings(Need(whole, "online", "time", []), {whole.run_key: [padded, own]})
    assert reading.record is own


def test_the_oprf_and_the_lookup_each_keep_only_what_they_depend_on():
    oprf, lookup = split(lookup="download", settings={"rounds": 287, "filter.tag_bits": 24})
    assert (oprf.case.client_size, oprf.case.settings) == (1024, {"oprf.rounds": 287})
    assert (lookup.case.server_size, lookup.case.client_size, lookup.case.settings) == (
        2**24,
        1,
        {"filter.tag_bits": 24},
    )
    assert split(protocol="ecc-nr")[1] == split()[1]


@pytest.mark.parametrize(
    ("case", "users"),
    [
        # The links hold 185 kB and 2 MB, and a user takes 4 bytes.
        ({"link": "hetz23-lte"}, 2**17),
        ({"link": "kales19-wifi"}, 2**20),
        ({"link": "230/230/70", "server_size": 2**28}, 2**20),
        ({"link": "kales19-wifi", "server_size": 2**19}, 64),
        ({"link": "kales19-wifi", "server_size": 2**19, "phase": "base"}, 64),
        ({"link": "kales19-wifi", "server_size": 2**20, "phase": "base"}, 2**20),
        ({"link": "kiss17-lan"}, 64),
        ({"link": "none"}, 64),
        ({"link": "a-lab-files-link"}, 64),
        ({"lookup": "dpf"}, 64),
        ({"protocol": "ecc-dh"}, 64),
        ({"metric": "bytes"}, 64),
    ],
)
def test_the_oprf_is_timed_after_a_download_only_where_the_cells_own_opens_tcps_window(case, users):
    oprf = split(**{"phase": "online"} | case)[0].case
    assert (oprf.server_size, oprf.padded) == (users, users > 64)


def test_a_lab_files_link_is_planned_as_its_figures_are(tmp_path):
    links = "[links.campus]\ndown_mbit = 230\nup_mbit = 230\nrtt_ms = 70\n"
    (tmp_path / "lab.toml").write_text(links + links.replace("campus", "unused"))
    catalogue = Catalogue(TestbedOptions.read(lab=tmp_path / "lab.toml"))
    rows = [parse_row("ecc-nr"), parse_row("gc-lowmc")]
    asked = Versus(rows=rows, sizes=[(2**28, 1024)], links=["none", "campus"])
    plan_comparison(asked, Effort(budget_seconds=60), 3, catalogue).save(tmp_path)

    stored = load_versus(tmp_path)
    online = [each for each in stored.manifest().cells() if (each.phase, each.metric) == ("online", "time")]
    oprfs = {(case.link, case.server_size, case.padded) for each in online for case in [each.components[0].case]}
    assert oprfs == {("none", 64, False), ("campus", 2**20, True)}
    assert "unused" not in (tmp_path / "versus.json").read_text()

    case = Case(protocol="ecc-nr", server_size=2**28, client_size=1024, link="campus")
    assert components_of(case, "online", "time", dependencies_of(case, catalogue))[0].case.server_size == 2**20


def test_pir_depends_on_the_contacts_too():
    assert {each.case.client_size for each in split(lookup="dpf")} == {1024}


def test_streamed_phases_are_not_split():
    (whole,) = split(schedule="streamed")
    assert (whole.case.protocol, whole.case.server_size, whole.case.client_size) == ("gc-lowmc", 2**24, 1024)


def test_an_added_row_has_every_column_and_no_published_figure():
    table = plan_reproduction(["kales19/t6"], "smoke", added=[parse_row("gold:label=Ours")]).manifest.tables[
        "kales19/t6"
    ]
    ours = [table.cells[at] for row in table.rows if row.labels[-1] == "Ours" for at in row.cells]
    assert len(ours) == 6 * len(table.columns)
    assert {(cell.case.protocol, cell.entry.value) for cell in ours} == {("gold", "")}


def test_a_row_cannot_be_added_to_a_table_of_filters():
    with pytest.raises(UsageError, match="its rows are not protocols"):
        plan_reproduction(["kiss17/f6"], "smoke", added=[parse_row("gold")])
