"""`--matches`: where `upsi run` and `upsi discover` write the intersection."""

import os
import sys
import tempfile
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path

from upsi_bench.base.errors import UsageError
from upsi_bench.base.files import write_atomically


def is_standard_output(path: Path) -> bool:
    return str(path) == "-" or _is_open_as(path, 1)


def check_matches_path(path: Path, inputs: Iterable[Path], reserved: Iterable[Path]) -> None:
    """Refuses now what would fail after the run, or destroy one of its files.

    Each of `inputs` is a file, or a folder whose files are all inputs. Nothing may be added below `reserved`.
    """
    if is_standard_output(path):
        return
    target = path.resolve()
    if (path.exists() and not path.is_file()) or _is_open_as(path, 2):
        problem = "it is not a regular file"
    elif path.exists() and any(_is_or_holds(each, path) for each in inputs if each.exists()):
        problem = "it is one of the input files"
    elif kept := next((each for each in reserved if target.is_relative_to(each.resolve())), None):
        problem = f"upsi keeps its own data in {kept}"
    elif not target.parent.is_dir():
        problem = "its folder does not exist"
    else:
        try:
            tempfile.TemporaryFile(dir=target.parent).close()
        except OSError as error:
            problem = str(error.strerror)
        else:
            return
    raise UsageError(f"cannot write the matches to {path}: {problem}")


def write_matches(path: Path, lines: bytes) -> None:
    if is_standard_output(path):
        sys.stdout.buffer.write(lines)
        sys.stdout.buffer.flush()
    else:
        write_atomically(path.resolve(), lines, mode=0o600)


def _is_or_holds(source: Path, path: Path) -> bool:
    return path.samefile(source) or path.resolve().is_relative_to(source.resolve())


def _is_open_as(path: Path, descriptor: int) -> bool:
    with suppress(OSError):
        return os.path.samestat(path.stat(), os.fstat(descriptor))
    return False
