"""Which claims get a verdict, and how the reference run's are printed."""

import math
import re

import pytest

from support.paths import CHECKOUT, DATA
from support.plans import plan_reproduction, plan_sweep, tasks_of
from upsi_bench.analysis.claims import converted, judge
from upsi_bench.analysis.findings import analyse
from upsi_bench.analysis.results import Results, load_results
from upsi_bench.base.errors import UsageError
from upsi_bench.model.record import Phase
from upsi_bench.report.claims import claim_view

REFERENCE = CHECKOUT / "results" / "reference"
# Its manifest was written by upsi 0.1, and holds the claims of that version.
OLDER = DATA / "papers-format-1"
ON_PHONE = plan_reproduction(["kales19/t3"], "quick").manifest.tables["kales19/t3"].claims[0]
ON_COMPUTER = plan_reproduction(["senker18/t6.7"], "quick").manifest.tables["senker18/t6.7"].claims[2]
SWEEP = """
title = "Mine"
defaults = { protocol = "gc-aes", server_size = 64, client_size = 4 }
rows = [{ heading = "Protocol", key = "protocol", values = ["gc-aes", "gc-lowmc"] }]
columns = [{ phase = "online" }]
"""


def verdict_on(claim, make_record, flags=(), **client):
    records = [make_record(case, flags=list(flags)) for case in (cell.case for cell in claim.cells)]
    for record in records:
        record.client = record.client.model_copy(update=client)
    return judge(claim, Results(records, None))


@pytest.mark.parametrize(
    ("claim", "is_phone", "outcome"),
    [
        (ON_PHONE, True, "holds"),
        (ON_PHONE, False, "not tested"),
        (ON_COMPUTER, False, "holds"),
        (ON_COMPUTER, True, "not tested"),
    ],
)
def test_a_time_is_judged_only_on_the_papers_kind_of_client(make_record, claim, is_phone, outcome):
    verdict = verdict_on(claim, make_record, is_phone=is_phone)
    assert verdict.outcome == outcome
    assert all(value.ours for value in verdict.values)


@pytest.mark.parametrize("flag", ["oversubscribed", "disturbed", "emulated", "off-link"])
@pytest.mark.parametrize("is_target", [False, True])
def test_a_distorted_time_gets_no_verdict(make_record, flag, is_target):
    claim = ON_COMPUTER.model_copy(update={"is_target": is_target})
    assert verdict_on(claim, make_record).outcome == ("met" if is_target else "holds")
    assert verdict_on(claim, make_record, [flag]).outcome == "not tested"


def test_more_threads_than_cores_give_no_verdict(make_record):
    assert "oversubscribed" in verdict_on(ON_COMPUTER, make_record, threads=8).reason


def test_gates_are_judged_whatever_the_client(make_record):
    (claim,) = plan_reproduction(["kales19/t2"], "quick").manifest.tables["kales19/t2"].claims
    claim.expected = 8
    assert verdict_on(claim, make_record, ["emulated", "disturbed"]).outcome == "holds"


def sweep_outcomes(tmp_path, make_record, statement):
    """The online phase takes about 1 s with gc-aes, and 4 s with gc-lowmc."""
    (tmp_path / "mine.toml").write_text(SWEEP + statement)
    plan = plan_sweep(tmp_path / "mine.toml", "quick")
    records = [
        make_record(task.case, phases={"online": Phase(seconds=[seconds, seconds + 0.01, seconds + 0.02])})
        for task, seconds in zip(tasks_of(plan), [1, 4], strict=True)
    ]
    return [verdict.outcome for _, verdict in analyse(Results(records, plan.manifest)).verdicts]


@pytest.mark.parametrize(("margin", "outcome"), [(3.5, "holds"), (4, "undecided"), (4.5, "differs")])
def test_a_winner_may_need_a_margin(tmp_path, make_record, margin, outcome):
    claim = f'claims = [{{ kind = "least", text = "", among = {{}}, winner = "gc-aes", margin = {margin} }}]'
    assert sweep_outcomes(tmp_path, make_record, claim) == [outcome]


def test_each_row_meets_or_misses_a_target_in_the_targets_unit(tmp_path, make_record):
    target = 'targets = [{ kind = "at_least", text = "", of = {}, convert = "4/of", expected = 2 }]'
    assert sweep_outcomes(tmp_path, make_record, target) == ["met", "missed"]
    with pytest.raises(UsageError, match=r"mine.toml: targets\[1\]: convert: cannot work out '4/x'"):
        sweep_outcomes(tmp_path, make_record, target.replace("4/of", "4/x"))


@pytest.fixture(scope="module")
def reference():
    return analyse(load_results([REFERENCE]))


@pytest.fixture(scope="module")
def older():
    return analyse(load_results([OLDER]))


def views_of(findings):
    return [claim_view(table, verdict) for table, verdict in findings.verdicts]


@pytest.mark.parametrize(
    ("words", "published", "ours"),
    [
        ("7.5×", "7.5×: 181.23 MiB against 24.03 MiB", r"7\.05×: 166\.04 MiB against 23\.54 MiB"),
        ("10.9×", "10.9×: 66.27 MiB against 6.07 MiB", r"1\.70×: 10\.27 MiB against 6\.06 MiB"),
        ("over 300×", "over 300×: 1,507.73 s against 3.54 s", r"[\d.]+×: [\d.]+ s against [\d.]+ s"),
        ("over 30×", "over 30×: 171.23 s against 2.92 s", r"[\d.]+×: [\d.]+ s against [\d.]+ s"),
    ],
)
def test_a_claim_about_other_code_shows_our_figures_and_is_not_tested(reference, words, published, ours):
    (view,) = [view for view in views_of(reference) if words in view.text]
    assert (view.outcome, view.published) == ("not tested", published)
    assert re.match(ours, view.evidence)


@pytest.mark.parametrize(
    ("words", "published", "ours"),
    [
        ("filter for 10^-6", "over 1×: more than 35.418 MiB", "1.10×: 39.12 MiB (scaled from 34.28) against"),
        ("more than 80%", "over 80%", "≈82.7%"),
    ],
)
def test_an_older_folder_gets_todays_verdicts(older, words, published, ours):
    (view,) = [view for view in views_of(older) if words in view.text]
    assert (view.outcome, view.published) == ("holds", published)
    assert view.evidence.startswith(ours)


def test_todays_claims_find_all_of_a_folders_runs(older, reference):
    assert all(value.ours for _, verdict in (*older.verdicts, *reference.verdicts) for value in verdict.values)


def test_the_bloom_filter_is_scaled_to_the_rate_that_the_cuckoo_filter_had(reference):
    verdicts = [verdict for _, verdict in reference.verdicts if "At equal rates" in verdict.claim.text]
    assert len(verdicts) == 3
    for verdict in verdicts:
        bloom, cuckoo = (value.records[0] for value in verdict.values)
        scale = math.log(cuckoo.false_positive_rate) / math.log(bloom.parameters["filter.fpr"])
        assert converted(verdict.claim, 1) == pytest.approx(scale, rel=1e-4)


def test_a_folder_without_a_load_has_no_verdict_on_throughput(older):
    own = [view.text for view in views_of(older) if view.row.startswith("batch-dpf")]
    assert own == ["New client: latency", "Returning client: latency"]


def test_our_own_tables_come_last_with_their_conditions(reference):
    assert list(reference.papers)[-2:] == ["beyond", "post-quantum"]
    assert views_of(reference)[-1].table == "beyond/t3"
    own = [view for view in views_of(reference) if view.row.startswith("batch-dpf")]
    assert [view.text.rpartition(" ")[2] for view in own] == ["latency", "latency", "throughput", "throughput"]
    assert "two servers that do not collude" in own[0].row
    assert "The link is the fastest WiFi" in own[0].conditions
    assert "566/566 Mbit/s, 12.4 ms" in own[0].links


def test_a_caption_names_the_authors_settings_that_its_runs_had(reference):
    captions = {filled.table.name: filled.table.caption for filled, *_ in reference.tables}
    assert "oprf.encrypt=tables" in captions["kales19/t4"]
    assert "lookup.coverage=0.9999" in captions["hetz23/t3"]
    assert "oprf.encrypt" not in captions["kales19/t2"] + captions["beyond/t1"]


def test_no_figure_lists_a_papers_internal_cases(reference):
    assert [figure.table.name for figure in reference.figures] == ["kales19/phases", "senker18/phases"]
