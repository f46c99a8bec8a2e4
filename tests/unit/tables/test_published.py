"""A user's published.csv, as editors and spreadsheets save it."""

import unicodedata

import pytest

from support.plans import plan_reproduction
from upsi_bench.base.errors import UsageError

TABLE = """
title = "Table 1"
defaults = { server_size = 64, client_size = 4 }
columns = [{ phase = "online", link = "lte" }]
[[rows]]
heading = "Protocol"
values = [{ label = "Müller PSI", protocol = "gc-aes" }, { label = "B", protocol = "ecc-nr" }]
"""
FIGURES = """table,row,server_size,link,phase,metric,value,unit
t1,Müller PSI,64,lte,online,time,0.004,s
t1,B,64,hetz23-lte,online,time,1250,s
"""


@pytest.fixture
def figures_of(tmp_path):
    def read(text):
        for name, content in (("paper.toml", 'title = "Ours"'), ("t1.toml", TABLE), ("published.csv", text)):
            (tmp_path / name).write_text(content, encoding="utf-8")
        return [cell.entry.value for cell in plan_reproduction([str(tmp_path)], "smoke").manifest.cells()]

    return read


@pytest.mark.parametrize(
    "text",
    [
        FIGURES.replace(",", ";"),
        FIGURES.replace(",", "\t"),
        FIGURES.replace("\n", ",,\n"),
        "\n" + FIGURES.replace("table,row,server_size", "Table,Row,Server size"),
        FIGURES.replace("0.004", "4E-03").replace("1250", "1.25E+03"),
        unicodedata.normalize("NFD", FIGURES.replace(" ", "\N{NO-BREAK SPACE}")),
    ],
)
def test_other_spellings_give_the_same_figures(figures_of, text, capsys):
    assert figures_of(text) == ["0.004", "1250"]
    assert not capsys.readouterr().err


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (FIGURES.replace("1250", "1,250"), "line 3: it has more fields"),
        (FIGURES.replace(",", ";").replace("0.004", "0,004"), "line 2: '0,004' is not a figure"),
        (FIGURES.replace("server_size", "value"), "line 1: two columns are named value"),
        (FIGURES.replace("online", "total"), "no line of published.csv has its phase"),
    ],
)
def test_figures_that_are_ambiguous_or_fit_nothing_are_refused(figures_of, text, message):
    with pytest.raises(UsageError, match=message):
        figures_of(text)


@pytest.mark.parametrize("typed", ["t1,b,64", "T1,B,64", "t1,B,46"])
def test_a_figure_that_fits_no_cell_is_named(figures_of, typed, capsys):
    assert figures_of(FIGURES.replace("t1,B,64", typed)) == ["0.004"]
    assert "no cell fits 1 of the figures" in capsys.readouterr().err
