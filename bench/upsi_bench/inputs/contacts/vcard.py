"""The TEL properties of vCard 2.1, 3 and 4. test_vcard.py has the exports on which the library vobject fails."""

import quopri
import re
from collections.abc import Iterable, Iterator
from urllib.parse import unquote

from upsi_bench.inputs.contacts.numbers import BookEntry, BookError, Skipped

_PROPERTY = re.compile(r'\s*+(?:[\w-]++\.)?([\w-]++)((?:"[^"]*+"|[^:"]++)*+):?(.*)')
_NO_TELEPHONE = Skipped("a card without a phone number")


def is_vcard(sample: list[str]) -> bool:
    return any(line.strip().upper() == "BEGIN:VCARD" for line in sample)


def entries(lines: Iterable[str], region: str | None) -> Iterator[BookEntry]:
    open_cards: list[int] = []
    has_number = False
    for line, text in _unfolded(lines):
        found = _PROPERTY.match(text)
        name, parameters, value = (found[1].upper(), found[2].upper(), found[3].strip()) if found else ("", "", "")
        if name == "BEGIN" and value.upper().startswith("VCARD"):
            open_cards.append(line)
            has_number = False
        elif name == "END" and value.upper().startswith("VCARD") and open_cards:
            begun = open_cards.pop()
            if not has_number:
                yield begun, _NO_TELEPHONE, region
        elif name == "TEL":
            has_number = True
            # A line that lacks its colon has the number as its last parameter.
            value = value or "".join(re.findall(r";(\+[^;]*)$", parameters))
            if "QUOTED-PRINTABLE" in parameters:
                value = quopri.decodestring(value.encode(errors="replace")).decode(errors="replace")
            yield line, _without_uri(value.replace("\\", "")), region
        elif not open_cards and text.strip():
            yield line, Skipped("outside any card"), region
    if open_cards:
        raise BookError(open_cards[-1], "this card has no END:VCARD, so the file was cut off")


def _unfolded(lines: Iterable[str]) -> Iterator[tuple[int, str]]:
    first, pieces, is_quoted = 0, [""], False
    for line, text in enumerate(lines, 1):
        is_property = re.match(r"\s*+(BEGIN|END|([\w-]++\.)?TEL)[:;]", text, re.IGNORECASE)
        if is_quoted and pieces[-1].endswith("=") and not is_property:
            pieces[-1:] = [pieces[-1][:-1], text]
        elif text.startswith((" ", "\t")) and not is_property:
            pieces.append(text[1:])
        else:
            yield first, "".join(pieces)
            first, pieces, is_quoted = line, [text], "QUOTED-PRINTABLE" in text.partition(":")[0].upper()
    yield first, "".join(pieces)


def _without_uri(value: str) -> str:
    """RFC 3966: a local number may have its beginning in a parameter."""
    if not value.lower().startswith("tel:"):
        return value
    number, *parameters = unquote(value[len("tel:") :]).split(";")
    contexts = (each.partition("=")[2] for each in parameters if each.lower().startswith("phone-context=+"))
    return number if number.startswith("+") else next(contexts, "") + number
