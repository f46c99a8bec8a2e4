"""The true intersection of the synthetic sets, worked out independently of upsi-party.

Synthetic items are numbered, and the server has those below server_size. The client's item at position j is shared if
j is even and j / 2 < server_size. Otherwise its number is server_size + j + sample * 100 * 2^36. psi.regions assigns
the numbers modulo 100 by the percentages: first to "other", then in the order given.
"""

from collections.abc import Set

from upsi_bench.model.case import Case

_GOLDEN_RATIO = 0x9E3779B97F4A7C15


def synthetic_truth(case: Case) -> Set[int]:
    """The positions of the client's items that the server has too."""
    return frozenset(range(0, min(case.client_size, 2 * case.server_size), 2))


def truth_after_update(case: Case, updates: int, deletions: int) -> Set[int]:
    """The same, once the server has made `updates` changes, `deletions` among them."""
    shared, others = sorted(synthetic_truth(case)), range(1, case.client_size, 2)
    leaving = max(min(deletions, (len(shared) + 1) // 2), deletions - (case.server_size - len(shared)))
    joining = min(updates - deletions, (len(others) + 1) // 2)
    return frozenset([*shared[leaving:], *others[:joining]])


def shared_numbers(case: Case) -> list[int]:
    """The numbers of the items that both parties hold, in the client's order."""
    if not (count := min(case.server_size, (case.client_size + 1) // 2)):
        return []
    step = (case.server_size // count - 1) | 1
    offset = (case.seed + 1) * _GOLDEN_RATIO % 2**64 % (case.server_size - (count - 1) * step)
    return [case.server_size - 1, *(case.server_size - 1 - k * step - offset for k in range(1, count))]
