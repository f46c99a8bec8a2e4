"""The backend of upsi-party."""

import json
from collections.abc import Iterator
from contextlib import closing, contextmanager
from functools import cached_property

from upsi_bench.base.errors import UsageError
from upsi_bench.model.case import Case
from upsi_bench.parties.backend import Backend, CheckedCase, ProtocolInfo, SampleRequest
from upsi_bench.parties.native.load import LoadServers
from upsi_bench.parties.native.load_check import check_load
from upsi_bench.parties.native.replies import Listing
from upsi_bench.parties.native.steering import job_of, take_sample
from upsi_bench.parties.parts import AXES, Part, Settings, find_part, qualify
from upsi_bench.parties.sample import Sample
from upsi_devices.pipe import Message, RefusalError
from upsi_devices.target import Target


class NativeBackend(Backend):
    def __init__(self, target: Target) -> None:
        """`target` answers the questions that need no peer."""
        self._target = target
        self._checked: dict[str, ProtocolInfo] = {}
        self._kept_servers: LoadServers | None = None

    @cached_property
    def listing(self) -> Listing:
        return Listing.parse(self._ask({"role": "list"}))

    def parts(self) -> list[Part]:
        return list(self.listing.parts)

    def parts_of(self, case: Case) -> list[Part]:
        parts = self.listing.parts
        protocol = find_part(parts, "oprf", case.protocol)
        chosen = {axis: getattr(case, axis) for axis in AXES}
        chosen["ot"] = case.ot or protocol.default_ot or None
        chosen["filter"] = case.filter or find_part(parts, "lookup", case.lookup).default_filter or None
        others = [find_part(parts, axis, name) for axis, name in chosen.items() if name or axis in protocol.axes]
        return [protocol, *others, find_part(parts, "psi", None)]

    def takes_load(self) -> bool:
        return self.listing.takes_load

    def check(self, case: Case) -> ProtocolInfo:
        return check_load(case, self.parts_of(case), self._check) if case.load else self._check(case)

    def _check(self, case: Case) -> ProtocolInfo:
        settings = qualify(case.settings, self.parts_of(case))
        job = job_of(case, settings) | {"role": "check", "threads": max(case.server_threads, case.client_threads)}
        # A check opens no file, but counts the memory for a set or a state that comes from one.
        job |= {key: "unread" for key, is_used in (("set_file", case.own_sets), ("state", case.stored)) if is_used}
        job |= {"service": {}} if case.load else {}
        if (key := json.dumps(job, sort_keys=True)) not in self._checked:
            info = ProtocolInfo.model_validate(self._ask(job) | {"settings": settings, "is_cacheable": True})
            self._checked[key] = info.model_copy(update={"has_fresh_key": info.threat_model.server != "insecure"})
        return self._checked[key]

    def sample(self, request: SampleRequest) -> Sample:
        if not request.checked.case.load:
            return take_sample(request, self._target)
        if self._kept_servers:
            return self._kept_servers.sample(request)
        with closing(LoadServers(request.checked)) as servers:
            return servers.sample(request)

    @contextmanager
    def keeping_servers(self, largest: CheckedCase) -> Iterator[None]:
        """Within the block, all loads share their servers. Their cases may differ only in the level of the load."""
        with closing(LoadServers(largest)) as self._kept_servers:
            try:
                yield
            finally:
                self._kept_servers = None

    def prf(self, oprf: str, settings: Settings, key_hex: str, input_hex: str) -> str:
        job = {"protocol": oprf, "settings": qualify(settings, [find_part(self.listing.parts, "oprf", oprf)])}
        return str(self._ask({**job, "role": "prf", "key": key_hex, "input": input_hex})["output"])

    def _ask(self, job: Message) -> Message:
        with self._target.start_party("upsi-party") as party:
            try:
                return party.pipe.ask(job)
            except RefusalError as error:
                raise UsageError(str(error)) from error
