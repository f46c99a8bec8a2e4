import pytest

from support.command import Upsi


@pytest.fixture
def upsi(tmp_path):
    return Upsi(tmp_path, forked=True)
