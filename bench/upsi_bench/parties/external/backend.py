"""The backend of an external party: what it offers, what it refuses, and where it can run."""

import os
from collections.abc import Sequence
from functools import cached_property
from pathlib import Path

from upsi_bench.base.errors import RunError, UsageError
from upsi_bench.base.models import load_toml
from upsi_bench.model.case import Case
from upsi_bench.model.record import External, ThreatModel
from upsi_bench.parties.backend import Backend, ExpectedCost, ProtocolInfo, SampleRequest
from upsi_bench.parties.external.elf import read_elf
from upsi_bench.parties.external.environment import Environment
from upsi_bench.parties.external.manifest import PartyManifest, Role, RoleName
from upsi_bench.parties.external.steering import take_sample
from upsi_bench.parties.parts import Parameter, Part, qualify
from upsi_bench.parties.sample import Sample
from upsi_bench.testbed.testbed import Testbed
from upsi_devices.external import ExternalProgram
from upsi_devices.machine import file_sha256
from upsi_devices.target import Target

ADAPTERS = Path(__file__).with_name("adapters")


class ExternalParty(Backend):
    def __init__(self, path: Path) -> None:
        """Reads a manifest, and runs nothing. Raises UsageError."""
        self.path, self.folder = path, path.parent
        self.manifest = load_toml(path, PartyManifest)
        self.name = self.manifest.name
        self._roles: dict[RoleName, Role] = {"server": self.manifest.server, "client": self.manifest.client}
        self.environment = Environment(self.name, self.manifest.python) if self.manifest.python else None

    def parts(self) -> list[Part]:
        manifest, is_ready = self.manifest, not self.environment or self.environment.is_made
        part = Part(
            axis="oprf",
            name=self.name,
            default=False,
            driver=True,
            external=True,
            summary=f"{manifest.summary} (external, version {manifest.version})".strip(),
            caveat=" ".join(manifest.threat_model.caveats),
            client_security=manifest.threat_model.client,
            needs=[],
            offers=[],
            parameters=[Parameter(name=name, **each.model_dump()) for name, each in manifest.settings.items()],
            unavailable="" if is_ready else "its Python environment is not made yet; its first run does that",
        )
        return [part]

    def parts_of(self, case: Case) -> list[Part]:
        return self.parts()

    def sample(self, request: SampleRequest) -> Sample:
        if reason := self.obstacle(request.testbed) or self.prepare():
            raise RunError(reason)
        self._check_unchanged()
        server, client = self.server_on(request.testbed), request.testbed.client
        programs = self._program("server", server), self._program("client", client)
        sample = take_sample(request, self.manifest, server, *programs)
        self._check_unchanged()
        return sample

    def server_on(self, testbed: Testbed) -> Target:
        """The testbed's server, unless that is an automatically chosen container which cannot run this party."""
        if testbed.local_fallback and self._obstacle("server", testbed.server):
            return testbed.local_fallback
        return testbed.server

    def obstacle(self, testbed: Testbed) -> str | None:
        return self._obstacle("server", self.server_on(testbed)) or self._obstacle("client", testbed.client)

    def _refuse_unsupported_options(self, case: Case) -> None:
        asked = {"--filter": case.filter, "--lookup": case.lookup, "--ot": case.ot}
        wanted = {**asked, "--padded": case.padded, "--state": case.stored}
        wanted["--schedule streamed"] = case.schedule == "streamed"
        own = {name for key in self.manifest.settings for name in (key, f"oprf.{key}")}
        # If the party has settings, `qualify` suggests the nearest to a wrong name.
        wanted |= {f"setting {key}": key not in own and ("." in key or not own) for key in case.settings}
        for what, is_asked in wanted.items():
            if is_asked:
                raise UsageError(f"{self.name} is an external party, and takes no {what}")

    def check(self, case: Case) -> ProtocolInfo:
        self._refuse_unsupported_options(case)
        manifest, settings, parameters = self.manifest, qualify(case.settings, self.parts()), {}
        for name, parameter in manifest.settings.items():
            parameters[f"oprf.{name}"] = value = settings.get(f"oprf.{name}", parameter.default)
            if problem := parameter.problem(value):
                raise UsageError(f"oprf.{name} {problem}")
        stated = manifest.false_positive_rate
        if not 0 <= (rate := float(parameters[f"oprf.{stated}"] if isinstance(stated, str) else stated)) < 1:
            raise UsageError(f"oprf.{stated} is a false-positive rate, so it must be under 1")
        return ProtocolInfo(
            protocol=self.name,
            parameters=parameters,
            settings=settings,
            threat_model=ThreatModel(**manifest.threat_model.model_dump()),
            false_positive_rate=rate,
            estimate=ExpectedCost(
                server_memory=manifest.server.memory + manifest.server.memory_per_item * case.server_size,
                client_memory=manifest.client.memory + manifest.client.memory_per_item * case.client_size,
            ),
        )

    def _obstacle(self, role: RoleName, target: Target) -> str | None:
        """Why the target cannot run that role."""
        declared, architecture = self._roles[role], target.architecture
        if declared.command and target.name == "local":
            return None
        if not (binary := declared.binary.get(architecture)):
            return f"{self.name} has no {role} binary for {architecture}, which the target {target.name} needs"
        subject, path = f"the {role} binary {Path(binary).name} of {self.name}", self.folder / binary
        if not (path.is_file() and os.access(path, os.R_OK | os.X_OK)):
            return f"{subject} is missing, or cannot be executed"
        if not (elf := read_elf(path)):
            return f"{subject} is no program for {architecture}"
        if elf.architecture != architecture:
            return f"{subject} is for {elf.architecture}, not for {architecture}"
        if target.name not in ("local", "ssh") and elf.is_dynamic:
            return f"{subject} is linked dynamically, and the target {target.name} needs it static"
        return None

    def prepare(self) -> str | None:
        return self.environment.make() if self.environment else None

    def _program(self, role: RoleName, target: Target) -> ExternalProgram:
        """The program that the target starts for that role. There must be no obstacle."""
        declared = self._roles[role]
        if not (declared.command and target.name == "local"):
            return ExternalProgram(self.folder / declared.binary[target.architecture], folder=self.folder)
        program, *arguments = declared.command
        if self.environment and program in ("python", "python3"):
            # Neither the user's PYTHONPATH nor their own packages may reach into the environment.
            return ExternalProgram(self.environment.python, ["-E", "-s", *arguments], self.folder)
        return ExternalProgram(self.folder / program if "/" in program else Path(program), arguments, self.folder)

    @cached_property
    def _hashes(self) -> dict[str, str]:
        """The hashes of the party's files, as they were at the first call."""
        return self._hash_files()

    def _check_unchanged(self) -> None:
        if self._hashes != self._hash_files():
            raise RunError(f"the files of {self.name} changed during the run: start it again")

    def identity(self) -> External:
        installed = self.environment.installed() if self.environment and self.environment.is_made else {}
        return External(version=self.manifest.version, files_sha256=self._hashes, **installed)

    def without_paths(self, text: str) -> str:
        text = text.replace(str(self.environment.folder), "ENVIRONMENT") if self.environment else text
        return text.replace(f"{self.folder}/", "")

    def _hash_files(self) -> dict[str, str]:
        words = [word for role in self._roles.values() for word in (*role.command, *role.binary.values())]
        try:
            matched = [path for pattern in self.manifest.files for path in self.folder.glob(pattern)]
        except (ValueError, IndexError) as error:
            raise UsageError(f"{self.path}: files: {error}") from error
        # os.path.isfile, unlike Path.is_file, takes an argument that is too long for a file's name.
        files = filter(os.path.isfile, [self.path, *(self.folder / word for word in words), *matched])
        names = {
            str(path.relative_to(self.folder) if path.is_relative_to(self.folder) else path.name): path
            for path in files
        }
        return {name: file_sha256(path) for name, path in sorted(names.items())}


def load_parties(manifests: Sequence[Path]) -> list[ExternalParty]:
    """The adapters that come with upsi, and then the user's. Raises UsageError."""
    parties: dict[str, ExternalParty] = {}
    for party in map(ExternalParty, [*sorted(ADAPTERS.glob("*.toml")), *manifests]):
        if parties.setdefault(party.name, party) is not party:
            raise UsageError(f"{party.path}: name: there is a protocol {party.name!r} already")
    return list(parties.values())
