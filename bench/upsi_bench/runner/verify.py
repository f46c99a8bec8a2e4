"""The checks that a sample must pass before any of its numbers is kept."""

import math
from collections.abc import Sequence, Set
from typing import NamedTuple

from upsi_bench.errors import RunError
from upsi_bench.runner.links import Link
from upsi_bench.runner.regions import synthetic_in_reach
from upsi_bench.runner.resolve import Resolved
from upsi_bench.runner.sample import Answers, Sample
from upsi_netem.profiles import LinkProfile

# A correct filter fails the check of its false positives at most this often.
FALSE_ALARM_RATE = 2.0**-40


class FalsePositives(NamedTuple):
    found: int
    # The lookups of items that the server lacks.
    lookups: int
    rate: float


def synthetic_truth(server_size: int, client_size: int) -> Set[int]:
    """The positions of the synthetic client's items that the server has too."""
    return frozenset(range(0, min(client_size, 2 * server_size), 2))


def truth_after_update(resolved: Resolved) -> Set[int]:
    """The same, once the synthetic server has made its changes. docs/party.md gives the rule."""
    case, deletions = resolved.case, resolved.deletions
    shared, others = sorted(synthetic_truth(case.server_size, case.client_size)), range(1, case.client_size, 2)
    leaving = max(min(deletions, (len(shared) + 1) // 2), deletions - (case.server_size - len(shared)))
    joining = min(resolved.updates - deletions, (len(others) + 1) // 2)
    return frozenset([*shared[leaving:], *others[:joining]])


def false_positive_rate(sample: Sample, resolved: Resolved, after_update: bool = False) -> float:
    """That of the client's filters in the online phase, or after it. Regions and changes move it from the plan's."""
    at_end = sample.result.server | sample.result.client
    stated = at_end if after_update or resolved.case.stored else sample.server_setup
    return float((resolved.checked | stated)["false_positive_rate"])


def _built_rate(sample: Sample, resolved: Resolved, after_update: bool) -> float:
    """The rate of the very filter that was built, which for a small Bloom filter is far from its plan's."""
    before_update = resolved.updates and not (after_update or resolved.case.stored)
    key = "filter_before_update" if before_update else "filter"
    built = sample.result.server.get(key) or sample.result.client.get(key)
    return float(built["rate"]) if built else false_positive_rate(sample, resolved, after_update)


def verify(sample: Sample, resolved: Resolved, truth: Set[int], link: Link) -> FalsePositives:
    """Raises RunError if the sample fails a check."""
    case = resolved.case
    if (sample.ready.server["size"], sample.ready.client["size"]) != (case.server_size, case.client_size):
        raise RunError(
            f"the parties hold {sample.ready.server['size']} and {sample.ready.client['size']} items, "
            f"not {case.server_size} and {case.client_size}"
        )
    if not resolved.external and sample.result.client["outputs_digest"] != sample.result.server["outputs_digest"]:
        raise RunError("the client's OPRF outputs differ from the plain PRF's")
    for name, phase in sample.phases.items():
        _check_bytes(name, phase)
        if resolved.link and link.shaper:
            _check_floor(name, phase, resolved.link, link.burst_bytes, sample.clock_uncertainty)

    if probe := sample.result.server.get("filter") or sample.result.client.get("filter"):
        check_false_positives([FalsePositives(probe["hits"], probe["lookups"], probe["rate"])], "random values")

    def check(matches: str, expected: Set[int], after_update: bool = False) -> FalsePositives:
        if resolved.is_split and not case.own_sets:
            expected &= synthetic_in_reach(resolved)
        rate = _built_rate(sample, resolved, after_update)
        return _check_matches(sample.result.client[matches], expected, case.client_size, rate)

    if case.stored:
        return check("matches", truth_after_update(resolved) if resolved.updates else truth)
    false_positives = check("matches", truth)
    if resolved.updates:
        try:
            check("matches_after_update", truth_after_update(resolved), after_update=True)
        except RunError as error:
            raise RunError(f"after the update, {error}") from error
    return false_positives


def _check_bytes(name: str, phase: Answers) -> None:
    down = {"sent": phase.server["sent"], "received": phase.client["received"]}
    up = {"sent": phase.client["sent"], "received": phase.server["received"]}
    if phase.link:
        down["counted by the link"], up["counted by the link"] = phase.link
    for receiver, counts in (("client", down), ("server", up)):
        if len(set(counts.values())) > 1:
            figures = ", ".join(f"{count} {how}" for how, count in counts.items())
            raise RunError(f"the bytes to the {receiver} in the {name} phase disagree: {figures}")


def _check_floor(name: str, phase: Answers, link: LinkProfile, burst_bytes: int, uncertainty: float) -> None:
    floor = link.floor_seconds(phase.server["sent"], phase.client["sent"], burst_bytes)
    if phase.seconds + uncertainty < floor:
        raise RunError(f"the {name} phase took {phase.seconds:.4g} s, under the link's floor of {floor:.4g} s")


def _check_matches(matches: list[int], truth: Set[int], client_size: int, rate: float) -> FalsePositives:
    found = set(matches)
    if len(found) != len(matches) or not all(0 <= position < client_size for position in found):
        raise RunError("the client's matches are not distinct positions in its set")
    if missed := len(truth - found):
        raise RunError(f"the client missed {missed} of the {len(truth)} items in the intersection")
    false_positives = FalsePositives(len(found) - len(truth), client_size - len(truth), rate)
    check_false_positives([false_positives])
    return false_positives


def check_false_positives(counts: Sequence[FalsePositives], what: str = "items") -> None:
    """Raises RunError if independent counts are together too high for their rates.

    Above its mean, the binomial tail at the mean rate bounds that of unequal rates (Hoeffding, 1956).
    """
    found, lookups = sum(count.found for count in counts), sum(count.lookups for count in counts)
    rate = sum(count.rate * count.lookups for count in counts) / max(lookups, 1)
    if binomial_tail(found, lookups, rate) < FALSE_ALARM_RATE:
        samples = f" of {len(counts)} samples" if len(counts) > 1 else ""
        raise RunError(f"{found} false positives in {lookups} {what}{samples} are too many for a rate of {rate:.2g}")


def binomial_tail(k: int, n: int, p: float) -> float:
    """P[Bin(n, p) >= k] where k is above the mean, and 1 elsewhere. Importing SciPy would outlast most runs."""
    if k <= n * p:
        return 1.0
    if p == 0:
        return 0.0
    log_ways = math.lgamma(n + 1) - math.lgamma(k + 1) - math.lgamma(n - k + 1)
    term = math.exp(log_ways + k * math.log(p) + (n - k) * math.log1p(-p))
    total = 0.0
    while term > total * 1e-12:
        total += term
        term *= (n - k) / (k + 1) * p / (1 - p)
        k += 1
    return total
