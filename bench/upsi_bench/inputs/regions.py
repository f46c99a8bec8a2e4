"""Which of the client's items lie in the regions that it downloads. The client can find no others."""

from collections.abc import Sequence, Set

from pydantic import BaseModel

from upsi_bench.inputs.synthetic import shared_numbers
from upsi_bench.model.case import Case


class Region(BaseModel, defer_build=True):
    name: str
    # A user's items fall into regions by their prefixes, and synthetic ones by percentages.
    prefixes: list[str]
    percent: int
    chosen: bool


def synthetic_in_reach(case: Case, regions: Sequence[Region]) -> Set[int]:
    """Their positions. An item's region follows from its number."""
    chosen = [region.chosen for region in regions for _ in range(region.percent)]
    numbers = {2 * k: number for k, number in enumerate(shared_numbers(case))}
    return {j for j in range(case.client_size) if chosen[numbers.get(j, case.server_size + j) % 100]}


def lines_in_reach(items: Sequence[str], regions: Sequence[Region]) -> Set[int]:
    """Their positions. A line is in the region of its longest prefix."""
    other, *named = regions
    chosen = {"": other.chosen} | {prefix: region.chosen for region in named for prefix in region.prefixes}
    return {j for j, item in enumerate(items) if chosen[max(filter(item.startswith, chosen), key=len)]}
