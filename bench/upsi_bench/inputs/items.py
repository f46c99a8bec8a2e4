"""Reads a plain set: a user's file with one item a line. Errors name the line, and never an item."""

import unicodedata
from collections.abc import Iterator
from pathlib import Path

from upsi_bench.base.errors import UsageError
from upsi_bench.base.terminal import say
from upsi_bench.base.text_file import read_lines

_CHOOSE_A_KIND = "give --items phone to compare its phone numbers, or --items text to compare its lines"


def read_items(path: Path, exact: bool = False) -> Iterator[list[str]]:
    """The items in batches, duplicates included. Unless `exact`, they are trimmed and in Unicode's form NFC."""
    count = 0
    for lines in read_lines(path):
        if exact:
            items = list(filter(str.strip, lines))
        else:
            items = list(filter(None, map(str.strip, lines)))
            if not "".join(items).isascii():
                items = unicodedata.normalize("NFC", "\n".join(items)).split("\n")
        count += len(items)
        yield items
    if not count:
        say(f"Warning: {path} holds no items.")


def read_items_unless_book(path: Path) -> Iterator[list[str]]:
    """The default reader. An address book that was compared line by line would match nothing, so it is refused."""
    if path.suffix.lower() in (".csv", ".vcf"):
        raise UsageError(f"{path} is named like a table or an address book: {_CHOOSE_A_KIND}")
    for index, items in enumerate(read_items(path)):
        if index == 0 and "BEGIN:VCARD" in map(str.upper, items):
            raise UsageError(f"{path} is a vCard file: {_CHOOSE_A_KIND}")
        yield items
