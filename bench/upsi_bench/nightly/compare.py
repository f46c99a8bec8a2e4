"""The comparison of two result folders."""

from collections import Counter
from pathlib import Path

from upsi_bench.base.errors import UsageError
from upsi_bench.model.record import Record
from upsi_bench.model.record_files import load_record, record_paths
from upsi_bench.nightly.judge import Outcome, judge
from upsi_bench.nightly.suite import case_name


def compare_folders(old: Path, new: Path) -> list[Outcome]:
    """One outcome a case, and a failure for each file that is no record."""
    (before, unread_before), (after, unread_after) = _load(old), _load(new)
    # A case is matched whatever it ran on, so that its bytes are gated, unless a folder has it from several clients.
    shared = {key for each in (before, after) for key, n in Counter(r.case.key for r in each.values()).items() if n > 1}

    def by_case(records: dict[str, Record]) -> dict[str, tuple[str, Record]]:
        return {file if each.case.key in shared else each.case.key: (file, each) for file, each in records.items()}

    olds, news = by_case(before), by_case(after)
    outcomes = [*unread_before.values(), *unread_after.values()]
    for key, (file, record) in (olds | news).items():
        if file not in unread_before and file not in unread_after:
            client = f" @{record.client.model or record.client.target}" if record.case.key in shared else ""
            pair = (side[key][1] if key in side else None for side in (olds, news))
            outcomes.append(judge(case_name(record.case) + client, next(pair), next(pair), len(olds | news)))
    empty = [folder for folder, records in ((old, before), (new, after)) if not records]
    return outcomes + [Outcome(str(folder), "failed", "nothing was measured") for folder in empty]


def _load(folder: Path) -> tuple[dict[str, Record], dict[str, Outcome]]:
    if not folder.is_dir():
        raise UsageError(f"{folder} is not a folder")
    records, unread = {}, {}
    for path in record_paths(folder):
        try:
            records[path.stem] = load_record(path)
        except UsageError as error:
            unread[path.stem] = Outcome(path.name, "failed", str(error))
    return records, unread
