from collections import Counter

import pytest

from support.plans import plan_reproduction, tasks_of
from upsi_bench.base.errors import UsageError
from upsi_bench.tables import catalogue
from upsi_bench.tables.catalogue import available
from upsi_bench.tables.manifest import FILE_NAME, load_manifest
from upsi_bench.tables.published import published

SCALES = ["smoke", "quick"]


@pytest.fixture(scope="module")
def plans():
    return {scale: plan_reproduction([], scale) for scale in SCALES}


def components(plan):
    return [(cell, component) for cell in plan.manifest.cells() for component in cell.components]


@pytest.mark.parametrize("scale", SCALES)
def test_every_published_cell_has_a_case_or_a_stated_reason(plans, scale):
    cells = {cell.entry: cell for cell in plans[scale].manifest.cells()}
    papers, defined = catalogue.papers(), available()

    def is_covered(entry):
        if entry.table not in defined:
            return bool(papers[catalogue.paper_of(entry.table)].missing)
        return entry in cells and bool(cells[entry].cases or (cells[entry].unrun and cells[entry].note))

    assert [entry for entry in published() if not is_covered(entry)] == []


def test_our_own_table_is_run_only_by_name_and_judges_every_row(plans):
    assert "beyond/t1" not in plans["quick"].manifest.tables
    table = plan_reproduction(["beyond"], "full").manifest.tables["beyond/t1"]
    assert len(table.claims) == 2 * len(table.rows)
    cases = [cell.case for claim in table.claims for cell in claim.cells]
    assert {(case.server_size, case.client_size) for case in cases} == {(2**30, 10000), (2**30, 16)}
    assert all(cell.on_phone for cell in table.cells if cell.metric == "time")


def test_throughput_is_judged_only_from_loads_and_smaller_ones_give_only_a_bound():
    tables = plan_reproduction(["beyond"], "quick").manifest.tables.values()
    cells = [claim.cells[0] for table in tables for claim in table.claims if "throughput" in claim.text]
    assert {(cell.case.server_size, cell.case.load.returning) for cell in cells} == {(2**30, 0), (2**30, 1)}
    assert all(case.load == cell.case.load for cell in cells for case in cell.cases)
    assert {component.fit.law for cell in cells for component in cell.components} == {"unknown"}


@pytest.mark.parametrize("scale", SCALES)
def test_the_papers_tables_name_the_authors_settings_and_our_own_does_not(plans, scale):
    for case in (task.case for task in tasks_of(plans[scale])):
        is_nr = case.protocol == "nr" or (case.protocol == "ecc-nr" and not case.link.startswith("senker18"))
        assert case.settings.get("oprf.encrypt") == ("tables" if is_nr else None), case
        assert case.settings.get("lookup.coverage") == (0.9999 if case.lookup == "checklist" else None), case
    for task in tasks_of(plan_reproduction(["beyond"], scale)):
        assert not {"oprf.encrypt", "lookup.coverage"} & set(task.case.settings)


def test_every_claim_of_a_paper_names_its_place_there(plans):
    claims = [claim for table in plans["quick"].manifest.tables.values() for claim in table.claims]
    assert claims
    assert [claim.text for claim in claims if not claim.source.startswith("§")] == []


def test_no_cell_is_invented_or_listed_twice(plans):
    defined = available()
    expected = Counter(entry for entry in published() if entry.table in defined)
    # Only kiss17's Table 6 has figures that are not in the file: its formulas.
    entries = [cell.entry for cell in plans["quick"].manifest.cells() if cell.entry.table != "kiss17/t6"]
    assert Counter(entry for entry in entries if entry.value) == expected


def test_only_what_the_paper_quotes_is_cited(plans):
    for cell in plans["quick"].manifest.cells():
        is_not_ours = cell.unrun == "cited" or cell.substitute or cell.entry.row == "PIR-PSI"
        assert is_not_ours == (cell.entry.origin == "cited")


def test_a_cell_is_measured_only_by_a_run_of_its_own_sizes_and_link(plans):
    own = [cell for cell in plans["quick"].manifest.cells() if cell.case and cell.is_own]
    assert len(own) > 500
    for cell in own:
        for key in ("server_size", "client_size", "link"):
            assert getattr(cell.entry, key) in ("", str(getattr(cell.case, key))), cell.entry


def test_whatever_waits_for_the_link_is_run_on_the_one_that_it_names(plans):
    waiting = [(cell, each) for cell, each in components(plans["quick"]) if each.phase in ("base", "setup", "online")]
    timed = [(cell, each) for cell, each in waiting if each.metric == "time" and cell.is_own]
    assert timed
    assert [cell.entry for cell, each in timed if each.case.link != (cell.entry.link or "none")] == []


def test_a_fit_keeps_the_filters_load(plans):
    cells = plans["quick"].manifest.tables["senker18/t6.4"].cells
    cases = [case for cell in cells if cell.phase == "setup" for case in cell.cases]
    loads = [case.server_size / case.settings["filter.buckets"] for case in cases]
    assert len({case.server_size for case in cases}) > 3
    assert loads == pytest.approx([1e7 / 2**24] * len(cases), rel=1e-3)


def test_server_setup_is_never_timed_on_a_cached_or_padded_database(plans):
    cases = [each.case for _, each in components(plans["quick"]) if each.phase == "server_setup"]
    assert cases
    assert all(case.times_server_setup and not case.padded for case in cases)


def test_no_time_of_filling_a_filter_is_fitted(plans):
    filling = [each for _, each in components(plans["quick"]) if each.metric in ("insert_time", "build_time")]
    assert {each.fit.law for each in filling if each.fit and each.case.protocol == "gc-aes"} == {"unknown"}


def test_the_users_repeat_holds_for_every_time():
    tasks = tasks_of(plan_reproduction(["kales19/t3"], "smoke", 7))
    assert {task.repeat for task in tasks if task.case.link != "none"} == {7}


@pytest.mark.parametrize(
    ("name", "message"),
    [
        ("kales91", "did you mean 'kales19'"),
        ("kales19/t7", "unknown paper or table 'kales19/t7'"),
    ],
)
def test_a_name_without_a_definition_is_refused_with_the_reason(name, message):
    with pytest.raises(UsageError, match=message):
        plan_reproduction(["kales19/t2", name], "smoke")


def test_the_manifest_keeps_a_plan_whole(plans, tmp_path):
    plans["quick"].save(tmp_path)
    assert load_manifest(tmp_path).model_dump() == plans["quick"].manifest.model_dump()


def test_a_folder_gathers_tables_of_one_scale(tmp_path):
    plan_reproduction(["kales19/t3"], "smoke").save(tmp_path)
    plan_reproduction(["kales19/t2"], "smoke").save(tmp_path)
    with pytest.raises(UsageError, match="holds results of the smoke scale"):
        plan_reproduction(["kales19/t4"], "quick").save(tmp_path)
    assert list(load_manifest(tmp_path).tables) == ["kales19/t2", "kales19/t3"]


@pytest.mark.parametrize(
    ("text", "message"),
    [('{"version": 3}', "has version 3"), ('{"version": 1}', "scale: Field required"), ("{", "is not a manifest")],
)
def test_an_unreadable_manifest_is_named(tmp_path, text, message):
    (tmp_path / FILE_NAME).write_text(text)
    with pytest.raises(UsageError, match=f"manifest.json.*{message}"):
        load_manifest(tmp_path)
