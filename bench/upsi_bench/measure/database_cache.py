"""Keeps encrypted databases between samples. They hold the server's key, so only their owner can read them."""

import hashlib
import json
import shutil
import zlib
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager, suppress
from pathlib import Path

from upsi_bench.model.result_folder import DATABASE_NAME
from upsi_bench.parties.backend import CheckedCase, DatabaseFiles
from upsi_devices.pipe import PipeError
from upsi_devices.target import Target

# A cache leaves free this share of the space that it finds, and at least so many bytes for the records and the report.
_SHARE_LEFT_FREE, _BYTES_LEFT_FREE = 1 / 4, 256 << 20

# Whether a later sample will load the database with this key.
IsNeeded = Callable[[str], bool]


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


def _make_room(
    size: int, free: int, held: Mapping[str, int], is_needed: IsNeeded, remove: Callable[[str], None]
) -> bool:
    """Whether a new database fits. For it, removes those that no sample needs, the largest first.

    `held` has the bytes of each database in the cache, by its key.
    """
    lacking = size + max(_SHARE_LEFT_FREE * (free + sum(held.values())), _BYTES_LEFT_FREE) - free
    unneeded = sorted((key for key in held if not is_needed(key)), key=held.__getitem__)
    if lacking > sum(held[key] for key in unneeded):
        return False
    while lacking > 0:
        lacking -= held[key := unneeded.pop()]
        remove(key)
    return True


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
    def files_for(self, checked: CheckedCase, is_needed: IsNeeded) -> Iterator[DatabaseFiles]:
        """Where one sample loads or stores its database. If the block raises, that file is dropped."""
        key = database_key(checked)
        stem = f"{self._build_id}-{key}"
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
        if cached or not is_needed(key) or not self._make_room(checked.info.estimate.database_bytes, is_needed):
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

    def _make_room(self, size: int, is_needed: IsNeeded) -> bool:
        with suppress(FileExistsError):
            self._folder.mkdir(mode=0o700)
        if not self._folder.is_dir():
            return False
        files = {path.name.split("-")[1]: path for path in self._own_files() if path.suffix == ".db"}
        held = {key: path.stat().st_size for key, path in files.items()}
        return _make_room(size, shutil.disk_usage(self._folder).free, held, is_needed, lambda key: files[key].unlink())


class RemoteCache:
    """The cache of a server that cannot see our files. It lies in the target's RemoteScratch."""

    def __init__(self, target: Target) -> None:
        self._target = target
        # The estimated bytes of the databases that were stored, by key.
        self._sizes: dict[str, int] = {}

    @contextmanager
    def files_for(self, checked: CheckedCase, is_needed: IsNeeded) -> Iterator[DatabaseFiles]:
        scratch = self._target.scratch
        assert scratch
        key, size, names = database_key(checked), checked.info.estimate.database_bytes, set(scratch.names())
        path = Path(scratch.folder, f"{key}.db")
        files = DatabaseFiles()
        if path.name in names and not checked.times_server_setup:
            files = DatabaseFiles(load=path)
        elif path.name not in names and is_needed(key):
            held = {each: self._sizes[each] for each in self._sizes if f"{each}.db" in names}
            if _make_room(size, scratch.free_disk(), held, is_needed, lambda each: scratch.remove(f"{each}.db")):
                files, self._sizes[key] = DatabaseFiles(store=path), size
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
