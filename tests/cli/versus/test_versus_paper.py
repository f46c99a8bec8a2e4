"""What goes into a paper: the main table with a user's columns, labels and cited rows, and a budget."""

import csv
import json
import re
import shutil
import statistics
import subprocess
from types import SimpleNamespace

import pytest

from upsi_bench.analysis.comparison import by_client
from upsi_bench.analysis.estimate import lower_bound
from upsi_bench.analysis.findings import analyse
from upsi_bench.analysis.results import load_results
from upsi_bench.model.record_files import load_records
from upsi_bench.report.comparison_drawing import figure_text
from upsi_bench.report.comparison_main import main_table
from upsi_bench.report.labels import LatexLabel
from upsi_bench.report.prose import planning_notes

OURS = r"Ours ($\lambda=128$)~\cite{our_paper}"
CITED = """
[[rows]]
label = "Theirs"
source = "Table 6 of /home/marge/theirs.pdf"
figures = [
  { phase = "online", value = 630, unit = "ms", server_size = "2^10", link = "Campus" },
  { phase = "total", metric = "bytes", value = 2, unit = "MB", server_size = 1024 },
  { phase = "total", value = 3, unit = "s", server_size = "2^28" },
]
"""


def cells(folder, **wanted):
    with (folder / "cells.csv").open(encoding="utf-8", newline="") as file:
        return [cell for cell in csv.DictReader(file) if wanted.items() <= cell.items()]


def sizes_of(folder):
    return next(by_client(analyse(load_results([folder]))))


def column(table, group, label):
    at = [(each.group, each.label) for each in table.columns].index((group, label))
    return [row.cells[at][0] for row in table.rows]


@pytest.fixture(scope="module")
def inputs(tmp_path_factory):
    folder = tmp_path_factory.mktemp("inputs")
    (folder / "lab.toml").write_text("[links.springfield]\ndown_mbit = 200\nup_mbit = 50\nrtt_ms = 2\n")
    (folder / "cited.toml").write_text(CITED)
    return ["--lab", folder / "lab.toml", "--cited", folder / "cited.toml", "--client-size", 4]


@pytest.fixture(scope="module")
def paper(upsi, inputs, tmp_path_factory):
    out = tmp_path_factory.mktemp("paper") / "out"
    words = ["versus", f"gc-aes:label={OURS}", "oprf-ristretto255:tag_bits=40", "--server-size", "256,1024", *inputs]
    words += ["--link", "none,Campus=springfield", "--repeat", 1, "--latex-labels", "--bold-best"]
    words += ["--column", "Cost=dollars", "--price", "gigabyte=0.5", "--column", "Each user=setup.to_client/Ns"]
    words += ["--column", "Rate=Nc/online.time", "--column", "fact.and_gates", "--column", "online.timer.blnid"]
    return SimpleNamespace(out=out, result=upsi(*words, "--out", out))


def test_all_sizes_share_one_table_of_each_kind_and_figures_have_two_widths(paper):
    tables = {path.stem.removeprefix("versus-") for path in paper.out.glob("tables/*.tex")}
    assert tables == {"main", "time", "bytes", "threats", "model", "setup"}
    boxes = {
        path.stem: re.search(rb"/MediaBox \[ 0 0 (\d+)", path.read_bytes()) for path in paper.out.glob("figures/*")
    }
    assert {name: int(box[1]) for name, box in boxes.items()} == {
        f"versus-{name}{suffix}": points
        for name in ("scaling", "time-bytes", "map")
        for suffix, points in (("", 504), ("-1col", 239))
    }
    rows = main_table(sizes_of(paper.out)).rows
    assert [row.labels[0][0] for row in rows] == ["256", "256", "2^10", "2^10", "2^10"]


def test_own_columns_follow_from_the_records(paper):
    records = {record.id: record for record in load_records(paper.out)}

    def shown(label):
        (cell,) = cells(paper.out, params=f"column={label}", row=OURS, server_size="1024", link="none")
        return float(cell["ours"]), records[cell["records"]]

    dollars, record = shown("Cost")
    phases = [record.phases[name] for name in ("base", "setup", "online")]
    costs = [phase.server_cpu_seconds[0] * 1.5e-5 + phase.to_client[0] / 1e9 * 0.5 for phase in phases]
    assert dollars == pytest.approx(sum(costs))
    assert shown("Each user")[0] == pytest.approx(record.phases["setup"].to_client[0] / 1024)
    assert shown("Rate")[0] == pytest.approx(4 / statistics.mean(record.phases["online"].seconds))
    assert shown("fact.and_gates")[0] == record.facts["and_gates"][0]
    assert "no row has a value for online.timer.blnid" in paper.result.stderr


def test_only_a_column_that_waits_for_the_link_is_given_for_each(paper):
    headings = [(each.group, each.label) for each in main_table(sizes_of(paper.out)).columns]
    assert headings[7:11] == [("", "Cost"), ("", "Each user"), ("Rate", "no link"), ("Rate", "Campus")]


def test_the_lowest_cost_is_bold_but_no_rate_and_no_cited_figure(paper):
    table = main_table(sizes_of(paper.out))
    assert [cell.is_best for cell in column(table, "Communication", "total")] == [False, True, False, True, False]
    assert not any(cell.is_best for cell in column(table, "Rate", "Campus"))


def test_a_lower_bound_is_never_the_best(paper):
    sizes = sizes_of(paper.out)
    value = sizes.comparisons[0].reference[1].values["total", "bytes"]
    object.__setattr__(value, "ours", lower_bound(1, 1, has_interval=False))
    first, second, *_ = column(main_table(sizes), "Communication", "total")
    assert (first.is_best, second.is_best, second.ours) == (False, False, "≥1 B")


def test_a_cited_figure_stands_only_at_its_size_and_link_and_is_never_ours(paper):
    table = main_table(sizes_of(paper.out))
    places = [("Campus", "online"), ("no link", "online"), ("Communication", "total")]
    assert [column(table, *place)[-1].ours for place in places] == ["630 ms", "–", "1.91 MiB"]
    assert ("c1", "Cited from Table 6 of /home/marge/theirs.pdf") in table.footnotes
    listed = [(cell["value"], cell["unit"], cell["ours"]) for cell in cells(paper.out, status="cited")]
    assert listed == [("630.0", "ms", ""), ("2.0", "MB", "")]
    assert "no place for these figures of Theirs: total.time at 2^28" in paper.result.stderr


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ('source = "Table 6 of /home/marge/theirs.pdf"', "", "rows[1].source"),
        ('"ms"', '"MiB"', "rows[1].figures[1]: unknown unit of time"),
        ('phase = "online", ', "", "needs a phase"),
        ('"Campus"', '"Kampus"', "unknown link 'Kampus'"),
        ('"total", value = 3, unit = "s", server_size = "2^28"', '"online", value = 3, unit = "s"', "share a cell"),
        ('"Theirs"', '"gc-aes"', "two rows have the label"),
    ],
)
def test_a_mistake_in_a_cited_file_is_named(upsi, tmp_path, old, new, message):
    (tmp_path / "cited.toml").write_text(CITED.replace(old, new))
    words = ["gc-aes", "ecc-nr", "--server-size=2^10", "--link=Campus=lte", "--cited", tmp_path / "cited.toml"]
    assert message in upsi("versus", *words, "--dry-run", code=2).stderr


def test_labels_are_latex_only_on_request_and_only_in_latex(paper, compared):
    assert OURS in (paper.out / "tables/versus-main.tex").read_text()
    assert r"tag\_bits=40" in (paper.out / "tables/versus-main.tex").read_text()
    assert "Ours (λ=128) [our_paper]" in (paper.out / "report.html").read_text()
    assert r"Ours \& " in (compared.out / "tables/versus-main.tex").read_text()
    assert figure_text(LatexLabel(OURS)) == r"Ours ($\lambda=128$)"
    assert figure_text(LatexLabel(r"A $\mymacro$")).strip() == "A"
    assert figure_text("$m$") == r"\$m\$"


def test_the_threat_table_has_each_rows_level_and_assumptions(paper):
    text = (paper.out / "tables/versus-threats.md").read_text()
    for threats in (record.threat_model for record in load_records(paper.out)):
        assert f"| {threats.security_bits} bits | no |" in text
        assert "; ".join(threats.assumptions) in text


@pytest.mark.skipif(not shutil.which("pdflatex"), reason="needs pdflatex (Debian: texlive-latex-recommended)")
def test_the_paper_compiles_in_two_columns(paper, tmp_path):
    command = ["pdflatex", "-halt-on-error", "-interaction=nonstopmode", f"-output-directory={tmp_path}", "report.tex"]
    done = subprocess.run(command, cwd=paper.out, capture_output=True, text=True, errors="replace", check=False)
    assert done.returncode == 0, done.stdout
    assert not re.search("Overfull|too large", done.stdout)
    assert "versus-scaling-1col.pdf" in done.stdout.replace("\n", "")


def test_a_budget_fills_the_main_table_and_its_anonymous_copy_has_the_same_values(
    upsi, inputs, tmp_path, empty_figure_files
):
    out, private = tmp_path / "out", tmp_path / "out.private"
    words = ["--server-size=2^10,2^34", *inputs, "--link=Campus=springfield", "--column=dollars", "--repeat=2"]
    words += ["--budget=4s", "--anonymous", "--out", out]
    upsi("versus", "gc-aes", "oprf-ristretto255", *words)
    upsi("versus", "gc-aes", "oprf-ristretto255", "gc-lowmc:rounds=20,ot=iknp", *words)

    blind, true = (analyse(load_results([folder])) for folder in (out, private))
    assert [(value.status, value.ours) for value in blind.values] == [(each.status, each.ours) for each in true.values]
    assert "As a control" in planning_notes(blind)[-1]
    table = main_table(next(by_client(blind)))
    largest = [cell for row in table.rows if row.labels[0][0] == "2^34" for cell, _ in row.cells]
    assert all(re.search(r"\d", cell.ours) for cell in largest)
    assert {cell.status for cell in column(table, "Campus", "total")[-3:]} == {"extrapolated"}
    # Stand-ins fill the filters, and lend no row their threat model.
    threats = (out / "tables/versus-threats.md").read_text()
    assert "insecure" not in threats
    assert re.search(r"rounds=20 ot=iknp \|.*\| semi-honest \| semi-honest \|", threats)

    true_keys = json.loads((private / "versus.json").read_text())["expected_bytes"]
    assert len(json.loads((out / "versus.json").read_text())["expected_bytes"]) == len(true_keys)
    assert json.loads((out / "versus.json").read_text())["declared"][0]["lab_links"] == {"link-1": "200.0/50.0/2.0"}
    secrets = ["springfield", "marge", *(record.id + '"' for record in load_records(private))]
    for path in filter(lambda path: path.is_file(), out.rglob("*")):
        assert [secret for secret in secrets if secret in path.read_text()] == [], path
