"""What the tests of external parties share."""

import platform
import shutil
import subprocess
from pathlib import Path

import pytest

from support.paths import CHECKOUT

EXAMPLE = CHECKOUT / "examples" / "external"
SMALL = ("in-the-clear", "--server-size=1000", "--client-size=10")
# 32 hex digits and a newline for each item.
SET_BYTES = 33_000


def built_example(folder: Path, architecture: str = platform.machine(), fault: str = "") -> str:
    """The option for a copy of the example with one binary. `fault` is C that runs before each answer."""
    if not shutil.which(f"{architecture}-linux-gnu-gcc"):
        pytest.skip(f"{architecture}-linux-gnu-gcc is not installed")
    party = Path(shutil.copytree(EXAMPLE, folder / "party", ignore=shutil.ignore_patterns("build")))
    if fault:
        source = (party / "party.c").read_text().replace("    const char* command", f"{fault}; const char* command")
        (party / "party.c").write_text(f"#include <unistd.h>\n{source}")
    subprocess.run(["make", "--silent", "-C", party, f"build/party-{architecture}"], check=True)
    return f"--plugin={party}"


def be_impatient(folder: Path) -> None:
    manifest = folder / "party" / "party.toml"
    manifest.write_text(f"timeout_seconds = 3\ntimeout_seconds_per_item = 0\n{manifest.read_text()}")
