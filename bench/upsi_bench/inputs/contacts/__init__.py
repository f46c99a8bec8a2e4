"""Reads address books as people export and type them. Messages name lines, and never what is on them."""

from collections import Counter, defaultdict
from collections.abc import Iterator
from itertools import chain, islice
from pathlib import Path

from upsi_bench.base.errors import UsageError
from upsi_bench.base.terminal import say
from upsi_bench.base.text_file import ANY, read_lines
from upsi_bench.inputs.contacts import table, vcard
from upsi_bench.inputs.contacts.finder import numbers_in
from upsi_bench.inputs.contacts.numbers import NO_NUMBER, BookError, Skipped, check_region, is_normal

# The kind of a file, and a table's separator and columns, are told from its beginning.
_SAMPLE_LINES = 2000
_BATCH = 1 << 14
_MOST_LINES_NAMED = 20


def read_numbers(path: Path, region: str | None) -> Iterator[list[str]]:
    """The numbers in E.164, in batches and with duplicates. Raises UsageError for a damaged or mostly doubtful book."""
    region = check_region(region)
    lines = chain.from_iterable(read_lines(path, ANY, table.MAX_LINE_CHARACTERS))
    sample = list(islice(lines, _SAMPLE_LINES))
    lines = chain(sample, lines)
    skipped: Counter[Skipped] = Counter()
    named: defaultdict[Skipped, list[int]] = defaultdict(list)
    batch: list[str] = []
    count = 0
    try:
        entries = vcard.entries(lines, region) if vcard.is_vcard(sample) else table.entries(sample, lines, region)
        for line, entry, country in entries:
            if isinstance(entry, str) and is_normal(entry):
                batch.append(entry)
            else:
                for found in numbers_in(entry, country, line) if isinstance(entry, str) else [entry]:
                    if isinstance(found, str):
                        batch.append(found)
                        continue
                    skipped[found] += 1
                    named[found] = [*named[found], line][:_MOST_LINES_NAMED]
            if len(batch) >= _BATCH:
                count += len(batch)
                yield batch
                batch = []
    except BookError as error:
        raise UsageError(f"{path}, line {error.line}: {error}") from None
    count += len(batch)
    for why, total in skipped.items():
        where = ", ".join(f"line {line}" for line in dict.fromkeys(named[why]))
        say(f"Skipped {total} in {path} ({where}{' and more' * (total > _MOST_LINES_NAMED)}): {why.reason}.")
    if (doubtful := sum(total for why, total in skipped.items() if why.doubtful)) > max(count, 1):
        raise UsageError(
            f"{doubtful} of the {doubtful + count} numbers in {path} are doubtful: "
            "check --region, or write them with + and their country code"
        )
    if not count and set(skipped) == {NO_NUMBER}:
        raise UsageError(f"{path} holds text but no phone numbers: if it is the right file, save it as UTF-8")
    if not count:
        say(f"Warning: {path} holds no phone numbers.")
    yield batch
