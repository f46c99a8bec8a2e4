from collections import Counter

import pytest

from upsi_bench.base.errors import UsageError
from upsi_bench.model.metrics import METRICS
from upsi_bench.tables import catalogue
from upsi_bench.tables.catalogue import available
from upsi_bench.tables.manifest import FILE_NAME, load_manifest
from upsi_bench.tables.plan import plan_reproduction
from upsi_bench.tables.published import published

SCALES = ["smoke", "quick", "long", "full"]


@pytest.fixture(scope="module")
def plans():
    return {scale: plan_reproduction([], scale, None) for scale in SCALES}


def parts_of(plan):
    """Without those of APSI's sum, which has a test of its own."""
    cells = [cell for cell in plan.manifest.cells() if not (cell.parts and cell.entry.row == "[CHLR18]")]
    return [part for cell in cells for part in cell.parts or [cell]]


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
    table = plan_reproduction(["beyond"], "full", None).manifest.tables["beyond/t1"]
    assert len(table.claims) == 4 * len(table.rows)
    cases = [case for claim in table.claims for cell in claim.cells for case in cell.cases]
    assert {(case.server_size, case.client_size) for case in cases} == {(2**30, 10000), (2**30, 16), (1024, 16)}
    assert all(cell.on_phone for cell in table.cells if cell.metric == "time")


@pytest.mark.parametrize("scale", SCALES)
def test_the_papers_tables_name_the_authors_settings_and_our_own_does_not(plans, scale):
    for case in (task.case for task in plans[scale].tasks):
        is_nr = case.protocol == "nr" or (case.protocol == "ecc-nr" and not case.link.startswith("senker18"))
        assert case.settings.get("oprf.encrypt") == ("tables" if is_nr else None), case
        assert case.settings.get("lookup.coverage") == (0.9999 if case.lookup == "checklist" else None), case
    for task in plan_reproduction(["beyond"], scale, None).tasks:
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


def test_apsi_is_the_sum_of_its_contacts_and_of_the_growth_with_its_server(plans):
    cells = [cell for cell in plans["quick"].manifest.cells() if cell.entry.row == "[CHLR18]"]
    assert len(cells) == 20
    for cell in cells:
        contacts, growth = cell.parts
        (case,) = contacts.cases
        assert (case.client_size, case.link) == (int(cell.entry.client_size), cell.entry.link or "none")
        assert (growth.fit.size, growth.fit.growth_only) == (int(cell.entry.server_size), True)
        assert cell.our_formula is None


@pytest.mark.parametrize("scale", SCALES)
def test_a_cell_is_run_or_fitted_at_the_size_that_it_names(plans, scale):
    for cell in parts_of(plans[scale]):
        # A value for each contact may come from fewer circuits, as its note then says.
        if cell.cases and cell.entry.phase not in ("", "update") and "one circuit" not in cell.note:
            reads_filter = cell.cases[0].lookup or cell.cases[0].protocol == "pir-psi"
            size = "server_size" if "setup" in cell.phase or cell.phase == "total" or reads_filter else "client_size"
            named = int(getattr(cell.entry, size))
            if cell.entry.phase == "base" and "precomputed=1024" in cell.entry.params:
                named = 1024
            capacity = cell.cases[0].settings.get("filter.sized_for") if METRICS[cell.metric].exact else None
            assert (cell.fit.size if cell.fit else capacity or getattr(cell.cases[0], size)) == named, cell.entry
            assert cell.fit is None or cell.fit.over == size


@pytest.mark.parametrize("scale", SCALES)
def test_whatever_waits_for_the_link_is_run_on_the_one_that_it_names(plans, scale):
    waiting = ("time", "build_and_send_time", "exchange_time", "client_time", "server_plus_client_time", "lookup_time")
    for cell in parts_of(plans[scale]):
        if cell.cases and (cell.metric in waiting or "transfer" in cell.metric):
            assert {case.link for case in cell.cases} == {cell.entry.link or "none"}, cell.entry


def test_a_fit_keeps_the_filters_load(plans):
    cases = [case for cell in plans["quick"].manifest.tables["senker18/t6.4"].cells if cell.fit for case in cell.cases]
    loads = [case.server_size / case.settings["filter.buckets"] for case in cases]
    assert loads == pytest.approx([1e7 / 2**24] * 27, rel=1e-3)


@pytest.mark.parametrize("scale", SCALES)
def test_server_setup_is_never_timed_on_a_cached_or_padded_database(plans, scale):
    cases = [
        case for cell in plans[scale].manifest.cells() if cell.entry.phase == "server_setup" for case in cell.cases
    ]
    assert cases
    assert all(case.times_server_setup and not case.padded for case in cases)


def test_the_full_scale_extrapolates_nothing(plans):
    assert not any(cell.fit or cell.parts for cell in plans["full"].manifest.cells())


def test_the_long_scale_measures_more_than_the_quick_one_and_nowhere_less(plans):
    for quick, long in zip(plans["quick"].manifest.cells(), plans["long"].manifest.cells(), strict=True):
        for less, more in zip(quick.parts or [quick], long.parts or [long], strict=True):
            assert more.repeat >= less.repeat
            if more.fit:
                assert getattr(more.cases[-1], more.fit.over) >= getattr(less.cases[-1], less.fit.over), long.entry
    fitted = {scale: sum(bool(cell.fit) for cell in parts_of(plans[scale])) for scale in ("quick", "long")}
    assert fitted["long"] < fitted["quick"]


def test_the_users_repeat_holds_for_every_case():
    assert {task.repeat for task in plan_reproduction(["kales19/t3"], "smoke", 7).tasks} == {7}


def test_tables_share_their_cases():
    parts = plan_reproduction(["kales19/t3", "kales19/t4", "kales19/t5"], "quick", None)
    summary = plan_reproduction(["kales19/t6"], "quick", None)
    keys = [task.case.key for task in parts.tasks]
    assert len(keys) == len(set(keys))
    assert {task.case.key for task in summary.tasks if task.case.filter != "bloom"} <= set(keys)


@pytest.mark.parametrize(
    ("name", "message"),
    [
        ("kales91", "did you mean 'kales19'"),
        ("kales19/t7", "unknown paper or table 'kales19/t7'"),
    ],
)
def test_a_name_without_a_definition_is_refused_with_the_reason(name, message):
    with pytest.raises(UsageError, match=message):
        plan_reproduction(["kales19/t2", name], "smoke", None)


def test_the_manifest_keeps_a_plan_whole(plans, tmp_path):
    plans["quick"].save(tmp_path)
    assert load_manifest(tmp_path).model_dump() == plans["quick"].manifest.model_dump()


def test_a_folder_gathers_tables_of_one_scale(tmp_path):
    plan_reproduction(["kales19/t3"], "smoke", None).save(tmp_path)
    plan_reproduction(["kales19/t2"], "smoke", None).save(tmp_path)
    with pytest.raises(UsageError, match="holds results of the smoke scale"):
        plan_reproduction(["kales19/t4"], "quick", None).save(tmp_path)
    assert list(load_manifest(tmp_path).tables) == ["kales19/t2", "kales19/t3"]


@pytest.mark.parametrize(
    ("text", "message"),
    [('{"version": 2}', "has version 2"), ('{"version": 1}', "scale: Field required"), ("{", "is not a manifest")],
)
def test_an_unreadable_manifest_is_named(tmp_path, text, message):
    (tmp_path / FILE_NAME).write_text(text)
    with pytest.raises(UsageError, match=f"manifest.json.*{message}"):
        load_manifest(tmp_path)
