"""The README's first two commands, by a user with sudo in a bare Debian container."""

import re
import subprocess

# Its tools are what someone who has just cloned would have. The scale only shortens the run.
SCRIPT = """
apt-get purge -qq --auto-remove python3 iproute2 openssh-server procps
apt-get update -qq && apt-get install -qq --no-install-recommends make
useradd --create-home stranger
echo 'stranger ALL=(ALL) NOPASSWD: ALL' >/etc/sudoers.d/stranger
cp -r /clone '/home/stranger/my upsi' && chown -R stranger: /home/stranger
cd '/home/stranger/my upsi'
for command; do sudo -u stranger --preserve-env=PIP_CERT SCALE=smoke UPSI_ACCEPT_LINK=1 sh -c "$command"; done
grep -q 'Table 4' results/smoke/report.html
"""


def test_the_readmes_commands_work_for_a_stranger(base_image, clone):
    commands = re.search(r"```sh\n(.*?)\n```", (clone / "README.md").read_text(encoding="utf-8"), re.DOTALL)[1]
    assert [line.split()[:2] for line in commands.splitlines()] == [["make", "reproduce"], ["make", "test"]]
    options = ["--rm", "--init", "--network=host", f"--volume={clone}:/clone:ro"]
    container = ["docker", "run", *options, base_image, "sh", "-euc", SCRIPT, "sh", *commands.splitlines()]
    subprocess.run(container, stdin=subprocess.DEVNULL, check=True)
