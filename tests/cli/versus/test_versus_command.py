import base64
import csv
import re
import shutil
import statistics
import subprocess

import pytest

from upsi_bench.measure import series
from upsi_bench.model.record_files import load_records, record_path, save_record

OURS, SHORT, NAIVE = "Ours & λ_1", "gc-lowmc rounds=20 ot=iknp", "naive-hash"
LINK = "springfield-campus"


def cells(folder, **wanted):
    with (folder / "cells.csv").open(encoding="utf-8", newline="") as file:
        return [cell for cell in csv.DictReader(file) if wanted.items() <= cell.items()]


def files(folder):
    paths = (path for path in folder.rglob("*") if path.is_file() and path.name != ".lock")
    return {str(path.relative_to(folder)): path.read_bytes() for path in paths}


def test_every_row_gets_a_sample_on_every_link_before_any_gets_its_second(compared):
    turns = re.findall(r"^\[\d+/12.*?\] (.*)", compared.result.stderr, re.MULTILINE)
    assert len(set(turns[:6])) == 6
    assert turns[6:] == turns[:6]
    assert compared.result.json["cases"] == {"measured": 6, "missing": 0, "failed": 0}


def test_the_cells_are_the_records_means_and_their_ratios_to_the_first_row(compared):
    records = {record.id: record for record in load_records(compared.out)}
    totals = cells(compared.out, link=LINK, phase="total", metric="time")
    assert [cell["row"] for cell in totals] == [OURS, SHORT, NAIVE]
    means = [statistics.mean(records[cell["records"]].total.seconds) for cell in totals]
    assert [float(cell["ours"]) for cell in totals] == pytest.approx(means)
    assert [float(cell["ratio"]) for cell in totals[1:]] == pytest.approx([mean / means[0] for mean in means[1:]])
    assert all(float(cell["ci_low"]) < float(cell["ours"]) < float(cell["ci_high"]) for cell in totals)
    assert [(cell["ot"], cell["withstands_client"]) for cell in totals[:2]] == [
        ("kos", "malicious"),
        ("iknp", "semi-honest"),
    ]
    assert "insecure" in totals[2]["flags"]
    full, short, _ = cells(compared.out, link="none", phase="base", metric="to_client")
    assert float(full["ours"]) == records[full["records"]].phases["base"].to_client[0]
    assert float(short["ratio"]) < 0.5
    assert {record.parameters["filter.tag_bits"] for record in records.values()} == {40}


def test_the_model_is_marked_computed_and_held_against_the_shaped_link_only(compared):
    computed = cells(compared.out, status="computed")
    assert {(cell["link"], cell["metric"]) for cell in computed} == {(LINK, "model_time")}
    errors = [
        abs(
            float(cell["ours"])
            / float(cells(compared.out, row=cell["row"], link=LINK, phase="total", metric="time")[0]["ours"])
            - 1
        )
        for cell in computed
        if cell["phase"] == "total"
    ]
    assert len(errors) == 3
    for name in ("report.html", "report.md"):
        assert f"in the median and {max(errors):.0%} at worst" in (compared.out / name).read_text()


def test_report_rebuilds_every_file_from_the_records_and_the_manifest(upsi, compared, copy):
    upsi("report", copy)
    assert files(copy) == files(compared.out)
    assert "report on it alone" in upsi("report", copy, compared.out, code=2).stderr
    assert "holds a comparison" in upsi("reproduce", "kales19/t2", "--scale", "smoke", "--out", copy, code=2).stderr


@pytest.mark.skipif(not shutil.which("pdflatex"), reason="needs pdflatex (Debian: texlive-latex-recommended)")
def test_the_latex_compiles_and_fits_the_page(compared, tmp_path):
    command = ["pdflatex", "-halt-on-error", "-interaction=nonstopmode", f"-output-directory={tmp_path}", "report.tex"]
    done = subprocess.run(command, cwd=compared.out, capture_output=True, text=True, errors="replace", check=False)
    assert done.returncode == 0, done.stdout
    assert "Overfull" not in done.stdout
    assert "versus-map.pdf" in done.stdout.replace("\n", "")


def test_a_dry_run_counts_the_missing_samples_and_writes_nothing(upsi, compared, copy):
    before = files(copy)
    estimate = upsi(*compared.words, "--repeat", 5, "--out", copy, "--dry-run", "--json").json
    assert [len(case["sample_seconds"]) for case in estimate["cases"]] == [3] * 6
    assert files(copy) == before


def test_a_row_that_fails_its_check_has_no_numbers_and_gives_exit_1(
    upsi, compared, copy, monkeypatch, empty_figure_files
):
    def verify(sample, checked, truth, link, real=series.verify):
        """The real check, against a truth that one row cannot meet."""
        return real(sample, checked, set(range(8)) if checked.case.ot == "iknp" else truth, link)

    monkeypatch.setattr(series, "verify", verify)
    earlier = {record.id: record.total.seconds for record in load_records(copy)}
    result = upsi(*compared.words, "--repeat", 3, "--out", copy, "--json", code=1)
    assert result.json["cases"] == {"measured": 4, "missing": 0, "failed": 2}
    assert SHORT in result.stderr.splitlines()[-1]
    assert {(cell["status"], cell["ours"], cell["ratio"]) for cell in cells(copy, row=SHORT)} == {("failed", "", "")}
    for name in ("report.html", "report.md", "tables/versus-time.tex", "tables/versus-threats.tex"):
        assert "failed" in (copy / name).read_text()
    for record in load_records(copy):
        assert record.total.seconds[:2] == earlier[record.id]
        assert len(record.total.seconds) == (3 if record.verified else 2)


def test_an_anonymous_folder_holds_nothing_of_its_author_and_the_run_still_resumes(upsi, compared, copy):
    records = load_records(copy)
    for record in records:
        record.earlier_failures = ["ssh to marge@reactor.example failed"]
        record.link.note = "the wall socket in Springfield"
        record.client.image = "registry.example/marge/upsi@sha256:beef"
        record.client.serial = "SERIAL7742"  # A field that the record's class does not know.
        record.build.commit = "c0ffee" * 6
        record.build.flags += " -I/srv/marge/include -DAUTHOR=marge"
        record.build.libraries["mine"] = "1.2-marge"
        record.parameters["oprf.table"] = "/srv/marge/table.bin"
        save_record(copy, record)
    save_record(copy / "earlier" / "1", records[0])
    first = records[0]
    secrets = ["marge", "reactor", "springfield", "SERIAL7742", "c0ffee", str(copy.parent), first.created]
    secrets += [first.server.fingerprint, first.build.id, *first.build.binary_sha256.values()]

    words = [*compared.words, "--repeat", 2, "--out", copy]
    assert "Keeping 12 samples" in upsi(*words, "--anonymous").stderr
    for name, data in files(copy).items():
        pictures = map(base64.b64decode, re.findall(rb"base64,([\w+/=]+)", data))
        text = b" ".join([name.encode(), re.sub(rb"base64,[\w+/=]+", b"", data), *pictures]).lower()
        assert [secret for secret in secrets if secret.lower().encode() in text] == [], name
    assert [cell["ours"] for cell in cells(copy)] == [cell["ours"] for cell in cells(compared.out)]
    assert load_records(copy.with_name("copy.private")) == records
    assert "is anonymous" in upsi(*words, code=2).stderr


def test_each_phone_gets_its_own_tables_and_an_emulated_one_no_map_or_ratio_of_times(upsi, copy, empty_figure_files):
    for record in load_records(copy):
        record_path(copy, record).unlink()
        if record.protocol == NAIVE:  # As an external party may, it lacks a phase.
            del record.phases["base"]
        for fingerprint, emulated in (("real", False), ("fake", True)):
            phone = {
                "target": "adb",
                "is_phone": True,
                "model": "Pixel",
                "emulated": emulated,
                "fingerprint": fingerprint,
            }
            changes = {"id": f"{record.id}-{fingerprint}", "client": record.client.model_copy(update=phone)}
            save_record(copy, record.model_copy(update=changes | {"flags": ["emulated"] * emulated}))
    upsi("report", copy)
    assert {path.stem for path in copy.glob("figures/*map*")} == {"versus-map-adb-real", "versus-map-adb-real-1col"}
    assert "emulated" in (copy / "tables/versus-time-adb-fake.tex").read_text()
    for client, metric, has_ratio in (("real", "time", True), ("fake", "time", False), ("fake", "bytes", True)):
        (cell,) = cells(copy, client=f"adb-{client}", row=NAIVE, link="none", phase="total", metric=metric)
        assert bool(cell["ratio"]) == has_ratio
    assert not cells(copy, row=NAIVE, phase="base")


def test_own_sets_are_measured_anew_once_a_file_changes(upsi, tmp_path, empty_figure_files):
    server, client, out = tmp_path / "server.txt", tmp_path / "client.txt", tmp_path / "out"
    server.write_text("ann\nbob\nbob\ncy\n")
    words = ["versus", "naive-hash", "naive-hash:tag_bits=48", "--server-set", server, "--client-set", client]
    for contacts, matches in (("bob\ndee\n", 1), ("bob\nann\n", 2)):
        client.write_text(contacts + "\n" * matches)
        result = upsi(*words, "--link", "none", "--repeat", 1, "--out", out)
        records = {record.id: record for record in load_records(out)}
        shown = [records[cell["records"]] for cell in cells(out, phase="total", metric="time")]
        assert [(record.server_size, record.matches) for record in shown] == [(3, [matches])] * 2
        assert "The model is unchecked" in result.stdout


@pytest.mark.parametrize(
    ("words", "message"),
    [
        ("gc-lowmk ecc-nr", "did you mean 'gc-lowmc'"),
        ("gc-lowmc gc-lowmc:rounds=208", "are the same"),
        ("gc-aes:label=A ecc-nr:label=A", "two rows have the label"),
        ("gc-lowmc:287 ecc-nr", "PROTOCOL:KEY=VALUE"),
        ("gc-aes:rounds=3 ecc-nr", "gc-aes rounds=3: unknown setting"),
        ("rsa naive-hash --ot iknp", "applies to no row"),
        ("gc-aes ecc-nr --set sboxes=2", "unknown setting 'sboxes'"),
        ("gc-lowmc:rounds=20 ecc-nr --set oprf.rounds=30", "applies to no row"),
        ("gc-aes ecc-nr --link lte,ltee", "unknown link 'ltee'"),
        ("gc-aes ecc-nr --server-size 2^10,", "is not a size"),
        ("gc-aes ecc-nr --schedule eager", "unknown schedule"),
        ("gc-aes ecc-nr --budget soon", "not a length of time"),
        ("gc-aes ecc-nr --budget 1m --server-set a --client-set b", "leave it out with --server-set"),
        ("gc-aes ecc-nr --link =lte", "LABEL=LINK"),
        ("gc-aes ecc-nr --link A=lte,A=wifi", "two links have the label 'A'"),
        ("gc-aes ecc-nr --link A=lte,B=hetz23-lte", "are the same link"),
        ("gc-aes ecc-nr --column A=", "[LABEL=]FORMULA"),
        ("gc-aes ecc-nr --column online.tim", "did you mean 'time'"),
        ("gc-aes ecc-nr --column time", "with a phase"),
        ("gc-aes ecc-nr --column A=2*Nc", "reads nothing of a run"),
        ("gc-aes ecc-nr --column A=online.time*", "cannot work out"),
        ("gc-aes ecc-nr --column A=sqrt(online.time)", "is unknown"),
        ("gc-aes ecc-nr --column dollars --column dollars", "two columns"),
        ("gc-aes ecc-nr --column dollars --price gigabite=1", "did you mean 'gigabyte'"),
        ("gc-aes ecc-nr --column dollars --price gigabyte=-1", "NAME=DOLLARS"),
        ("gc-aes ecc-nr --price gigabyte=1", "applies to no column"),
        ("gc-aes ecc-nr --cited absent.toml", "cannot read absent.toml"),
        ("gc-aes:label=$m ecc-nr --latex-labels", "stray $"),
        ("gc-aes:label=$m$&n ecc-nr --latex-labels", "stray &"),
    ],
)
def test_what_cannot_work_is_refused_before_a_folder_is_made(upsi, tmp_path, words, message):
    assert message in upsi("versus", *words.split(), "--out", tmp_path / "out", code=2).stderr
    assert not (tmp_path / "out").exists()
