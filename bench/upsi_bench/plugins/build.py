"""Links upsi-party again with plug-ins, in a cache folder. cmake/plugins is the recipe."""

import filecmp
import hashlib
import json
import os
import re
import shutil
import subprocess
from collections.abc import Iterator, Sequence
from pathlib import Path

from filelock import FileLock

from upsi_bench.base.errors import UsageError
from upsi_bench.base.terminal import say
from upsi_bench.testbed.programs import cache_home, source_folder

SOURCE_SUFFIXES = (".cc", ".cpp", ".c")
# Beside those, what a build may read. A result folder may well lie in the plug-in's.
_OTHER_INPUTS = (".h", ".hh", ".hpp", ".inc", ".rs", ".cmake", ".toml", ".txt")
_MOST_LINES = 80
_STEP = re.compile(r"^\[\d+/\d+\] .*", re.MULTILINE)
# Ninja's own lines, among them the whole command.
_NOISE = re.compile(r"FAILED: |ninja: |: && |cd .* && |.* -MD -MT |-- ")


def build_party(folders: Sequence[Path], kit: Path, architecture: str) -> Path:
    """Any number of runs may ask at once. Raises UsageError, after showing the compiler's messages."""
    for folder in folders:
        _check_folder(folder)
    for tool, package in (("cmake", "cmake"), ("ninja", "ninja-build")):
        if not shutil.which(tool):
            raise UsageError(f"building a plug-in needs {tool}: install the package {package}")
    if not (kit / "libupsi_kit.a").is_file():
        raise UsageError(f"building a plug-in needs libupsi_kit.a, which is not in {kit}: run make build")
    recipe = source_folder() / "cmake" / "plugins"
    identity = repr((list(folders), kit, recipe, (kit / "settings.cmake").read_bytes()))
    home = cache_home() / f"plugins-{architecture}-{hashlib.sha256(identity.encode()).hexdigest()[:12]}"
    home.mkdir(parents=True, exist_ok=True)
    tree, stamp, program = home / "cmake", home / "inputs.json", home / "upsi-party"
    what = f"{', '.join(folder.name for folder in folders)} for {architecture}"

    with FileLock(home / "lock"):
        inputs = {str(path): hashlib.sha256(path.read_bytes()).hexdigest() for path in _inputs(folders, kit)}
        before = json.loads(stamp.read_text()) if stamp.exists() else {}
        if inputs != before or not program.exists():
            say(f"Building {what}.")
            # Ninja goes by dates, and overlooks a file that was replaced by an older one.
            changed = [Path(path) for path, digest in inputs.items() if before.get(path, digest) != digest]
            if not before or any(path.stat().st_mtime <= stamp.stat().st_mtime for path in changed):
                shutil.rmtree(tree, ignore_errors=True)
        if inputs != before or not (tree / "build.ninja").exists():
            settings = ["-C", str(kit / "settings.cmake"), f"-DUPSI_KIT={kit}"]
            plugins = f"-DUPSI_PLUGINS={';'.join(map(str, folders))}"
            _run(["cmake", *settings, plugins, "-G", "Ninja", "-S", str(recipe), "-B", str(tree)], what)
            _replace(stamp, json.dumps(inputs).encode())
        _run(["cmake", "--build", str(tree), "--target", "upsi-party"], what)
        if not (program.exists() and filecmp.cmp(tree / "upsi-party", program, shallow=False)):
            _replace(program, (tree / "upsi-party").read_bytes(), 0o755)
    return program


def _check_folder(folder: Path) -> None:
    if re.search(r'[;"\\\n$#|]', str(folder)):
        raise UsageError(f'CMake cannot build in {folder}: its path must have none of ; " \\ $ # |')
    if not any(path.suffix in SOURCE_SUFFIXES or path.name == "CMakeLists.txt" for path in folder.iterdir()):
        raise UsageError(f"{folder} holds no plug-in: no *.cc, *.cpp, *.c, CMakeLists.txt or party.toml")


def _inputs(folders: Sequence[Path], kit: Path) -> Iterator[Path]:
    yield kit / "libupsi_kit.a"
    for folder in folders:
        for parent, children, names in os.walk(folder):
            children[:] = [name for name in children if not name.startswith(".") and name != "target"]
            paths = (Path(parent, name) for name in names)
            yield from (path for path in paths if path.suffix in SOURCE_SUFFIXES + _OTHER_INPUTS and path.is_file())


def _replace(path: Path, contents: bytes, mode: int = 0o644) -> None:
    """In one step, since another run may be reading it."""
    new = path.with_suffix(".new")
    new.write_bytes(contents)
    new.chmod(mode)
    new.replace(path)


def _run(command: list[str], what: str) -> None:
    done = subprocess.run(
        command, stdin=subprocess.DEVNULL, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True, errors="replace"
    )
    steps = (
        tuple(line for line in step.splitlines() if line and not _NOISE.match(line))
        for step in _STEP.split(done.stdout)
    )
    # A file that is compiled for each code path gives the same messages each time.
    lines = [line for step in dict.fromkeys(steps) for line in step]
    if done.returncode != 0 or (command[1] == "--build" and "warning" in done.stdout):
        for line in lines[:_MOST_LINES]:
            say(line)
        if lines[_MOST_LINES:]:
            say(f"({len(lines) - _MOST_LINES} more lines)")
    if done.returncode != 0:
        first = next((line for line in lines if re.search("error|undefined reference", line, re.IGNORECASE)), "")
        raise UsageError(f"cannot build {what}: {first.strip() or 'see above'}")
