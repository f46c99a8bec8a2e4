import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from upsi_bench.base.errors import UsageError
from upsi_bench.base.sizes import MAX_SIZE, format_size, parse_size


@pytest.mark.parametrize(
    ("text", "size"), [("0", 0), ("1024", 1024), ("2^20", 1048576), ("1e7", 10**7), ("2.5e3", 2500)]
)
def test_each_form_is_read(text, size):
    assert parse_size(text) == size


@pytest.mark.parametrize("text", ["", "-1", "1.5", "2^", "2^63", "2^99999999", "1e999", "nan", "1,024", "ten"])
def test_anything_else_is_refused(text):
    with pytest.raises(UsageError, match="size"):
        parse_size(text)


@settings(derandomize=True, deadline=None)
@given(st.integers(0, MAX_SIZE) | st.integers(0, 62).map(lambda k: 2**k))
def test_a_formatted_size_reads_back(size):
    assert parse_size(format_size(size)) == size
