"""The folder of both parties' stored state. Only they read its files: see docs/protocols/state.md.

A party that cannot see this machine's files keeps its state on its own target, since a copy would cost it its
precomputation. Its folder here then holds only a file that names the place.
"""

import re
import secrets
import stat
from collections.abc import Collection, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from upsi_bench.base.errors import BusyError, UsageError
from upsi_bench.base.files import write_atomically
from upsi_devices.pipe import HeldError, Message, RefusalError
from upsi_devices.target import Target

SERVER_ENTRIES = ("server", "clients", "second-server")
CLIENT_ENTRIES = ("identity", "discovery")

_PLACEHOLDER = "STATE/"
_MAGIC = b"upsistat"
_LOCATION = "location"
_LOCATION_TEXT = "upsi keeps this party's state on its target.\ntarget={target}\nname={name}\n"
_LOCATION_PATTERN = re.compile(_LOCATION_TEXT.format(target="(?P<target>.+)", name="(?P<name>[0-9a-f]{16})"))


@dataclass(frozen=True)
class State:
    folder: Path
    client_name: str

    def job(self, role: str, target: Target) -> Message:
        """The keys for the job of the "server" or the "client". Raises UsageError as `check_target` does."""
        self.check_target(role, target)
        own = self._own(role)
        if not target.scratch:
            return {"state": str(own), "client_name": self.client_name}
        if location := _location(own):
            name = location["name"]
        else:
            name = secrets.token_hex(8)
            own.mkdir(mode=0o700, exist_ok=True)
            write_atomically(own / _LOCATION, _LOCATION_TEXT.format(target=_place(target), name=name).encode(), 0o600)
        return {"state": target.state_folder(name), "client_name": self.client_name}

    def check_target(self, role: str, target: Target) -> None:
        """Raises UsageError if an earlier run has left the party's state somewhere else."""
        own, here = self._own(role), "this machine"
        now = _place(target) if target.scratch else here
        location = _location(own)
        earlier = location["target"] if location else here if any(map(_is_state_file, own.glob("*"))) else now
        if earlier != now:
            other = "--state" if role == "server" else "--client-name or --state"
            raise UsageError(
                f"the state of {own} is on {earlier}, and this run's {role} is on {now}: "
                f"run it there again, or choose another {other}"
            )

    def check(self) -> None:
        """Raises UsageError unless the folder is missing, empty or one of stored state."""
        entries = _entries(self.folder)
        ours = [path for path in entries if _is_party_folder(path)]
        needed = {self._own(role) for role in ("server", "client")}
        _refuse([path for path in entries if path not in ours and (path in needed or not ours)])

    def create(self) -> None:
        """After `check`, which must come before the run writes its results, since they may share the folder."""
        create_folder(self.folder)

    def anonymous(self, text: str) -> str:
        """For a record, which holds no path."""
        return text.replace(f"{self.folder}/", _PLACEHOLDER)

    def named(self, text: str) -> str:
        """Undoes `anonymous`, for the terminal."""
        return text.replace(_PLACEHOLDER, f"{self.folder}/")

    def _own(self, role: str) -> Path:
        return self.folder / ("server" if role == "server" else f"client-{self.client_name}")


def create_folder(folder: Path) -> None:
    try:
        folder.mkdir(mode=0o700, parents=True, exist_ok=True)
    except OSError as error:
        raise UsageError(f"cannot keep state in {folder}: {error.strerror}") from error


def check_service_folder(folder: Path, own_names: Collection[str]) -> None:
    """As `State.check`, for `upsi serve` and `upsi discover`, which write entries with these names."""
    entries = _entries(folder)
    ours = [path for path in entries if path.name in own_names and (_is_state_file(path) or _is_private(path))]
    _refuse([path for path in entries if path not in ours and (path.name in own_names or not ours)])


def _entries(folder: Path) -> list[Path]:
    try:
        return [path for path in folder.iterdir() if path.name not in ("lost+found", ".unfinished")]
    except FileNotFoundError:
        return []
    except OSError as error:
        reason = "it is not a folder" if isinstance(error, NotADirectoryError) else error.strerror
        raise UsageError(f"cannot keep state in {folder}: {reason}") from error


def _refuse(foreign: list[Path]) -> None:
    if foreign:
        raise UsageError(
            f"cannot keep state in {min(foreign).parent}: it holds {min(foreign).name}, which upsi did not write; "
            "choose a new or empty folder for --state"
        )


def _is_private(path: Path) -> bool:
    return path.is_dir() and stat.S_IMODE(path.stat().st_mode) & 0o077 == 0


def _place(target: Target) -> str:
    """A phone is the same place over USB and over WiFi."""
    return f"{target.name.removesuffix('+wifi')} {target.describe().fingerprint}"


def _location(own: Path) -> re.Match[str] | None:
    path = own / _LOCATION
    return _LOCATION_PATTERN.fullmatch(path.read_text(encoding="utf-8", errors="replace")) if path.is_file() else None


def _is_party_folder(path: Path) -> bool:
    """Whether a party made it: it holds a file of state, or is private and empty as after a run that failed early."""
    if not (path.is_dir() and (path.name == "server" or path.name.startswith("client-"))):
        return False
    if _location(path):
        return True
    files = [file for file in path.iterdir() if file.name != ".unfinished"]
    return any(map(_is_state_file, files)) if files else _is_private(path)


def _is_state_file(path: Path) -> bool:
    if not path.is_file():
        return False
    with path.open("rb") as file:
        return file.read(len(_MAGIC)) == _MAGIC


@contextmanager
def loading() -> Iterator[None]:
    """A state that cannot be loaded is bad input, and no failed sample."""
    try:
        yield
    except HeldError as error:
        raise BusyError(str(error)) from error
    except RefusalError as error:
        raise UsageError(str(error)) from error
