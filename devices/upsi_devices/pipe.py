"""A child process that is steered by lines of JSON, with a deadline on every wait.

The child must exit when its standard input closes, and print a `progress` event about once a second. An external party,
which is somebody else's program, is trusted with neither.
"""

import json
import math
import os
import select
import signal
import subprocess
import tempfile
import time
from collections import deque
from collections.abc import Callable, Sequence
from contextlib import suppress
from typing import Any, Self

Message = dict[str, Any]

SILENCE_SECONDS = 20.0
# One failure soon causes others. Listening on for a moment lets the error name the cause as well as its effects.
_AFTERMATH_SECONDS = 0.1
_TICK_SECONDS = 1.0
_MAX_LINE_BYTES = 1 << 28
_MAX_UNASKED_ANSWERS = 1000


class PipeError(Exception):
    """A child died, reported an error or broke the protocol."""


class RefusalError(PipeError):
    """A child says that its job is impossible."""


class StallError(PipeError):
    """A child printed nothing within its deadline."""


class HeldError(PipeError):
    """Another run holds something that the child needs."""


class JsonPipe:
    """`name` is what errors call the child: "the server". Leaving the `with` block kills it.

    A child that only carries the pipe, as ssh does, gets `linger_seconds` to wait for the far end. An external
    party may be silent for as long as its caller allows, and its own children are killed with it.
    """

    def __init__(
        self,
        name: str,
        command: Sequence[str],
        silence_seconds: float = SILENCE_SECONDS,
        linger_seconds: float = 0,
        is_external: bool = False,
    ) -> None:
        self.name = name
        self._linger_seconds = linger_seconds
        self.is_external = is_external
        self.last_progress: Message = {}
        # The process's id on its own machine, once a `started` event has given it.
        self.pid_there: int | None = None
        self._silence_seconds = silence_seconds
        self._deadline = 0.0
        self._partial_line = bytearray()
        self._answers: deque[Message] = deque()
        self._error: Message | None = None
        self._ended = False
        self._stderr = tempfile.TemporaryFile()  # noqa: SIM115 (closed by close())
        try:
            # In a group of its own, the child does not see Ctrl-C. And if we are killed while it is stopped, and
            # so cannot see its closed input, the kernel sends SIGHUP to the orphaned group.
            self._process = subprocess.Popen(
                command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, stderr=self._stderr, bufsize=0, process_group=0
            )
        except OSError as error:
            self._stderr.close()
            raise PipeError(f"cannot start {name} ({command[0]}): {error.strerror}") from error
        assert self._process.stdin
        assert self._process.stdout
        self._input, self._output = self._process.stdin, self._process.stdout
        os.set_blocking(self._input.fileno(), False)

    @property
    def pid(self) -> int:
        return self._process.pid

    @property
    def running(self) -> bool:
        return self._process.poll() is None

    @property
    def has_answer(self) -> bool:
        return bool(self._answers)

    def take_stop(self) -> bool:
        """Whether a signal has stopped and continued the child since the last call."""
        try:
            return os.waitid(os.P_PID, self.pid, os.WCONTINUED | os.WNOHANG) is not None
        except ChildProcessError:
            return False

    def fileno(self) -> int:
        return self._output.fileno()

    def send(self, message: Message) -> None:
        """Sends one line. That the child is dead shows at the next wait, with the cause."""
        data = json.dumps(message).encode() + b"\n"
        while data:
            if not select.select([], [self._input], [], self._silence_seconds)[1]:
                raise self._stalled("it took no input")
            try:
                data = data[os.write(self._input.fileno(), data) :]
            except BrokenPipeError:
                return

    def ask(self, message: Message) -> Message:
        self.send(message)
        return await_answers([self])[0]

    def close(self) -> None:
        self._input.close()
        if self._linger_seconds:
            with suppress(subprocess.TimeoutExpired):
                self._process.wait(self._linger_seconds)
        if self.is_external:
            with suppress(ProcessLookupError, PermissionError):
                os.killpg(self.pid, signal.SIGKILL)
        self._process.kill()
        self._process.wait()
        self._output.close()
        self._stderr.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def _extend_deadline(self) -> None:
        self._deadline = math.inf if self.is_external else time.monotonic() + self._silence_seconds

    def _read(self) -> None:
        chunk = os.read(self.fileno(), 1 << 16)
        self._ended = not chunk
        self._extend_deadline()
        self._partial_line += chunk
        if len(self._partial_line) > _MAX_LINE_BYTES:
            raise PipeError(f"{self.name} printed a line of more than {_MAX_LINE_BYTES} bytes")
        if b"\n" not in chunk:
            return
        *lines, self._partial_line = self._partial_line.split(b"\n")
        for message in map(self._parse, lines):
            if message["event"] == "error":
                self._error = message
            elif message["event"] == "progress":
                self.last_progress = message
            elif message["event"] == "started" and self.is_external:
                self.pid_there = self.pid_there or message.get("pid")
            else:
                self._answers.append(message)
        if len(self._answers) > _MAX_UNASKED_ANSWERS:
            raise PipeError(f"{self.name} keeps answering without being asked")

    def _parse(self, line: bytearray) -> Message:
        try:
            message = json.loads(line)
        except (ValueError, RecursionError):
            message = None
        if not isinstance(message, dict) or "event" not in message:
            raise PipeError(f"{self.name} printed {bytes(line[:80])!r}, which is no JSON event")
        return message

    @property
    def _failed(self) -> bool:
        return self._error is not None or (self._ended and not self._answers)

    def _failure(self) -> str:
        if self._error:
            return f"{self.name} failed: {self._error.get('message')}"
        try:
            code = self._process.wait(self._silence_seconds)
        except subprocess.TimeoutExpired:
            return f"{self.name} closed its output"
        self._stderr.seek(max(0, self._stderr.seek(0, os.SEEK_END) - 400))
        last_words = " ".join(self._stderr.read().decode(errors="replace").split())
        return f"{self.name} {self._explain_exit(code)}" + (f": {last_words}" if last_words else "")

    def _stalled(self, symptom: str) -> PipeError:
        return StallError(f"{self.name} stalled: {symptom} for {self._silence_seconds:g} s")

    def _explain_exit(self, code: int) -> str:
        return f"died of signal {-code} ({signal.strsignal(-code)})" if code < 0 else f"exited with code {code}"


def await_answers(
    asked: Sequence[JsonPipe], watched: Sequence[JsonPipe] = (), on_activity: Callable[[], None] = lambda: None
) -> list[Message]:
    """The next answer of each child in `asked`. Raises PipeError if any of those, or of `watched`, dies or stalls.

    `on_activity` is called at least once a second.
    """
    pipes = list(dict.fromkeys([*asked, *watched]))
    for pipe in pipes:
        pipe._extend_deadline()
    while not any(pipe._failed for pipe in pipes):
        if all(pipe._answers for pipe in asked):
            return [pipe._answers.popleft() for pipe in asked]
        living = [pipe for pipe in pipes if not pipe._ended]
        _read_any(living, min(time.monotonic() + _TICK_SECONDS, *(pipe._deadline for pipe in living)))
        for pipe in living:
            # The second look is for a harness that was itself suspended, and so has not been listening.
            if pipe._deadline < time.monotonic() and not select.select([pipe], [], [], 0)[0]:
                raise pipe._stalled("no sign of life")
        on_activity()
    raise _joint_failure(pipes)


def _read_any(pipes: Sequence[JsonPipe], deadline: float) -> None:
    for pipe in select.select(pipes, [], [], max(0.0, deadline - time.monotonic()))[0]:
        pipe._read()


def _joint_failure(pipes: Sequence[JsonPipe]) -> PipeError:
    deadline = time.monotonic() + _AFTERMATH_SECONDS
    while (living := [pipe for pipe in pipes if not pipe._ended]) and time.monotonic() < deadline:
        _read_any(living, deadline)
    for pipe in pipes:
        if pipe._error and pipe._error.get("kind") == "usage":
            return RefusalError(pipe._error.get("message"))
        if pipe._error and pipe._error.get("kind") == "busy":
            return HeldError(pipe._error.get("message"))
    silent_deaths_first = sorted((pipe for pipe in pipes if pipe._failed), key=lambda pipe: pipe._error is not None)
    return PipeError("; ".join(pipe._failure() for pipe in silent_deaths_first))
