"""Whether a testbed has what a case needs."""

from upsi_bench.base.sizes import format_bytes
from upsi_bench.parties.backend import CheckedCase
from upsi_bench.testbed.testbed import Testbed
from upsi_devices.target import on_one_machine


def client_storage(checked: CheckedCase) -> int:
    """An estimate, which for a load is that of all its returning clients."""
    return checked.info.estimate.kept_bytes * (checked.info.load.stored if checked.case.load else 1)


def why_cannot_run(checked: CheckedCase, testbed: Testbed) -> str | None:
    """None if the case can run. The backend has then installed what the parties need."""
    testbed.claim()
    # Preparing comes last, so that nothing is installed for a case that cannot run anyway.
    obstacle = checked.backend.obstacle(testbed) or testbed.links.obstacle(checked.link)
    return obstacle or _shortage(checked, testbed) or checked.backend.prepare()


def _shortage(checked: CheckedCase, testbed: Testbed) -> str | None:
    cost = checked.info.estimate
    server, client = checked.backend.server_on(testbed).free_memory(), testbed.client.free_memory()
    needs = [
        ("its server", "memory", cost.server_memory + cost.second_server_memory, server),
        ("its client", "memory", cost.client_memory, client),
    ]
    if on_one_machine(testbed.server, testbed.client):
        # The smaller figure may be one party's own limit, which does not bind the other.
        needs.insert(0, ("it", "memory", checked.memory_bytes, max(server, client)))
    if testbed.device:
        needs.append(("its client", "storage", client_storage(checked), testbed.device.target.free_storage()))
    for who, what, needed, free in needs:
        if needed > free:
            apps = " before the phone ends apps" if testbed.device and (who, what) == ("its client", "memory") else ""
            return f"{who} needs about {format_bytes(needed)} of {what}, and {format_bytes(free)} are free{apps}"
    return None
