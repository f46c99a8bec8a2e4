"""The verdict on one case, from its records under two builds."""

import math
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from statistics import median
from typing import Literal

from upsi_bench.analysis.links import link_text
from upsi_bench.model.metrics import CLIENT_PHASES, METRICS
from upsi_bench.model.record import Record
from upsi_bench.nightly.ratios import log_ratio

# The worst first. `new` is a case that only the newer build has.
CaseVerdict = Literal["failed", "slower", "inconclusive", "faster", "same", "new"]
VERDICTS: tuple[CaseVerdict, ...] = ("failed", "slower", "inconclusive", "faster", "same", "new")

# The least change that counts: of the total and of a phase outside it; of a phase inside it, which the total covers as
# well; and of a short phase, whose samples vary by about 20%.
LEAST_EFFECT, PART_EFFECT, SHORT_EFFECT = 1.04, 1.10, 1.25
# For each, the slowdown that an inconclusive time must rule out if its night is to move the base.
_TOLERATED = {LEAST_EFFECT: 1.10, PART_EFFECT: 1.25, SHORT_EFFECT: 1.50}
# For a false `slower` or `faster` anywhere in a run, and for a false `same` of each time.
ERROR_RATE = 0.05
# How much a size that is random may grow.
RANDOM_SIZE_BOUND = 1.005
COUNTS = {"to_client": "bytes to the client", "to_server": "bytes to the server"}
COUNTS |= {"between_servers": "bytes between the servers", "rounds": "rounds"}
# Records that share a value under this key were taken in turns, so their samples pair up.
PAIRING_KEY = "interleaved"

# A phase that is shorter than this measures the scheduler.
LEAST_SECONDS = 0.001
# Under these a phase is short: one inside the total, and one outside it.
_SHORT_PART_SECONDS, _SHORT_SECONDS = 0.05, 0.005
_HARDWARE = ("target", "cpu", "cores", "code_path", "emulated", "model", "fingerprint", "pinned_cores")
# Past this an interval is uninformative, and its bound would overflow.
_LARGEST_LOG = 50.0


@dataclass(frozen=True)
class Outcome:
    case: str
    verdict: CaseVerdict
    note: str = ""
    # New over old, of the time with the worst verdict, with the interval on which its verdict rests.
    measure: str | None = None
    ratio: float | None = None
    ci_low: float | None = None
    ci_high: float | None = None
    confidence: float | None = None
    # The least change of that time that counts, as a ratio.
    least_effect: float = LEAST_EFFECT
    samples: int = 0
    paired: bool = False
    # The newer build sends more bytes, or takes more rounds.
    larger: bool = False
    # In a nightly run: "base" or "pinned", and the commits of which one brought a regression.
    against: str | None = None
    culprits: tuple[str, ...] = ()

    @property
    def is_tolerable(self) -> bool:
        """Whether the interval rules out a large slowdown."""
        return self.ci_high is not None and self.ci_high < _TOLERATED[self.least_effect]


def exit_code(outcomes: Iterable[Outcome]) -> int:
    verdicts = {outcome.verdict for outcome in outcomes}
    return 1 if not verdicts or verdicts & {"failed", "slower"} else 3 if "inconclusive" in verdicts else 0


def times_of(record: Record) -> dict[str, list[float]]:
    """Streamed phases have no times of their own. A load's total is its mean latency."""
    if record.load:
        return {"total": record.total.seconds, "server_cpu": list(METRICS["discovery_cpu_time"].read(record, ()))}
    return {"total": record.total.seconds} | {
        name: each.seconds for name, each in record.phases.items() if each.seconds
    }


def flaw(record: Record) -> str | None:
    """Why none of a record's samples may count."""
    if record.status != "measured" or not record.total.seconds:
        return f"was not measured: {record.note or 'it has no samples'}"
    if not record.verified:
        return "is not verified"
    for name, phase in record.phases.items():
        for key in ("seconds", *COUNTS):
            values = getattr(phase, key)
            if len(values) not in (0, len(record.total.seconds)) or min(values, default=0) < 0:
                return f"has a cut-off or negative {name}.{key}"
    return "has a total time that is not positive" if min(record.total.seconds) <= 0 else None


def judge(case: str, old: Record | None, new: Record | None, cases: int, looks: int = 1) -> Outcome:
    """`cases` is how many a run judges, and `looks` how often at most it judges each."""
    if new is None:
        return Outcome(case, "failed", "the case has vanished")
    for side, record in (("new", new), ("old", old)):
        if record and (problem := flaw(record)):
            return Outcome(case, "failed", f"the {side} record {problem}")
    if old is None:
        return Outcome(case, "new", samples=len(new.total.seconds))
    if lost := _lost(old, new):
        return Outcome(case, "failed", f"the new record lacks {lost}")
    if "errors" in new.flags and "errors" not in old.flags:
        return Outcome(case, "failed", "some of the new record's discoveries failed, and none of the old one's")

    pairing = getattr(old, PAIRING_KEY, None)
    paired = pairing is not None and pairing == getattr(new, PAIRING_KEY, None)
    samples = min(len(old.total.seconds), len(new.total.seconds))
    blank = Outcome(case, "inconclusive", samples=samples, paired=paired)
    if reason := _incomparable(old, new):
        timed = replace(blank, note=f"times are not compared: {reason}")
    else:
        timed = _judge_times(blank, old, new, cases, looks)
    counted = list(_judge_counts(old, new, ERROR_RATE / (2 * cases * looks)))
    notes = [*(note for _, note in counted), timed.note, "emulated" if "emulated" in new.flags else ""]
    verdict = min([timed.verdict, *(verdict for verdict, _ in counted)], key=VERDICTS.index)
    larger = any(each == "slower" for each, _ in counted)
    return replace(timed, verdict=verdict, larger=larger, note="; ".join(filter(None, notes)))


def _lost(old: Record, new: Record) -> str | None:
    for name, phase in old.phases.items():
        for key in ("seconds", *COUNTS):
            if getattr(phase, key) and not getattr(new.phases.get(name), key, None):
                return f"{name}.{key}"
    return None


def _incomparable(old: Record, new: Record) -> str | None:
    for role, before, after in (("server", old.server, new.server), ("client", old.client, new.client)):
        for key in _HARDWARE:
            if getattr(before, key) != getattr(after, key):
                what = "machine's fingerprint" if key == "fingerprint" else key.replace("_", " ")
                return f"the {role}'s {what} was {getattr(before, key)} and is {getattr(after, key)}"
    if old.shaper != new.shaper:
        return f"the shaper was {old.shaper} and is {new.shaper}"
    if old.link.asked != new.link.asked:
        return f"the link has other figures: {' and '.join(link_text(each.link.name, [each]) for each in (old, new))}"
    flagged = {"throttled", "off-link", "disturbed"} & {*old.flags, *new.flags}
    return f"a record is flagged {min(flagged)}" if flagged else None


def _judge_times(blank: Outcome, old: Record, new: Record, cases: int, looks: int) -> Outcome:
    before, after = times_of(old), times_of(new)
    gated = {name: effect for name in before if (effect := _least_effect(name, before[name], after[name]))}
    outcomes = [
        _judge_time(
            replace(blank, measure=name, least_effect=effect), before[name], after[name], cases * len(gated), looks
        )
        for name, effect in gated.items()
    ]
    return min(outcomes, key=_severity)


def _least_effect(name: str, old: list[float], new: list[float]) -> float | None:
    """None for a phase that is too short to time."""
    if name == "total":
        return LEAST_EFFECT
    seconds = max(median(old), median(new))
    if min(old + new) <= 0 or seconds < LEAST_SECONDS:
        return None
    if name in (*CLIENT_PHASES, "server_cpu"):
        return SHORT_EFFECT if seconds < _SHORT_PART_SECONDS else PART_EFFECT
    return SHORT_EFFECT if seconds < _SHORT_SECONDS else LEAST_EFFECT


def _severity(outcome: Outcome) -> tuple[int, float, bool, float]:
    """The worst time sorts first. Where no time has changed, the one with the narrowest margin stands for the case."""
    margin = outcome.least_effect if outcome.verdict == "same" or not outcome.ci_high else 0
    return VERDICTS.index(outcome.verdict), margin, outcome.is_tolerable, -(outcome.ci_high or 0)


def _judge_time(blank: Outcome, old: list[float], new: list[float], times: int, looks: int) -> Outcome:
    if blank.samples < 2:
        return replace(blank, ratio=median(new) / median(old), note="one sample says nothing of its error")
    ratio, margin = log_ratio(old, new, blank.paired), math.log(blank.least_effect)
    # `same` is two one-sided tests. A run is the same only if each time is, so those need no correction for others.
    verdict: CaseVerdict = "same"
    tail = ERROR_RATE / looks
    if max(map(abs, ratio.bounds(tail))) >= margin:
        verdict = "inconclusive"
        corrected = ERROR_RATE / (2 * times * looks)
        if abs(ratio.estimate) >= margin and math.prod(ratio.bounds(corrected)) > 0:
            verdict, tail = "slower" if ratio.estimate > 0 else "faster", corrected
    estimate, low, high = (math.exp(min(each, _LARGEST_LOG)) for each in (ratio.estimate, *ratio.bounds(tail)))
    return replace(blank, verdict=verdict, ratio=estimate, ci_low=low, ci_high=high, confidence=1 - 2 * tail)


def _judge_counts(old: Record, new: Record, tail: float) -> Iterator[tuple[CaseVerdict, str]]:
    """A verdict and a note for each count that has changed."""
    for name, phase in new.phases.items():
        for key, unit in COUNTS.items():
            after = getattr(phase, key)
            before = getattr(old.phases[name], key) if name in old.phases else [0] * len(after)
            if not before or set(before) == set(after):
                continue
            if len(set(before)) > 1 or (key != "rounds" and (_is_random(name, old) or _is_random(name, new))):
                if verdict := _judge_random_size(before, after, tail):
                    yield verdict, f"{name}: about {median(after):.0f} {unit}, not {median(before):.0f}"
            elif max(after) != max(before):
                change = f"{max(after)} {unit}, not {max(before)} ({max(after) - max(before):+})"
                yield "slower" if max(after) > max(before) else "faster", f"{name}: {change}"


def _is_random(phase: str, record: Record) -> bool:
    """PIR's edits depend on the evictions, and a ribbon's size, a stash or a list of overflows on the key."""
    if phase == "update" and record.second_server:
        return True
    listed = any(any(values) for name, values in record.facts.items() if name.endswith(("stashed", "overflows")))
    return (listed or record.filter == "ribbon") and phase in ("server_setup", "setup")


def _judge_random_size(before: list[int], after: list[int], tail: float) -> CaseVerdict | None:
    bound = math.log(RANDOM_SIZE_BOUND)
    old, new = [size + 1 for size in before], [size + 1 for size in after]
    if min(len(old), len(new)) < 2:
        return "inconclusive" if abs(math.log(median(new) / median(old))) > bound else None
    low, high = log_ratio(old, new, paired=False).bounds(tail)
    return "slower" if low > bound else "faster" if high < -bound else None
