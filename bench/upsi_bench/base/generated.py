"""Files that upsi generates and later replaces, such as a report, in a folder that may also hold a user's files.

A list in the format of `sha256sum` says what upsi wrote. A file that is not on it, or was changed since, is the user's.
"""

import hashlib
import re
from collections.abc import Callable, Iterable, Mapping
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from upsi_bench.base.errors import UsageError
from upsi_bench.base.files import write_atomically

_LINE = re.compile(r"^([0-9a-f]{64})  ((?:\w+/)?\w[\w.-]*)$", re.MULTILINE)


@dataclass(frozen=True)
class GeneratedFiles:
    list_name: str
    # The names of the files in a folder of format 1, which has no list.
    names_without_list: Callable[[Path], Iterable[str]]

    def own(self, folder: Path) -> list[Path]:
        """The files that upsi wrote and nobody has changed, and their list."""
        paths = [folder / name for name in self._unchanged(folder)]
        return [*paths, folder / self.list_name] if (folder / self.list_name).is_file() else paths

    def check(self, folder: Path, names: Iterable[str] = ()) -> None:
        """Raises UsageError if writing `names`, or the listed files again, would replace a file of the user's."""
        listed = {name for _, name in self._listed(folder)}
        self._refuse_foreign(folder, listed | set(names))

    def replace(self, folder: Path, files: Mapping[str, bytes]) -> None:
        """Writes `files`, and removes those of the last time that are not among them."""
        self._refuse_foreign(folder, files)
        old, new = self._unchanged(folder), {name: _digest(data) for name, data in files.items()}
        # Both versions are listed meanwhile, so that an interruption leaves no file unclaimed.
        self._save(folder, [*old.items(), *new.items()])
        for name, data in files.items():
            write_atomically(folder / name, data)
        for name in old.keys() - new.keys():
            (folder / name).unlink()
        self._save(folder, new.items())

    def _refuse_foreign(self, folder: Path, names: Iterable[str]) -> None:
        for name in sorted(set(names) - self._unchanged(folder).keys()):
            if (path := folder / name).exists() or path.is_symlink():
                raise UsageError(
                    f"{path} is not as upsi wrote it, so upsi will not replace it: move it, or choose another --out"
                )

    def _listed(self, folder: Path) -> list[tuple[str, str]]:
        try:
            return _LINE.findall((folder / self.list_name).read_text(errors="replace", encoding="utf-8"))
        except (FileNotFoundError, NotADirectoryError):
            return [(digest, name) for name in self.names_without_list(folder) if (digest := _digest_of(folder / name))]

    def _unchanged(self, folder: Path) -> dict[str, str]:
        return {name: digest for digest, name in self._listed(folder) if _digest_of(folder / name) == digest}

    def _save(self, folder: Path, digests: Iterable[tuple[str, str]]) -> None:
        lines = sorted({f"{digest}  {name}\n" for name, digest in digests}, key=lambda line: line[66:])
        write_atomically(folder / self.list_name, "".join(lines).encode())


def page_by_upsi(path: Path) -> str:
    """The text of an HTML page that upsi wrote, and nothing for any other file."""
    with suppress(OSError):
        if "\n<title>upsi: " in (text := path.read_text(encoding="utf-8", errors="replace"))[:1000]:
            return text
    return ""


def _report_names(folder: Path) -> list[str]:
    """The page has an anchor for each table and figure."""
    if not (page := page_by_upsi(folder / "report.html")):
        return []
    anchors = re.findall(r'<section id="(\w+-[\w.-]+|claims|runs)"', page)
    names = ["report.html", "cells.csv"]
    if any(anchor.startswith("versus-") for anchor in anchors):
        names += ["report.md", "report.tex", "tables/versus-setup.md", "tables/versus-setup.tex"]
    else:
        names += ["tables/setup.md", "tables/setup.tex"]
    forms = ("tables/{}.md", "tables/{}.tex", "figures/{}.pdf", "figures/{}-phases.pdf")
    return names + [form.format(anchor) for anchor in anchors for form in forms]


def _summary_names(folder: Path) -> list[str]:
    with suppress(OSError):
        if b'<testcase classname="upsi"' in (folder / "junit.xml").read_bytes():
            return ["junit.xml", "summary.md"]
    return []


def _digest(data: bytes) -> str:
    return hashlib.sha256(data).hexdigest()


def _digest_of(path: Path) -> str | None:
    return _digest(path.read_bytes()) if path.is_file() and not path.is_symlink() else None


REPORT = GeneratedFiles(".report.sha256", _report_names)
# Of `nightly` and `compare`.
SUMMARY = GeneratedFiles(".summary.sha256", _summary_names)
