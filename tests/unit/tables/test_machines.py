"""Reports on folders from several machines."""

import pytest

from upsi_bench.analysis.findings import analyse
from upsi_bench.analysis.results import Results, require_poolable
from upsi_bench.base.errors import UsageError
from upsi_bench.report import prose
from upsi_bench.tables.plan import plan_reproduction

PLAN = plan_reproduction(["kales19"], "quick", None)
OTHER_MAKE = {"cpu": "Other CPU", "fingerprint": "bbb"}


@pytest.fixture
def findings(make_record):
    """The plan's findings, with the chosen cases run on a changed machine."""

    def make(is_moved=lambda case: case.protocol == "gc-aes", **change):
        records = []
        for task in PLAN.tasks:
            record = make_record(task.case, task.repeat)
            party = record.server.model_copy(update={"fingerprint": "aaa"} | (change if is_moved(task.case) else {}))
            records.append(record.model_copy(update={"server": party, "client": party}))
        return analyse(Results(records, PLAN.manifest))

    return make


def test_the_values_stay_and_each_names_its_machine(findings):
    one, two = findings(), findings(**OTHER_MAKE)
    assert [value.ours for value in two.values] == [value.ours for value in one.values]
    assert not any("Run on set-up" in value.note for value in one.values)
    for value in (value for value in two.values if value.ours):
        assert f"Run on set-up {1 if value.records[0].protocol == 'gc-aes' else 2}." in value.note
    setup = prose.setup(two)
    assert "Set-up 1, fingerprint bbb: Server and client were separate processes on one machine (Other CPU" in setup
    assert "Set-up 2, fingerprint aaa" in setup
    assert "hardware differs" in setup


def test_no_fit_goes_through_two_machines(findings):
    fitted = next(cell for cell in PLAN.manifest.cells() if cell.fit)
    with pytest.raises(UsageError, match="cannot pool different server machines in one cell"):
        findings(lambda case: case == fitted.cases[0], **OTHER_MAKE)


def test_times_are_compared_only_under_one_shaper(make_record):
    records = [make_record(task.case, task.repeat) for task in PLAN.tasks]
    for record in records:
        record.client = record.client.model_copy(update={"is_phone": True})
        if record.shaper and record.protocol == "gc-aes":
            record.shaper = "tc"
    mixed = analyse(Results(records, PLAN.manifest))
    assert "its parts were measured with different shapers" in {verdict.reason for _, verdict in mixed.verdicts}
    assert "The tc shaper emulated" in prose.setup(mixed)
    assert "The stream shaper emulated" in prose.setup(mixed)


def test_times_are_compared_only_on_hardware_of_one_make(findings):
    def outcomes(**change):
        return [(verdict.outcome, verdict.reason) for _, verdict in findings(**change).verdicts]

    assert outcomes(fingerprint="bbb") == outcomes()
    changed = {after for before, after in zip(outcomes(), outcomes(**OTHER_MAKE), strict=True) if before != after}
    assert changed == {("undecided", "its parts were measured on different hardware")}


def test_a_cell_takes_one_shaper_for_each_link(make_record):
    tasks = plan_reproduction(["kales19/t3"], "quick", None).tasks
    wifi, lte = (next(task.case for task in tasks if task.case.link == f"kales19-{name}") for name in ("wifi", "lte"))
    first, on_lte, on_wifi = make_record(wifi), make_record(lte), make_record(wifi)
    on_lte.shaper = on_wifi.shaper = "packet"
    require_poolable([first, on_lte])
    with pytest.raises(UsageError, match="different shapers"):
        require_poolable([first, on_wifi])
