"""The end-to-end cases of a night. They follow from a build's catalogue, so a new part is covered at once."""

import re
from collections.abc import Iterator

from upsi_bench.base.errors import UsageError
from upsi_bench.model.case import Case
from upsi_bench.model.load import Load
from upsi_bench.parties.catalogue import Catalogue
from upsi_bench.parties.micro import MICRO
from upsi_bench.testbed.testbed import Testbed

# The server's and the client's items, for about a tenth of a second. Another size begins another series in the history.
_SIZES = {"gc-aes": (2**18, 128), "gc-lowmc": (2**17, 512), "naive-hash": (2**18, 2**15), "pir-psi": (2**17, 16)}
_PUBLIC_KEY_SIZES = (128, 64)
_PART_SIZES = {"filter": (2**17, 2**14), "lookup": (2**17, 128), "ot": (16, 512)}
# The OPRFs that carry a part of another axis, the cheapest first.
_CARRIERS = ("naive-hash", "gc-lowmc")
_UPDATES = 1024
# RSA's server setup draws primes, which takes from 0.05 to 1 s.
_UNTIMED_SETUP = ("rsa",)
_UNDER_LOAD = Case(
    protocol="oprf-ristretto255",
    server_size=1024,
    client_size=32,
    load=Load(clients=4, seconds=0.1, returning=0.5, new_contacts=8),
)


def case_name(case: Case) -> str:
    return case.protocol if case.protocol.startswith(MICRO) else case.describe()


def parse_only(text: str | None) -> re.Pattern[str]:
    try:
        return re.compile(text or "")
    except re.error as error:
        raise UsageError(f"--only wants a regular expression: {error}") from error


def suite_cases(catalogue: Catalogue, testbed: Testbed | None = None) -> tuple[list[Case], list[str]]:
    """A case for each protocol and each other part, one under load, and why any part has none."""
    cases, left_out = [], []
    for axis in ("oprf", *_PART_SIZES):
        for name, part in catalogue.on_axis(axis, testbed).items():
            if part.default and axis != "filter":
                continue
            reason = part.unavailable
            for case in () if reason else _candidates(axis, name):
                try:
                    cases.append(catalogue.check(case).case)
                    break
                except UsageError as error:
                    reason = str(error)
            else:
                left_out.append(f"{name}: {reason}")
    # An older commit has no long-running server.
    if catalogue.native.takes_load():
        cases.append(_UNDER_LOAD)
    return cases, left_out


def _candidates(axis: str, name: str) -> Iterator[Case]:
    if axis == "oprf":
        server, client = _SIZES.get(name, _PUBLIC_KEY_SIZES)
        yield Case(protocol=name, server_size=server, client_size=client, times_server_setup=name not in _UNTIMED_SETUP)
        return
    server, client = _PART_SIZES[axis]
    # By default, naive-hash would upload its values and never send the filter.
    parts = {"lookup": "download", axis: name} if axis == "filter" else {axis: name}
    for carrier in _CARRIERS:
        case = Case(protocol=carrier, server_size=server, client_size=client).model_copy(update=parts)
        if axis != "ot":
            yield case.model_copy(update={"settings": {"updates": _UPDATES}})
        yield case
