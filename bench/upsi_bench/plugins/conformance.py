"""The conformance suite. Each check runs in a process of its own, which may crash; see plugin/conformance.h."""

import json
import re
import signal
import subprocess
from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from upsi_bench.base.errors import RunError, UsageError
from upsi_devices.pipe import Message

NO_PROOF = "These checks find mistakes. They are no proof of security: an OPRF can pass them all and be broken."

_ITEMS = 4
# So many bytes in a row, with so many values among them, are not alike by chance.
_WINDOW, _VARIETY = 8, 6
_LONG_WINDOW = 128
_MOST_WINDOWS = 512
_DIRECTIONS = {"to_server": "client", "to_client": "server"}


@dataclass(frozen=True)
class TrialResult:
    name: str
    claim: str
    passed: bool
    detail: str


class Suite:
    def __init__(self, program: Path, job: Message, timeout_seconds: float) -> None:
        self._program = program
        self._job = job | {"role": "conform", "client_size": _ITEMS, "timeout_seconds": timeout_seconds}

    def verdicts(self) -> Iterator[TrialResult]:
        checks: list[tuple[str, str, Callable[[], object]]] = [
            ("batches", "oblivious equals plain, for 0, 1, 37 and 1,031 items", lambda: self._ask("batches")),
            ("keys", "keys differ between runs", self._check_keys),
            ("outputs", "outputs look uniform", lambda: self._ask("outputs")),
            ("secrets", "no item, value or key shows in the transcript", self._check_secrets),
            ("fresh", "the transcript differs from run to run", self._check_freshness),
            ("capacity", "a request beyond the base phase's capacity is refused", lambda: self._ask("capacity")),
            ("deadlock", "large messages cause no deadlock", lambda: self._ask("deadlock")),
            ("damage", "a cut or corrupted message ends in no crash or hang", lambda: self._ask("damage")),
        ]
        for name, claim, check in checks:
            try:
                check()
            except RunError as error:
                yield TrialResult(name, claim, False, str(error))
            else:
                yield TrialResult(name, claim, True, "")

    @cached_property
    def _runs(self) -> list[Message]:
        """Two runs on the same items and one on others. Each has a new process, so that a fixed seed shows."""
        return [self._ask("transcript", seed) for seed in (1, 1, 2)]

    def _check_keys(self) -> None:
        first, second = (bytes.fromhex(run["key"]) for run in self._runs[:2])
        if not first:
            raise RunError("it has no secret key")
        if _mostly_equal(first, second):
            raise RunError("two processes drew the same key")
        if len(first) < 16:
            raise RunError(f"a key of {8 * len(first)} bits is under the 128 of every baseline")

    def _check_secrets(self) -> None:
        run = self._runs[0]
        for direction, sender in _DIRECTIONS.items():
            sent = _sent(run, direction)
            for secret, words in (("items", "an item"), ("values", "a PRF value"), ("key", "the key")):
                if any(window in sent or window[::-1] in sent for window in _windows(bytes.fromhex(run[secret]))):
                    raise RunError(f"the {sender} sends {_WINDOW} bytes of {words} or more as they are")

    def _check_freshness(self) -> None:
        speakers = [direction for direction in _DIRECTIONS if len(_sent(self._runs[0], direction)) > 2 * _WINDOW]
        if not speakers:
            raise RunError(f"neither party sends more than {2 * _WINDOW} bytes")
        for direction in speakers:
            first, second, other = (_sent(run, direction) for run in self._runs)
            if _mostly_equal(first, second):
                raise RunError(f"the {_DIRECTIONS[direction]} sends the same in two runs")
            telling = bytes(a == b != c for a, b, c in zip(first, second, other, strict=False))
            for found in re.finditer(b"\1{%d,}" % _WINDOW, telling):
                if len(set(first[found.start() : found.end()])) >= _VARIETY:
                    raise RunError(f"some bytes of the {_DIRECTIONS[direction]} follow from the items alone")

    def _ask(self, check: str, seed: int = 0) -> Message:
        job = json.dumps(self._job | {"check": check, "seed": seed})
        done = subprocess.run([self._program], input=job + "\n", capture_output=True, text=True, errors="replace")
        events: dict[str, Message] = {}
        for line in done.stdout.splitlines():
            with suppress(ValueError, TypeError, KeyError):  # A plug-in may print what it likes.
                event = json.loads(line)
                events[event["event"]] = event
        if done.returncode == 0 and "result" in events:
            return events["result"]
        if "error" in events:
            raise (RunError if "progress" in events else UsageError)(events["error"]["message"])
        trial = events.get("progress", {"trial": "at its start"})["trial"]
        if done.returncode == -signal.SIGALRM:
            raise RunError(f"it hung {trial}")
        how = signal.Signals(-done.returncode).name if done.returncode < 0 else f"exit code {done.returncode}"
        message = " ".join(done.stderr.strip().splitlines()[-3:])[:300]
        raise RunError(f"it crashed ({how}) {trial}" + (f": {message}" if message else ""))


def _sent(run: Message, direction: str) -> bytes:
    return bytes.fromhex("".join(run[direction]))


def _windows(secret: bytes) -> list[bytes]:
    step = _WINDOW * (1 + len(secret) // (_WINDOW * _MOST_WINDOWS))
    windows = (secret[at : at + _WINDOW] for at in range(0, len(secret) - _WINDOW + 1, step))
    # For a key that spends a byte on each bit or trit.
    long = (secret[at : at + _LONG_WINDOW] for at in range(0, len(secret) - _LONG_WINDOW + 1, 8 * step))
    mixed = [window for window in long if max(map(window.count, set(window))) <= _LONG_WINDOW * 3 // 4]
    return [window for window in windows if len(set(window)) >= _VARIETY] + mixed


def _mostly_equal(first: bytes, second: bytes) -> bool:
    """Zeros are left out: they pad, and stand for half of all bits where a bit takes a byte."""
    pairs = [a == b for a, b in zip(first, second, strict=False) if a or b]
    return sum(pairs) >= 0.9 * len(pairs)
