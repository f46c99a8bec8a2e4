"""Private temporary files without a name, so that not even `kill -9` leaves them behind."""

import os
import tempfile
from pathlib import Path
from typing import IO

from upsi_bench.base.errors import WriteError


def scratch_file() -> IO[bytes]:
    # Without a buffer, a full disk shows in `append` and not when the file is closed.
    return tempfile.TemporaryFile(buffering=0)


def append(file: IO[bytes], data: bytes) -> None:
    rest = memoryview(data)
    try:
        while rest:
            rest = rest[file.write(rest) :]
    except OSError as error:
        raise WriteError(f"a copy of a set in {tempfile.gettempdir()} (TMPDIR names another folder)", error) from error


def path_of(file: IO[bytes]) -> Path:
    """The path under which other processes of this user can read the file while it is open."""
    return Path(f"/proc/{os.getpid()}/fd/{file.fileno()}")
