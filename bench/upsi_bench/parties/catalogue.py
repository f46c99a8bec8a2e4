"""The protocols and parts that a command can choose from, and the backend of each protocol."""

from collections.abc import Mapping
from functools import cached_property
from pathlib import Path

from upsi_bench.base.errors import UsageError, unknown_name
from upsi_bench.model.case import Case
from upsi_bench.parties.backend import Backend, CheckedCase
from upsi_bench.parties.native.backend import NativeBackend
from upsi_bench.parties.parts import Part
from upsi_bench.testbed.options import TestbedOptions
from upsi_bench.testbed.testbed import Testbed
from upsi_devices.local import LocalTarget

# A plug-in's folder with this file holds an external party. Any other is built into upsi-party.
EXTERNAL_MANIFEST = "party.toml"


def is_external_party(folder: Path) -> bool:
    return (folder / EXTERNAL_MANIFEST).is_file()


class Catalogue:
    """Every target runs the same program, so this machine answers for all."""

    def __init__(self, options: TestbedOptions) -> None:
        self.native = NativeBackend(LocalTarget(options.programs.party()))
        # The user's own links, beside the built-in ones.
        self.links = options.lab.profiles()
        self._manifests = [folder / EXTERNAL_MANIFEST for folder in filter(is_external_party, options.programs.plugins)]
        if self._manifests:
            _ = self._others  # A mistake in the user's manifest shows at once.

    def backend(self, protocol: str) -> Backend | None:
        return self.native if protocol in self._native_protocols else self._others.get(protocol)

    def backends(self) -> list[Backend]:
        return [self.native, *self._others.values()]

    def check(self, case: Case) -> CheckedCase:
        """Raises UsageError, with the cause, for a case that cannot work."""
        return CheckedCase.of(case, self.require_backend(case.protocol), self.links)

    def check_named(self, case: Case) -> CheckedCase:
        """As `check`, for one case among many: an error names the case."""
        try:
            return self.check(case)
        except UsageError as error:
            raise UsageError(f"{case.describe()}: {error}") from error

    def require_backend(self, protocol: str) -> Backend:
        if not (backend := self.backend(protocol)):
            raise unknown_name("protocol", protocol, self.on_axis("oprf"))
        return backend

    def parts(self, testbed: Testbed | None = None) -> list[Part]:
        """With a testbed, a protocol that its targets cannot run is marked as unavailable."""
        parts = self.native.parts()
        for backend in self._others.values():
            obstacle = backend.obstacle(testbed) if testbed else None
            parts += [part.model_copy(update={"unavailable": obstacle or part.unavailable}) for part in backend.parts()]
        return parts

    def on_axis(self, axis: str, testbed: Testbed | None = None) -> dict[str, Part]:
        return {part.name: part for part in self.parts(testbed) if part.axis == axis}

    @cached_property
    def _native_protocols(self) -> set[str]:
        return {part.name for part in self.native.parts() if part.axis == "oprf"}

    @cached_property
    def _others(self) -> Mapping[str, Backend]:
        # The module's libraries take longer to load than a short run of a built-in protocol takes.
        from upsi_bench.parties.external.backend import load_parties  # noqa: PLC0415

        parties = load_parties(self._manifests)
        for party in parties:
            if party.name in self._native_protocols:
                raise UsageError(f"{party.path}: name: there is a protocol {party.name!r} already")
        return {party.name: party for party in parties}
