"""A comparison of `upsi versus`: its rows, sizes and links, and the tables that follow from them."""

import itertools
from pathlib import Path
from typing import Literal

from pydantic import BaseModel, Field

from upsi_bench.base.files import write_atomically
from upsi_bench.base.models import load_json
from upsi_bench.model.case import Case, Schedule, Setting
from upsi_bench.model.metrics import METRICS, UNITS
from upsi_bench.tables.manifest import VERSION, Cell, Heading, Manifest, Row, Table
from upsi_bench.tables.published import Entry

FILE_NAME = "versus.json"

# The server's and the client's.
Sizes = tuple[int, int]


class VersusRow(BaseModel):
    label: str
    protocol: str
    filter: str | None = None
    lookup: str | None = None
    ot: str | None = None
    settings: dict[str, Setting] = {}


class Versus(BaseModel):
    version: Literal[1] = 1
    # Ratios are against the first.
    rows: list[VersusRow] = Field(min_length=1)
    sizes: list[Sizes] = Field(min_length=1)
    links: list[str] = Field(min_length=1)
    server_threads: int = 1
    client_threads: int = 1
    padded: bool = False
    schedule: Schedule = "barrier"
    seed: int = 0
    own_sets: bool = False
    anonymous: bool = False

    @property
    def reference_link(self) -> str:
        """What no link changes is read from the runs on this one: the server's setup, the bytes, the model's input."""
        return "none" if "none" in self.links else self.links[0]

    def case(self, row: VersusRow, sizes: Sizes, link: str) -> Case:
        return Case(
            **row.model_dump(exclude={"label"}),
            **self.model_dump(include={"server_threads", "client_threads", "padded", "schedule", "seed", "own_sets"}),
            server_size=sizes[0],
            client_size=sizes[1],
            link=link,
            # No cache may hold what was made of a user's own items.
            times_server_setup=self.own_sets or link == self.reference_link,
        )

    def cases(self) -> list[Case]:
        grid = itertools.product(self.links, self.sizes, self.rows)
        return [self.case(row, sizes, link) for link, sizes, row in grid]

    def manifest(self, repeat: int = 0) -> Manifest:
        """A table for each pair of sizes, in their order."""
        tables = [self._table(sizes, repeat) for sizes in self.sizes]
        return Manifest(version=VERSION, scale=None, tables={table.name: table for table in tables})

    def _table(self, sizes: Sizes, repeat: int) -> Table:
        """A row for each link and row of the comparison, and a column for each compared metric and phase."""
        columns = [(phase, name) for name, metric in METRICS.items() for phase in metric.compared]
        rows, cells = [], list[Cell]()
        for link, row in itertools.product(self.links, self.rows):
            rows.append(Row(labels=[link, row.label], cells=list(range(len(cells), len(cells) + len(columns)))))
            case = self.case(row, sizes, link)
            baseline = None if row is self.rows[0] else self.case(self.rows[0], sizes, link)
            entries = (self._entry(row, sizes, link, phase, metric) for phase, metric in columns)
            cells += [Cell(entry=entry, cases=[case], repeat=repeat, baseline=baseline) for entry in entries]
        return Table(
            name=f"versus/{sizes[0]}x{sizes[1]}",
            title="",
            row_headings=["Link", "Protocol"],
            columns=[Heading(group=metric, label=phase) for phase, metric in columns],
            rows=rows,
            cells=cells,
        )

    def _entry(self, row: VersusRow, sizes: Sizes, link: str, phase: str, metric: str) -> Entry:
        return Entry(
            table="versus",
            row=row.label,
            server_size=str(sizes[0]),
            client_size=str(sizes[1]),
            link=link,
            threads="/".join(dict.fromkeys(map(str, (self.server_threads, self.client_threads)))),
            params=";".join(f"{key}={value}" for key, value in row.settings.items()),
            phase=phase,
            metric=metric,
            unit=next(unit for unit, factor in UNITS[METRICS[metric].dimension].items() if factor == 1),
        )

    def save(self, folder: Path) -> None:
        write_atomically(folder / FILE_NAME, self.model_dump_json(indent=1).encode() + b"\n")


def is_versus(folder: Path) -> bool:
    return (folder / FILE_NAME).is_file()


def load_versus(folder: Path) -> Versus:
    return load_json(folder / FILE_NAME, Versus, "a comparison")
