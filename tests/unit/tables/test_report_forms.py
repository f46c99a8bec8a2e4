import csv
import re
import shutil
import subprocess

import pytest

from support.plans import plan_reproduction, plan_sweep
from upsi_bench.analysis.findings import analyse
from upsi_bench.analysis.results import load_results
from upsi_bench.base.errors import UsageError
from upsi_bench.model.case import Case
from upsi_bench.model.record import ThreatModel
from upsi_bench.model.record_files import save_record
from upsi_bench.report.view import significant
from upsi_bench.report.writer import write_report
from upsi_bench.tables.published import PAPERS_DIR

CASE = Case(protocol="ecc-nr", server_size=4096, client_size=16)
THREATS = ["post_quantum", "security_bits", "assumptions"]
ODD_TEXT = r"=1+1 <b>R&D</b> | 5% of $x_1^{$ #2 \end ~"
ODD_SWEEP = f"""
title = '{ODD_TEXT}'
defaults = {{ protocol = "gc-aes", server_size = 64, client_size = 4, padded = true }}
rows = [{{ heading = '{ODD_TEXT}', values = [{{ label = '{ODD_TEXT}' }}, {{ label = "[1]", protocol = "ecc-nr" }}] }}]
columns = [{{ group = '{ODD_TEXT}', phase = "setup" }}, {{ metric = "and_gates" }}]
"""


def read_cells(folder):
    with (folder / "cells.csv").open(encoding="utf-8", newline="") as file:
        return list(csv.DictReader(file))


def text(path):
    return path.read_text(encoding="utf-8")


@pytest.fixture(scope="module")
def paper(tmp_path_factory, carry_out):
    folder = carry_out(plan_reproduction(["kales19"], "quick"), tmp_path_factory.mktemp("paper"))
    assert write_report([folder], folder).path == folder / "report.html"
    return folder


@pytest.fixture(scope="module")
def older_papers(tmp_path_factory, carry_out):
    folder = carry_out(plan_reproduction(["kiss17", "senker18"], "quick"), tmp_path_factory.mktemp("older"))
    write_report([folder], folder)
    return folder


@pytest.fixture(scope="module")
def odd(tmp_path_factory, carry_out):
    folder = tmp_path_factory.mktemp("odd")
    (folder / "odd.toml").write_text(ODD_SWEEP)
    write_report([carry_out(plan_sweep(folder / "odd.toml", "smoke"), folder)], folder)
    return folder


def test_cells_csv_is_the_published_file_with_our_columns_added(paper):
    with (PAPERS_DIR / "published.csv").open(encoding="utf-8", newline="") as file:
        header, *rows = csv.reader(file)
    cells = read_cells(paper)
    ours = ["ours", "ci_low", "ci_high", "n", "status", "flags", "ratio", "client", "server", "shaper", "records"]
    assert list(cells[0]) == [*header, *ours, "note", "per", "is_lower_bound", *THREATS]
    assert sorted([cell[key] for key in header] for cell in cells) == sorted(r for r in rows if "kales19/" in r[0])


def test_each_cell_has_a_number_with_its_records_or_a_reason(paper):
    for cell in read_cells(paper):
        if cell["row"] == "[CLR17]":
            assert (cell["ours"], cell["ratio"], cell["records"]) == ("", "", "")
            assert "To measure" in cell["note"]
        else:
            assert cell["status"] in ("measured", "composed", "extrapolated")
            if cell["row"] in ("[RdFA18]", "[CHLR18]"):
                assert (cell["ratio"], "substitute" in cell["flags"]) == ("", True)
            elif cell["is_lower_bound"] == "yes":
                assert (cell["ratio"], cell["ci_high"]) == ("", "")
            else:
                assert float(cell["ratio"]) == pytest.approx(float(cell["ours"]) / float(cell["value"]))
            assert all((paper / "records" / f"{name}.json").exists() for name in cell["records"].split(";"))


def test_a_value_comes_from_its_own_protocol_and_size(paper):
    cells = [cell for cell in read_cells(paper) if (cell["row"], cell["phase"]) == ("ECC-NR-PSI", "server_setup")]
    assert "extrapolated" in {cell["status"] for cell in cells}
    for cell in cells:
        # The made-up records spend half of the phase on encryption, and gc-aes next to nothing on the filter.
        encryption = 2e-6 * int(cell["server_size"])
        assert float(cell["ci_low"]) <= 1.02 * encryption < 1.5 * float(cell["ours"])
        assert {name.rpartition("-")[0] for name in cell["records"].split(";")} == {"ecc-nr", "gc-aes"}


def test_claims_follow_the_records_and_not_the_paper(paper):
    claims = text(paper / "tables/claims.md")
    assert "8.2× fewer AND gates than AES. | differs | 8.00×: 5,000 against 625" in claims
    assert "30% smaller. | differs | 50.0% smaller" in claims
    assert "fastest server setup (2^20 items). | holds" in claims


def test_every_form_says_who_transcribed_the_published_figures(paper):
    names = ["report.html", "cells.csv", "figures/against-published.pdf", "tables/claims.md", "tables/setup.md"]
    for name in [*names, "tables/setup.tex", "tables/kales19-t3.md", "tables/kales19-t3.tex"]:
        assert b"model-transcribed" in (paper / name).read_bytes(), name


def test_the_page_opens_with_a_summary_and_one_plot(paper):
    opening = text(paper / "report.html").partition('<section id="claims">')[0]
    assert "Kales et al." in opening
    assert "not tested: 11" in opening
    assert opening.count("<img") == 1


@pytest.mark.parametrize(
    ("table", "words"),
    [
        ("t3", "not-a-phone"),
        ("t8", "off-link"),
        ("t8", "substitute"),
        ("t6", "320 more AND gates"),
        ("t5", "shorter than the one round trip"),
    ],
)
def test_flags_and_remarks_show_in_every_form(paper, table, words):
    for name in ("report.html", "cells.csv", f"tables/kales19-{table}.md", f"tables/kales19-{table}.tex"):
        assert words in text(paper / name)


def test_table_4_has_one_download_for_three_protocols(paper):
    section = re.search(r'<section id="kales19-t4">.*?</section>', text(paper / "report.html"), re.DOTALL)[0]
    assert len(re.findall(r'<td [^>]*rowspan="3"', section)) == 4 * 3


def test_a_papers_figures_are_drawn_and_keep_their_values(older_papers):
    page = text(older_papers / "report.html")
    for name in ("f5", "f6", "f7", "f8"):
        assert (older_papers / f"figures/kiss17-{name}.pdf").read_bytes().startswith(b"%PDF")
        assert "<img" in re.search(rf'<section id="kiss17-{name}">.*?</section>', page, re.DOTALL)[0]
    line = [cell for cell in read_cells(older_papers) if (cell["table"], cell["row"]) == ("kiss17/f7", "GC-PSI")]
    assert [cell["status"] for cell in line] == ["composed", "composed", "extrapolated"]
    assert [float(cell["ours"]) for cell in line] == pytest.approx([(0.001 + 2e-8 * 2**k) / 2 for k in (15, 20, 25)])


def test_a_value_for_each_contact_is_divided_by_the_contacts_that_ran(older_papers):
    cells = [cell for cell in read_cells(older_papers) if cell["table"] == "senker18/t6.6"]
    assert {cell["ours"] for cell in cells if (cell["phase"], cell["metric"]) == ("online", "to_client")} == {"2048"}
    assert {cell["value"] for cell in cells} == {""}


def test_an_insecure_protocol_is_marked_wherever_it_shows(tmp_path, make_record):
    naive = CASE.model_copy(update={"protocol": "naive-hash"})
    save_record(tmp_path, make_record(naive, threat_model=ThreatModel(client="none", server="insecure")))
    save_record(tmp_path, make_record(CASE))
    write_report([tmp_path], tmp_path)
    assert {(cell["row"], cell["flags"]) for cell in read_cells(tmp_path)} == {
        ("naive-hash", "insecure"),
        ("ecc-nr", ""),
    }
    for name in ("report.html", "tables/runs.md", "tables/runs.tex"):
        assert "naive-hash (insecure)" in text(tmp_path / name)
    (bars,) = analyse(load_results([tmp_path])).figures
    assert {row.labels[0] for row in bars.table.rows} == {"naive-hash (insecure)", "ecc-nr"}


@pytest.mark.parametrize("folder", ["paper", "older_papers"])
def test_the_page_needs_no_other_file(request, folder):
    page = text(request.getfixturevalue(folder) / "report.html")
    assert {target[:5] for target in re.findall(r'(?:src|href)="([^#"][^"]*)"', page)} == {"data:"}
    assert set(re.findall(r'href="#([^"]*)"', page)) <= set(re.findall(r' id="([^"]*)"', page))


@pytest.mark.parametrize("name", ["kales19-phases", "against-published"])
def test_a_papers_figure_is_a_file_in_each_width(paper, name):
    for suffix, inches in (("", 7), ("-1col", 3.33)):
        points = re.search(rb"/MediaBox \[ 0 0 ([\d.]+)", (paper / f"figures/{name}{suffix}.pdf").read_bytes())[1]
        assert float(points) == pytest.approx(72 * inches)


def test_only_the_smoke_scale_is_not_to_be_quoted(paper, odd):
    names = ["report.html", "cells.csv", "tables/setup.md", "tables/setup.tex", "figures/sweep-odd-phases.pdf"]
    for name in [*names, "tables/sweep-odd.md", "tables/sweep-odd.tex"]:
        assert b"not to be quoted" in (odd / name).read_bytes(), name
    assert "not to be quoted" not in text(paper / "report.html")


def test_a_users_text_stays_text(odd):
    assert read_cells(odd)[0]["row"] == "'" + ODD_TEXT
    assert "<b>R" not in text(odd / "report.html")
    assert "&lt;b&gt;R&amp;D" in text(odd / "report.html")
    rows = [line for line in text(odd / "tables/sweep-odd.md").splitlines() if line.startswith("|")]
    assert {len(re.findall(r"(?<!\\)\|", row)) for row in rows} == {4}


@pytest.mark.skipif(not shutil.which("pdflatex"), reason="needs pdflatex (Debian: texlive-latex-recommended)")
def test_the_latex_compiles_and_fits_the_page(paper, older_papers, odd, tmp_path):
    paths = [path for folder in (paper, older_papers, odd) for path in sorted(folder.glob("tables/*.tex"))]
    body = "\\clearpage\n".join(map(text, paths))
    preamble = r"\documentclass{article}\usepackage[margin=1in]{geometry}\usepackage{booktabs,graphicx}"
    (tmp_path / "all.tex").write_text(f"{preamble}\\begin{{document}}\n{body}\\end{{document}}\n", encoding="utf-8")
    command = ["pdflatex", "-halt-on-error", "-interaction=nonstopmode", "all.tex"]
    done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, errors="replace")
    assert done.returncode == 0, done.stdout[-2000:]
    assert "Float too large" not in done.stdout


def test_a_report_is_a_function_of_the_folder_alone(odd, tmp_path):
    shutil.copytree(odd / "records", tmp_path / "copy/records")
    shutil.copy(odd / "manifest.json", tmp_path / "copy")
    write_report([tmp_path / "copy"], tmp_path / "out")
    files = [path.relative_to(tmp_path / "out") for path in (tmp_path / "out").rglob("*.*")]
    assert len(files) == 9
    assert [name for name in files if (tmp_path / "out" / name).read_bytes() != (odd / name).read_bytes()] == []


def test_an_interrupted_run_reports_what_is_missing(tmp_path):
    plan_reproduction(["kales19/t3"], "quick").save(tmp_path)
    write_report([tmp_path], tmp_path)
    assert {(cell["status"], cell["note"][:11]) for cell in read_cells(tmp_path)} == {("missing", "Not run yet")}


def test_records_without_a_manifest_get_a_table_and_pool(tmp_path, make_record):
    save_record(tmp_path / "a", make_record(CASE, 2))
    save_record(tmp_path / "b", make_record(CASE, 3))
    write_report([tmp_path / "a", tmp_path / "b", tmp_path / "a"], tmp_path)
    assert {(cell["table"], cell["row"], cell["n"]) for cell in read_cells(tmp_path)} == {("runs", "ecc-nr", "5")}


def test_a_paper_figure_waits_for_its_tables(tmp_path, carry_out):
    def figures(*tables):
        folder = carry_out(plan_reproduction(tables, "smoke"), tmp_path)
        return [figure.table.name for figure in analyse(load_results([folder])).figures]

    assert figures("kales19/t3") == []
    assert figures("kales19/t4") == ["kales19/phases"]


@pytest.mark.parametrize(
    ("field", "change", "message"),
    [("build", {"id": "b2"}, "builds"), ("client", {"cpu": "Other"}, "client machines"), ("scale", None, "scales")],
)
def test_unlike_samples_are_never_pooled(tmp_path, make_record, field, change, message):
    record = make_record(CASE, scale="quick")
    other = getattr(record, field).model_copy(update=change) if change else "smoke"
    save_record(tmp_path / "a", record)
    save_record(tmp_path / "b", record.model_copy(update={field: other}))
    with pytest.raises(UsageError, match=f"cannot pool different {message}"):
        write_report([tmp_path / "a", tmp_path / "b"], tmp_path / "out")
    assert not (tmp_path / "out").exists()


def test_a_folder_without_results_is_refused(tmp_path):
    with pytest.raises(UsageError, match="holds no results"):
        write_report([tmp_path], tmp_path)
    with pytest.raises(UsageError, match="is not a folder"):
        write_report([tmp_path / "absent"], tmp_path)


@pytest.mark.parametrize(
    ("number", "printed"), [(0, "0"), (0.000123456, "0.000123"), (9.996, "10.0"), (1.5, "1.50"), (52332.4, "52,332")]
)
def test_numbers_keep_three_digits(number, printed):
    assert significant(number, 3) == printed
