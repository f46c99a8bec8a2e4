"""The real command in this process, which spares each test the import of matplotlib, and one real comparison."""

import shutil
from types import SimpleNamespace

import pytest

from support.command import Upsi


@pytest.fixture(scope="package")
def upsi():
    return Upsi(in_process=True)


@pytest.fixture(scope="package")
def compared(upsi, tmp_path_factory):
    folder = tmp_path_factory.mktemp("versus")
    (folder / "lab.toml").write_text("[links.springfield-campus]\ndown_mbit = 200\nup_mbit = 100\nrtt_ms = 2\n")
    words = ["versus", "gc-lowmc:label=Ours & λ_1", "gc-lowmc:rounds=20,ot=iknp", "naive-hash", "--set", "tag_bits=40"]
    words += ["--server-size", 300, "--client-size", 8, "--lab", folder / "lab.toml"]
    words += ["--link", "none,springfield-campus"]
    result = upsi(*words, "--repeat", 2, "--out", folder / "out", "--json")
    return SimpleNamespace(words=words, out=folder / "out", result=result)


@pytest.fixture
def copy(compared, tmp_path):
    """The comparison's folder without its report, for a test to change."""
    shutil.copytree(compared.out / "records", tmp_path / "copy" / "records")
    shutil.copy(compared.out / "versus.json", tmp_path / "copy")
    return tmp_path / "copy"
