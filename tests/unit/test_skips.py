import subprocess
import sys

from support.skips import unexpected_skips

TESTS = """
import pytest
def test_a(): pytest.skip("set MIRACL_ROOT")
def test_b(): pytest.skip("no Docker engine answers")
"""


def test_only_a_skip_that_is_not_on_the_list_is_reported(tmp_path):
    (tmp_path / "test_two.py").write_text(TESTS)
    subprocess.run([sys.executable, "-m", "pytest", "--junitxml=two.xml"], cwd=tmp_path, check=True)
    (reported,) = unexpected_skips(tmp_path)
    assert "test_b was skipped: no Docker engine answers" in reported
