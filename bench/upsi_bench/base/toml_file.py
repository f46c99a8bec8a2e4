"""Reads a TOML file as editors and shells on any system save it."""

import tomllib
from pathlib import Path
from typing import Any

from upsi_bench.base.text_file import read_text

MAX_BYTES = 1 << 20


def read_toml(path: Path) -> dict[str, Any]:
    """Raises OSError, or ValueError with the cause."""
    try:
        return tomllib.loads(read_text(path, MAX_BYTES))
    except RecursionError:
        raise ValueError("it is nested too deeply") from None
