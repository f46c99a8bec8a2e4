"""What the harness reads from an external party's binary."""

import platform
from pathlib import Path

import pytest

from upsi_bench.parties.external.elf import ElfProgram, read_elf

SYSTEM_PROGRAM = Path("/bin/ls")


def test_a_system_program_is_dynamic_and_for_this_machine():
    assert read_elf(SYSTEM_PROGRAM) == ElfProgram(platform.machine(), is_dynamic=True)


@pytest.mark.parametrize("length", [0, 20, 64, 100, 300])
def test_a_binary_that_is_cut_off_in_its_headers_is_no_program(tmp_path, length):
    (path := tmp_path / "party").write_bytes(SYSTEM_PROGRAM.read_bytes()[:length])
    assert read_elf(path) is None
