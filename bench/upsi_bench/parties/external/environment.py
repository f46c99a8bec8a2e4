"""A Python environment of an external party's own, made at its first use and kept in the user's cache."""

import hashlib
import json
import os
import platform
import re
import shutil
import signal
import subprocess
import sys
from collections.abc import Iterator, Sequence
from importlib import metadata
from pathlib import Path

from filelock import FileLock

from upsi_bench.base.terminal import say
from upsi_bench.parties.external.manifest import Python
from upsi_devices.machine import read_here
from upsi_devices.pipe import Message

_STEP_SECONDS = 1800
_OWN_VERSION = "{}.{}".format(*sys.version_info)
_SAY_VERSION = "import sys; print('%d.%d.%d' % sys.version_info[:3])"


class _StepFailed(Exception):
    pass


class Environment:
    def __init__(self, name: str, wanted: Python) -> None:
        self._name, self._requirements = name, wanted.requirements
        self._check, self._check_hint = wanted.check, wanted.check_hint
        self._versions = wanted.versions or [_OWN_VERSION]
        cache = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache").absolute()
        # A check holds for one kind of CPU, and the nodes of a cluster share the cache.
        checked = [self._check, _cpu_features()] if self._check else []
        identity = json.dumps([self._versions, self._requirements, platform.machine(), *checked])
        self.folder = cache / "upsi" / f"{name}-{hashlib.sha256(identity.encode()).hexdigest()[:12]}"
        self.python = self.folder / "bin" / "python"
        # Written last, so that an interrupted installation does not count.
        self._receipt = self.folder / "upsi-installed.json"
        self._failure: str | None = None

    @property
    def is_made(self) -> bool:
        return os.access(self._receipt, os.R_OK) and os.access(self.python, os.X_OK)

    def installed(self) -> Message:
        """A record's `packages` and `packages_sha256`."""
        return dict(json.loads(self._receipt.read_bytes()))

    def make(self) -> str | None:
        """Why it cannot be made, or None once it is there. A run tries once, and any number of runs may at a time."""
        if not (self.is_made or self._failure):
            try:
                self.folder.parent.mkdir(parents=True, exist_ok=True)
                with FileLock(f"{self.folder}.lock"):
                    if not self.is_made:
                        self._install()
            except _StepFailed as error:
                # It goes into records, and a package index's address may hold a password.
                self._failure = re.sub(r"(\w+://|(?<!\w)/[\w.-]+/)[^\s)]+", "...", str(error))
            except OSError as error:
                self._failure = f"the cache folder cannot be written ({error.strerror}); set XDG_CACHE_HOME"
        return self._failure and f"the Python environment of {self._name} cannot be made: {self._failure}"

    def _install(self) -> None:
        say(f"Making the environment of {self._name} in {self.folder}: {' '.join(self._requirements)}")
        try:
            self._create()
            if self._requirements:
                # Wheels alone and nothing beyond the pins: no build script runs, and no version floats.
                options = ["--quiet", "--disable-pip-version-check", "--no-input", "--no-deps", "--only-binary=:all:"]
                _run("pip", [str(self.python), "-I", "-m", "pip", "install", *options, *self._requirements])
            self._try_out()
            partial = self._receipt.with_suffix(".partial")
            partial.write_text(json.dumps(self._describe()))
            partial.replace(self._receipt)
        except BaseException:
            shutil.rmtree(self.folder, ignore_errors=True)
            raise

    def _create(self) -> None:
        failures = []
        for tool, command in self._ways():
            shutil.rmtree(self.folder, ignore_errors=True)
            try:
                _run(tool, command)
            except _StepFailed as error:
                failures.append(str(error))
            else:
                return
        remedy = f"it needs Python {' or '.join(self._versions)}: install python{self._versions[0]}, uv or micromamba"
        raise _StepFailed(remedy + "".join(f" ({failure})" for failure in failures))

    def _ways(self) -> Iterator[tuple[str, list[str]]]:
        """Each tool that is installed, with its command. Those that download nothing come first."""
        folder, best = str(self.folder), self._versions[0]
        ways = [[sys.executable, "-m", "venv", folder]] if _OWN_VERSION in self._versions else []
        ways += [[f"python{version}", "-m", "venv", folder] for version in self._versions]
        ways.append(["uv", "venv", "--quiet", "--seed", "--no-project", "--python", best, folder])
        ways.append(["micromamba", "create", "-q", "-y", "-p", folder, "-c", "conda-forge", f"python={best}", "pip"])
        return ((Path(way[0]).name, way) for way in ways if shutil.which(way[0]))

    def _try_out(self) -> None:
        try:
            _run("its check", [str(self.python), "-I", "-c", self._check])
        except _StepFailed as error:
            raise _StepFailed(". ".join(filter(None, [str(error), self._check_hint]))) from error

    def _describe(self) -> Message:
        packages = {"python": _run("python", [str(self.python), "-I", "-c", _SAY_VERSION]).strip()}
        digest, places = hashlib.sha256(), [str(path) for path in self.folder.glob("lib/python*/site-packages")]
        for requirement in sorted(self._requirements):
            name = requirement.partition("==")[0]
            found = next(iter(metadata.distributions(name=name, path=places)), None)
            if not found:
                raise _StepFailed(f"pip did not put {name} into it; is pip set to install elsewhere?")
            packages[name] = found.version
            # Without what pip writes itself, which differs from one folder to the next.
            for file in sorted(found.files or ()):
                if file.hash and file.parts[0] != ".." and not file.parts[0].endswith(".dist-info"):
                    digest.update(f"{file} {file.hash.value}\n".encode())
        return {"packages": packages, "packages_sha256": digest.hexdigest()}


def _cpu_features() -> list[str]:
    return re.findall(r"^(?:flags|Features)\s*:(.*)", read_here("/proc/cpuinfo"), re.MULTILINE)[:1]


def _run(tool: str, command: Sequence[str]) -> str:
    try:
        done = subprocess.run(
            command, stdin=subprocess.DEVNULL, capture_output=True, text=True, errors="replace", timeout=_STEP_SECONDS
        )
    except (OSError, subprocess.TimeoutExpired) as error:
        raise _StepFailed(f"{tool} did not start, or did not end within {_STEP_SECONDS} s") from error
    if done.returncode < 0:
        raise _StepFailed(f"{tool} died of signal {-done.returncode} ({signal.strsignal(-done.returncode)})")
    if done.returncode:
        lines = (done.stderr.strip() or done.stdout.strip()).splitlines() or [f"code {done.returncode}"]
        cause = next((line for line in reversed(lines) if "error" in line.lower()), lines[0])
        raise _StepFailed(f"{tool} failed: {cause.strip()[:200]}")
    return done.stdout
