"""The papers and tables that come with upsi: papers/PAPER/paper.toml, and a file there for each table or figure."""

from collections.abc import Sequence
from pathlib import Path

from upsi_bench.base.errors import UsageError, unknown_name
from upsi_bench.base.models import load_toml
from upsi_bench.tables.definition import Definition, PaperDefinition
from upsi_bench.tables.published import PAPERS_DIR, published


def papers() -> dict[str, PaperDefinition]:
    return {path.parent.name: load_toml(path, PaperDefinition) for path in sorted(PAPERS_DIR.glob("*/paper.toml"))}


def table_paths() -> dict[str, Path]:
    paths = {f"{path.parent.name}/{path.stem}": path for path in PAPERS_DIR.glob("*/[tf]*.toml")}
    return {name: paths[name] for name in sorted(paths, key=order_of)}


def order_of(table: str) -> tuple[str, bool, str]:
    """Each paper's tables (tN) come before its figures (fN)."""
    paper, _, stem = table.partition("/")
    return paper, stem.startswith("f"), stem


def available() -> dict[str, str]:
    """The title of each table that can be regenerated, by its name."""
    return {name: load_toml(path, Definition).title for name, path in table_paths().items()}


def paper_of(table: str) -> str:
    return table.partition("/")[0]


def select(names: Sequence[str]) -> list[str]:
    """The tables that these names stand for, each once and in order. No name stands for all papers."""
    tables = list(table_paths())
    chosen: set[str] = set()
    for name in names or [key for key, paper in papers().items() if paper.authors]:
        found = [table for table in tables if name in (table, paper_of(table))]
        if not found and names:
            raise _refusal(name, tables)
        chosen.update(found)
    return [table for table in tables if table in chosen]


def _refusal(name: str, tables: Sequence[str]) -> UsageError:
    known = papers()
    if name in known or any(entry.table == name for entry in published()):
        return UsageError(f"{name} cannot be regenerated yet. {known[paper_of(name)].missing}")
    return unknown_name("paper or table", name, [*known, *tables])
