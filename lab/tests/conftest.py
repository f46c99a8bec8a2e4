"""Fixtures of the lab tests."""

from collections.abc import Iterator

import pytest
from debian_tree import DebianTree
from ssh_host import SshHost, start_host


@pytest.fixture(scope="session")
def lab_host(debian_tree: DebianTree) -> Iterator[SshHost]:
    """Shared by all tests. One that changes the system starts its own with `start_host`."""
    with start_host(debian_tree.tarball) as host:
        yield host
