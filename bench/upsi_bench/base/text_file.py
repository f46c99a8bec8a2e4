"""Turns a user's file into text: sets, address books, TOML files and traces. Errors never quote the file."""

import codecs
import io
import math
import re
from collections.abc import Iterator, Sequence
from pathlib import Path

from upsi_bench.base.errors import UsageError

# UTF-16 and UTF-32 count only with a byte order mark. Without one, the library takes some UTF-8 files for UTF-16.
UNICODE = ("utf_8", "utf_16", "utf_32")
# For files of which only the digits matter. Other 8-bit encodings have the same digits as these Windows code pages.
ANY = (*UNICODE, "utf_16_le", "utf_16_be", "cp932", "gbk", "cp949", "cp950", *(f"cp{n}" for n in range(1250, 1259)))

MAX_LINE_CHARACTERS = 4096

_SAMPLE_BYTES = 1 << 14
_CHUNK_BYTES = 1 << 20
_OTHER_FORMATS = {
    b"PK\x03\x04": "a workbook or a ZIP archive; save the sheet as CSV, or unpack the archive",
    b"\xd0\xcf\x11\xe0": "an Excel workbook or another Office file; save it as CSV or as text",
    b"\x1f\x8b": "compressed with gzip; unpack it first",
    b"\xfd7zXZ": "compressed with xz; unpack it first",
    b"\x28\xb5\x2f\xfd": "compressed with zstd; unpack it first",
    b"7z\xbc\xaf": "compressed with 7-Zip; unpack it first",
    **{b"BZh%d1AY&SY" % level: "compressed with bzip2; unpack it first" for level in range(1, 10)},
}
# No decoder yields a lone surrogate, so one can mark bad bytes until their line is known.
_UNDECODABLE = "\udfff"
codecs.register_error("upsi-mark", lambda error: (_UNDECODABLE, getattr(error, "end", 0)))
_NOT_TEXT = re.compile(f"[\x00-\x08\x0b-\x1f\x7f{_UNDECODABLE}]")
_BINARY = re.compile("[\x00-\x08]")


def read_text(path: Path, max_bytes: int) -> str:
    """A whole file in Unicode. Raises OSError, or ValueError with the cause."""
    text = "".join(_chunks(path, UNICODE, max_bytes)).removeprefix("\ufeff")
    _check_characters(text, 1, _NOT_TEXT)
    return text


def read_lines(
    path: Path, encodings: Sequence[str] = UNICODE, max_characters: int = MAX_LINE_CHARACTERS
) -> Iterator[list[str]]:
    """Batches of lines, from a file or a pipe of any size. Raises UsageError."""
    first_line, rest = 1, ""
    try:
        for chunk in _chunks(path, encodings):
            # Files that were joined have a byte order mark at the start of each.
            text = ("\n" + rest + chunk).replace("\n\ufeff", "\n")[1:]
            _check_characters(text, first_line, _NOT_TEXT if encodings == UNICODE else _BINARY)
            lines = text.split("\n")
            if max(map(len, lines)) > max_characters:
                line = first_line + lines.index(max(lines, key=len))
                raise ValueError(f"line {line}: more than {max_characters} characters; give each item its own line")
            rest = lines.pop()
            first_line += len(lines)
            yield lines
    except OSError as error:
        raise UsageError(f"cannot read {path}: {error.strerror}") from error
    except ValueError as error:
        raise UsageError(f"{path}, {error}") from None
    yield [rest]


def _chunks(path: Path, encodings: Sequence[str], max_bytes: float = math.inf) -> Iterator[str]:
    """The decoded file, with every line ending as \\n."""
    with path.open("rb") as file:
        data, size = file.read(_CHUNK_BYTES), 0
        for signature, description in _OTHER_FORMATS.items():
            if data.startswith(signature):
                raise ValueError(f"line 1: this is not text but {description}")
        errors = "upsi-mark" if encodings == UNICODE else "replace"
        decoder = io.IncrementalNewlineDecoder(
            codecs.getincrementaldecoder(_encoding(_sample(data), encodings))(errors), translate=True
        )
        while data:
            if (size := size + len(data)) > max_bytes:
                raise ValueError(f"the file is larger than {max_bytes / 2**20:g} MiB")
            yield decoder.decode(data)
            data = file.read(_CHUNK_BYTES)
        yield decoder.decode(b"", final=True)


def _encoding(sample: bytes, encodings: Sequence[str]) -> str:
    from charset_normalizer import from_bytes  # noqa: PLC0415 (a run on synthetic sets does without)

    match = from_bytes(sample, steps=1, chunk_size=len(sample), cp_isolation=list(encodings)).best()
    # If no encoding fits, decoding as UTF-8 finds the line for the error message, and keeps the digits of a book.
    return match.encoding if match else "utf_8"


def _sample(data: bytes) -> bytes:
    """The start of the data, cut between two characters in any encoding."""
    # An ASCII byte ends a character, unless it is part of a UTF-16 surrogate. Zeros complete a wide character.
    if len(data) > _SAMPLE_BYTES and (cut := re.match(rb"(?s).*[^\xd8-\xdb][\0-\x7f]", data[:_SAMPLE_BYTES])):
        return cut[0] + bytes(-cut.end() % 4)
    return data


def _check_characters(text: str, first_line: int, forbidden: re.Pattern[str]) -> None:
    if bad := forbidden.search(text):
        line = first_line + text.count("\n", 0, bad.start())
        cause = "this is not UTF-8" if bad[0] == _UNDECODABLE else f"control character {ord(bad[0]):#04x}"
        raise ValueError(f"line {line}: {cause}; save the file as UTF-8 text")
