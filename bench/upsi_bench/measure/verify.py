"""The checks that a sample must pass before any of its numbers is kept."""

from collections.abc import Sequence, Set

from upsi_bench.base.errors import RunError
from upsi_bench.inputs.own_sets import OwnSets
from upsi_bench.inputs.regions import lines_in_reach, synthetic_in_reach
from upsi_bench.inputs.synthetic import synthetic_truth, truth_after_update
from upsi_bench.parties.backend import CheckedCase
from upsi_bench.parties.sample import FalsePositives, LoadSample, Matches, PhaseSample, Sample
from upsi_bench.testbed.links import OpenLink
from upsi_netem.profiles import LinkProfile

# A correct filter fails one check of its false positives at most this often.
FALSE_ALARM_RATE = 2.0**-40


def truth_of(checked: CheckedCase, sets: OwnSets | None, after_update: bool = False) -> Set[int]:
    """The positions of the client's items that it must find. With stored state, an update comes before the lookup."""
    case, regions = checked.case, checked.info.regions
    if sets:
        return sets.truth & lines_in_reach(sets.client_items, regions) if checked.has_regions else sets.truth
    is_changed = checked.updates and (after_update or case.stored)
    truth = truth_after_update(case, checked.updates, checked.deletions) if is_changed else synthetic_truth(case)
    return truth & synthetic_in_reach(case, regions) if checked.has_regions else truth


def verify(sample: Sample, checked: CheckedCase, truth: Set[int], link: OpenLink) -> FalsePositives | None:
    """The false positives of the online phase, if there is one. Raises RunError if the sample fails a check."""
    case = checked.case
    if (sample.server.size, sample.client.size) != (case.server_size, case.client_size):
        raise RunError(
            f"the parties hold {sample.server.size} and {sample.client.size} items, "
            f"not {case.server_size} and {case.client_size}"
        )
    if sample.has_wrong_outputs:
        raise RunError("the client's OPRF outputs differ from the plain PRF's")
    for name, phase in {**({"stream": sample.stream} if sample.stream else {}), **sample.phases}.items():
        _check_bytes(name, phase)
        if checked.link and link.shaper:
            _check_floor(name, phase, checked.link, link.burst_bytes, sample.clock_uncertainty)
    for count in sample.random_lookups:
        check_false_positives([count], "random values")
    if sample.load:
        return _check_load(sample.load, checked, link)
    false_positives = _check_matches(sample.matches, truth, case.client_size) if sample.matches else None
    if checked.updates and not case.stored:
        try:
            if not sample.matches_after_update:
                raise RunError("the client gave no matches")
            _check_matches(sample.matches_after_update, truth_of(checked, None, after_update=True), case.client_size)
        except RunError as error:
            raise RunError(f"after the update, {error}") from error
    return false_positives


def _check_load(load: LoadSample, checked: CheckedCase, link: OpenLink) -> FalsePositives:
    if load.missed:
        raise RunError(f"the clients missed {load.missed} of the {load.members} items in their intersections")
    check_false_positives([load.false_positives])
    if not load.discoveries:
        raise RunError(f"all {sum(load.errors.values())} discoveries failed, and the first because {load.first_error}")
    if checked.link and link.shaper:
        _check_floor("timed", PhaseSample(load.seconds, sent=load.traffic), checked.link, link.burst_bytes, 0)
    return load.false_positives


def _check_bytes(name: str, phase: PhaseSample) -> None:
    counters = {"sent": phase.sent, "received": phase.received, "counted by the link": phase.on_link}
    for direction, receiver in enumerate(("client", "server")):
        counts = {how: traffic[direction] for how, traffic in counters.items() if traffic}
        if len(set(counts.values())) > 1:
            figures = ", ".join(f"{count} {how}" for how, count in counts.items())
            raise RunError(f"the bytes to the {receiver} in the {name} phase disagree: {figures}")


def _check_floor(name: str, phase: PhaseSample, link: LinkProfile, burst_bytes: int, uncertainty: float) -> None:
    # Only an update's exchange uses the link.
    seconds = phase.timers.get("exchange", phase.seconds) if name == "update" else phase.seconds
    floor = link.floor_seconds(phase.sent.to_client, phase.sent.to_server, burst_bytes)
    if seconds is not None and seconds + uncertainty < floor:
        raise RunError(f"the {name} phase took {seconds:.4g} s, under the link's floor of {floor:.4g} s")


def _check_matches(matches: Matches, truth: Set[int], client_size: int) -> FalsePositives:
    found = set(matches.positions)
    if len(found) != len(matches.positions) or not all(0 <= position < client_size for position in found):
        raise RunError("the client's matches are not distinct positions in its set")
    if missed := len(truth - found):
        raise RunError(f"the client missed {missed} of the {len(truth)} items in the intersection")
    false_positives = FalsePositives(len(found) - len(truth), client_size - len(truth), matches.built_rate)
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
    """P[Bin(n, p) >= k] where k is above the mean, and 1 elsewhere."""
    if k <= n * p:
        return 1.0
    from scipy.special import bdtrc  # noqa: PLC0415 (it takes longer to load than most runs, and few get here)

    return float(bdtrc(k - 1, n, p))
