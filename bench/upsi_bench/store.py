"""The files of a result folder. A reader sees a whole file or none, whenever the writer is killed."""

import os
import re
from contextlib import suppress
from pathlib import Path

from pydantic import ValidationError

from upsi_bench.errors import UsageError, WriteError
from upsi_bench.record import Record

# A file that write_atomically has not finished.
PARTIAL_NAME = re.compile(r"\..+\.(json|html|csv|md|tex|pdf|xml|sha256)\.\d+\.partial")


def write_atomically(path: Path, data: bytes, mode: int = 0o666) -> None:
    """Replaces `path` by `data`, making its folder if need be. The umask applies to `mode`."""
    partial = path.with_name(f".{path.name}.{os.getpid()}.partial")
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        with open(partial, "wb", opener=lambda name, flags: os.open(name, flags, mode)) as file:
            file.write(data)
            file.flush()
            os.fsync(file.fileno())
        partial.replace(path)
    except OSError as error:
        raise WriteError(path, error) from error
    finally:
        with suppress(OSError):
            partial.unlink()


def record_path(folder: Path, record: Record) -> Path:
    return folder / "records" / f"{record.id}.json"


def record_paths(folder: Path) -> list[Path]:
    return sorted((folder / "records").glob("[!.]*.json"))


def load_record(path: Path) -> Record:
    try:
        return Record.model_validate_json(path.read_bytes())
    except OSError as error:
        raise UsageError(f"cannot read {path}: {error.strerror}") from error
    except ValidationError as error:
        first = error.errors()[0]
        place = ".".join(map(str, first["loc"]))
        raise UsageError(f"{path} is not a record: {place + ': ' if place else ''}{first['msg']}") from error


def load_records(folder: Path) -> list[Record]:
    """Every record of a result folder, in the order of their names; none if it has no records/."""
    return [load_record(path) for path in record_paths(folder)]


def save_record(folder: Path, record: Record) -> None:
    write_atomically(record_path(folder, record), record.model_dump_json(indent=1).encode() + b"\n")
