"""The file of the clients that a server admits."""

import re
from itertools import chain
from pathlib import Path

from upsi_bench.base.errors import UsageError
from upsi_bench.base.text_file import read_lines


def read_client_names(path: Path) -> list[str]:
    """One name a line. What follows a # is a comment."""
    names = []
    for number, line in enumerate(chain.from_iterable(read_lines(path)), 1):
        if not (name := line.partition("#")[0].strip().lower()):
            continue
        if not re.fullmatch("[0-9a-f]{32}", name):
            raise UsageError(f"{path}, line {number}: a client's name is 32 hexadecimal digits")
        names.append(name)
    return names
