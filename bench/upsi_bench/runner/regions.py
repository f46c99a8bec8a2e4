"""Which of the client's items lie in the regions that it downloads. It can find no others."""

from collections.abc import Sequence, Set

from upsi_bench.case import Case
from upsi_bench.runner.resolve import Resolved

_GOLDEN_RATIO = 0x9E3779B97F4A7C15


def shared_numbers(case: Case) -> list[int]:
    """The numbers of the synthetic items that both parties hold, in the client's order. docs/party.md has the rule."""
    if not (count := min(case.server_size, (case.client_size + 1) // 2)):
        return []
    step = (case.server_size // count - 1) | 1
    offset = (case.seed + 1) * _GOLDEN_RATIO % 2**64 % (case.server_size - (count - 1) * step)
    return [case.server_size - 1, *(case.server_size - 1 - k * step - offset for k in range(1, count))]


def synthetic_in_reach(resolved: Resolved) -> Set[int]:
    """Their positions. An item's region follows from its number."""
    case = resolved.case
    chosen = [region["chosen"] for region in resolved.checked["regions"] for _ in range(region["percent"])]
    numbers = {2 * k: number for k, number in enumerate(shared_numbers(case))}
    return {j for j in range(case.client_size) if chosen[numbers.get(j, case.server_size + j) % 100]}


def lines_in_reach(resolved: Resolved, items: Sequence[str]) -> Set[int]:
    """Their positions. A line is in the region of its longest prefix."""
    other, *named = resolved.checked["regions"]
    chosen = {"": other["chosen"]} | {prefix: region["chosen"] for region in named for prefix in region["prefixes"]}
    return {j for j, item in enumerate(items) if chosen[max(filter(item.startswith, chosen), key=len)]}
