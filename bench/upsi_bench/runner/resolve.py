"""Completes a case, and refuses one that cannot work, before anything starts."""

from dataclasses import dataclass
from typing import TYPE_CHECKING

from upsi_bench.case import Case
from upsi_bench.errors import UsageError
from upsi_bench.runner.catalogue import Catalogue, qualify
from upsi_bench.sizes import format_size
from upsi_devices.pipe import Message
from upsi_netem.profiles import DIRECTIONS, LinkProfile, parse_link

if TYPE_CHECKING:
    from upsi_bench.external.party import ExternalParty

_ITEM_BYTES = 16


@dataclass(frozen=True)
class Resolved:
    case: Case
    link: LinkProfile | None
    # What the two parties' jobs have in common.
    job: Message
    # The party's answer to `check`: every part and parameter, the threat model and the estimates.
    checked: Message
    # Set where the protocol is none of upsi-party's.
    external: "ExternalParty | None" = None

    @property
    def record_id(self) -> str:
        return f"{self.checked['protocol']}-{self.case.key}"

    @property
    def times_server_setup(self) -> bool:
        """An external party's database is never cached."""
        return bool(self.external) or (self.case.times_server_setup and not self.case.padded)

    @property
    def updates(self) -> int:
        """Insertions and deletions together."""
        return int(self.checked["parameters"].get("psi.updates", 0))

    @property
    def deletions(self) -> int:
        return int(self.checked["parameters"].get("psi.deletions", 0))

    @property
    def is_split(self) -> bool:
        """Into regions."""
        return len(self.checked["regions"]) > 1

    @property
    def has_two_servers(self) -> bool:
        return bool(self.checked["servers"] == 2)

    def memory_of(self, role: str) -> int:
        """An estimate for "server", "second_server" or "client"."""
        return int(self.checked["estimate"][f"{role}_memory"])

    @property
    def memory_bytes(self) -> int:
        """An estimate for all parties together."""
        return self.memory_of("server") + self.memory_of("second_server") + self.memory_of("client")

    @property
    def database_bytes(self) -> int:
        return int(self.checked["estimate"]["database_bytes"])

    @property
    def state_bytes(self) -> int:
        """An estimate of both parties' stored state: two filters, the server's items and the precomputation."""
        if not self.case.stored:
            return 0
        precomputation = sum(self.checked["estimate"]["phases"]["base"].values())
        return int(2 * self.database_bytes + _ITEM_BYTES * self.case.server_size + precomputation)

    @property
    def transfer_seconds(self) -> float:
        """An estimate of the time for which the link is busy."""
        if not self.link:
            return 0.0
        phases = self.checked["estimate"]["phases"].values()
        return sum(self.link.floor_seconds(phase.get("to_client", 0), phase.get("to_server", 0)) for phase in phases)

    @property
    def outage_seconds(self) -> float:
        """How much longer than `transfer_seconds` a trace may hold a message up.

        A trace has its mean rate over each whole period. TCP's back-off may double a wait.
        """
        traces = [self.link.trace(way) for way in DIRECTIONS] if self.link else []
        return sum(2 * trace.times_ms[-1] / 1000 for trace in traces if trace)


def resolve(case: Case, catalogue: Catalogue) -> Resolved:
    """Raises UsageError, with the cause, for a case that cannot work."""
    try:
        link = parse_link(case.link, catalogue.links)
    except ValueError as error:
        raise UsageError(str(error)) from error

    fewer, more = sorted((case.server_threads, case.client_threads))
    if fewer < 1:
        raise UsageError("each party needs at least one thread")

    oprf = catalogue.part("oprf", case.protocol)
    if external := catalogue.external(case.protocol):
        external.refuse_what_it_lacks(case)
        checked = external.check(case, qualify(case.settings, [oprf]))
        settings = {name.removeprefix("oprf."): value for name, value in checked["parameters"].items()}
        return Resolved(case, link, {"settings": settings}, checked, external)
    axes = {*oprf["needs"], *(() if oprf["driver"] else ("filter", "lookup"))}
    chosen = {"filter": case.filter, "lookup": case.lookup, "ot": case.ot}
    parts = [oprf, *(catalogue.part(axis, name) for axis, name in chosen.items() if name or axis in axes)]
    parts.append(catalogue.part("psi", None))
    job = case.model_dump(
        include={"protocol", "filter", "lookup", "ot", "server_size", "client_size", "seed", "padded", "schedule"}
    )
    job["settings"] = qualify(case.settings, parts)
    # A check opens no file, but counts the memory for a set that comes from one.
    source = {"set_file": "unread"} if case.own_sets else {}
    source |= {"state": "unread"} if case.stored else {}
    return Resolved(case, link, job, catalogue.check({**job, **source, "threads": more}))


def describe(case: Case) -> str:
    """A case in a few words: "gc-lowmc rounds=287, 2^20 × 1024, kales19-lte"."""
    settings = [f"{key}={value}" for key, value in case.settings.items()]
    words = [
        " ".join(filter(None, [case.protocol, case.filter, case.lookup, case.ot, *settings])),
        f"{format_size(case.server_size)} × {format_size(case.client_size)}",
    ]
    if case.link != "none":
        words.append(case.link)
    if case.padded:
        words.append("padded")
    if case.schedule != "barrier":
        words.append(case.schedule)
    if case.stored:
        words.append("with stored state")
    if max(case.server_threads, case.client_threads) > 1:
        words.append(f"{case.server_threads}/{case.client_threads} threads")
    return ", ".join(words)
