"""What a comparison says beside its values."""

import re

import pytest

from upsi_bench.analysis.comparison import by_client
from upsi_bench.analysis.findings import analyse
from upsi_bench.analysis.link_model import forecast, why_no_map
from upsi_bench.analysis.results import load_results
from upsi_bench.model.record_files import load_records, save_record
from upsi_bench.report.comparison_tables import bytes_table, times_table
from upsi_bench.report.writer import write_report

pytestmark = pytest.mark.usefixtures("empty_figure_files")


def sizes_after(folder, change):
    for record in load_records(folder):
        change(record)
        save_record(folder, record)
    return next(by_client(analyse(load_results([folder]))))


def cells_of(folder):
    return write_report([folder], folder).cells


def test_a_link_has_its_figures(compared):
    for name in ("cells.csv", "tables/versus-main.md", "tables/versus-time.md", "tables/versus-model.md"):
        assert "(200/100 Mbit/s, 2 ms)" in (compared.out / name).read_text()


def test_json_has_null_where_a_cell_has_no_shaper_or_no_record(compared, copy):
    assert {cell["shaper"] for cell in compared.result.json["cells"] if cell["link"] == "none"} == {None}
    for path in copy.glob("records/naive-hash-*"):
        path.unlink()
    cells = [cell for cell in cells_of(copy) if cell["row"] == "naive-hash"]
    assert {cell[key] for cell in cells for key in ("client", "server", "shaper", "records")} == {None}


def test_oversubscribed_times_get_no_ratio_and_no_map_but_bytes_keep_theirs(copy):
    sizes = sizes_after(copy, lambda record: setattr(record.client, "threads", record.client.cores + 1))
    (comparison,) = sizes.comparisons
    cells = [cell for cell in cells_of(copy) if cell["row"] == "naive-hash" and cell["phase"] == "total"]
    found = {cell["metric"]: ("oversubscribed" in cell["flags"], cell["ratio"] is None) for cell in cells}
    assert (found["time"], found["client_cpu_time"], found["bytes"]) == ((True, True), (True, True), (False, False))
    assert forecast(comparison) is None
    assert "oversubscribed times say nothing" in why_no_map(comparison)
    assert ["oversubscribed" in str(table(sizes).footnotes) for table in (times_table, bytes_table)] == [True, False]


def test_a_disturbed_run_loses_only_its_own_ratio_and_does_not_check_the_model(copy):
    sizes = sizes_after(copy, lambda r: r.flags.extend(["disturbed"] * (r.ot == "iknp" and r.case.link != "none")))
    (comparison,) = sizes.comparisons
    ratios = {link: [v.ratio is not None for v in comparison.values(link, "total", "time")] for link in comparison.runs}
    assert ratios == {"none": [False, True, True], "springfield-campus": [False, False, True]}
    assert {check.run.records[0].ot for check in forecast(comparison).checks} == {"kos", None}


@pytest.mark.parametrize(("seconds", "shown"), [([2, 4], "3.00 s"), ([], "–")])
def test_the_loading_of_constants_is_shown_where_it_was_timed(copy, seconds, shown):
    times = times_table(sizes_after(copy, lambda record: setattr(record.startup, "seconds", seconds)))
    assert (times.columns[0].label, times.rows[0].cells[0][0].ours) == ("start-up", shown)
    cells = [cell["ours"] for cell in cells_of(copy) if cell["metric"] == "startup_time"]
    assert cells == ([3] * 6 if seconds else [])


def test_the_list_of_links_gives_an_alias_its_figures(upsi):
    assert re.search(r"^ +lte +30/30/49\.3 +the same as hetz23-lte$", upsi("list").stdout, re.MULTILINE)
