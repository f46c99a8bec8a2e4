"""What a record says about the build and the machines. It holds no user name, host name, path or remote."""

import hashlib
import re
import subprocess
from collections.abc import Callable
from contextlib import suppress
from dataclasses import asdict
from pathlib import Path

import upsi_bench
import upsi_devices
import upsi_netem
from upsi_bench.errors import RunError
from upsi_bench.record import Build, Party, Record
from upsi_bench.result_folder import ResultFolder
from upsi_bench.runner.catalogue import Catalogue
from upsi_bench.runner.resolve import Resolved
from upsi_bench.runner.testbed import Testbed
from upsi_devices.machine import file_sha256
from upsi_devices.qemu import QemuTarget
from upsi_devices.target import Target

_BENCH = Path(upsi_bench.__file__).parent
# The code that has a say in a measurement. A change to tables or reports leaves records valid.
_MEASURING_CODE = (
    _BENCH / "runner",
    _BENCH / "external",
    Path(upsi_devices.__file__).parent,
    Path(upsi_netem.__file__).parent,
)
_MACHINE_FIELDS = {"target", "cpu", "cores", "kernel", "fingerprint", "code_path", "program_sha256"}


class Provenance:
    def __init__(self, testbed: Testbed) -> None:
        testbed.claim()
        commit = _ask_for_commit()
        self._targets = (testbed.server, testbed.client)
        self._programs = [*testbed.programs, *(each.program for each in self._targets if isinstance(each, QemuTarget))]
        self._lab = testbed.lab
        self._serial = testbed.phone.target.device.serial if testbed.phone else None
        self._stamps = self._stamp_programs()
        self._hashes = self._hash_programs()
        libraries = dict(testbed.catalogue.own_listing["build"])
        native = {path.name: self._hashes[path] for path in testbed.programs}
        self.build = Build(
            id=_build_id(native),
            version=upsi_bench.__version__,
            commit=commit(),
            compiler=libraries.pop("compiler"),
            flags=libraries.pop("flags"),
            libraries=libraries,
            binary_sha256=native,
        )
        self.server = _party(testbed.server, testbed.catalogue)
        self.client = _party(testbed.client, testbed.catalogue)
        self._catalogue, self._server_for = testbed.catalogue, testbed.server_for
        self._servers = {id(testbed.server): self.server}

    def server_of(self, protocol: str) -> Party:
        """`server`, but for an external party that runs beside it."""
        target = self._server_for(self._catalogue.external(protocol))
        if id(target) not in self._servers:
            self._servers[id(target)] = _party(target, self._catalogue)
        return self._servers[id(target)]

    def record_id(self, resolved: Resolved) -> str:
        return resolved.record_id + column_suffix(self.client)

    def partition(self, folder: ResultFolder) -> tuple[dict[str, Record], dict[Path, str]]:
        """The records that this run may add to, by id, and the files to move aside, each with the reason."""
        usable, foreign = {}, {}
        for path, record in folder.read_records().items():
            if not record:
                foreign[path] = "unreadable"
            elif self._is_of_another_column(record):
                continue
            elif difference := self._difference(record):
                foreign[path] = f"from {difference}"
            elif record.id != path.stem:
                foreign[path] = "renamed"
            else:
                usable[record.id] = record
        return usable, foreign

    def _is_of_another_column(self, record: Record) -> bool:
        """Whether the record is another client's, and may stay beside ours."""
        return record.build.id == self.build.id and column_suffix(record.client) != column_suffix(self.client)

    def _difference(self, record: Record) -> str | None:
        """Why the record's samples may not be mixed with ours, or None if they may."""
        if record.build.id != self.build.id:
            return "another build"
        if record.external:
            if not (party := self._catalogue.external(record.protocol)):
                return None  # This run adds nothing to it.
            if (record.external.version, record.external.files_sha256) != (party.manifest.version, party.hashes):
                return f"another version of {party.name}"
        for theirs, ours in ((record.server, self.server_of(record.protocol)), (record.client, self.client)):
            if theirs.model_dump(include=_MACHINE_FIELDS) != ours.model_dump(include=_MACHINE_FIELDS):
                return "another machine or code path"
        return None

    def anonymous(self, text: str) -> str:
        """A message of ssh, Docker, adb or a lease, without the users, hosts and phones that it names."""
        text = text.replace(self._serial, "SERIAL") if self._serial else text
        for party in self._catalogue.externals.values():
            text = party.without_paths(text)
        text = re.sub(r"process \d+ of \S+ on \S+,", "another run,", text)
        text = re.sub(r"/home/[^/\s]+|/root\b|(/[^/\s]+)+(?=/\.cache/upsi/)", "~", text)
        text = re.sub(r"[\w.-]+@[\w.-]*\w", "HOST", text)
        destinations = {target.host.ssh for target in self._targets} | {host.ssh for host in self._lab.hosts.values()}
        for destination in filter(None, destinations):
            text = re.sub(rf"(?<![\w.-]){re.escape(destination.rpartition('@')[2])}(?![\w-])", "HOST", text)
        return text

    def check_programs_unchanged(self) -> None:
        if (stamps := self._stamp_programs()) != self._stamps:
            if self._hash_programs() != self._hashes:
                raise RunError("the programs were rebuilt during the run: start it again")
            self._stamps = stamps

    def _stamp_programs(self) -> list[tuple[int, int]]:
        return [(status.st_size, status.st_mtime_ns) for status in map(Path.stat, self._programs)]

    def _hash_programs(self) -> dict[Path, str]:
        return {path: file_sha256(path) for path in self._programs}


def column_suffix(client: Party) -> str:
    """Each phone, and qemu, has records of its own in a folder. All other clients replace each other's."""
    return f"-{client.fingerprint}" if client.model else "-qemu" if client.emulated else ""


def _party(target: Target, local: Catalogue) -> Party:
    code_path = (local if target.name == "local" else Catalogue(target)).own_listing["code_path"]
    return Party(target=target.name, threads=1, code_path=code_path, **asdict(target.describe()))


def _build_id(program_hashes: dict[str, str]) -> str:
    digest = hashlib.sha256("".join(program_hashes.values()).encode())
    for folder in _MEASURING_CODE:
        for path in sorted([*folder.rglob("*.py"), *folder.rglob("*.csv")]):
            digest.update(path.read_bytes())
    return digest.hexdigest()[:16]


def _ask_for_commit() -> Callable[[], str | None]:
    """Git works meanwhile. None for an installed package, which may lie inside someone else's repository."""
    checkout = _BENCH.parents[1]
    if not (checkout / ".git").exists():
        return lambda: None
    command = ["git", "-C", str(checkout), "describe", "--always", "--dirty", "--abbrev=40", "--exclude=*"]
    try:
        git = subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL, text=True)
    except OSError:
        return lambda: None

    def answer() -> str | None:
        with git, suppress(subprocess.TimeoutExpired):
            try:
                return git.communicate(timeout=10)[0].strip() or None
            finally:
                git.kill()
        return None

    return answer
