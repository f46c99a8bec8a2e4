"""The questions that upsi-party answers without a peer: which parts it has, whether a job can work, a PRF value."""

import json
import math
from collections.abc import Callable, Iterable, Mapping
from contextlib import suppress
from functools import cached_property
from typing import TYPE_CHECKING

from upsi_bench.errors import UsageError, unknown_name
from upsi_bench.sizes import parse_size
from upsi_devices.pipe import Message, RefusalError
from upsi_devices.target import Target
from upsi_netem.profiles import LinkProfile

if TYPE_CHECKING:
    from upsi_bench.external.party import ExternalParty

Settings = Mapping[str, int | float | str]


class Catalogue:
    def __init__(
        self,
        target: Target,
        links: Mapping[str, LinkProfile] = {},
        externals: Iterable["ExternalParty"] = (),
        obstacle: Callable[["ExternalParty"], str | None] = lambda _: None,
    ) -> None:
        """`obstacle` says why the targets at hand cannot run an external party. `externals` is read when needed."""
        self._target, self._obstacle, self._externals = target, obstacle, externals
        # The user's own links, beside the built-in ones.
        self.links = links
        self._checked: dict[str, Message] = {}

    @cached_property
    def own_listing(self) -> Message:
        """The answer to `list`, as docs/party.md gives it."""
        return self._ask({"role": "list"})

    @cached_property
    def externals(self) -> dict[str, "ExternalParty"]:
        parties = {party.name: party for party in self._externals}
        for name in _on_axis(self.own_listing, "oprf"):
            if party := parties.get(name):
                raise UsageError(f"{party.path}: name: there is a protocol {party.name!r} already")
        return parties

    def external(self, protocol: str) -> "ExternalParty | None":
        return None if protocol in _on_axis(self.own_listing, "oprf") else self.externals.get(protocol)

    @cached_property
    def listing(self) -> Message:
        """With the external parties after the party's own protocols."""
        entries = [party.entry(self._obstacle(party)) for party in self.externals.values()]
        return self.own_listing | {"parts": [*self.own_listing["parts"], *entries]}

    def parts(self, axis: str) -> dict[str, Message]:
        return _on_axis(self.listing, axis)

    def part(self, axis: str, name: str | None) -> Message:
        """The part of that name, or the axis's default for None."""
        own = _on_axis(self.own_listing, axis)
        if name is None:
            return next(part for part in own.values() if part["default"])
        parts = own if name in own else self.parts(axis)
        if name not in parts:
            raise unknown_name("protocol" if axis == "oprf" else axis, name, parts)
        return parts[name]

    def check(self, job: Message) -> Message:
        key = json.dumps(job, sort_keys=True)
        if key not in self._checked:
            self._checked[key] = self._ask({**job, "role": "check"})
        return self._checked[key]

    def prf(self, oprf: str, settings: Settings, key_hex: str, input_hex: str) -> str:
        if self.external(oprf):
            raise UsageError(f"{oprf} is an external party, which shows no plain PRF")
        job = {"protocol": oprf, "settings": qualify(settings, [self.part("oprf", oprf)])}
        return str(self._ask({**job, "role": "prf", "key": key_hex, "input": input_hex})["output"])

    def expected_digest(self, job: Message) -> str:
        """The digest of the PRF values of the job's `set_file`, under its `key` and `witness`."""
        with self._target.start_party("the verifier") as party:
            return str(party.pipe.ask({**job, "role": "verify"})["outputs_digest"])

    def _ask(self, job: Message) -> Message:
        with self._target.start_party("upsi-party") as party:
            try:
                return party.pipe.ask(job)
            except RefusalError as error:
                raise UsageError(str(error)) from error


def _on_axis(listing: Message, axis: str) -> dict[str, Message]:
    return {part["name"]: part for part in listing["parts"] if part["axis"] == axis}


def qualify(settings: Settings, parts: list[Message]) -> Message:
    """The settings as a job wants them: under their full names, and with numbers such as 2^24 worked out."""
    parameters = {f"{part['axis']}.{entry['name']}": entry for part in parts for entry in part["parameters"]}
    qualified: Message = {}
    for key, value in settings.items():
        name = _full_name(key, parameters)
        if name in qualified:
            raise UsageError(f"{name} is set twice")
        entry = parameters[name]
        if isinstance(entry["default"], float):
            qualified[name] = _real(name, value)
        elif isinstance(entry["default"], str) and not entry["choices"]:
            qualified[name] = str(value)
        else:
            qualified[name] = _typed(name, value, entry["choices"])
    return qualified


def _full_name(key: str, parameters: Mapping[str, Message]) -> str:
    candidates = [name for name, entry in parameters.items() if key in (name, entry["name"])]
    if not candidates:
        known = parameters if "." in key else (entry["name"] for entry in parameters.values())
        raise unknown_name("setting", key, known)
    if len(candidates) > 1:
        raise UsageError(f"the setting {key!r} is ambiguous: write {' or '.join(candidates)}")
    return candidates[0]


def _real(name: str, value: int | float | str) -> float:
    base, caret, exponent = str(value).partition("^")
    with suppress(ValueError, OverflowError):
        if math.isfinite(real := math.pow(float(base), float(exponent) if caret else 1)):
            return real
    raise UsageError(f"{name} must be a number, like 0.001, 1e-9 or 2^-30, not {value!r}")


def _typed(name: str, value: int | float | str, choices: list[int | str]) -> int | float | str:
    if choices:
        by_text = {str(choice): choice for choice in choices}
        if str(value) not in by_text:
            raise unknown_name(name, str(value), by_text)
        return by_text[str(value)]
    if isinstance(value, float) and value.is_integer():
        return int(value)
    try:
        return parse_size(value) if isinstance(value, str) else value
    except UsageError as error:
        raise UsageError(f"{name} must be a whole number, like 32 or 2^24, not {value!r}") from error
