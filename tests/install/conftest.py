import os
import shutil
import ssl
import subprocess
import uuid
from contextlib import ExitStack

import pytest

from support.debian_tree import cached_tree, trees_folder
from support.paths import CHECKOUT


@pytest.fixture(scope="session", autouse=True)
def plain_machine():
    """A stranger has none of the other tests' variables."""


@pytest.fixture
def release():
    """The release of `base_image`, unless a test has a parameter of this name."""
    return "bookworm"


@pytest.fixture
def base_image(release, tmp_path_factory):
    """A bare Debian with make and sudo. It comes from mmdebstrap, so that no registry is needed."""
    if not shutil.which("docker") or subprocess.run(["docker", "info"], capture_output=True).returncode:
        pytest.skip("no Docker engine answers")
    tarball = cached_tree(trees_folder() / f"bare-{release}", release, ["make", "mount", "passwd", "sudo"], []).tarball
    tree, base = (f"upsi-test-{name}:{uuid.uuid4().hex[:12]}" for name in ("tree", "base"))
    # It trusts the certificates that this machine does, in case its package index is a private one.
    context = tmp_path_factory.mktemp("base")
    certificates = os.environ.get("PIP_CERT") or ssl.get_default_verify_paths().cafile
    shutil.copy(certificates or "/etc/ssl/certs/ca-certificates.crt", context / "trusted.pem")
    (context / "Dockerfile").write_text(f"FROM {tree}\nCOPY trusted.pem /etc/\nENV PIP_CERT=/etc/trusted.pem\n")
    with ExitStack() as stack:
        for name in (tree, base):
            stack.callback(subprocess.run, ["docker", "rmi", "--force", name], capture_output=True)
        subprocess.run(["docker", "import", tarball, tree], check=True)
        subprocess.run(["docker", "build", "--tag", base, context], check=True)
        yield base


@pytest.fixture
def clone(tmp_path):
    """What is committed, in a folder with a space in its name."""
    subprocess.run(["git", "clone", "--quiet", CHECKOUT, tmp_path / "my upsi"], check=True)
    return tmp_path / "my upsi"
