"""The history: a folder with one JSON file for each night and each acceptance.

No file is ever changed, each has a name of its own, and it appears whole or not at all. So writers need no lock, a
crash damages nothing, and two copies merge by copying.
"""

import secrets
from collections.abc import Sequence
from datetime import UTC, datetime
from pathlib import Path
from typing import Literal

import pandas as pd
from pydantic import AwareDatetime, BaseModel, ConfigDict, Field, PositiveFloat, ValidationError

from upsi_bench.base.errors import UsageError
from upsi_bench.base.files import write_atomically
from upsi_bench.base.terminal import say


class HistoryRow(BaseModel):
    """One measured time of one case, for the head commit."""

    model_config = ConfigDict(allow_inf_nan=False)

    case: str
    measure: str
    machine: str
    seconds: PositiveFloat
    samples: int
    # These describe the whole case. A ratio stands only in the row of the measure that it compares.
    bytes: int
    rounds: int
    verdict: str
    ratio: float | None = None
    pinned_ratio: float | None = None


class HistoryEntry(BaseModel):
    model_config = ConfigDict(serialize_by_alias=True)

    schema_version: Literal[1] = Field(default=1, alias="schema")
    kind: Literal["night", "accept"]
    created: AwareDatetime = Field(default_factory=lambda: datetime.now(UTC))
    commit: str
    # What a night covered. Only nights of one scope move each other's baselines.
    scope: str = ""
    passed: bool = True
    # A night's result in a line, or why a change was accepted.
    note: str = ""
    rows: list[HistoryRow] = []


def append(folder: Path, entry: HistoryEntry) -> None:
    name = f"{entry.created:%Y}/{entry.created:%Y%m%dT%H%M%S}-{secrets.token_hex(4)}.json"
    write_atomically(folder / name, entry.model_dump_json().encode() + b"\n")


def read_entries(folder: Path) -> list[HistoryEntry]:
    """The oldest first. A damaged file is named and left out."""
    entries = []
    for path in folder.glob("*/*.json"):
        try:
            entries.append(HistoryEntry.model_validate_json(path.read_bytes()))
        except ValidationError as error:
            first = error.errors()[0]
            say(f"Left out {path}: {' '.join([*map(str, first['loc']), first['msg']])}")
    return sorted(entries, key=lambda entry: entry.created)


def baselines(entries: Sequence[HistoryEntry], scope: str) -> tuple[str | None, str | None]:
    """The last commit that passed, and the pinned one: the first that passed, or the last that was accepted."""
    base = pinned = None
    for entry in entries:
        if entry.kind == "accept":
            base = pinned = entry.commit
        elif entry.passed and entry.scope == scope:
            base, pinned = entry.commit, pinned or entry.commit
    return base, pinned


def to_frame(entries: Sequence[HistoryEntry]) -> pd.DataFrame:
    rows = [(entry.created, entry.commit, *vars(row).values()) for entry in entries for row in entry.rows]
    return pd.DataFrame(rows, columns=["created", "commit", *HistoryRow.model_fields])


def load_history(folder: str | Path) -> pd.DataFrame:
    """One row for each night, case and measure, the oldest first: `created`, `commit`, and HistoryRow's fields."""
    if not Path(folder).is_dir():
        raise UsageError(f"{folder} is not a folder")
    return to_frame(read_entries(Path(folder)))
