"""What a program's ELF header says about where it can run."""

from pathlib import Path

from elftools.common.exceptions import ELFError
from elftools.elf.elffile import ELFFile
from elftools.elf.segments import InterpSegment

_ARCHITECTURES = {"EM_X86_64": "x86_64", "EM_AARCH64": "aarch64"}


def architecture_of(program: Path) -> str | None:
    """None for a file that is no ELF program."""
    try:
        with program.open("rb") as file:
            return _ARCHITECTURES.get(ELFFile(file)["e_machine"], "another architecture")
    except ELFError:
        return None


def is_dynamic(program: Path) -> bool:
    """Whether it names a loader other than Android's own."""
    with program.open("rb") as file:
        loaders = (each for each in ELFFile(file).iter_segments() if isinstance(each, InterpSegment))
        return any(not loader.get_interp_name().startswith("/system/") for loader in loaders)
