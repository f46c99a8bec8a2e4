"""The files in a result folder's records/."""

from pathlib import Path

from upsi_bench.base.files import write_atomically
from upsi_bench.base.models import load_json
from upsi_bench.model.record import Record


def record_path(folder: Path, record: Record) -> Path:
    return folder / "records" / f"{record.id}.json"


def record_paths(folder: Path) -> list[Path]:
    return sorted((folder / "records").glob("[!.]*.json"))


def load_record(path: Path) -> Record:
    return load_json(path, Record, "a record")


def load_records(folder: Path) -> list[Record]:
    """Every record of a result folder, in the order of their names; none if it has no records/."""
    return [load_record(path) for path in record_paths(folder)]


def save_record(folder: Path, record: Record) -> None:
    write_atomically(record_path(folder, record), record.model_dump_json().encode() + b"\n")
