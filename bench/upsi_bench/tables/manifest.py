"""A result folder's manifest.json: its tables laid out in full, each cell with the cases that it is read from.

With the records, this is all that a report's tables need. A folder therefore shows what it was run for, whatever has
since become of the definitions. Only the papers' claims follow today's definitions (plan.with_current_claims).
Add fields with defaults; any other change needs a new version, and a reader for the old.
"""

from collections.abc import Iterator
from pathlib import Path
from typing import Literal

from pydantic import BaseModel, ConfigDict, Field, ValidationError
from pydantic_core import from_json

from upsi_bench.base.errors import UsageError
from upsi_bench.base.files import write_atomically
from upsi_bench.base.models import first_problem
from upsi_bench.base.sizes import MAX_SIZE
from upsi_bench.model.case import Case, Scale, Setting
from upsi_bench.model.component import Component, Dependencies, SizeName
from upsi_bench.model.metrics import METRICS
from upsi_bench.model.record import BytesByPhase
from upsi_bench.tables.catalogue import order_of
from upsi_bench.tables.consistency import check_manifest
from upsi_bench.tables.published import Entry
from upsi_bench.tables.spec import Per
from upsi_bench.tables.upgrade import from_version_1

VERSION = 2
FILE_NAME = "manifest.json"


class _Finite(BaseModel):
    model_config = ConfigDict(allow_inf_nan=False)


class Formula(_Finite):
    text: str
    bytes: float = Field(ge=0)


class Cell(_Finite):
    entry: Entry
    # The run that has the cell's value from end to end. None with `unrun`, and its reason in `note`.
    case: Case | None = None
    # That run has the cell's own protocol, sizes and link, and no others that a recipe chose.
    is_own: bool = True
    # Their sum is the value where that run is lacking. `declared` is what they follow from.
    components: list[Component] = []
    declared: Dependencies | None = None
    # If there is one, the value is worked out from these cells, by their names in it.
    formula: str = ""
    inputs: dict[str, "Cell"] = {}
    unrun: Literal["cited", "missing"] | None = None
    note: str = ""
    remarks: list[str] = []
    # The paper timed this on a phone.
    on_phone: bool = False
    # The planner gives it its real size before the others.
    has_priority: bool = False
    # The phase and metric that the cases are read for, where they are not the entry's.
    read: tuple[str, str] | None = None
    # The number of items among which the value is shared.
    divisor: int = Field(default=1, ge=1, le=MAX_SIZE)
    # What those items are.
    per: Per = ""
    substitute: bool = False
    # In a comparison: the cell to whose value this one has its ratio.
    baseline: "Cell | None" = None
    # For bytes: what our messages should add up to, how the paper comes to its figure, and why the two differ.
    our_formula: Formula | None = None
    their_formula: Formula | None = None
    difference: str = ""

    @property
    def phase(self) -> str:
        return self.read[0] if self.read else self.entry.phase

    @property
    def metric(self) -> str:
        return self.read[1] if self.read else self.entry.metric

    @property
    def cases(self) -> list[Case]:
        """All that may feed its value."""
        cases = [case for each in self.components for case in (*each.smaller, each.case)]
        return [*filter(None, [self.case]), *cases, *(case for each in self.inputs.values() for case in each.cases)]

    @property
    def depends_on_client(self) -> bool:
        """Whether another client would give another value."""
        if self.inputs:
            return any(each.depends_on_client for each in self.inputs.values())
        on_server = self.phase == "server_setup" or METRICS[self.metric].server_only
        return not (METRICS[self.metric].exact or on_server)


def names_per(heading: "Heading", per: Per) -> bool:
    return f" per {per}]" in heading.group + heading.label


class Row(_Finite):
    labels: list[str]
    # For each column, a position in the table's cells. Rows may share a cell.
    cells: list[int | None]


class Heading(_Finite):
    group: str
    label: str


class Claim(_Finite):
    """With a `winner`, which names a row, `cells` compete. Otherwise the first is compared to any second."""

    kind: Literal["ratio", "factor", "saving", "at_most", "at_least", "least", "greatest"]
    cells: list[Cell]
    # A requirement that is met or missed, and no statement of a paper.
    is_target: bool = False
    # The rest is as in definition.py.
    text: str
    source: str = ""
    published: str = ""
    note: str = ""
    not_tested: str = ""
    expected: float = 0
    tolerance: float = Field(default=0, ge=0)
    convert: str = ""
    unit: str = ""
    winner: str = ""
    margin: float = Field(default=1, ge=1)


class Table(_Finite):
    name: str
    title: str
    caption: str = ""
    row_headings: list[str] = []
    columns: list[Heading] = []
    rows: list[Row] = []
    cells: list[Cell] = []
    claims: list[Claim] = []
    # What the targets among the claims assume.
    conditions: str = ""
    plot_over: SizeName | Literal["row"] | None = None
    crossovers: bool = False


class Paper(_Finite):
    authors: str
    title: str
    venue: str
    summary: str = ""
    setting: str = ""
    # Each of the authors' settings that is not upsi's default, by the sentence that says so.
    authors_settings: dict[str, dict[str, Setting]] = {}


class Manifest(_Finite):
    version: int
    # None for a comparison, whose manifest is never stored.
    scale: Scale | None
    papers: dict[str, Paper] = {}
    tables: dict[str, Table] = {}
    # Figures ask for no case of their own: each is drawn once the tables have measured what it shows.
    figures: dict[str, Table] = {}
    # For each protocol, totals at rising sizes. The largest that was both composed and run tests the composition.
    checks: dict[str, list[Cell]] = {}
    # By the count_key of a component's case: the bytes that the party's own formula gives it.
    expected_bytes: dict[str, BytesByPhase] = {}
    # By the key of a component's case that the budget left out: a sentence on what a sample would take.
    left_out: dict[str, str] = {}

    def cells(self) -> Iterator[Cell]:
        return (cell for table in self.tables.values() for cell in table.cells)

    def joined(self, later: "Manifest") -> "Manifest":
        """The tables of both, which must be of one scale. `later` has the last word on a table that both have."""
        return Manifest(
            version=VERSION,
            scale=self.scale,
            papers=dict(sorted((self.papers | later.papers).items())),
            tables=dict(sorted((self.tables | later.tables).items(), key=lambda pair: order_of(pair[0]))),
            figures=self.figures | later.figures,
            checks=self.checks | later.checks,
            expected_bytes=self.expected_bytes | later.expected_bytes,
            left_out=self.left_out | later.left_out,
        )


def load_manifest(folder: Path) -> Manifest | None:
    path = folder / FILE_NAME
    try:
        data = from_json(path.read_bytes())
        if isinstance(data, dict) and data.get("version") == 1:
            data = from_version_1(data)
        if isinstance(data, dict) and data.get("version", VERSION) != VERSION:
            raise UsageError(f"{path} has version {data['version']!r}, and this upsi reads {VERSION}: update upsi")
        manifest = Manifest.model_validate(data)
        check_manifest(manifest)
        return manifest
    except FileNotFoundError:
        return None
    except OSError as error:
        raise UsageError(f"cannot read {path}: {error.strerror}") from error
    except ValidationError as error:
        raise UsageError(f"{path} is not a manifest: {first_problem(error)}") from error
    except ValueError as error:
        raise UsageError(f"{path} is not a manifest: {error}") from error


def save_manifest(folder: Path, manifest: Manifest) -> None:
    write_atomically(folder / FILE_NAME, manifest.model_dump_json(exclude_defaults=True).encode() + b"\n")
