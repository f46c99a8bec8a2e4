"""The folder of both parties' stored state. Only they read its files: see docs/protocols/state.md."""

import stat
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from upsi_bench.base.errors import BusyError, UsageError
from upsi_devices.pipe import HeldError, Message, RefusalError
from upsi_devices.target import Target

_PLACEHOLDER = "STATE/"
_MAGIC = b"upsistat"


@dataclass(frozen=True)
class State:
    folder: Path
    client_name: str

    def job(self, role: str) -> Message:
        """The keys for the job of the "server" or the "client"."""
        own = "server" if role == "server" else f"client-{self.client_name}"
        return {"state": str(self.folder / own), "client_name": self.client_name}

    def check(self) -> None:
        """Raises UsageError unless the folder is missing, empty or one of stored state."""
        try:
            entries = [path for path in self.folder.iterdir() if path.name != "lost+found"]
            ours = [path for path in entries if _is_party_folder(path)]
        except FileNotFoundError:
            return
        except OSError as error:
            reason = "it is not a folder" if isinstance(error, NotADirectoryError) else error.strerror
            raise UsageError(f"cannot keep state in {self.folder}: {reason}") from error
        needed = {Path(self.job(role)["state"]) for role in ("server", "client")}
        if foreign := sorted(path for path in entries if path not in ours and (path in needed or not ours)):
            raise UsageError(
                f"cannot keep state in {self.folder}: it holds {foreign[0].name}, which upsi did not write; "
                "choose a new or empty folder for --state"
            )

    def create(self) -> None:
        """After `check`, which must come before the run writes its results, since they may share the folder."""
        try:
            self.folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        except OSError as error:
            raise UsageError(f"cannot keep state in {self.folder}: {error.strerror}") from error

    def anonymous(self, text: str) -> str:
        """For a record, which holds no path."""
        return text.replace(f"{self.folder}/", _PLACEHOLDER)

    def named(self, text: str) -> str:
        """Undoes `anonymous`, for the terminal."""
        return text.replace(_PLACEHOLDER, f"{self.folder}/")


def _is_party_folder(path: Path) -> bool:
    """Whether a party made it: it holds a file of state, or is private and empty as after a run that failed early."""
    if not (path.is_dir() and (path.name == "server" or path.name.startswith("client-"))):
        return False
    files = [file for file in path.iterdir() if file.name != ".unfinished"]
    return any(map(_is_state_file, files)) if files else stat.S_IMODE(path.stat().st_mode) & 0o077 == 0


def _is_state_file(path: Path) -> bool:
    if not path.is_file():
        return False
    with path.open("rb") as file:
        return file.read(len(_MAGIC)) == _MAGIC


def check_targets(*targets: Target) -> None:
    for target in targets:
        if target.scratch:
            raise UsageError(
                f"--state needs parties that see this machine's files, which those on {target.name} do not: "
                "use --server local --client local"
            )


@contextmanager
def loading() -> Iterator[None]:
    """A state that cannot be loaded is bad input, and no failed sample."""
    try:
        yield
    except HeldError as error:
        raise BusyError(str(error)) from error
    except RefusalError as error:
        raise UsageError(str(error)) from error
