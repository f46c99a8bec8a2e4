"""Fixtures of the lab tests. One that lacks a tool or a privilege is skipped, with the reason."""

from collections.abc import Iterator

import pytest

from support.debian_tree import INSTALLED, OFFERED, DebianTree, cached_tree, own_release, trees_folder
from support.ssh_host import SshHost, start_host


@pytest.fixture(scope="session", autouse=True)
def plain_machine() -> Iterator[None]:
    """These tests use the real defaults, and this only keeps `upsi reproduce` away from this machine's adb server.

    The stand-ins' hub undoes it for its commands.
    """
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("UPSI_FIND_PHONES", "0")
        yield


@pytest.fixture(scope="session")
def debian_tree() -> DebianTree:
    """A lab host with this machine's release."""
    return cached_tree(trees_folder() / "host", str(own_release()), INSTALLED, OFFERED)


@pytest.fixture(scope="session")
def lab_host(debian_tree: DebianTree) -> Iterator[SshHost]:
    """Shared by all tests. One that changes the system starts its own with `start_host`."""
    with start_host(debian_tree.tarball) as host:
        yield host
