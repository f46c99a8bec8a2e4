"""Copies of one record in several folders, such as a backup, whose shared samples must count once."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from typing import Any

from upsi_bench.model.record import Record


def without_copies(records: Iterable[Record]) -> list[Record]:
    """Drops each earlier state of a record. Of copies that were continued separately, one keeps the shared samples."""
    origins: dict[tuple[str, ...], list[Record]] = defaultdict(list)
    for record in records:
        origins[_origin(record)].append(record)
    distinct = []
    for copies in origins.values():
        kept: list[Record] = []
        for record in sorted(copies, key=lambda each: (len(each.total.seconds), len(_failures(each))), reverse=True):
            if not any(_continues(later, record) for later in kept):
                shared = max((_shared(other.total.seconds, record.total.seconds) for other in kept), default=0)
                kept.append(record)
                distinct.append(Record.model_validate(_after(shared, record.model_dump())) if shared else record)
    return distinct


def _origin(record: Record) -> tuple[str, ...]:
    """What stays the same when a record gains samples. Two independent runs may agree in it, but not in their times."""
    machines = [text for party in (record.server, record.client) for text in (party.cpu, party.fingerprint)]
    return record.id, record.case.key, record.created, record.build.id, record.scale or "", *machines


def _failures(record: Record) -> list[str]:
    return [*record.earlier_failures, *[record.note] * (record.status == "failed")]


def _shared(one: Sequence[object], other: Sequence[object]) -> int:
    """The length of their common beginning."""
    unequal = (at for at, (a, b) in enumerate(zip(one, other, strict=False)) if a != b)
    return next(unequal, min(len(one), len(other)))


def _continues(later: Record, earlier: Record) -> bool:
    samples, failures = earlier.total.seconds, _failures(earlier)
    return later.total.seconds[: len(samples)] == samples and _failures(later)[: len(failures)] == failures


def _after(count: int, value: Any) -> Any:
    """A dumped record without its first samples. All its lists of numbers but one hold an entry a sample."""
    if isinstance(value, dict):
        return {key: each if key == "pinned_cores" else _after(count, each) for key, each in value.items()}
    return value[count:] if isinstance(value, list) and not any(isinstance(each, str) for each in value) else value
