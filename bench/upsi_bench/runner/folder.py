"""A result folder while a run writes to it: one writer, and records of one build and machine only."""

import itertools
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from upsi_bench.errors import BusyError, UsageError
from upsi_bench.record import Record
from upsi_bench.runner.provenance import Provenance
from upsi_bench.store import load_record, record_paths
from upsi_bench.terminal import say


@contextmanager
def locked(folder: Path) -> Iterator[None]:
    """Makes the folder, and keeps other runs out of it. The lock dies with this process."""
    from filelock import FileLock, Timeout  # Slow to load, and a run without a folder does without.

    lock = FileLock(folder / ".lock", blocking=False)
    try:
        folder.mkdir(parents=True, exist_ok=True)
        lock.acquire()
    except Timeout:
        raise BusyError(f"another run is writing to {folder}") from None
    except FileExistsError:
        raise UsageError(f"cannot write to {folder}: it is not a folder") from None
    except OSError as error:
        raise UsageError(f"cannot write to {folder}: {error.strerror}") from error
    try:
        for leftover in [*folder.glob(".*.partial"), *folder.glob("records/.*.partial")]:
            leftover.unlink()
        yield
    finally:
        lock.release()


def sort_records(folder: Path, provenance: Provenance) -> tuple[dict[str, Record], dict[Path, str]]:
    """The records that this run may build on, by id, and the other files with what is wrong with each."""
    usable, foreign = {}, {}
    for path in record_paths(folder):
        try:
            record = load_record(path)
        except UsageError:
            foreign[path] = "unreadable"
            continue
        if provenance.is_of_another_column(record):
            continue
        if difference := provenance.difference(record):
            foreign[path] = f"from {difference}"
        elif record.id != path.stem:
            foreign[path] = "renamed"
        else:
            usable[record.id] = record
    return usable, foreign


def move_aside(folder: Path, reasons: dict[Path, str]) -> None:
    """Moves records into a new result folder, earlier/N, and says so."""
    if not reasons:
        return
    aside = next(path for n in itertools.count(1) if not (path := folder / "earlier" / str(n)).exists())
    (aside / "records").mkdir(parents=True)
    for path in reasons:
        path.rename(aside / "records" / path.name)
    counts = ", ".join(f"{count} {reason}" for reason, count in Counter(reasons.values()).items())
    say(f"Moved records aside to {aside}: {counts}.")
