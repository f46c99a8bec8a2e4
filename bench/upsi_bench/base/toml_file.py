"""Reads a TOML file as editors and shells on any system save it."""

import re
import tomllib
import unicodedata
from pathlib import Path
from typing import Any

from upsi_bench.base.text_file import read_text

MAX_BYTES = 1 << 20


def read_toml(path: Path) -> dict[str, Any]:
    """Raises OSError, or ValueError with the cause."""
    text = read_text(path, MAX_BYTES)
    try:
        return tomllib.loads(text)
    except tomllib.TOMLDecodeError as error:
        raise ValueError(_explain(str(error), text)) from None
    except RecursionError:
        raise ValueError("it is nested too deeply") from None


def _explain(message: str, text: str) -> str:
    """Names a character that may look like ASCII, such as a no-break space or a quotation mark from a web page."""
    if place := re.search(r"at line (\d+), column (\d+)\)$", message):
        found = text.split("\n")[int(place[1]) - 1][int(place[2]) - 1 :][:1]
        if not found.isascii():
            return f"{message}: found the character {unicodedata.name(found, ascii(found))}; use ASCII there"
    return message
