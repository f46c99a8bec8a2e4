"""Reports on a folder that several clients ran into."""

import csv
import re

import pytest

from support.plans import plan_reproduction, tasks_of
from upsi_bench.analysis.findings import analyse
from upsi_bench.analysis.results import Results
from upsi_bench.model.record_files import save_record
from upsi_bench.report.writer import write_report

pytestmark = pytest.mark.usefixtures("empty_figure_files")

PLAN = plan_reproduction(["kales19/t3"], "quick")
# What each says of itself, its records' flags, and how much slower than the first it is.
CLIENTS = [
    ({"fingerprint": "aaaaaa01", "model": "Pixel 2 XL", "is_phone": True}, [], 1),
    ({"fingerprint": "bbbbbb02", "model": "Pixel 2 XL", "is_phone": True}, ["throttled"], 2),
    ({"fingerprint": "cccccc03", "model": "Galaxy S5", "emulated": True}, ["emulated"], 30),
]
LABELS = ["Pixel 2 XL aaaaaa", "Pixel 2 XL bbbbbb", "adb (emulated)"]
NAMES = ["adb-aaaaaa01", "adb-bbbbbb02", "adb-cccccc03"]


def records_of(make_record, client, flags, slowdown):
    records = [make_record(task.case, task.repeat, flags=flags) for task in tasks_of(PLAN)]
    for record in records:
        record.id += f"-{client['fingerprint']}"
        record.client = record.client.model_copy(update={"target": "adb"} | client)
        record.phases["base"].seconds = [seconds * slowdown for seconds in record.phases["base"].seconds]
    return records


@pytest.fixture(scope="module")
def folder(tmp_path_factory, make_record):
    folder = tmp_path_factory.mktemp("clients")
    PLAN.save(folder)
    for client in CLIENTS:
        for record in records_of(make_record, *client):
            save_record(folder, record)
    write_report([folder], folder)
    return folder


def text(path):
    return path.read_text(encoding="utf-8")


def cells(folder, **wanted):
    rows = csv.DictReader(text(folder / "cells.csv").splitlines())
    return [row for row in rows if wanted.items() <= row.items()]


def test_each_client_has_its_own_rows_with_its_own_samples(folder):
    times = cells(folder, row="ECC-NR-PSI", link="kales19-lte")
    assert [(cell["client"], cell["n"]) for cell in times] == [(name, "3") for name in NAMES]
    assert [float(cell["ours"]) / float(times[0]["ours"]) for cell in times] == pytest.approx([1, 2, 30])
    for name in ("tables/kales19-t3.md", "tables/kales19-t3.tex"):
        starts = re.findall(r"^\|? ?([^|&\n]+?) [|&] 1024 [|&] AES", text(folder / name), re.MULTILINE)
        assert starts == LABELS


def test_each_client_has_its_own_column_of_times(folder):
    headings = re.findall(r'<th scope="col">([^<]*)</th>', text(folder / "report.html"))
    assert headings[:6] == LABELS * 2


def test_only_a_real_phone_loses_not_a_phone(folder):
    times = cells(folder, row="ECC-NR-PSI", link="kales19-lte")
    assert [cell["flags"] for cell in times] == ["", "throttled", "emulated;not-a-phone"]


def test_an_emulated_time_is_compared_with_nothing_and_its_bytes_are(folder):
    assert {(cell["metric"], bool(cell["ratio"])) for cell in cells(folder, client=NAMES[2])} == {
        ("time", False),
        ("to_client", True),
        ("to_server", True),
    }
    verdicts = re.findall(r"on WiFi\. \| (.*?) \| On (.*?):", text(folder / "tables/claims.md"))
    assert [(verdict.partition(":")[0], label) for verdict, label in verdicts] == list(
        zip(["holds", "holds", "not tested"], LABELS, strict=True)
    )
    assert "Galaxy" not in text(folder / "report.html")


@pytest.mark.parametrize("flag", ["emulated", "throttled"])
def test_a_devices_flags_show_in_every_form(folder, flag):
    tables = ["kales19-t3.md", "kales19-t3.tex", "claims.md", "setup.md", "setup.tex"]
    for path in [folder / "report.html", folder / "cells.csv", *(folder / "tables" / name for name in tables)]:
        assert flag in text(path), path.name


def test_each_client_has_its_own_figures(folder):
    names = {f"against-published-{name}{width}" for name in NAMES for width in ("", "-1col")}
    assert {path.stem for path in folder.glob("figures/*")} == names


def test_a_phone_that_ran_nothing_takes_no_time_from_another(make_record):
    lost = [record.model_copy(update={"status": "missing"}) for record in records_of(make_record, *CLIENTS[1])]
    findings = analyse(Results([*records_of(make_record, *CLIENTS[0]), *lost], PLAN.manifest))
    statuses = {(value.cell.metric, value.status) for value in findings.tables[0][1].values}
    assert statuses == {("time", "missing"), ("to_client", "composed"), ("to_server", "composed")}


def test_what_a_device_says_of_itself_stays_text(tmp_path, make_record):
    hostile = "=1+1<script>\\input{x}$\\frac$|%&_"
    PLAN.save(tmp_path)
    for client, flags, slowdown in CLIENTS[:2]:
        said = dict.fromkeys(("model", "cpu", "kernel"), hostile)
        for record in records_of(make_record, client | said, flags, slowdown):
            save_record(tmp_path, record)
    write_report([tmp_path], tmp_path)

    assert "1+1&lt;script&gt;" in text(tmp_path / "report.html")
    assert "1+1<script>" not in text(tmp_path / "report.html")
    latex = "".join(map(text, tmp_path.glob("tables/*.tex")))
    assert "=1+1" in latex
    assert not any(raw in latex for raw in ("\\input{x}", "\\frac", "%&"))
    assert not any("1+1<script>" in text(path) for path in tmp_path.glob("tables/*.md"))
    with (tmp_path / "cells.csv").open(encoding="utf-8") as file:
        assert not any(cell.startswith(("=", "+", "@")) for row in csv.reader(file) for cell in row)
