"""Splits a cell into components, by what its parts declare. docs/method.md has the table of what depends on what."""

import math
from collections.abc import Iterator, Sequence
from typing import Any

from upsi_bench.model.case import Case, Setting
from upsi_bench.model.component import Component, Dependencies, Fit, Law, Step
from upsi_bench.model.metrics import METRICS, split_phases
from upsi_bench.model.slow_start import ramp
from upsi_bench.parties.catalogue import Catalogue
from upsi_bench.parties.parts import qualify
from upsi_netem.profiles import LinkProfile, parse_link

# The server's set in a run that does not depend on it.
FEW_USERS = 64
# A download opens TCP's window if it has so many times the bytes that the link holds. A stored comparison finds its
# runs by these three numbers, so a change to one needs a migration.
_WINDOWS_TO_OPEN = 2
_FILTER_BYTES_A_USER = 4
_NEGLIGIBLE_SLOW_START_SECONDS = 0.01
# The smallest sizes of a fit. Below the second, a filter has too few buckets to be like a large one.
_FEWEST_ITEMS, _FEWEST_IN_A_TABLE = 2**4, 2**12
# Beyond this, a server's filter and a client's copy of it take over 12 GiB.
_MOST_USERS_FOR_TWO_FILTERS = 2**30
# The settings that count items or buckets, and so shrink with the server's set.
_IN_PROPORTION = ("filter.buckets", "filter.sized_for", "psi.updates", "psi.deletions")
_FEWEST_UPDATES = 16
_UPDATE_SETTINGS = ("psi.updates", "psi.deletions", "psi.update_batches")
_BYTES = ("to_client", "to_server", "bytes", "lookup_bytes")


def dependencies_of(case: Case, catalogue: Catalogue, other_links: Sequence[str] = ()) -> Dependencies:
    """The result also serves the same case on `other_links`. Raises UsageError for an unknown part or setting."""
    backend = catalogue.require_backend(case.protocol)
    parts = backend.parts_of(case)
    protocol, offers = parts[0], {offer for part in parts for offer in part.offers}
    settings = qualify(case.settings, parts)
    fields: dict[str, Any] = {"settings": settings, "is_local_lookup": "local-lookup" in offers}
    fields["always_builds"] = backend is not catalogue.native
    fields["lab_links"] = {
        name: f"{link.down_mbit}/{link.up_mbit}/{link.rtt_ms}"
        for name, link in catalogue.links.items()
        if name in (case.link, *other_links)
    }
    defaults = {
        "ot": protocol.default_ot,
        "filter": next((part.default_filter for part in parts if part.default_filter), ""),
    }
    for part in parts[1:]:
        is_default = part.name == defaults[part.axis] if defaults.get(part.axis) else part.default
        fields[part.axis] = None if is_default else part.name
    # Overlapping phases, a load, regions and a PRF without a key each tie the parts together.
    if case.schedule == "barrier" and not case.load and "psi.regions" not in settings and "public-prf" not in offers:
        kinds = ("separate-sets",) if protocol.driver else ("server-key", "client-key")
        fields["kind"] = next((kind for kind in kinds if kind in offers), "everything")
        fields["has_padded_download"] = fields["kind"] == "server-key" and fields["is_local_lookup"]
    return Dependencies.model_validate(fields)


def components_of(case: Case, phase: str, metric: str, declared: Dependencies) -> list[Component]:
    """Their sum is the metric of the case. There are none if only a run of the whole can tell."""
    if METRICS[metric].work == "run":
        return []
    splitter = _Splitter(case, metric, declared)
    phases = split_phases(phase)
    if declared.kind == "everything":
        return [splitter.everything(phase)]
    return _joined(list(splitter.of_driver(phases) if declared.kind == "separate-sets" else splitter.of_oprf(phases)))


def _joined(components: Sequence[Component]) -> list[Component]:
    """Phases of one run that have one law are added within each sample, which keeps their interval narrow."""
    joined: list[Component] = []
    for new in components:
        same = (n for n, old in enumerate(joined) if old.model_copy(update={"phase": new.phase}) == new)
        if (at := next(same, None)) is None:
            joined.append(new)
        else:
            joined[at] = new.model_copy(update={"phase": f"{joined[at].phase}+{new.phase}"})
    return joined


class _Splitter:
    def __init__(self, case: Case, metric: str, declared: Dependencies) -> None:
        self._metric, self._declared = metric, declared
        self._work, self._is_exact = METRICS[metric].work, METRICS[metric].exact
        self._case = case.model_copy(update=declared.model_dump(include={"filter", "lookup", "ot", "settings"}))
        if self._is_exact:
            self._case = self._case.model_copy(update={"link": "none", "server_threads": 1, "client_threads": 1})

    def everything(self, phase: str) -> Component:
        times_setup = self._declared.always_builds or "server_setup" in split_phases(phase)
        case = self._case.model_copy(update={"times_server_setup": times_setup})
        return self._over_users("the whole run", case, phase, self._metric, self._law("unknown"), _FEWEST_IN_A_TABLE)

    def of_driver(self, phases: Sequence[str]) -> Iterator[Component]:
        settings = self._settings("oprf.", "filter.", "psi.precomputed")
        if not phases or "update" in phases:
            yield self.everything("+".join(phases))
            return
        for phase in phases:
            if phase in ("base", "online"):
                yield self._oprf(phase, self._metric, filter=self._case.filter)
                continue
            link = self._case.link if phase == "setup" and self._work in ("phases", "lookup") else "none"
            case = self._with(settings=settings, client_size=1, link=link, times_server_setup=True, padded=False)
            yield self._over_users("the server's set", case, phase, self._metric, self._law("linear"), _FEWEST_ITEMS)

    def of_oprf(self, phases: Sequence[str]) -> Iterator[Component]:
        if self._metric == "build_and_send_time":
            yield self._filter("insert_time")
            yield from (self._lookup(phase, "time") for phase in phases)
        elif self._metric == "client_storage":
            yield self._oprf("", "oprf_storage")
            yield self._lookup("", self._metric)
        elif self._work == "update" or ("update" in phases and self._is_exact and len(phases) == 1):
            yield self._update("+".join(phases))
        elif "update" in phases:
            yield self.everything("+".join(phases))
        else:
            for phase in phases or [""]:
                yield from self._of_phase(phase)

    def _of_phase(self, phase: str) -> Iterator[Component]:
        metric, work = self._metric, self._work
        encrypts = phase == ("setup" if self._declared.kind == "client-key" else "server_setup")
        if phase in ("base", "online", "") and work in ("phases", "oprf"):
            yield self._oprf(phase, metric)
        if encrypts and metric in ("time", "server_cpu_time") and (metric == "time" or phase == "setup"):
            yield self._encryption(phase, "read_and_encrypt_time")
            yield self._filter("build_time")
        elif encrypts and (work == "filter" or metric == "between_servers"):
            yield self._filter(metric)
        elif work == "encryption" or phase == "server_setup":
            yield self._encryption(phase, metric)
        is_sent = phase == "setup" or (phase == "online" and not self._declared.is_local_lookup)
        if work == "lookup" or (work == "phases" and is_sent):
            yield self._lookup(phase, metric)

    def _oprf(self, phase: str, metric: str, filter: str | None = None) -> Component:
        """`filter` is for a driver that cannot do without its own."""
        settings = self._settings("oprf.", "ot.", "psi.precomputed")
        users = min(self._case.server_size, FEW_USERS)
        case = self._with(settings=settings, filter=filter, lookup=None, server_size=users, padded=False)
        opening = _users_that_open_the_window(link_of(case, self._declared))
        if phase and self._declared.has_padded_download and 0 < opening <= self._case.server_size:
            case = case.model_copy(update={"server_size": opening, "padded": True})
        if metric == "and_gates":
            case = case.model_copy(update={"client_size": 1, "link": "none"})
        law = self._law("linear", metric) if phase or metric == "oprf_storage" else "unknown"
        fit = Fit(over="client_size", steps=[Step(size=size) for size in _sizes(1, case.client_size)], law=law)
        return _component("the OPRF", case, phase, metric, fit)

    def _encryption(self, phase: str, metric: str) -> Component:
        case = self._for_the_server(settings=self._settings("oprf."), filter=None, lookup=None, ot=None)
        law: Law = "linear" if METRICS[metric].work == "encryption" else "unknown"
        if law == "unknown":  # It holds the filter's work too.
            case = self._for_the_server(settings=self._settings("oprf.", "filter.", "lookup."), ot=None)
        return self._over_users("encrypting the server's set", case, phase, metric, law, _FEWEST_ITEMS)

    def _filter(self, metric: str) -> Component:
        """AES gives values soonest. The time is bound by memory, so small filters give only a bound."""
        case = self._for_the_server(protocol="gc-aes", ot=None, settings=self._settings("filter.", "lookup."))
        if not case.lookup and case.server_size > _MOST_USERS_FOR_TWO_FILTERS and not self._is_exact:
            # The client of this baseline uploads its hashes, and so holds no second copy of the filter.
            case = case.model_copy(update={"protocol": "naive-hash"})
        law: Law = "linear" if self._is_exact else "unknown"
        return self._over_users("building the filter", case, "server_setup", metric, law, _FEWEST_IN_A_TABLE, True)

    def _lookup(self, phase: str, metric: str) -> Component:
        is_local = self._declared.is_local_lookup
        case = self._around_a_table(self._settings("filter.", "lookup.", "psi.update_method"))
        if is_local and phase != "online":
            case = case.model_copy(update={"client_size": 1})
        law = self._law("linear" if is_local else "unknown", metric)
        return self._over_users("the lookup", case, phase, metric, law, _FEWEST_IN_A_TABLE, True)

    def _update(self, phase: str) -> Component:
        case = self._around_a_table(self._settings("filter.", "lookup.", "psi.update_method", *_UPDATE_SETTINGS))
        # Only real items can be deleted.
        case = case.model_copy(update={"padded": "psi.deletions" not in case.settings})
        is_linear = METRICS[self._metric].dimension != "time" and "psi.update_method" not in case.settings
        law = self._law("linear" if is_linear else "unknown")
        return self._over_users("the update", case, phase, self._metric, law, _FEWEST_IN_A_TABLE, True)

    def _around_a_table(self, settings: dict[str, Setting]) -> Case:
        """A hash without a key adds no message, and padding fills the table without encrypting."""
        lookup = self._case.lookup or "download"
        return self._with(protocol="naive-hash", lookup=lookup, ot=None, settings=settings, padded=True)

    def _for_the_server(self, **changes: Any) -> Case:
        return self._with(
            client_size=1, link="none", client_threads=1, padded=False, times_server_setup=True, **changes
        )

    def _with(self, **changes: Any) -> Case:
        return self._case.model_copy(update={"times_server_setup": False} | changes)

    def _settings(self, *prefixes: str) -> dict[str, Setting]:
        return {name: value for name, value in self._case.settings.items() if name.startswith(prefixes)}

    def _law(self, otherwise: Law, metric: str = "") -> Law:
        return "declared" if (metric or self._metric) in _BYTES else otherwise

    @staticmethod
    def _over_users(
        name: str, case: Case, phase: str, metric: str, law: Law, fewest: int, has_stand_in: bool = False
    ) -> Component:
        shrinking = {key: int(case.settings[key]) for key in _IN_PROPORTION if case.settings.get(key)}
        steps = [
            Step(size=size, settings={key: round(count * size / case.server_size) for key, count in shrinking.items()})
            for size in _sizes(fewest, case.server_size)
        ]
        steps = [step for step in steps if all(int(count) >= _FEWEST_UPDATES for count in step.settings.values())]
        if len(steps) < 3 and case.settings.get("psi.updates"):
            # Too few updates to shrink with the set. As many on a smaller set need not cost less.
            steps = []
        return _component(name, case, phase, metric, Fit(over="server_size", steps=steps, law=law), has_stand_in)


def _users_that_open_the_window(link: LinkProfile | None) -> int:
    """A power of two, after whose download TCP sends at the link's rate. 0 where slow start costs next to nothing."""
    if not link:
        return 0
    rate, rtt = link.bytes_per_second("down"), link.rtt_ms / 1000
    if ramp(math.inf, rate, rtt) < _NEGLIGIBLE_SLOW_START_SECONDS:
        return 0
    return 1 << math.ceil(math.log2(_WINDOWS_TO_OPEN * rate * rtt / _FILTER_BYTES_A_USER))


def link_of(case: Case, declared: Dependencies) -> LinkProfile | None:
    """None for `none`, and for a lab file's link whose figures the folder lacks."""
    try:
        return parse_link(declared.lab_links.get(case.link, case.link))
    except ValueError:
        return None


def _component(name: str, case: Case, phase: str, metric: str, fit: Fit, has_stand_in: bool = False) -> Component:
    can_fit = len(fit.steps) >= fit.fewest_steps
    return Component(
        case=case, phase=phase, metric=metric, fit=fit if can_fit else None, name=name, has_stand_in=has_stand_in
    )


def _sizes(fewest: int, real: int) -> list[int]:
    """The powers of four from `fewest` on that are at most half the real size. All cells share them."""
    return [size for power in range(32) if (size := fewest * 4**power) <= real // 2]


def sizes_for_checks(largest: int) -> list[int]:
    return [*_sizes(_FEWEST_IN_A_TABLE, largest), largest]
