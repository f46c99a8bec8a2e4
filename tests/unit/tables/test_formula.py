import pytest

from upsi_bench.tables.formula import calculate, spell_out

NAMES = {"Nc": 4, "G": 5120, "T": "32*G"}


def test_a_formula_reads_as_in_a_paper():
    assert calculate("Nc*(T + 16) + 8*ceil(Nc/8) - 2*2^3", NAMES) == 4 * (32 * 5120 + 16) + 8 - 16
    assert spell_out("Nc*T", NAMES) == "Nc·T, where Nc = 4, T = 32·G, G = 5120"


@pytest.mark.parametrize(
    "formula", ["Ns", "1/0", "1 +", "9^9^9", "ln(0)", "Nc.real", "open('x')", "'a'*9", "__import__('os')", "loop"]
)
def test_anything_but_arithmetic_is_refused(formula):
    with pytest.raises(ValueError, match="cannot work out"):
        calculate(formula, NAMES | {"loop": "loop + 1"})
