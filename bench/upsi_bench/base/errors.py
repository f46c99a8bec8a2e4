"""The errors that the command line prints as one line, each with its exit code."""

import difflib
from collections.abc import Iterable


class UsageError(Exception):
    """The request or its input cannot work. Exit code 2."""


class RunError(Exception):
    """A run, or a check of its result, failed. Exit code 1."""


class BusyError(Exception):
    """Another run holds something that this one needs. Exit code 3."""


class WriteError(OSError):
    """A file cannot be written, as on a full disk. Exit code 1. It ends the whole run, and not one case."""

    def __init__(self, place: object, cause: OSError) -> None:
        super().__init__(f"cannot write {place}: {cause.strerror}")


def unknown_name(kind: str, name: str, known: Iterable[str]) -> UsageError:
    """The error for a name that is not among `known`, with the nearest one that is."""
    names = list(known)
    nearest = difflib.get_close_matches(name.lower(), names, n=1, cutoff=0.5)
    hint = f"did you mean {nearest[0]!r}?" if nearest else f"choose from {', '.join(names) or 'nothing'}"
    return UsageError(f"unknown {kind} {name!r}: {hint}")
