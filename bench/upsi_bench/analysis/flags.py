"""Which of a record's flags bear on a metric, and which of them rule out a comparison."""

from collections.abc import Iterable

from upsi_bench.model.metrics import METRICS
from upsi_bench.model.record import Record

# Bytes, counts and memory are the same with or without these.
TIME_FLAGS = frozenset({"disturbed", "oversubscribed"})


def flags_of(record: Record, metric: str, threads: str = "") -> set[str]:
    """`threads`, such as "4/8", are those that a cell names. They count even if the cell was run with fewer."""
    flags, parties = set(record.flags), [record.server, record.client]
    if counts := [int(count) for count in threads.split("/") if count.isdecimal()]:
        parties.append(record.server.model_copy(update={"threads": counts[0]}))
        parties.append(record.client.model_copy(update={"threads": counts[-1]}))
    # Older records lack this flag, but have each party's threads and cores.
    if any(party.is_oversubscribed for party in parties):
        flags.add("oversubscribed")
    if record.threat_model.server == "insecure":
        flags.add("insecure")
    return flags if METRICS[metric].dimension == "time" else flags - TIME_FLAGS


def distorting(flags: Iterable[str], metric: str) -> list[str]:
    """The flags under which a value describes the test bed, not the protocol. Such a value is compared with nothing."""
    return [] if METRICS[metric].exact else sorted({"emulated", *TIME_FLAGS}.intersection(flags))
