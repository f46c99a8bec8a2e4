"""Fits by other laws than a straight line, sums of parts, and bounds."""

import math

import pytest

from upsi_bench.analysis.claims import judge
from upsi_bench.analysis.results import Results
from upsi_bench.analysis.values import evaluate
from upsi_bench.model.case import Case
from upsi_bench.model.record import Phase
from upsi_bench.tables.manifest import VERSION, Cell, Claim, Fit, Manifest
from upsi_bench.tables.published import Entry

ENTRY = Entry(table="t", row="r", phase="setup", metric="bytes", unit="B")
LAWS = {"sqrt": lambda n: 100 + 3 * math.isqrt(n), "log": lambda n: 16 * round(math.log2(n)) - 50}


def fitted(growth):
    cases = [Case(protocol=growth, server_size=2**bits, client_size=1) for bits in (10, 12, 14)]
    return Cell(entry=ENTRY, cases=cases, fit=Fit(over="server_size", size=2**30, growth=growth))


@pytest.fixture
def results(make_record):
    records = [
        make_record(case, 1, phases={"setup": Phase(to_client=[law(case.server_size)], to_server=[0])})
        for growth, law in LAWS.items()
        for case in fitted(growth).cases
    ]
    return Results(records, Manifest(version=VERSION, scale="quick"))


@pytest.mark.parametrize("growth", LAWS)
def test_a_fit_follows_its_law(results, growth):
    assert evaluate(fitted(growth), results).ours.mean == pytest.approx(LAWS[growth](2**30))


def test_a_sum_has_the_weakest_status_of_its_parts(results):
    def sum_of(*parts):
        return evaluate(Cell(entry=ENTRY, parts=parts, cases=[case for part in parts for case in part.cases]), results)

    value = sum_of(fitted("sqrt"), fitted("log"))
    assert (value.status, value.ours.mean) == ("extrapolated", pytest.approx(sum(law(2**30) for law in LAWS.values())))
    measured = [Cell(entry=ENTRY, cases=fitted(growth).cases[:1]) for growth in LAWS]
    assert sum_of(*measured).status == "computed"
    absent = Cell(entry=ENTRY, cases=[Case(protocol="other", server_size=1, client_size=1)])
    assert (sum_of(measured[0], absent).status, sum_of(measured[0], absent).ours) == ("missing", None)


@pytest.mark.parametrize(("bound", "outcome"), [(431, "holds"), (429, "differs")])
def test_a_bound_holds_or_differs(results, bound, outcome):
    assert judge(Claim(kind="at_most", text="", cells=[fitted("log")], expected=bound), results).outcome == outcome


def test_an_extrapolated_time_shows_no_bound(make_record):
    cell = fitted("linear").model_copy(update={"entry": ENTRY.model_copy(update={"metric": "time", "unit": "s"})})
    results = Results([make_record(case) for case in cell.cases], Manifest(version=VERSION, scale="quick"))
    verdict = judge(Claim(kind="at_most", text="", cells=[cell], expected=1e9), results)
    assert (verdict.outcome, "caches" in verdict.reason) == ("undecided", True)
