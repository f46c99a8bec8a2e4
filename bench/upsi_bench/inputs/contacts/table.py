"""The cells with phone numbers in a CSV file or a plain list. Columns are chosen mainly by what they hold."""

import csv
import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator

from clevercsv import Detector
from phonenumbers import SUPPORTED_REGIONS, PhoneNumberType, number_type, region_code_for_country_code

from upsi_bench.inputs.contacts.finder import is_damaged, numbers_in, runs_in
from upsi_bench.inputs.contacts.numbers import (
    FEWEST_DIGITS,
    NO_NUMBER,
    BookEntry,
    BookError,
    Skipped,
    digits_of,
    read_usual,
)

# A line may hold a photo.
MAX_LINE_CHARACTERS = 1 << 24

_SEPARATORS = ",;\t|"
_SAMPLE_CELLS = 200
# Headings decide what the contents cannot: bare digits may be a phone number, an id or a time stamp.
_PHONE_HEADING = re.compile(r"phone(?!ti)|\bt[eé]l(\b|[eé]f)|mobil|\bcell|fax\b|msisdn|^(home|work)$")
_OTHER_HEADING = re.compile(r"\b(id|at|date|time|label|type|pin|imei|account|order|notes?|comments?)( no\.?| number)?$")
_COUNTRY_HEADING = re.compile(r"(country|dial|calling)\w* ?(code|prefix)")
_INTERNATIONAL = re.compile(r"\+[-\d() ]{9,}")
_QUANTITY = re.compile(r"[1-9](\d*|\d{0,2}([ .]\d{3})+)(\.\d+)?")
_SHIFTED = Skipped("its row has more cells than there are headings, so its column is uncertain", doubtful=True)

NumberedRow = tuple[int, list[str]]


def entries(sample: list[str], lines: Iterable[str], region: str | None) -> Iterator[BookEntry]:
    """`sample` is the beginning of `lines`."""
    if separator := _separator(sample):
        return _cells(list(_rows(sample, separator, strict=False)), _rows(lines, separator, strict=True), region)
    return ((line, text, region) for line, text in enumerate(lines, 1) if text.strip())


def _separator(sample: list[str]) -> str | None:
    # The library's time is quadratic in the length of a cell, so long cells are shortened.
    text = re.sub(f'[^{_SEPARATORS}"\n]{{40,}}', "x", "\n".join(sample[:200])[: 1 << 16])
    # A title may have a comma where the rows with numbers have tabs.
    in_rows = set("".join(filter(_has_long_run, text.splitlines()))) & set(_SEPARATORS)
    if not (separators := in_rows or set(text) & set(_SEPARATORS)):
        return None
    dialect = Detector().detect(text, delimiters=sorted(separators))
    return dialect.delimiter if dialect else None


def _rows(lines: Iterable[str], separator: str, strict: bool) -> Iterator[NumberedRow]:
    """The rows that are not empty, each with the line on which it begins."""
    csv.field_size_limit(MAX_LINE_CHARACTERS)
    reader = csv.reader((f"{line}\n" for line in lines), delimiter=separator, skipinitialspace=True, strict=strict)
    line = 1
    try:
        for row in reader:
            if any(cells := [cell.strip() for cell in row]):
                yield line, cells
            line = reader.line_num + 1
    except csv.Error:
        raise BookError(line, "a quotation mark is misplaced or never closed") from None


def _cells(sample: list[NumberedRow], rows: Iterable[NumberedRow], region: str | None) -> Iterator[BookEntry]:
    heading_line, headings = _headings(sample)
    names = {at: re.sub(r"_|(?<=[a-z])(?=[A-Z])", " ", heading).lower() for at, heading in enumerate(headings)}
    excluded = {at for at, name in names.items() if _OTHER_HEADING.search(name)}
    codes = {at for at, name in names.items() if _COUNTRY_HEADING.search(name)}
    columns = _phone_columns(names, excluded, [row for row in sample if row[0] > heading_line], region)
    elsewhere = Skipped("perhaps a number, but not in a column of phone numbers", doubtful=not columns)
    for line, cells in rows:
        if line == heading_line:
            continue
        is_shifted = bool(headings) and any(cells[len(headings) :])
        unread = _SHIFTED if is_shifted else elsewhere
        found: list[str | Skipped] = []
        country = region
        for at, cell in enumerate(cells):
            if at in codes or cell.startswith("+"):
                country = _region_of(cell) or country
            is_in_column = at in columns and line > heading_line and not is_shifted
            if cell and (is_in_column or (at not in excluded and _INTERNATIONAL.fullmatch(cell))):
                found.append(cell)
            elif cell and unread not in found[-1:] and _has_long_run(cell):
                found.append(unread)
        yield from ((line, each, country) for each in found or [NO_NUMBER])


def _headings(sample: list[NumberedRow]) -> NumberedRow:
    """The fullest row above the first number, or (0, []). A title has fewer cells than the rows below it."""
    numbered = [row for row in sample[:_SAMPLE_CELLS] if any(map(_has_long_run, row[1]))]
    width = max(Counter(len(cells) for _, cells in numbered).most_common(1), default=(0, 0))[0]
    above = [row for row in sample if not numbered or row[0] < numbered[0][0]]
    line, cells = max(above, key=lambda row: sum(map(bool, row[1])), default=(0, []))
    names_phones = any(_PHONE_HEADING.search(cell.lower()) for cell in cells[1:])
    return (line, cells) if sum(map(bool, cells)) > 1 and (len(cells) >= width or names_phones) else (0, [])


def _phone_columns(names: dict[int, str], excluded: set[int], body: list[NumberedRow], region: str | None) -> set[int]:
    certain = {at for at, name in names.items() if _PHONE_HEADING.search(name)} - excluded
    candidates: defaultdict[int, list[str]] = defaultdict(list)
    for _, cells in body:
        for at, cell in enumerate(cells):
            if at not in certain and at not in excluded and len(candidates[at]) < _SAMPLE_CELLS and _has_long_run(cell):
                candidates[at].append(cell)
    uncertain: set[int] = set()
    for at, cells in candidates.items():
        # Below a heading, a cell of several words is a note or an address.
        found = [cell for cell in cells if _holds_number(cell, region) and not (names and _is_prose(cell))]
        if 2 * len(found) > len(cells):
            is_certain = 4 * sum(_is_surely_phone(cell, region) for cell in found) >= 3 * len(found)
            (certain if is_certain else uncertain).add(at)
    if len(uncertain) > 1 and not certain:
        remedy = "head the right columns Phone" if region else "give --region, such as --region US"
        raise BookError(body[0][0], f"column {min(uncertain) + 1} may hold phone numbers or other ones: {remedy}")
    return certain or uncertain


def _has_long_run(text: str) -> bool:
    return is_damaged(text) or any(len(digits_of(run)) >= FEWEST_DIGITS for _, run, _ in runs_in(text))


def _holds_number(cell: str, region: str | None) -> bool:
    try:
        return any(isinstance(found, str) for found in numbers_in(cell, region, 0))
    except BookError:
        return True


def _is_prose(cell: str) -> bool:
    return len(re.findall(r"[^\W\d]{2,}", cell)) > 2


def _is_surely_phone(cell: str, region: str | None) -> bool:
    """Whether it is written as phone numbers are. Digits that could be an id or an amount must be a mobile number."""
    return any(
        (number := read_usual(run, region))
        and (not _QUANTITY.fullmatch(run) or number_type(number) == PhoneNumberType.MOBILE)
        for _, run, _ in runs_in(cell)
    )


def _region_of(cell: str) -> str | None:
    """The region that a cell such as +44, 44 or GB names."""
    code = re.fullmatch(r"(?:\+|00)?([0-9]{1,3})", cell)
    region = region_code_for_country_code(int(code[1])) if code else cell
    return region if region in SUPPORTED_REGIONS else None
