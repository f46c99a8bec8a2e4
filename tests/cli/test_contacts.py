import csv
import io
import random

import phonenumbers
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from support.paths import DATA
from upsi_bench.base.errors import UsageError
from upsi_bench.inputs.contacts import read_numbers
from upsi_bench.inputs.contacts.numbers import is_normal, read_number

BOOKS = DATA / "books"
US1, US2, UK, BERLIN, MOBILE = "+12025550101", "+12025550102", "+447700900456", "+493023125002", "+491713920012"


@pytest.fixture
def read(tmp_path):
    def read(data, region="US"):
        (tmp_path / "book").write_bytes(data if isinstance(data, bytes) else data.encode())
        return [number for batch in read_numbers(tmp_path / "book", region) for number in batch]

    return read


@pytest.mark.parametrize(
    ("book", "region", "expected"),
    [
        ("typed.txt", "US", [US1, US2, "+447700900123", "+493023125001"]),
        ("google.csv", "US", ["+12025550103", "+12025550104", UK]),
        ("outlook-de.csv", "de", ["+447700900123", MOBILE, BERLIN]),
        ("phone.vcf", "US", [US1, US2, UK]),
    ],
)
def test_an_address_book_gives_its_intersection(upsi, tmp_path, book, region, expected):
    sets = [f"--server-set={BOOKS / 'registered.txt'}", f"--client-set={BOOKS / book}"]
    done = upsi("run", "gc-aes", *sets, "--items=phone", f"--region={region}", "--matches=found", "--json")
    assert sorted((tmp_path / "found").read_text().split()) == sorted(expected)
    assert "5550" not in done.stderr


def test_a_title_with_a_comma_does_not_hide_the_tabs_of_a_single_row(read):
    assert read(f"Contacts, exported\nAnn\t2025550199\t{US1}\n") == read(f"Ann\t2025550199\t{US1}\n") == [US1]


def test_what_is_skipped_is_named_by_its_line(read, capsys):
    read((BOOKS / "typed.txt").read_bytes())
    first, second = capsys.readouterr().err.splitlines()
    assert "Skipped 1" in first
    assert "(line 1): no phone number" in first
    assert "(line 9): too short" in second


@pytest.mark.parametrize(
    ("text", "region", "expected"),
    [
        ("Anna 2 (home): 202-555-0101 x12\nBo: tel:+1.202.555.0102 (work)", "US", [US1, US2]),
        ("202-555-0101, 202-555-0102 / +44 (0)7700 900456", "US", [US1, US2, UK]),
        ("2025550101.0\n12025550102\n'+447700900456", "US", [US1, US2, UK]),
        ("\uff0b\uff11 202\u2013555\u2011\u0660\u0661\u0660\u0661", None, [US1]),
        ("Stand 15.03.2024\n030/23125002\n1713920012\n23125002\n112", "DE", [BERLIN, MOBILE]),
        ("555-0101\nuser2025550101@example.org\n2025550101@example.org", "US", []),
        ('Name,Phone\nA,"=""+12025550101"""\nB,"202-555-0102,,123"', "US", [US1, US2]),
        ("Id,Phone,Birthday\n2025550150,202-555-0101,1990-02-03", "US", [US1]),
        ("Jméno;Číslo;PSČ\nA;0171 3920012;64289\nB;030 23125002;10115", "DE", [MOBILE, BERLIN]),
        ("A,+12025550101\nB,+12025550102", None, [US1, US2]),
        ("Name,Mobile,Privat,Notes\nA,+12025550101,+12025550102,+12025550150", None, [US1, US2]),
        ("sep=;\nName;Tel.\nA, B;202-555-0101", "US", [US1]),
        ("BEGIN:VCARD\nTEL;VALUE=uri:tel:555-0101;phone-context=+1-202;ext=1\nEND:VCARD", None, [US1]),
        ("begin:vcard\nTEL;ENCODING=QUOTED-PRINTABLE:=2B1202=\n5550102\nNOTE:+12025550150\nend:vcard", None, [US2]),
        ("", None, []),
        ("Name,Phone\nA,447700900456", "US", [UK]),
        ("Name,Phone\nA,447700900456\nB,491713920012", "DE", [UK, MOBILE]),
        ("Name,Phone\nA,+12025550101\nB, C,+12025550102", "US", [US1, US2]),
        ("Name,Phone\nA,202-555-0101,\nB,202-555-0102,", "US", [US1, US2]),
        ("Name,Home,Work\nA,2025550101,2025550102", "US", [US1, US2]),
        ("Name,Phone,Customer\nA,202-555-0101,2025550150", "US", [US1]),
        ("Name,Phone,Remark\nA,202-555-0101,ask his brother on 202-555-0150", "US", [US1]),
        ("Name;Mobil;Ort;IP\nA;0171 3920012;52.52000661;192.168.100.200", "DE", [MOBILE]),
        ("姓名,手机,电话\n甲,13123456789,010 1234 5678", "CN", ["+8613123456789", "+861012345678"]),
        ("Name,Phone,Country Code\nA,07700 900456,44\nB,030 23125002,DE\nC,2025550101,", "US", [UK, BERLIN, US1]),
        ("Smith, Anna Maria 202-555-0101\nBo 202-555-0102", "US", [US1, US2]),
        ("1. 202-555-0101\nContact 12 (202) 555-0102\n2025550101 24h", "US", [US1, US2, US1]),
        ("+1 202-555-0101,,2025550199#\n202-555-0102 PIN: 2025550199", "US", [US1, US2]),
        ("TEL +12025550101p2025550199\n+12025550102 x2025550199", "US", [US1, US2]),
        ("0171 3920012 2. Handy\n030 23125002 (2)\n0171 3920012\xb2 12:30", "DE", [MOBILE, BERLIN, MOBILE]),
        ("0171 3920012 / 030 23125002", "DE", [MOBILE, BERLIN]),
        ("0171   3920012\n(030) 231 250 - 02", "DE", [MOBILE, BERLIN]),
        ("Account phone,Phone with country code,Account number\n2025550101,12025550102,2025550150", "US", [US1, US2]),
        ("Kunde;Handy;Betrag\n1.700.000.001;0171 3920012;171 392 001,5", "DE", [MOBILE]),
        ("Jo 491713920012.0\nUmsatz 171392001.25\nKunde 1234567\n030 23125002", "DE", [MOBILE, BERLIN]),
        ("1-800-FLOWERS", "US", ["+18003569377"]),
    ],
)
def test_numbers_are_read_as_they_were_meant(read, text, region, expected):
    assert read(text, region) == expected


@pytest.mark.parametrize("separator", ",;\t|")
@pytest.mark.parametrize("encoding", ["utf-8", "utf-16", "cp1251"])
def test_a_table_takes_any_separator_encoding_and_title(read, separator, encoding):
    text = io.StringIO()
    rows = [["Телефоны, 2024"], [], ["Имя", "Индекс", "Телефон"], ["Ж", "10115", ""], ["Б; Г", "64289", "0171 3920012"]]
    csv.writer(text, delimiter=separator).writerows([*rows, ["Д", "10115", "030 / 23125002"]])
    assert read(text.getvalue().encode(encoding), "DE") == [MOBILE, BERLIN]


@pytest.mark.parametrize(
    ("text", "region", "words"),
    [
        ((BOOKS / "damaged.csv").read_text(), "US", "line 2: a spreadsheet has rounded"),
        ("Name;Telefon\nA;4,47701E+11", "DE", "line 2: a spreadsheet has rounded"),
        ("Name,Phone\nA,#NAME?", "US", "line 2: a spreadsheet"),
        ("+12025550101\n(202) 555-0102", None, "line 2: .* needs --region"),
        ("0171 3920012\n030 23125002\n+12025550101", "US", "2 of the 3 numbers .* doubtful"),
        ("Name,Phone\nA,447701000000\nB,491714000000", "US", "2 of the 2 numbers .* doubtful"),
        ("Name,Número\nA,0171 3920012\nB,030 23125002", "US", "2 of the 2 numbers .* doubtful"),
        ('Name,Phone\nA,+12025550101\n"B,+12025550102\n', "US", "line 3: a quotation mark"),
        ("A,2025550101,2025550102\nB,2025550103,2025550104", "US", "column 2 may hold"),
        ("BEGIN:VCARD\nEND:VCARD\nBEGIN:VCARD\nTEL:+1202555", "US", "line 3: .* cut off"),
        ("SQLite format 3\0\x10\0\x01", "US", "control character"),
        ("Anna\nBo", "US", "text but no phone numbers"),
        ("", "UK", "two letters"),
    ],
)
def test_what_is_damaged_or_ambiguous_is_refused(read, text, region, words):
    with pytest.raises(UsageError, match=words) as refusal:
        read(text, region)
    assert "555" not in str(refusal.value).rpartition("book")[2]


with (BOOKS / "hard/expected.csv").open() as file:
    HARD = list(csv.DictReader(file))


@pytest.mark.parametrize("book", HARD, ids=[book["file"] for book in HARD])
def test_a_hard_book_gives_all_its_numbers_and_no_other(read, book):
    assert read((BOOKS / "hard" / book["file"]).read_bytes(), book["region"]) == book["numbers"].split()


@pytest.mark.parametrize(
    ("text", "region"),
    [
        ("15123456789", "DE"),  # A German mobile number without its 0, or one in Texas without its +.
        ("1 312 345 6789", "CN"),
        ("0171 3920012 2", "DE"),
        ("030 23125002 10115 Berlin", "DE"),
        ("030 23125002/03", "DE"),
        ("Kontakt 2 089 123456", "DE"),
        ("030 23125O02", "DE"),
        ("23125002", "DE"),
        ("+999 2025550101", "US"),
        ("Contact 44 207-946-0123", "US"),
    ],
)
def test_a_doubtful_number_is_skipped_and_named(read, capsys, text, region):
    assert read(f"{US1}\n{text}", region) == [US1]
    assert "(line 2)" in capsys.readouterr().err


def test_bytes_that_fit_no_encoding_do_not_stop_a_table(read):
    assert read(b"Name,Phone\n" + b"A" * 20_000 + b",\n\xff,202-555-0101") == [US1]


def test_a_row_with_shifted_cells_is_skipped_and_named(read, capsys):
    assert read("Name,Id,Phone\nB, C,2025550150,2025550102\nA,1,2025550101") == [US1]
    assert "(line 2)" in capsys.readouterr().err


# A prefix of the country's mobile numbers, their length, and their usual forms. Each # is a digit.
MOBILES = {
    "IN": ("6 7 8 9", 10, ["##### #####", "0##### #####", "+91-#####-#####", "91 ##### #####"]),
    "RU": ("9", 10, ["8 (###) ###-##-##", "### ###-##-##", "+7 ### ### ## ##", "7 (###) ###-##-##"]),
    "TR": ("5", 10, ["0### ### ## ##", "(###) ### ## ##", "0 (###) ### ####", "+90 ### ### ## ##", "90 ### #######"]),
    "BR": ("", 11, ["(##) #####-####", "## # ####-####", "0## #####-####", "+55 ## #####-####", "55 ## #########"]),
    "IT": ("3", 10, ["### ### ####", "###/#######", "+39 ### #######", "0039 ### #######", "39 ### #######"]),
    "CN": ("1", 11, ["### #### ####", "###-####-####", "+86 ### #### ####", "0086 ###########", "86 ###########"]),
    "DE": (
        "15 16 17",
        11,
        ["0### ########", "0###/#### ####", "+49 (0)### ########", "49 ### ########"],
    ),
    "GB": ("7", 10, ["0#### ######", "0#### ### ###", "+44 (0)#### ######", "0044 ##########", "44 #### ######"]),
    "US": ("", 10, ["(###) ###-####", "###.###.####", "1-###-###-####", "+1 ### ### ####"]),
}


@pytest.mark.parametrize("region", MOBILES)
def test_a_thousand_mobile_numbers_are_read_in_each_usual_form(read, region):
    prefixes, length, forms = MOBILES[region]
    code, generator = phonenumbers.country_code_for_region(region), random.Random(region)
    mobile = (phonenumbers.PhoneNumberType.MOBILE, phonenumbers.PhoneNumberType.FIXED_LINE_OR_MOBILE)
    national = []
    while len(national) < 1000:
        digits = (generator.choice(prefixes.split(" ")) + str(generator.randrange(10**11, 10**12)))[:length]
        if phonenumbers.number_type(phonenumbers.PhoneNumber(code, int(digits))) in mobile:
            national.append(digits)
    unspaced = ["".join(filter("+#0123456789".__contains__, form)) for form in forms]
    for form in dict.fromkeys(forms + unspaced):
        lines = [form.replace("#", "{}").format(*digits) for digits in national]
        # Every other number follows a name, whose end could be taken for a label.
        book = "\n".join("Pat " * (index % 2) + line for index, line in enumerate(lines))
        assert read(book, region) == [f"+{code}{digits}" for digits in national], form


@pytest.mark.parametrize("encoding", ["utf-8", "utf-16-le", "utf-16-be", "cp1252", "cp1251", "mac-roman"])
@pytest.mark.parametrize("ascii_lines", [0, 3, 3000])
@pytest.mark.parametrize("gap", ["\xa0", "\u2013", " \u2013 "])
def test_punctuation_outside_ascii_does_not_split_a_number(read, encoding, ascii_lines, gap):
    book = f"{UK}\n" * ascii_lines + f"0171{gap}3920012\n+49{gap}30{gap}23125002\n"
    assert read(book.encode(encoding), "DE") == [UK] * ascii_lines + [MOBILE, BERLIN]


@pytest.mark.timeout(60)
@pytest.mark.parametrize("piece", ["1", "1 ", "1,", "1.", "(", "+", " ", "a", "a.", "a@", "a;", "# ", "\u0301\u0323"])
@pytest.mark.parametrize("form", ["{}@x", "Phone,Name\n{},A", "BEGIN:VCARD\n{0}\nTEL;{0}\nNOTE:{0}x\nEND:VCARD"])
def test_a_long_line_does_not_take_quadratic_time(read, piece, form):
    """A quadratic reader needs many minutes for these lines."""
    text = form.format(piece * 30_000)
    assert read(f"{text}\n{US1}".encode("utf-32")) == ([] if "VCARD" in form else [US1])


@settings(max_examples=500, deadline=None)
@given(
    st.sampled_from(sorted(phonenumbers.COUNTRY_CODE_TO_REGION_CODE)), st.text("0123456789", min_size=6, max_size=11)
)
def test_the_fast_way_agrees_with_the_library(code, digits):
    text = f"+{code}{digits}"
    if is_normal(text):
        number = phonenumbers.parse(text)
        assert phonenumbers.format_number(number, phonenumbers.PhoneNumberFormat.E164) == text
        assert phonenumbers.is_possible_number(number)
        assert read_number(text, None) == text
    assert is_normal(US1)
