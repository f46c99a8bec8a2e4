"""Counts how often this process was stopped and continued, as by Ctrl-Z and `fg`."""

import signal

_count = 0


def watch_for_stops() -> None:
    """Call it once, on the main thread."""
    signal.signal(signal.SIGCONT, _note)


def stop_count() -> int:
    return _count


def _note(*_: object) -> None:
    global _count
    _count += 1
