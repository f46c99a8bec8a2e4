"""Checks a case that has a load, and estimates the memory for all its clients."""

from collections.abc import Callable, Sequence

from upsi_bench.base.errors import UsageError
from upsi_bench.model.case import Case
from upsi_bench.parties.backend import ProtocolInfo
from upsi_bench.parties.load_size import CONNECTION_BYTES, size_of
from upsi_bench.parties.parts import Part


def check_load(case: Case, parts: Sequence[Part], check_one: Callable[[Case], ProtocolInfo]) -> ProtocolInfo:
    """`check_one` checks a case for a single client. Raises UsageError for a case that cannot work."""
    assert case.load
    if case.schedule != "barrier" or case.own_sets or case.stored:
        raise UsageError("a load takes synthetic sets, and has neither a schedule nor a state folder")
    if not case.client_size:
        raise UsageError("the clients of a load need at least one contact")
    if case.load.returning and case.load.new_contacts > case.client_size:
        raise UsageError(f"a client with {case.client_size} contacts cannot have {case.load.new_contacts} new ones")
    info = check_one(case)
    # Such clients would repeat their first discovery, and the record would call them returning.
    if case.load.returning and (lacking := {"stored-state", "update"}.difference(*(part.offers for part in parts))):
        raise UsageError(f"returning clients keep state, and no part of this protocol offers {min(lacking)!r}")
    if len(info.regions) > 1:
        raise UsageError("a load cannot have regions: leave out psi.regions")
    cost = info.estimate
    # What a server needs without contacts is shared among its clients, and so is the generator's program.
    shared = check_one(case.model_copy(update={"client_size": 1})).estimate
    program = check_one(Case(protocol="naive-hash", server_size=1, client_size=1)).estimate.client_memory
    each = {
        "server_memory": cost.server_memory - shared.server_memory,
        "second_server_memory": cost.second_server_memory - shared.second_server_memory,
        "client_memory": cost.client_memory - program,
    }
    each = {key: max(count, 0) + CONNECTION_BYTES for key, count in each.items() if getattr(cost, key)}
    if info.servers == 2:
        each["server_memory"] += cost.phases["setup"].to_client  # Each client gets hints of its own.
    size = size_of(case.load, sum(each.values()))
    memory = {key: getattr(cost, key) + (size.at_once - 1) * count for key, count in each.items()}
    return info.model_copy(update={"estimate": cost.model_copy(update=memory), "load": size, "is_cacheable": False})
