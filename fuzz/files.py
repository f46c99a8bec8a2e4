"""The harness's readers of users' files, under libFuzzer by way of Atheris. An input's first byte picks one."""

import contextlib
import io
import os
import sys
import tempfile
from collections.abc import Callable
from functools import partial
from pathlib import Path

import atheris

from upsi_bench.base.errors import UsageError
from upsi_bench.inputs.client_names import read_client_names
from upsi_bench.inputs.contacts import read_numbers
from upsi_bench.inputs.items import read_items
from upsi_bench.model.effort import Effort
from upsi_bench.parties.catalogue import Catalogue
from upsi_bench.tables.plan import plan_sweep
from upsi_bench.testbed.lab import load_lab
from upsi_bench.testbed.options import TestbedOptions
from upsi_bench.testbed.trace_file import read_trace

CHECKOUT = Path(__file__).parents[1]
BOOKS = CHECKOUT / "tests/data/books"
PARTS = Catalogue(TestbedOptions())


def trace(path: Path) -> None:
    try:
        read = read_trace(path)
    except ValueError as error:
        raise UsageError(str(error)) from error
    assert read.floor_seconds(10**6) >= 0


def lines(path: Path) -> None:
    for batch in read_items(path):
        assert all(item.strip() and "\n" not in item and "\r" not in item for item in batch)


def numbers(region: str, path: Path) -> None:
    for batch in read_numbers(path, region):
        assert all(number[0] == "+" and number[1:].isascii() and number[1:].isdigit() for number in batch)


def sweep(path: Path) -> None:
    plan_sweep(path, "smoke", Effort(), PARTS)


# Each reader, with inputs that it must accept.
READERS: list[tuple[Callable[[Path], object], list[bytes]]] = [
    (trace, [b"0\n3\n3\r\n250\n"]),
    (lines, [b"\xef\xbb\xbfa\r\n\r\nb", "a\nb\n".encode("utf-16")]),
    (partial(numbers, "US"), [(BOOKS / name).read_bytes() for name in ("typed.txt", "google.csv", "phone.vcf")]),
    (partial(numbers, "DE"), [(BOOKS / name).read_bytes() for name in ("outlook-de.csv", "registered.txt")]),
    (partial(numbers, "GB"), [(BOOKS / "hard" / name).read_bytes() for name in ("legacy.csv", "nomark.vcf")]),
    (read_client_names, [b"# two\r\n" + b"0f" * 16 + b"\n " + b"A1" * 16 + b" # the second server"]),
    (load_lab, [(CHECKOUT / "examples/lab.toml").read_bytes()]),
    (sweep, [(CHECKOUT / "examples/sweep.toml").read_bytes()]),
]


def main() -> None:
    scratch = tempfile.TemporaryFile()  # noqa: SIM115 - libFuzzer ends the process itself.
    path = Path(f"/proc/self/fd/{scratch.fileno()}")

    def read(data: bytes) -> None:
        path.write_bytes(data[1:])
        with contextlib.redirect_stderr(io.StringIO()):
            READERS[data[0] % len(READERS)][0](path)

    def try_one(data: bytes) -> None:
        with contextlib.suppress(UsageError):
            read(data or b"\0")

    for number, (_, good) in enumerate(READERS):
        for n, content in enumerate(good):
            read(bytes([number]) + content)
            if corpus := os.environ.get("UPSI_FUZZ_CORPUS"):
                Path(corpus, f"seed-{number}-{n}").write_bytes(bytes([number]) + content)
    atheris.instrument_all()  # Its hook for imports misses an editable installation.
    atheris.Setup(sys.argv, try_one)
    atheris.Fuzz()


if __name__ == "__main__":
    main()
