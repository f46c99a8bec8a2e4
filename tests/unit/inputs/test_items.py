import bz2
import gzip
import lzma
import os
import threading
from pathlib import Path

import pytest

from upsi_bench.base.errors import UsageError
from upsi_bench.cli.sets_options import reader

ITEMS = ["+4915112345678", "zoë@example.org", "two words", "电话"]
CLEAN = "".join(f"{item}\n" for item in ITEMS)


@pytest.fixture
def read(tmp_path):
    def read(data, kind=None, name="set.txt"):
        (tmp_path / name).write_bytes(data)
        return [item for batch in reader(kind, None, True)(tmp_path / name) for item in batch]

    return read


FORMS = {
    "clean": CLEAN.encode(),
    "bom": CLEAN.encode("utf-8-sig"),
    "joined-boms": b"".join(f"{item}\n".encode("utf-8-sig") for item in ITEMS),
    "utf-16": CLEAN.replace("\n", "\r\n").encode("utf-16"),
    "utf-16-be": f"\ufeff{CLEAN}".encode("utf-16-be"),
    "utf-32": CLEAN.encode("utf-32"),
    "crlf": CLEAN.replace("\n", "\r\n").encode(),
    "cr": CLEAN.replace("\n", "\r").encode(),
    "blank-lines": ("\n" + CLEAN.replace("\n", "\n\n \t\n")).encode(),
    "spaces": CLEAN.replace("\n", " \xa0\n\t").encode(),
    "decomposed": CLEAN.replace("ë", "e\u0308").encode(),
    "no-last-newline": CLEAN.rstrip().encode(),
}


@pytest.mark.parametrize("form", FORMS)
def test_each_form_reads_as_the_clean_file(read, form):
    assert read(FORMS[form]) == ITEMS


def test_exact_items_keep_their_spaces_and_their_unicode_form(read):
    assert read("zoë\nzoë \n \nzoe\u0308".encode(), "exact") == ["zoë", "zoë ", "zoe\u0308"]


@pytest.mark.parametrize(
    ("name", "text"), [("a.csv", "a,b"), ("A.VCF", "a"), ("a.txt", "begin:vcard\nTEL:+12025550101\nend:vcard")]
)
def test_an_address_book_is_read_as_lines_only_on_request(read, name, text):
    with pytest.raises(UsageError, match="give --items phone"):
        read(text.encode(), name=name)
    assert read(text.encode(), "text", name) == read(text.encode(), "exact", name) == text.split()


@pytest.mark.parametrize("kind", [None, "phone"])
@pytest.mark.parametrize(
    ("data", "words"),
    [
        (gzip.compress(b"a", mtime=0), "gzip"),
        (bz2.compress(b"a"), "bzip2"),
        (lzma.compress(b"a"), "xz"),
        (b"PK\x03\x04\x14\0", "workbook"),
        (bytes.fromhex("d0cf11e0a1b11ae1"), "workbook"),
    ],
)
def test_a_workbook_or_a_compressed_file_is_named(read, data, words, kind):
    with pytest.raises(UsageError, match=f"not text but .*{words}"):
        read(data, kind)


@pytest.mark.parametrize("item", ["a", "Ж", "aB3$xÄ9ßЖq", "$%^&*(){}", "+/v8", "# coding: latin-1 é", "😊😊"])
@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "utf-32"])
def test_the_encoding_depends_neither_on_the_items_nor_on_where_the_sample_ends(read, item, encoding):
    for shift in range(8):
        assert read(("\n" * shift + item).encode(encoding)) == [item]
        assert read(("\n" * shift + f"{item}\n" * 9000).encode(encoding)) == [item] * 9000


def test_a_file_may_begin_with_megabytes_of_ascii(read):
    assert read(("item\n" * 500_000 + "zoë").encode())[-1] == "zoë"


def test_a_pipe_that_delivers_one_byte_at_a_time_is_read_whole():
    source, sink = os.pipe()

    def write():
        with os.fdopen(sink, "wb", buffering=0) as file:
            for byte in CLEAN.encode("utf-16"):
                file.write(bytes([byte]))

    threading.Thread(target=write).start()
    with os.fdopen(source):
        assert [item for batch in reader(None, None, True)(Path(f"/dev/fd/{source}")) for item in batch] == ITEMS


def test_an_empty_file_is_an_empty_set_and_is_pointed_out(read, capsys):
    assert read(b"\n") == []
    assert "holds no items" in capsys.readouterr().err


def test_lines_survive_the_borders_of_chunks(read):
    items = [f"é{n}" for n in range(400_000)]
    data = "\r\n".join(items).encode()
    assert read(data) == items
    with pytest.raises(UsageError, match="line 400001"):
        read(data + b"\n\xff")


BAD = {
    "line 2: this is not UTF-8": "one\nsecret é\n".encode("latin-1"),
    "line 3: this is not UTF-8": "a\nb\nsecret ë\n\n".encode("cp1252"),
    "line 3: control character 0x00": b"one\ntwo\nsecret\0\n",
    "line 1: control character 0x00": "secret\n".encode("utf-16-le"),
    "line 1: this is not UTF-8": "one\nsecret".encode("utf-16") + b"x",
    "line 2: more than 4096 characters": b"one\n" + b"secret" * 1000,
}


@pytest.mark.parametrize("cause", BAD)
def test_what_is_not_text_is_refused_by_line_without_showing_it(read, cause):
    with pytest.raises(UsageError, match=cause) as refusal:
        read(BAD[cause])
    assert "secret" not in str(refusal.value)
