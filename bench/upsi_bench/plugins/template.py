"""Writes a small working OPRF for its user to change."""

import re
from collections.abc import Collection
from pathlib import Path

from upsi_bench.base.errors import UsageError

LANGUAGES = ("cpp", "rust")
_TEMPLATES = Path(__file__).with_name("templates")


def write_template(name: str, folder: Path, language: str, taken: Collection[str]) -> list[Path]:
    """The files that it wrote. It overwrites none."""
    if not re.fullmatch("[a-z][a-z0-9]*([-_][a-z0-9]+)*", name) or len(name) > 40:
        raise UsageError(f"an OPRF's name is a letter and up to 39 of a-z, 0-9 and single - or _, not {name!r}")
    if name in taken:
        raise UsageError(f"there is a protocol {name} already: choose another name")
    if folder.exists() and not folder.is_dir():
        raise UsageError(f"{folder} is not a folder")
    root, symbol = _TEMPLATES / language, name.replace("-", "_")
    texts = {
        folder / str(path.relative_to(root)).replace("my_oprf", symbol): path.read_text(encoding="utf-8")
        for path in sorted(root.rglob("*"))
        if path.is_file()
    }
    if there := [path for path in texts if path.exists()]:
        raise UsageError(f"{there[0]} exists already, and stays as it is: choose another folder")
    for path, text in texts.items():
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(re.sub("my[-_]oprf", lambda found: name if "-" in found[0] else symbol, text), encoding="utf-8")
    return list(texts)
