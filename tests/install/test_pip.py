"""Installs upsi with pip into a fresh environment, and uses it far from any checkout."""

import json
import os
import shutil
import subprocess
import sys

import pytest


@pytest.mark.parametrize("source", ["wheel", "git"])
def test_an_installed_upsi_reproduces_builds_a_plugin_and_runs_on_arm64(clone, tmp_path, source):
    home = tmp_path / "my home"
    home.mkdir()
    environment = {key: value for key, value in os.environ.items() if key not in ("PYTHONPATH", "VIRTUAL_ENV")}
    environment |= {"XDG_CACHE_HOME": str(home / "cache"), "UPSI_LEASE_DIR": str(home / "leases")}

    def run(*command):
        return subprocess.run(command, cwd=home, env=environment, stdout=subprocess.PIPE, check=True).stdout

    run(sys.executable, "-m", "venv", "venv")
    pip, upsi = home / "venv/bin/pip", home / "venv/bin/upsi"
    if source == "wheel":
        run(pip, "wheel", "--no-deps", "--wheel-dir=dist", clone)
        run(pip, "install", *(home / "dist").glob("*.whl"))
    else:
        run(pip, "install", f"git+{clone.as_uri()}")
    shutil.rmtree(clone)

    cases = json.loads(run(upsi, "reproduce", "--scale=smoke", "--accept-link", "--json"))["cases"]
    assert cases["measured"] > 100
    assert cases["failed"] == 0
    assert "Table 4" in (home / "results/smoke/report.html").read_text(encoding="utf-8")

    small = ("--server-size=100", "--client-size=10", "--json")
    run(upsi, "oprf", "new", "my-oprf", "my plugin")
    assert json.loads(run(upsi, "run", "my-oprf", "--plugin", "my plugin", *small))["matches"] == [5]

    emulated = json.loads(run(upsi, "run", "gc-lowmc", "--client=qemu", *small))
    assert (emulated["matches"], emulated["client"]["code_path"]) == ([5], "neon")
