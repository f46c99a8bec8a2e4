"""A manifest.json that someone has edited gives a report, or one line that names the file."""

import json
import os
import random

import pytest

from support.plans import plan_sweep, tasks_of
from upsi_bench.base.errors import UsageError
from upsi_bench.model.component import Component, Fit, Step
from upsi_bench.model.record_files import save_record
from upsi_bench.report import figures
from upsi_bench.report.drawing import Drawing, Figures
from upsi_bench.report.writer import write_report
from upsi_bench.tables.manifest import FILE_NAME

MUTATIONS = int(os.environ.get("UPSI_MUTATIONS", "200"))
ODD_VALUES = [None, True, 0, -1, 1, 7, 10**400, 1e308, float("nan"), "", "0", "-1", "x", "\ud800", "x" * 300, [], {}]
# These are right in one place and wrong in another.
ODD_VALUES += [[0], ["x"], "time", "and_gates", "KiB", "update", "least", "ratio", "row", "client_size", "cited", "log"]
SWEEP = """
title = "Mine"
plot_over = "server_size"
crossovers = true
defaults = { protocol = "gc-aes", client_size = 4, phase = "setup", link = "lte" }
rows = [{ heading = "Users", key = "server_size", values = [64, 128, 256, 512] }]
columns = [{ label = "a" }, { label = "b", metric = "bytes", per = "contact" }]
derivations = [{ where = { row = "b" }, formula = "4*Ns" }]
targets = [{ kind = "at_least", text = "t", of = { row = "a", server_size = 64 }, convert = "1/of", expected = 1 }]

[[claims]]
kind = "saving"
text = "s"
of = { row = "a", server_size = 64 }
to = { row = "a", server_size = 128 }
expected = 0.5
"""


@pytest.fixture
def manifest(tmp_path, make_record):
    """Has a plot, a fit, a sum, formulas, claims and a figure. Its records are in tmp_path."""
    (tmp_path / "mine.toml").write_text(SWEEP)
    plan = plan_sweep(tmp_path / "mine.toml", "quick")
    for task in tasks_of(plan):
        save_record(tmp_path / "in", make_record(task.case))
    table = plan.manifest.tables["sweep/mine"]
    times, sizes = table.cells[::2], table.cells[1::2]
    fit = Fit(over="server_size", steps=[Step(size=size) for size in (64, 128, 256)])
    times[3].case = times[3].case.model_copy(update={"server_size": 1024})
    times[3].components = [Component(case=times[3].case, phase="setup", metric="time", fit=fit)]
    sizes[3].case = times[3].case
    sizes[3].components = [Component(case=cell.case, phase="setup", metric="bytes") for cell in sizes[:2]]
    sizes[0].our_formula = sizes[0].their_formula
    ranking = table.claims[0].model_copy(update={"kind": "least", "cells": table.cells[:2], "winner": "a"})
    table.claims.append(ranking)
    plan.manifest.figures["sweep/bars"] = table.model_copy(update={"name": "sweep/bars", "claims": []})
    return plan.manifest.model_dump(mode="json")


def report(manifest, tmp_path):
    (tmp_path / "in" / FILE_NAME).write_text(json.dumps(manifest))
    write_report([tmp_path / "in"], tmp_path / "in")


def places(node, path=()):
    for key, child in node.items() if isinstance(node, dict) else enumerate(node) if isinstance(node, list) else ():
        yield (*path, key)
        yield from places(child, (*path, key))


def edited(manifest, place, value):
    """The value `...` removes the place."""
    node = copy = json.loads(json.dumps(manifest))
    for key in place[:-1]:
        node = node[key]
    if value is ...:
        del node[place[-1]]
    else:
        node[place[-1]] = value
    return copy


@pytest.mark.parametrize(
    ("place", "value", "message"),
    [
        (("cells", 0, "entry", "metric"), "tim", r"cells\[1\]: unknown metric 'tim'"),
        (("cells", 0, "entry", "unit"), "KiB", "'KiB' is not a unit of time"),
        (("cells", 0, "entry", "value"), "fast", "'fast' is not a number"),
        (("cells", 0, "entry", "server_size"), "0", "a plot needs a server_size above 0"),
        (("cells", 0, "entry", "threads"), "many", "'many' is not a number of threads"),
        (("cells", 0, "case"), None, "needs a case"),
        (("cells", 1, "divisor"), 0, "divisor: Input should be greater than or equal to 1"),
        (("cells", 6, "components", 0, "fit", "steps", 0, "size"), 256, "rising sizes"),
        (("rows", 0, "cells", 0), 8, "a cell outside the table's 8"),
        (("rows", 0, "labels"), [], r"rows\[1\]: it needs a label"),
        (("claims", 0, "cells", 1), ..., "saving takes 2 cell"),
        (("claims", 1, "convert"), "1/", "convert: cannot work out '1/'"),
        (("claims", 2, "winner"), "c", "one cell of the winner"),
        (("title",), ..., "title: Field required"),
    ],
)
def test_a_mistake_is_named_with_its_place(manifest, tmp_path, place, value, message):
    with pytest.raises(UsageError, match=f"manifest.json is not a manifest: .*{message}"):
        report(edited(manifest, ("tables", "sweep/mine", *place), value), tmp_path)


def test_no_edit_gives_a_traceback(manifest, tmp_path, monkeypatch):
    # Drawing takes a second a report, so only a longer run does it.
    if "UPSI_MUTATIONS" not in os.environ:
        blank = Drawing("plot", "", "", b"", b"")
        monkeypatch.setattr(figures, "_draw", lambda *_: Figures(blank, blank))
    report(manifest, tmp_path)
    by_field = {}
    for place in places(manifest):
        by_field.setdefault(tuple(key for key in place[2:] if isinstance(key, str)), []).append(place)
    rng, refusals = random.Random(1), []
    for _ in range(MUTATIONS):
        place, value = rng.choice(rng.choice(list(by_field.values()))), rng.choice([..., ..., *ODD_VALUES])
        try:
            report(edited(manifest, place, value), tmp_path)
        except UsageError as error:
            refusals.append(str(error))
        except Exception as error:
            error.add_note(f"After setting {place} to {value!r}.")
            raise
    assert MUTATIONS / 2 < len(refusals) < MUTATIONS
    assert [message for message in refusals if FILE_NAME not in message or "\n" in message] == []
