"""The papers' own figures. They are shown beside ours, and never feed one."""

import csv
import functools
import io
import itertools
import re
import unicodedata
from collections.abc import Sequence
from decimal import Decimal
from pathlib import Path

from pydantic import BaseModel, ConfigDict, ValidationError

from upsi_bench.base.errors import UsageError
from upsi_bench.base.models import as_size, first_problem, require_known
from upsi_bench.base.text_file import read_text
from upsi_bench.tables.spec import FIGURE, Spec

PAPERS_DIR = Path(__file__).with_name("papers")
FILE_NAME = "published.csv"
_MAX_BYTES = 4 << 20
_SCIENTIFIC = re.compile(r"[0-9]+(\.[0-9]+)?[eE][-+]?[0-9]{1,2}")


class Entry(BaseModel):
    """A row of published.csv, as text: it names a cell. A cell of a sweep has one with no value and no origin."""

    model_config = ConfigDict(frozen=True)

    table: str
    row: str
    server_size: str = ""
    client_size: str = ""
    link: str = ""
    threads: str = ""
    params: str = ""
    phase: str = ""
    metric: str
    value: str = ""
    unit: str
    origin: str = ""

    def summary(self) -> str:
        sizes = " × ".join(filter(None, [self.server_size, self.client_size]))
        return " ".join(filter(None, [self.table, repr(self.row), sizes, self.link, self.phase, self.metric]))

    def describes(self, spec: Spec) -> bool:
        """What the paper leaves blank fits any cell. Threads and parameters count only where the cell gives them."""
        blank_or_equal = (
            (self.server_size, spec.server_size),
            (self.client_size, spec.client_size),
            (self.link, spec.link),
        )
        return (
            (self.row, self.phase, self.metric) == (_as_typed(spec.row), spec.phase, spec.metric)
            and all(given in ("", str(asked)) for given, asked in blank_or_equal)
            and (spec.threads is None or self.threads in ("", spec.threads))
            and (not spec.params or set(spec.params.split(";")) <= set(self.params.split(";")))
        )


@functools.cache
def _as_typed(text: str) -> str:
    """The same for texts that look the same, whichever spaces and accents an editor has chosen."""
    return " ".join(unicodedata.normalize("NFC", text).split())


@functools.cache
def published() -> tuple[Entry, ...]:
    """Of upsi's own papers."""
    return read_published(PAPERS_DIR / FILE_NAME)


def read_published(path: Path, paper: str = "") -> tuple[Entry, ...]:
    """The figures in a file, or none if there is no file. A user's file names only the table of its `paper`: "t1"."""
    if not path.exists():
        return ()
    try:
        text = read_text(path, _MAX_BYTES)
    except (OSError, ValueError) as error:
        raise UsageError(f"cannot read {path}: {error}") from error
    # Spreadsheets separate with semicolons in some locales.
    separator = max(",;\t", key=text.lstrip().partition("\n")[0].count)
    reader = csv.reader(io.StringIO(text), delimiter=separator, skipinitialspace=True)
    rows = filter(any, (list(map(_as_typed, row)) for row in reader))
    try:
        columns = [name.lower().replace(" ", "_") for name in next(rows, [])]
        for name in filter(None, columns):
            if columns.count(require_known("column", name, Entry.model_fields)) > 1:
                raise ValueError(f"two columns are named {name}")
        return tuple(_entry(columns, row, paper) for row in rows)
    except ValidationError as error:
        raise UsageError(f"{path}, line {reader.line_num}: {first_problem(error)}") from None
    except (ValueError, csv.Error) as error:
        raise UsageError(f"{path}, line {reader.line_num}: {error}") from None


def _entry(columns: Sequence[str], row: Sequence[str], paper: str) -> Entry:
    pairs = list(itertools.zip_longest(columns, row, fillvalue=""))
    if any(text and not name for name, text in pairs):
        raise ValueError("it has more fields than the first line names; a figure has no comma, as in 1234.5")
    fields = {name: text for name, text in pairs if name}
    fields |= {key: str(as_size(fields[key])) for key in ("server_size", "client_size") if fields.get(key)}
    if paper and fields.get("link"):  # A table's file gives a link its full name too: hetz23-lte for lte.
        fields["link"] = Spec(link=fields["link"]).link
    entry = Entry.model_validate(fields)
    # A spreadsheet writes small and large numbers with an exponent.
    value = f"{Decimal(entry.value):f}" if _SCIENTIFIC.fullmatch(entry.value) else entry.value
    if not FIGURE.fullmatch(value):
        raise ValueError(f"{entry.value!r} is not a figure: write it like 1234.5")
    table = f"{paper}/{entry.table.rpartition('/')[2]}" if paper else entry.table
    return entry.model_copy(update={"table": table, "value": value, "origin": entry.origin or "published"})


def find(entries: Sequence[Entry], spec: Spec) -> Entry | None:
    """The entry for a cell. Raises ValueError if several fit."""
    found = [entry for entry in entries if entry.describes(spec)]
    if len(found) > 1:
        raise ValueError(f"{len(found)} published figures fit: tell them apart with threads or params")
    return found[0] if found else None
