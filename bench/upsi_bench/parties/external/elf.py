"""What a program's ELF header says about where it can run."""

from pathlib import Path
from typing import NamedTuple

from elftools.common.exceptions import ELFError
from elftools.elf.elffile import ELFFile
from elftools.elf.segments import InterpSegment

_ARCHITECTURES = {"EM_X86_64": "x86_64", "EM_AARCH64": "aarch64"}


class ElfProgram(NamedTuple):
    architecture: str
    # Whether it names a loader other than Android's own.
    is_dynamic: bool


def read_elf(program: Path) -> ElfProgram | None:
    """None for a file that is no ELF program, or whose headers are cut off."""
    try:
        with program.open("rb") as file:
            elf = ELFFile(file)
            loaders = [each.get_interp_name() for each in elf.iter_segments() if isinstance(each, InterpSegment)]
    except (ELFError, UnicodeDecodeError):
        return None
    architecture = _ARCHITECTURES.get(elf["e_machine"], "another architecture")
    return ElfProgram(architecture, any(not loader.startswith("/system/") for loader in loaders))
