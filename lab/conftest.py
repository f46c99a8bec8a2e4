"""Fixtures of the lab and installation tests. One that lacks a tool or a privilege is skipped, with the reason."""

import os
import shutil
import subprocess
from collections.abc import Iterator
from pathlib import Path

import pytest
from debian_tree import INSTALLED, OFFERED, DebianTree, cached_tree, debian_sources, own_release

CHECKOUT = Path(__file__).parents[1]


@pytest.fixture(scope="session", autouse=True)
def no_real_phones() -> Iterator[None]:
    """Keeps `upsi reproduce` away from this machine's adb server. The stand-ins' hub undoes it for its commands."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("UPSI_FIND_PHONES", "0")
        yield


@pytest.fixture(scope="session")
def trees_folder() -> Path:
    """Where Debian trees are kept between runs."""
    if os.geteuid() != 0:
        pytest.skip("making a Debian tree needs root")
    for program in ("mmdebstrap", "apt-ftparchive", "ip", "ssh", "unshare"):
        if not shutil.which(program):
            pytest.skip(f"{program} is not installed")
    if subprocess.run(["unshare", "--user", "--net", "--mount", "true"]).returncode:
        pytest.skip("this machine does not allow new namespaces")
    release = own_release()
    if not release or not debian_sources(release):
        pytest.skip("this machine has no Debian apt source to make a tree from")
    return CHECKOUT / "build/debian"


@pytest.fixture(scope="session")
def debian_tree(trees_folder: Path) -> DebianTree:
    """A lab host with this machine's release."""
    return cached_tree(trees_folder / "host", str(own_release()), INSTALLED, OFFERED)
