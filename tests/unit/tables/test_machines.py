"""Reports on folders from several machines."""

import pytest

from support.plans import plan_reproduction, tasks_of
from upsi_bench.analysis.findings import analyse
from upsi_bench.analysis.results import Results, require_poolable
from upsi_bench.base.errors import UsageError
from upsi_bench.report import prose

PLAN = plan_reproduction(["kales19"], "quick")
OTHER_MAKE = {"cpu": "Other CPU", "fingerprint": "bbb"}


@pytest.fixture
def findings(make_record):
    """The plan's findings, with the cases of gc-aes run on a changed machine. Both machines build the filters."""

    def make(**change):
        records = []
        for task in tasks_of(PLAN):
            is_shared = (task.case.protocol, task.case.client_size, task.case.link) == ("gc-aes", 1, "none")
            for is_moved in {task.case.protocol == "gc-aes"} | ({False} if change and is_shared else set()):
                record = make_record(task.case, task.repeat)
                party = record.server.model_copy(update={"fingerprint": "aaa"} | (change if is_moved else {}))
                records.append(record.model_copy(update={"server": party, "client": party}))
        return analyse(Results(records, PLAN.manifest))

    return make


def test_the_values_stay_and_each_names_its_machine(findings):
    one, two = findings(), findings(**OTHER_MAKE)
    assert [value.ours for value in two.values] == [value.ours for value in one.values]
    assert not any("Run on set-up" in value.note for value in one.values)
    for value in (value for value in two.values if value.ours):
        (cpu,) = {record.server.cpu for record in value.records}
        assert f"Run on set-up {1 if cpu == 'Other CPU' else 2}." in value.note
    setup = prose.setup(two)
    assert "Set-up 1, fingerprint bbb: Server and client were separate processes on one machine (Other CPU" in setup
    assert "Set-up 2, fingerprint aaa" in setup
    assert "hardware differs" in setup


def test_times_are_compared_only_under_one_shaper(make_record):
    records = [make_record(task.case, task.repeat) for task in tasks_of(PLAN)]
    for record in records:
        record.client = record.client.model_copy(update={"is_phone": True})
        if record.shaper and record.protocol == "gc-aes":
            record.shaper = "tc"
    mixed = analyse(Results(records, PLAN.manifest.model_copy(update={"checks": {}})))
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
    tasks = tasks_of(plan_reproduction(["kales19/t3"], "quick"))
    wifi, lte = (next(task.case for task in tasks if task.case.link == f"kales19-{name}") for name in ("wifi", "lte"))
    first, on_lte, on_wifi = make_record(wifi), make_record(lte), make_record(wifi)
    on_lte.shaper = on_wifi.shaper = "packet"
    require_poolable([first, on_lte])
    with pytest.raises(UsageError, match="different shapers"):
        require_poolable([first, on_wifi])
