"""A private folder on a target that cannot see our files. upsi-party serves it, and removes it when the run ends."""

import secrets
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path

from upsi_devices.pipe import JsonPipe, PipeError

# An engine under load may take this long to start a container.
_SILENCE_SECONDS = 60
_LINGER_SECONDS = 10
_CHUNK_CHARACTERS = 1 << 20


class RemoteScratch:
    """`command` starts upsi-party there, which makes the folder inside `parent`."""

    def __init__(self, name: str, command: Sequence[str], parent: str) -> None:
        self._pipe = JsonPipe(name, command, _SILENCE_SECONDS, _LINGER_SECONDS)
        self._copies: dict[tuple[Path, int, int], str] = {}
        try:
            self.folder: str = self._pipe.ask({"role": "keeper", "parent": parent})["folder"]
        except BaseException:
            self.close()
            raise

    @property
    def alive(self) -> bool:
        return self._pipe.running

    def read(self, path: str) -> str:
        """Any text file there, or "" if it cannot be read."""
        return str(self._pipe.ask({"command": "read", "path": path})["text"])

    def put(self, path: Path) -> str:
        """The path there of a copy of a UTF-8 file, which is sent at the first call."""
        status = path.stat()
        version = (path, status.st_ino, status.st_mtime_ns)
        if version not in self._copies:
            self._copies[version] = f"{self.folder}/{self._copy(path)}"
        return self._copies[version]

    @contextmanager
    def lend(self, path: Path) -> Iterator[str]:
        """As `put`, for a copy that lasts as long as the block."""
        name = self._copy(path)
        try:
            yield f"{self.folder}/{name}"
        finally:
            with suppress(PipeError):  # A file server that has died has removed its files.
                if self.alive:
                    self.remove(name)

    def _copy(self, path: Path) -> str:
        name = secrets.token_hex(8)
        with path.open(encoding="utf-8", newline="") as file:
            self._pipe.ask({"command": "append", "name": name, "text": ""})
            while text := file.read(_CHUNK_CHARACTERS):
                self._pipe.ask({"command": "append", "name": name, "text": text})
        return name

    def names(self) -> list[str]:
        return list(self._pipe.ask({"command": "list"})["names"])

    def free_disk(self) -> int:
        return int(self._pipe.ask({"command": "list"})["free_bytes"])

    def remove(self, name: str) -> None:
        self._pipe.ask({"command": "remove", "name": name})

    def close(self) -> None:
        self._pipe.close()
