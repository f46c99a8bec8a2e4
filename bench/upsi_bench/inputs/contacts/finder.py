"""Finds the phone numbers in one line or cell.

libphonenumber's matcher cannot be given the whole text: it passes over a number that it cannot read, and returns
valid parts of one as numbers. It therefore gets one run of digits at a time, and has to account for all of them.
"""

import re
import unicodedata
from collections.abc import Iterator
from functools import cache

from phonenumbers import Leniency, PhoneNumberMatcher, convert_alpha_characters_in_number, is_valid_number

from upsi_bench.inputs.contacts import numbers
from upsi_bench.inputs.contacts.numbers import FEWEST_DIGITS, BookError, Skipped, digits_of, read_number, read_usual

_MAX_RUN_CHARACTERS = 200
_CODE = Skipped("an extension, a PIN or another code")

_DAMAGED = re.compile(
    r"(?<![\w.,])\d([.,]\d{1,15}E\+?|E\+)\d\d?(?!\w)|^#(NAME\?|ERROR!|VALUE!|REF!|NUM!|WERT!|#+)$|^Err:5\d\d$", re.I
)
_SPREADSHEET_INTEGER = re.compile(r"(\d{7,15})[.,]00?(?![-./ ]?\d)|^(\d{1,3}(?:,\d{3}){2,4})(?:\.00?)?$")
_KEYPAD_LETTERS = re.compile(r"(?<![\w-])(\+?1[-. ])?(\d{3}-|\(\d{3}\) ?)(?:[A-Z\d]-?){6}[A-Z\d](?![\w-])")
_OTHER_DIGITS = re.compile(
    r"""(?<![^\s,;|])[^\s,;|]*(@|://)[^\s,;|]*                                            # e-mail address or URL
    | (?<![\d+.\-/])( (19|20)\d\d[-./][01]?\d[-./][0-3]?\d | [0-3]?\d[-./][0-3]?\d[-./](19|20)\d\d  # date
        | (?!0)(25[0-5]|2[0-4]\d|1?\d?\d)(\.(25[0-5]|2[0-4]\d|1?\d?\d)){3}                # IP address
        | (?<!\d[ ])([1-9]\d?\.\d{4,} | [1-9]\d{4,}\.\d\d?) )(?![-./]?\d)                 # coordinate or amount
    | (?<=\d[ ])( \d\d?:\d\d(?!\d) | \d\.(?=[ ]?[^\W\d]) )                                # time; 2. in "2. mobile"
    | \((?=\d{0,3}[. ]{0,2}[^\W\d]) | \(\d{1,2}\)(?![-./ ]{0,3}\d)                        # a label's bracket
    """,
    re.VERBOSE,
)
_RUN = re.compile(r"(\(?\+[ (]{0,2}|\()?\d([-./~() ]{0,4}\d)*")
_BEFORE_CODE = re.compile(r"(\d([,;]+|,? ?[pwx]+)|\b(pin|code|passcode|id|ext)[.:=# ]*)$", re.I)
_LABEL_BEFORE = re.compile(r"[1-9]\d{0,2}[.)]?[- ]+(.*)")
_LABEL_AFTER = re.compile(r"(.*\d{6}(?= |/)|.*\d(?= \d$))[-/( ]+\d[-\d]{0,4}")


def numbers_in(text: str, region: str | None, line: int) -> list[str | Skipped]:
    """Raises BookError where digits are lost, or need a region."""
    if is_damaged(text):
        raise BookError(line, "a spreadsheet has rounded or replaced a number, and its digits are lost: export as text")
    found: list[str | Skipped] = []
    for before, run, after in runs_in(text):
        is_long = len(digits_of(run)) >= FEWEST_DIGITS
        if "+" not in run and (after.startswith("#") or (_BEFORE_CODE.search(before) and run.isdigit())):
            found += [_CODE] if is_long else []
        elif re.match(r"[OoIl]{1,2}\d", after):
            found.append(numbers.UNREADABLE)
        elif region is None and "+" not in run and is_long:
            raise BookError(line, "a number without a country code needs --region, such as --region US")
        else:
            found += _read_run(run, region, follows_text=bool(before.strip()))
    return [each for each in found if each != numbers.TOO_SHORT] or found[:1] or [numbers.NO_NUMBER]


def is_damaged(text: str) -> bool:
    return bool(_DAMAGED.search(text.strip()))


def runs_in(text: str) -> Iterator[tuple[str, str, str]]:
    """Each run of digits and punctuation, between the few characters before and after it."""
    text = text.strip() if text.isascii() else "".join(map(_plain, text)).strip()
    text = _SPREADSHEET_INTEGER.sub(lambda found: digits_of(found[1] or found[2]), text)
    # A dash or a no-break space, in an encoding that was not recognised, is up to three other characters.
    text = re.sub(r"(?<=[\d)])[^\0-\x7f]{1,3}(?= ?[\d(])|(?<=\d )[^\0-\x7f](?= \d)", " ", text)
    text = _KEYPAD_LETTERS.sub(lambda found: convert_alpha_characters_in_number(found[0]), text)
    text = _OTHER_DIGITS.sub("|", re.sub(" {2,}", " ", text))
    for run in _RUN.finditer(text):
        yield text[max(run.start() - 16, 0) : run.start()], run[0], text[run.end() : run.end() + 3]


def _read_run(run: str, region: str | None, follows_text: bool) -> list[str | Skipped]:
    if len(run) > _MAX_RUN_CHARACTERS:
        return [numbers.UNREADABLE]
    readings = {read_number(run, region)} - {numbers.UNREADABLE}
    # A short group at either end may be a label, as in "Anna 2 030 23125002" and "030 23125002 24h".
    may_begin_with_label = follows_text or re.match(r"\d+[.)] ", run)
    for part in (may_begin_with_label and _LABEL_BEFORE.fullmatch(run), _LABEL_AFTER.fullmatch(run)):
        if part and len(digits_of(part[1])) >= 9 and (rest := read_usual(part[1], region)) and is_valid_number(rest):
            readings.add(read_number(part[1], region))
    if readings:
        return list(readings) if len(readings) == 1 else [numbers.AMBIGUOUS]
    parts = [match.raw_string for match in PhoneNumberMatcher(run, region, Leniency.POSSIBLE)]
    if digits_of("".join(parts)) == digits_of(run) and all(read_usual(part, region) for part in parts):
        return [read_number(part, region) for part in parts]
    return [numbers.UNREADABLE]


@cache
def _plain(character: str) -> str:
    category = unicodedata.category(character)
    if category == "Nd":
        return str(unicodedata.digit(character))
    if unicodedata.east_asian_width(character) == "F":
        return unicodedata.normalize("NFKC", character)
    return {"Pd": "-", "Zs": " ", "Cf": ""}.get(category, character)
