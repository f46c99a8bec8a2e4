"""Keeps encrypted databases between samples. They hold the server's key, so only their owner can read them."""

import hashlib
import json
import shutil
import zlib
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from upsi_bench.model.result_folder import DATABASE_NAME
from upsi_bench.parties.backend import CheckedCase, DatabaseFiles
from upsi_devices.pipe import PipeError
from upsi_devices.target import Target

# Left free for the records and the report.
DISK_RESERVE_BYTES = 256 << 20


def database_key(checked: CheckedCase) -> str:
    """Equal for the cases that can share a database."""
    case, info = checked.case, checked.info
    identity = {
        "parts": [info.protocol, info.filter, info.lookup],
        "parameters": {name: value for name, value in info.parameters.items() if not name.startswith(("ot.", "psi."))},
        "regions": info.parameters.get("psi.regions"),
        "server_set": [case.server_size, case.seed],
        "padded_around": case.client_size if case.padded else None,
        "is_served": case.load is not None,
    }
    return hashlib.sha256(json.dumps(identity, sort_keys=True).encode()).hexdigest()[:16]


class LocalCache:
    """A database is the file BUILD-KEY-CHECKSUM.db. Files with other names may be a user's, and stay."""

    def __init__(self, folder: Path, build_id: str) -> None:
        self._folder = folder
        self._build_id = build_id
        self._made_folder = not folder.exists() or bool(self._own_files())
        for path in self._own_files():
            if not path.match(f"{build_id}-*.db"):
                path.unlink()

    @contextmanager
    def files_for(self, checked: CheckedCase, needed_later: bool) -> Iterator[DatabaseFiles]:
        """Where one sample loads or stores its database. If the block raises, that file is dropped."""
        stem = f"{self._build_id}-{database_key(checked)}"
        cached = next(self._folder.glob(f"{stem}-*.db"), None)
        if cached and not checked.times_server_setup:
            if cached.name == _final_name(stem, cached):
                try:
                    yield DatabaseFiles(load=cached)
                except Exception:
                    cached.unlink(missing_ok=True)
                    raise
                return
            cached.unlink()
            cached = None
        if cached or not needed_later or not self._has_room(checked.info.estimate.database_bytes):
            yield DatabaseFiles()
            return
        partial = self._folder / f"{stem}.partial"
        try:
            yield DatabaseFiles(store=partial)
            partial.chmod(0o600)
            partial.replace(self._folder / _final_name(stem, partial))
        finally:
            partial.unlink(missing_ok=True)

    def remove(self) -> None:
        for path in self._own_files():
            path.unlink()
        if self._made_folder:
            with suppress(OSError):  # The folder holds other files too, or is a link.
                self._folder.rmdir()

    def _own_files(self) -> list[Path]:
        return [path for path in self._folder.glob("*") if DATABASE_NAME.fullmatch(path.name)]

    def _has_room(self, size: int) -> bool:
        with suppress(FileExistsError):
            self._folder.mkdir(mode=0o700)
        return self._folder.is_dir() and shutil.disk_usage(self._folder).free > size + DISK_RESERVE_BYTES


class RemoteCache:
    """The cache of a server that cannot see our files. It lies in the target's RemoteScratch."""

    def __init__(self, target: Target) -> None:
        self._target = target

    @contextmanager
    def files_for(self, checked: CheckedCase, needed_later: bool) -> Iterator[DatabaseFiles]:
        scratch = self._target.scratch
        assert scratch
        path = Path(scratch.folder, f"{database_key(checked)}.db")
        cached = path.name in scratch.names()
        files = DatabaseFiles()
        if cached and not checked.times_server_setup:
            files = DatabaseFiles(load=path)
        elif (
            not cached
            and needed_later
            and scratch.free_disk() > checked.info.estimate.database_bytes + DISK_RESERVE_BYTES
        ):
            files = DatabaseFiles(store=path)
        try:
            yield files
        except Exception:
            with suppress(PipeError):  # A file server that has died has removed its files.
                scratch.remove(path.name)
            raise

    def remove(self) -> None:
        """The RemoteScratch is removed when the run ends."""


def open_cache(server: Target, folder: Path, build_id: str) -> LocalCache | RemoteCache:
    """`folder` is for a server that sees this machine's files."""
    return RemoteCache(server) if server.scratch else LocalCache(folder, build_id)


def _final_name(stem: str, path: Path) -> str:
    checksum = 0
    with path.open("rb") as file:
        while chunk := file.read(1 << 20):
            checksum = zlib.crc32(chunk, checksum)
    return f"{stem}-{checksum:08x}.db"
