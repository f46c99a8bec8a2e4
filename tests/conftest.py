import gc
import shutil
import subprocess

import pytest
from matplotlib.figure import Figure

from support.command import Upsi
from support.harness import measure, plain_testbed
from upsi_bench.model.case import Case


def pytest_configure():
    gc.set_threshold(100_000)  # As in the `upsi` command.


def pytest_collection_finish():
    gc.freeze()  # Or each search for cycles would visit every module and test.


@pytest.fixture
def upsi(tmp_path):
    return Upsi(tmp_path)


@pytest.fixture(scope="session", autouse=True)
def plain_machine(tmp_path_factory):
    """Tests need neither Docker nor root nor an idle machine, and keep out of a real run's leases."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("UPSI_SERVER", "local")
        patch.setenv("UPSI_FIND_PHONES", "0")
        patch.setenv("UPSI_SHAPER", "stream")
        patch.setenv("UPSI_ACCEPT_LINK", "1")
        patch.setenv("OPENBLAS_NUM_THREADS", "1")  # Its other threads spin in every process that imports NumPy.
        patch.setenv("UPSI_LEASE_DIR", str(tmp_path_factory.mktemp("leases")))
        if shutil.which("ccache"):  # Tests that give upsi an empty XDG_CACHE_HOME would move ccache's folder too.
            patch.setenv("CCACHE_DIR", subprocess.check_output(["ccache", "-k", "cache_dir"], text=True).strip())
        yield


@pytest.fixture
def empty_figure_files(monkeypatch):
    """For tests that write reports in this process and open no figure.

    upsi still builds each figure. Only matplotlib's layout and rendering are left out, which take most of the time.
    """
    monkeypatch.setattr(Figure, "savefig", lambda _, file, **__: file.write(b"<svg></svg>"))


@pytest.fixture
def testbed():
    with plain_testbed() as testbed:
        yield testbed


@pytest.fixture(scope="session")
def real_record():
    with plain_testbed() as testbed:
        return measure(testbed, Case(protocol="naive-hash", server_size=64, client_size=8))


@pytest.fixture
def timed(real_record):
    """Makes a real record into one with a sample for each of these total times."""

    def make(seconds, **changes):
        record = real_record.model_copy(update=changes, deep=True)
        record.total.seconds = list(seconds)
        for phase in record.phases.values():
            phase.seconds = [1e-4] * len(seconds)
            for key in ("to_client", "to_server", "between_servers", "rounds"):
                setattr(phase, key, getattr(phase, key) * len(seconds))
        return record

    return make
