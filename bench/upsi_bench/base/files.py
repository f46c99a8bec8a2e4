"""Writes files so that a reader sees a whole file or none, whenever the writer is killed."""

import os
import re
from contextlib import suppress
from pathlib import Path

from upsi_bench.base.errors import WriteError

# A file that write_atomically has not finished.
PARTIAL_NAME = re.compile(r"\..+\.(json|html|csv|md|tex|pdf|xml|sha256)\.\d+\.partial")


def write_atomically(path: Path, data: bytes, mode: int = 0o666) -> None:
    """Replaces `path` by `data`, making its folder if need be. The umask applies to `mode`."""
    partial = path.with_name(f".{path.name}.{os.getpid()}.partial")
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        with open(partial, "wb", opener=lambda name, flags: os.open(name, flags, mode)) as file:
            file.write(data)
            file.flush()
            os.fsync(file.fileno())
        partial.replace(path)
    except OSError as error:
        raise WriteError(path, error) from error
    finally:
        with suppress(OSError):
            partial.unlink()
