"""Decides which phone number a string of digits and punctuation stands for."""

import re
from collections.abc import Callable
from functools import lru_cache
from typing import NamedTuple

import phonenumbers
from phonenumbers import PhoneMetadata, PhoneNumber, PhoneNumberFormat, ValidationResult, is_valid_number

from upsi_bench.base.errors import UsageError

# With fewer, a run of digits is as likely a house number or a postcode.
FEWEST_DIGITS = 7
# Without its leading 0, a shorter number may also lack its area code, and a longer one has a country code.
_DIGITS_WITHOUT_TRUNK_PREFIX = range(9, 12)
_FEWEST_DIGITS_WITHOUT_PLUS = 10


class Skipped(NamedTuple):
    reason: str
    # Whether a phone number was probably lost.
    doubtful: bool = False


NO_NUMBER = Skipped("no phone number")
TOO_SHORT = Skipped("too short for a phone number")
UNREADABLE = Skipped("not a whole phone number, in this region or with a + before it", doubtful=True)
AMBIGUOUS = Skipped("can be read as two different numbers", doubtful=True)
_ROUNDED = Skipped("ends in so many zeros that a spreadsheet may have rounded it", doubtful=True)

# A line's number, its text or the reason to skip it, and the region of that text.
BookEntry = tuple[int, str | Skipped, str | None]


class BookError(Exception):
    def __init__(self, line: int, cause: str) -> None:
        super().__init__(cause)
        self.line = line


def check_region(region: str | None) -> str | None:
    if region is not None and region.upper() not in phonenumbers.SUPPORTED_REGIONS:
        raise UsageError(f"--region wants a country's two letters, such as US, GB or DE, not {region!r}")
    return region and region.upper()


def digits_of(text: str) -> str:
    return re.sub(r"\D", "", text)


def read_number(text: str, region: str | None) -> str | Skipped:
    """The valid reading; of two, the usual one in the region; of none, the only possible one."""
    digits, first_group = digits_of(text), re.split(r"\D", text)[0]
    national = _parse(text, region)
    is_usual = national is not None and _is_usual(text, national)
    if len(digits) < FEWEST_DIGITS and not (national and is_usual and digits[0] != "0" and is_valid_number(national)):
        return TOO_SHORT
    if re.fullmatch(r"[1-9]\d{5}0{6,}", text):
        return _ROUNDED
    readings = [national] if national and (is_usual or len(digits) in _DIGITS_WITHOUT_TRUNK_PREFIX) else []
    # Spreadsheets drop the +. Where the digits are grouped, the first group must then be the country code.
    abroad = _parse(f"+{digits}", None) if text[0] in "123456789" else None
    if abroad and len(digits) >= _FEWEST_DIGITS_WITHOUT_PLUS and first_group in (digits, str(abroad.country_code)):
        readings.append(abroad)
    if len(readings) == 2 and readings[0] != readings[1]:
        readings = list(filter(is_valid_number, readings)) or readings
    if len(readings) == 2 and readings[0] != readings[1]:
        # A 1 or a 7 that is set apart looks like a country code, whatever the habit.
        if is_usual and len(first_group) > 1:
            return _format(readings[0])
        return _format(readings[1]) if readings[0].country_code == readings[1].country_code else AMBIGUOUS
    return _format(readings[0]) if readings else UNREADABLE


def read_usual(text: str, region: str | None) -> PhoneNumber | None:
    """The number, if the text is a whole one in a form that is usual in the region."""
    number = _parse(text, region) if len(digits_of(text)) >= FEWEST_DIGITS else None
    return number if number and _is_usual(text, number) else None


def is_normal(text: str) -> bool:
    """Whether the text is in E.164 already. A clean server file takes only this path, which parses nothing."""
    return _normal_form(text[:4])(text) is not None


@lru_cache(maxsize=2048)
def _normal_form(start: str) -> Callable[[str], object]:
    """Matches a country code and a national number that has a possible length and no prefix to remove."""
    for end in (2, 3, 4):
        if re.fullmatch(r"\+[1-9][0-9]*", start[:end]) and (rules := _rules(int(start[1:end]))) and rules.general_desc:
            lengths = "|".join(f"[0-9]{{{length}}}" for length in rules.general_desc.possible_length)
            prefix = rules.national_prefix_for_parsing or 0
            return re.compile(rf"\{start[:end]}(?=.{{4}})(?!0|{prefix})(?:{lengths})").fullmatch
    return lambda text: None


def _parse(text: str, region: str | None) -> PhoneNumber | None:
    """A possible number. The library's valid ranges lag behind, and lack some that are kept for fiction."""
    # Mexico dropped the 1 before mobile numbers in 2019, and the library no longer knows it.
    text = re.sub(r"^(\(?(?:\+|00|011)\W*52\W*)1(?=(\D*\d){10}$)", r"\1", text)
    try:
        number = phonenumbers.parse(text, region)
    except phonenumbers.NumberParseException:
        return None
    return number if phonenumbers.is_possible_number_with_reason(number) == ValidationResult.IS_POSSIBLE else None


def _is_usual(text: str, number: PhoneNumber) -> bool:
    """Whether the text has a prefix for dialling, or the country's habit is to write this number without one."""
    digits, significant = digits_of(text), phonenumbers.national_significant_number(number)
    if digits != significant:
        return "+" in text or digits != f"{number.country_code}{significant}"
    rules = _rules(number.country_code or 0)
    if rules and rules.national_prefix and not is_valid_number(number):
        return False
    return digits == digits_of(_format(number, PhoneNumberFormat.NATIONAL)) or any(
        form.national_prefix_optional_when_formatting
        and re.fullmatch(form.pattern or "", digits)
        and re.match(form.leading_digits_pattern[-1] if form.leading_digits_pattern else "", digits)
        for form in (rules.number_format if rules else [])
    )


def _rules(country_code: int) -> PhoneMetadata | None:
    return PhoneMetadata.metadata_for_region(phonenumbers.region_code_for_country_code(country_code))


def _format(number: PhoneNumber, form: int = PhoneNumberFormat.E164) -> str:
    return phonenumbers.format_number(number, form)
