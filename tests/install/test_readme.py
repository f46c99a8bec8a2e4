"""The README's first two commands, by a user with sudo in a bare container of each supported Debian release."""

import re
import subprocess

import pytest

from support.paths import CHECKOUT

LOGS = CHECKOUT / "build"
# The scale only shortens the run. PYTHONWARNINGS also shows the warnings that Python hides by default.
SCRIPT = """
useradd --create-home stranger
echo 'stranger ALL=(ALL) NOPASSWD: ALL' >/etc/sudoers.d/stranger
cp -r /clone '/home/stranger/my upsi' && chown -R stranger: /home/stranger
cd '/home/stranger/my upsi'
for command; do
  sudo -u stranger --preserve-env=PIP_CERT SCALE=smoke UPSI_ACCEPT_LINK=1 PYTHONWARNINGS=default sh -c "$command"
done
grep -q 'Table 4' results/smoke/report.html
echo "GCC $(c++ -dumpversion), $(.venv/bin/python --version)"
"""
# The forms of the compiler, the linker and make; of CMake; of Python; of pip; and of pytest.
WARNING = re.compile(r": warning: |CMake .*Warning|\wWarning: |WARNING: |warnings summary")
# These are not about upsi. The first three warn about the bare system. The last is from Debian 12's pip, when the index
# lists an old release of a dependency with a malformed Python version.
OF_OTHERS = re.compile(r"^(dpkg|invoke-rc\.d|update-alternatives)|/pip/_vendor/.*Creating a LegacyVersion")


@pytest.mark.parametrize(
    ("release", "tools"),
    [
        pytest.param("bookworm", "GCC 12, Python 3.11.", id="debian12"),
        pytest.param("trixie", "GCC 14, Python 3.13.", id="debian13"),
    ],
)
def test_the_readmes_commands_work_without_warnings(release, tools, base_image, clone):
    commands = re.search(r"```sh\n(.*?)\n```", (clone / "README.md").read_text(encoding="utf-8"), re.DOTALL)[1]
    assert [line.split()[:2] for line in commands.splitlines()] == [["make", "reproduce"], ["make", "test"]]
    options = ["--rm", "--init", "--network=host", f"--volume={clone}:/clone:ro"]
    container = ["docker", "run", *options, base_image, "sh", "-euc", SCRIPT, "sh", *commands.splitlines()]

    log = LOGS / f"readme-{release}.log"
    with log.open("wb") as file:
        done = subprocess.run(container, stdin=subprocess.DEVNULL, stdout=file, stderr=subprocess.STDOUT)
    output = log.read_text(encoding="utf-8", errors="replace")

    assert done.returncode == 0, f"{log} ends with:\n{output[-5000:]}"
    assert tools in output
    warnings = [line for line in output.splitlines() if WARNING.search(line) and not OF_OTHERS.search(line)]
    assert warnings == [], f"see {log}"
