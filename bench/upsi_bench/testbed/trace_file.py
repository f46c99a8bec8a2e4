"""Reads a Mahimahi trace from a user's file."""

from pathlib import Path

from upsi_bench.base.text_file import read_text
from upsi_netem.trace import Trace, parse_trace

MAX_BYTES = 32 << 20


def read_trace(path: Path) -> Trace:
    """Raises ValueError, which names the file and the line."""
    try:
        return parse_trace(path.name, read_text(path, MAX_BYTES))
    except OSError as error:
        raise ValueError(f"cannot read the trace {path}: {error.strerror}") from error
    except ValueError as error:
        raise ValueError(f"{path}, {error}") from None
