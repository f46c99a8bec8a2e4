"""The programs of the checkout as it is, and of any commit of a repository."""

import hashlib
import os
import platform
import secrets
import shutil
import subprocess
import sys
import sysconfig
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache, cached_property, partial
from pathlib import Path
from typing import Protocol

from filelock import FileLock

from upsi_bench.base.errors import RunError, UsageError
from upsi_bench.base.terminal import say
from upsi_bench.testbed.programs import Builder, Programs, find_program

CHECKOUT = Path(__file__).resolve().parents[3]
_MICRO = {False: "build/bench/micro/upsi-micro", True: "build/arm64/cmake/bench/micro/upsi-micro"}
_KEPT_BUILDS = 40
_ERROR_LINES = 8
# A commit's own harness builds the plug-ins, since they must get that commit's headers.
_LINK_PLUGINS = """
import pathlib, shutil, sys
from upsi_bench.plugins.build import build_party
linked, kit, architecture, *folders = sys.argv[1:]
shutil.copy(build_party([pathlib.Path(each) for each in folders], pathlib.Path(kit), architecture), linked)
"""


class BuildError(RunError):
    """The sources do not compile."""


class Source(Protocol):
    @property
    def programs(self) -> Programs: ...

    def micro(self, arm64: bool) -> Path: ...


class Checkout:
    """The working tree, with its uncommitted changes."""

    programs = Programs()

    def micro(self, arm64: bool) -> Path:
        if os.environ.get("UPSI_BIN_DIR"):
            return find_program(_named("upsi-micro", arm64))
        if not (CHECKOUT / "scripts/build-micro").is_file():
            raise UsageError("the micro benchmarks are built in a checkout of upsi, and this is an installed package")
        say("Bringing upsi-micro up to date. From nothing that takes a few minutes.")
        _run(CHECKOUT, "upsi-micro", ["sh", "scripts/build-micro", *(["--arm64"] if arm64 else [])])
        return CHECKOUT / _MICRO[arm64]


class Repository:
    """Builds in a clone of its own under build/nightly, so that it never touches the working tree."""

    def __init__(self, path: Path, plugins: Sequence[Path] = ()) -> None:
        self._plugins = plugins
        # A plug-in may have changed since any earlier run.
        self._variant = f"-{secrets.token_hex(4)}" if plugins else ""
        self.path = path.absolute()
        self.path = Path(self.git("rev-parse", "--show-toplevel"))
        self._work = self.path / "build" / "nightly"

    def git(self, *arguments: str) -> str:
        done = subprocess.run(["git", "-C", self.path, *arguments], capture_output=True, text=True, errors="replace")
        if done.returncode != 0:
            raise UsageError(f"git cannot read {self.path}: {done.stderr.strip()}")
        return done.stdout.strip()

    def commit(self, name: str, remedy: str = "") -> str:
        try:
            return self.git("rev-parse", "--verify", "--end-of-options", f"{name}^{{commit}}")
        except UsageError:
            raise UsageError(f"{self.path} has no commit {name}{remedy}") from None

    def title(self, commit: str) -> str:
        return self.git("log", "-1", "--format=%h %s", commit)

    def between(self, old: str, new: str) -> list[str]:
        """The commits after `old` up to `new`, the oldest first. A merge stands for its branch."""
        return self.git("rev-list", "--first-parent", "--reverse", f"{old}..{new}").split()

    def build(self, commit: str, name: str, arm64: bool) -> Path:
        """The program "upsi-party", "upsi-link" or "upsi-micro". Raises BuildError."""
        kept = self._work / "programs" / f"{commit}-{self._toolchain}{self._variant}" / _named(name, arm64)
        self._work.mkdir(parents=True, exist_ok=True)
        with FileLock(self._work / "lock"):
            kept.parent.mkdir(parents=True, exist_ok=True)
            kept.parent.touch()
            if not kept.exists():
                say(f"Building {kept.name} of {self.title(commit)}")
                shutil.copy(self._compile(commit, name, arm64), kept.with_suffix(".partial"))
                kept.with_suffix(".partial").replace(kept)
                for stale in sorted(kept.parent.parent.iterdir(), key=lambda each: each.stat().st_mtime)[
                    :-_KEPT_BUILDS
                ]:
                    shutil.rmtree(stale)
        return kept

    def _compile(self, commit: str, name: str, arm64: bool) -> Path:
        source, what = self._work / "source", f"{name} of {commit[:12]}"
        stamp = source / "build" / "toolchain"
        if not stamp.exists() or stamp.read_text() != self._toolchain:
            shutil.rmtree(source, ignore_errors=True)
            _run(self._work, what, ["git", "clone", "--quiet", "--shared", "--no-checkout", str(self.path), "source"])
            stamp.parent.mkdir()
            stamp.write_text(self._toolchain)
        if self.git("rev-parse", "--is-shallow-repository") == "true":  # Git copies a shallow clone, sharing nothing.
            _run(source, what, ["git", "fetch", "--quiet", "--update-shallow", "origin", commit])
        _run(source, what, ["git", "checkout", "--quiet", "--force", "--detach", commit])
        if name == "upsi-micro":
            _run(source, what, ["sh", "scripts/build-micro", *(["--arm64"] if arm64 else [])])
            return source / _MICRO[arm64]
        if arm64:
            _run(source, what, ["sh", "scripts/build-arm64", "--install", "build/arm64"])
            return self._with_plugins(source, source / "build/arm64/cmake/protocols", "aarch64", what)
        if not (source / "build/build.ninja").exists():
            _run(source, what, ["cmake", "-S", ".", "-B", "build", "-G", "Ninja", "-DCMAKE_BUILD_TYPE=Release"])
        jobs = os.environ.get("JOBS") or str(len(os.sched_getaffinity(0)))
        _run(source, what, ["cmake", "--build", "build", "--parallel", jobs, "--target", name])
        if name == "upsi-link":
            return source / "build/netem/upsi-link"
        return self._with_plugins(source, source / "build/protocols", platform.machine(), what)

    def _with_plugins(self, source: Path, built: Path, architecture: str, what: str) -> Path:
        """A plug-in that the repository tracks is taken as the commit has it, so its own changes are gated too."""
        folders = []
        for folder in self._plugins:
            tracked = folder.is_relative_to(self.path) and self.git("ls-files", "--", str(folder))
            folders.append(source / folder.relative_to(self.path) if tracked else folder)
        if not (folders := [folder for folder in folders if folder.is_dir()]):
            return built / "upsi-party"
        linked = built / "upsi-party-with-plugins"
        paths = [*(source / each for each in ("bench", "devices", "netem")), sysconfig.get_path("purelib")]
        # Without -S, an editable install would put this checkout's packages first.
        python = ["env", f"PYTHONPATH={':'.join(map(str, paths))}", sys.executable, "-S", "-c", _LINK_PLUGINS]
        _run(source, what, [*python, *map(str, [linked, built / "kit", architecture, *folders])])
        return linked

    @cached_property
    def _toolchain(self) -> str:
        """A new compiler or library makes all builds stale, so that its effect is not blamed on a commit."""
        script = """${CXX:-c++} --version; pkg-config --modversion libcrypto libsodium
            env | grep -E '^(CXXFLAGS|LDFLAGS|UPSI_ARM64_.*|(LIBOTE|MIRACL.*)_ROOT)=' | sort"""
        return hashlib.sha256(subprocess.run(["sh", "-c", script], capture_output=True).stdout).hexdigest()[:8]


@dataclass(frozen=True)
class Commit:
    repository: Repository
    commit: str
    # All folders of `--plugin`. The repository builds the compiled ones into the party.
    plugins: tuple[Path, ...] = ()

    @property
    def programs(self) -> Programs:
        def builder(name: str, arm64: bool) -> Builder:
            return cache(partial(self.repository.build, self.commit, name, arm64))

        party, link, arm64 = builder("upsi-party", False), builder("upsi-link", False), builder("upsi-party", True)
        return Programs(party, link, arm64, self.plugins, self.commit)

    def micro(self, arm64: bool) -> Path:
        return self.repository.build(self.commit, "upsi-micro", arm64)


def _named(name: str, arm64: bool) -> str:
    return f"{name}-arm64" if arm64 else name


def _run(folder: Path, what: str, command: Sequence[str]) -> None:
    done = subprocess.run(
        command, cwd=folder, stdin=subprocess.DEVNULL, stdout=subprocess.PIPE, stderr=subprocess.STDOUT
    )
    if done.returncode != 0:
        lines = done.stdout.decode(errors="replace").splitlines()
        errors = [line for line in lines if "error" in line.lower()] or lines
        raise BuildError("\n".join([f"{what} did not build:", *errors[-_ERROR_LINES:]]))
