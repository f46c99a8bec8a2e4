"""Shows on standard error how far a run has come: a bar on a terminal, plain lines elsewhere."""

import math
import sys
import threading
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager

from rich import progress
from rich.console import Console
from rich.table import Column

from upsi_bench.base.sizes import format_duration
from upsi_bench.base.terminal import say

# A redraw at every barrier would only make the parties wait.
_TERMINAL_REDRAW_SECONDS = 0.9


class TimeLeft:
    """Each sample has a guess. The guesses are scaled by the ratio of real to guessed time so far."""

    def __init__(self, guesses: Sequence[float]) -> None:
        self._guesses = guesses
        self._guessed_left = sum(guesses)
        self._guessed_done = 0.0
        self._spent = 0.0
        self.done = 0

    def finish(self, seconds: float | None) -> None:
        """Ends the current sample; None if it was skipped or failed, which says nothing about speed."""
        guess = self._guesses[self.done]
        self._guessed_left -= guess
        self.done += 1
        if seconds is not None:
            self._guessed_done += guess
            self._spent += seconds

    def seconds_left(self, into_current: float = 0.0) -> float:
        if self.done == len(self._guesses):
            return 0.0
        # As if a fiftieth of the run had gone as guessed, so that a few short samples do not rescale hours.
        prior = self._guessed_left / 50 + 1e-9
        scale = (self._spent + prior) / (self._guessed_done + prior)
        return max(0.0, self._guessed_left * scale - min(into_current, self._guesses[self.done] * scale))


class Progress:
    """Plain lines. It draws only when called, so that no thread of ours competes with the parties."""

    _redraw_seconds = 60.0

    def __init__(self, guesses: Sequence[float], who: str | None, deadline: float) -> None:
        self._who = f"{who}: " if who else ""
        self._deadline = deadline
        self._time_left = TimeLeft(guesses)
        self._total = len(guesses)
        self._label = ""
        self._started = self._drawn = time.monotonic()

    def begin(self, label: str) -> None:
        self._label = label
        self._started = time.monotonic()
        self._draw(label)

    def tick(self, stage: str) -> None:
        if time.monotonic() - self._drawn > self._redraw_seconds:
            self._draw(f"{self._label} ({stage})")

    def end(self, measured: bool) -> None:
        self._time_left.finish(time.monotonic() - self._started if measured else None)

    def _seconds_left(self) -> float:
        return self._time_left.seconds_left(time.monotonic() - self._started)

    def _status(self) -> str:
        left = format_duration(self._seconds_left())
        status = f"{self._who}{self._time_left.done + 1}/{self._total}, about {left} left"
        if 0 < (budget := self._deadline - time.monotonic()) < math.inf:
            status += f" of this stage, {format_duration(budget)} of the budget"
        return status

    def _draw(self, text: str) -> None:
        self._drawn = time.monotonic()
        say(f"[{self._status()}] {text}")


class _Bar(Progress):
    _redraw_seconds = _TERMINAL_REDRAW_SECONDS

    def __init__(self, guesses: Sequence[float], who: str | None, deadline: float) -> None:
        super().__init__(guesses, who, deadline)
        self._opened = time.monotonic()
        self.display = progress.Progress(
            progress.BarColumn(bar_width=16),
            progress.TextColumn("{task.description}", markup=False, table_column=Column(ratio=1, no_wrap=True)),
            expand=True,
            console=Console(stderr=True),
            auto_refresh=False,
            transient=True,
            redirect_stdout=False,
        )
        self._task = self.display.add_task("", total=1)

    def _draw(self, text: str) -> None:
        self._drawn = time.monotonic()
        spent = self._drawn - self._opened
        share = spent / (spent + self._seconds_left())
        self.display.update(self._task, description=f"{self._status()}: {text}", completed=share, refresh=True)


@contextmanager
def show_progress(guesses: Sequence[float], who: str | None, deadline: float) -> Iterator[Progress]:
    """`guesses` holds the expected seconds of each sample, in order. `who` tells the runs of several phones apart.

    With a finite `deadline`, on the monotonic clock, these samples are one stage of a run that has a budget.
    """
    # A terminal has room for one bar.
    if not sys.stderr.isatty() or threading.current_thread() is not threading.main_thread():
        yield Progress(guesses, who, deadline)
        return
    bar = _Bar(guesses, who, deadline)
    with bar.display:
        yield bar
