"""Reads a TOML file as editors and shells on any system save it."""

import codecs
import tomllib
from pathlib import Path
from typing import Any

MAX_BYTES = 1 << 20


def read_toml(path: Path) -> dict[str, Any]:
    """Raises OSError, or ValueError with the cause."""
    with path.open("rb") as file:
        data = file.read(MAX_BYTES + 1)
    if len(data) > MAX_BYTES:
        raise ValueError(f"the file is larger than {MAX_BYTES >> 20} MiB")
    # Windows PowerShell writes UTF-16, and Notepad may put a mark before UTF-8.
    is_wide = data.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE))
    try:
        return tomllib.loads(data.decode("utf-16" if is_wide else "utf-8-sig"))
    except UnicodeDecodeError as error:
        line = data.count(b"\n", 0, error.start) + 1
        raise ValueError(f"line {line} is not UTF-8; save the file as UTF-8") from None
    except RecursionError:
        raise ValueError("it is nested too deeply") from None
