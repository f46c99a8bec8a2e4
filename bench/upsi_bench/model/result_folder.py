"""A result folder. It may hold a user's files too, and upsi moves, replaces and removes only its own."""

import fcntl
import itertools
import json
import os
import re
import threading
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Self

from upsi_bench.base.errors import BusyError, UsageError
from upsi_bench.base.files import PARTIAL_NAME, write_atomically
from upsi_bench.base.generated import REPORT, SUMMARY
from upsi_bench.base.terminal import say
from upsi_bench.model.record import Record
from upsi_bench.model.record_files import load_record, record_path, record_paths, save_record

# BUILD-KEY-CHECKSUM.db, or BUILD-KEY.partial while it is written.
DATABASE_NAME = re.compile(r"[0-9a-f]{16}-[0-9a-f]{16}(-[0-9a-f]{8}\.db|\.partial(\.part)?)")

_LOCK = ".lock"
_NIGHT_NAME = re.compile(r"\d{8}T\d{6}\.\d{6}")
_RECORD_NAME = re.compile(r"(.+-[0-9a-f]{16}(-.+)?|micro-.+)\.json")
_HISTORY_ENTRY = re.compile(r"\d{8}T\d{6}-[0-9a-f]{8}\.json")
# The files that say what the records were measured for, each with keys that tell it from a user's file of that name.
_MANIFESTS = {"manifest.json": {"version", "scale"}, "versus.json": {"rows", "sizes", "links"}}


class ResultFolder:
    def __init__(self, path: Path) -> None:
        self.path = path
        # As they were before this run.
        self._old_manifests: dict[str, bytes] = {}
        # Phones that run at the same time share the folder.
        self.mutex = threading.RLock()

    def check(self) -> None:
        """Raises UsageError unless the folder is missing, empty or a result folder."""
        try:
            entries = sorted(path.name for path in self.path.iterdir() if not _is_leftover(path))
        except FileNotFoundError:
            return
        except NotADirectoryError:
            raise UsageError(f"cannot write to {self.path}: it is not a folder") from None
        except OSError as error:
            raise UsageError(f"cannot write to {self.path}: {error.strerror}") from error
        if entries and not self._holds_results():
            raise UsageError(
                f"{self.path} is not a result folder, and is not empty (it holds {entries[0]}): "
                "choose a new or empty folder for --out"
            )
        for path in record_paths(self.path):
            if not _RECORD_NAME.fullmatch(path.name) and not _try_load(path):
                raise UsageError(f"{path} is not a record: move it out of {path.parent}")

    @contextmanager
    def locked(self) -> Iterator[Self]:
        """Checks and makes the folder, and keeps other runs out of it. The lock ends with this process."""
        self.check()
        try:
            self.path.mkdir(parents=True, exist_ok=True)
            lock = os.open(self.path / _LOCK, os.O_RDWR | os.O_CREAT | os.O_NOFOLLOW, 0o666)
        except OSError as error:
            raise UsageError(f"cannot write to {self.path}: {error.strerror}") from error
        try:
            try:
                fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
            except BlockingIOError:
                raise BusyError(f"another run is writing to {self.path}") from None
            for folder in ("", "records", "tables", "figures"):
                for path in _named(self.path / folder, PARTIAL_NAME):
                    path.unlink()
            self._old_manifests = self._manifests()
            yield self
        finally:
            os.close(lock)

    def save(self, record: Record) -> None:
        save_record(self.path, record)

    def path_of(self, record: Record) -> Path:
        return record_path(self.path, record)

    def read_records(self) -> dict[Path, Record | None]:
        """None stands for a damaged record."""
        return {path: _try_load(path) for path in record_paths(self.path)}

    def move_aside(self, reasons: Mapping[Path, str]) -> None:
        """Moves records into new result folders, earlier/N, one for each build. If none stays, the report goes too."""
        with self.mutex:
            moves = self._plan_move(reasons)
            for aside, paths in moves.items():
                for name, data in (self._old_manifests or self._manifests()).items():
                    write_atomically(aside / name, data)
                for path in paths:
                    move(path, aside / ("records" if _try_load(path) else "damaged") / path.name)
                say(f"Moved records aside to {aside}: {_counted(reasons[path] for path in paths)}.")
            if moves and not record_paths(self.path):
                for path in REPORT.own(self.path):
                    move(path, next(iter(moves)) / path.relative_to(self.path))

    def announce_move(self, reasons: Mapping[Path, str]) -> None:
        """Says what `move_aside` would do."""
        for aside, paths in self._plan_move(reasons).items():
            say(f"The run would move records aside to {aside}: {_counted(reasons[path] for path in paths)}.")

    def remove_old_nights(self, kept: int) -> None:
        for night in _named(self.path / "runs", _NIGHT_NAME)[:-kept]:
            records = [path for path in night.rglob("records/*.json") if _RECORD_NAME.fullmatch(path.name)]
            for path in records:
                path.unlink()
            remove_empty_folders(records, self.path / "runs")

    def reserved_paths(self) -> list[Path]:
        """The files and folders that upsi reads or writes here."""
        names = [_LOCK, *_MANIFESTS, "records", "earlier", "cache"]
        return [*(self.path / name for name in names), *REPORT.own(self.path), *SUMMARY.own(self.path)]

    def evidence(self) -> list[Path]:
        """All files that upsi wrote here, but for the report and the lock."""
        paths = [self.path / name for name in self._manifests()]
        paths += [path for path in record_paths(self.path) if _RECORD_NAME.fullmatch(path.name) or _try_load(path)]
        paths += _named(self.path / "damaged", _RECORD_NAME)
        for cache in self.path.glob("cache*"):
            paths += [] if cache.is_symlink() else _named(cache, DATABASE_NAME)
        for earlier in self._earlier():
            paths += [*ResultFolder(earlier).evidence(), *REPORT.own(earlier)]
        return paths

    def _earlier(self) -> list[Path]:
        return [path for path in _named(self.path / "earlier", re.compile(r"\d+")) if not path.is_symlink()]

    def _plan_move(self, paths: Iterable[Path]) -> dict[Path, list[Path]]:
        by_build: dict[str | None, list[Path]] = {}
        for path in paths:
            record = _try_load(path)
            by_build.setdefault(record.build.id if record else None, []).append(path)
        if len(by_build) > 1 and (damaged := by_build.pop(None, [])):
            next(iter(by_build.values())).extend(damaged)
        numbered = (self.path / "earlier" / str(n) for n in itertools.count(1))
        return dict(zip((path for path in numbered if not os.path.lexists(path)), by_build.values(), strict=False))

    def _manifests(self) -> dict[str, bytes]:
        found = {}
        for name, keys in _MANIFESTS.items():
            with suppress(OSError, ValueError, TypeError, RecursionError):
                if keys <= set(json.loads(data := (self.path / name).read_bytes())):
                    found[name] = data
        return found

    def _holds_results(self) -> bool:
        inner = [*self._earlier(), *self.path.glob("shard-*-of-*")]
        return bool(
            _named(self.path / "records", _RECORD_NAME)
            or self._manifests()
            or REPORT.own(self.path)
            or SUMMARY.own(self.path)
            or _named(self.path / "runs", _NIGHT_NAME)
            or any(_named(year, _HISTORY_ENTRY) for year in self.path.glob("history/*"))
            or any(ResultFolder(path)._holds_results() for path in inner)
        )


def move(path: Path, target: Path) -> None:
    target.parent.mkdir(parents=True, exist_ok=True)
    path.rename(target)


def remove_empty_folders(paths: Iterable[Path], top: Path) -> None:
    """Removes the folders below `top` that are empty now that `paths` have left them."""
    folders = {folder for path in paths for folder in path.parents if top in folder.parents}
    for folder in sorted(folders, reverse=True):
        with suppress(OSError):
            folder.rmdir()


def _named(folder: Path, name: re.Pattern[str]) -> list[Path]:
    return sorted(path for path in folder.glob("*") if name.fullmatch(path.name)) if folder.is_dir() else []


def _is_leftover(path: Path) -> bool:
    """What an empty folder may hold: the traces of a run that was killed at once, or a file system's own folder."""
    if path.name in (_LOCK, "records") and not path.is_symlink():
        return all(map(_is_leftover, path.iterdir())) if path.is_dir() else path.stat().st_size == 0
    return path.name == "lost+found" or bool(PARTIAL_NAME.fullmatch(path.name))


def _try_load(path: Path) -> Record | None:
    try:
        return load_record(path)
    except UsageError:
        return None


def _counted(reasons: Iterable[str]) -> str:
    return ", ".join(f"{count} {reason}" for reason, count in Counter(reasons).items())
