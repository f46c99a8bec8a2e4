import os
import signal
import sys
from pathlib import Path

import pytest

from upsi_devices.pipe import JsonPipe, PipeError, RefusalError, StallError, await_answers

PRELUDE = "import json, os, sys, time\ndef say(**event): print(json.dumps(event), flush=True)\n"
ECHO = "for line in sys.stdin: say(event='progress'); say(event='echo', got=json.loads(line))"


def child(code, name="the child", silence_seconds=20):
    return JsonPipe(name, [sys.executable, "-c", PRELUDE + code], silence_seconds)


def test_a_message_larger_than_a_pipe_buffer_comes_back():
    message = {"text": "é" * 100_000}
    with child(ECHO) as pipe:
        assert pipe.ask(message) == {"event": "echo", "got": message}


def test_signs_of_life_extend_the_deadline():
    with child(
        "for _ in range(15): say(event='progress'); time.sleep(0.2)\nsay(event='done')", silence_seconds=2
    ) as pipe:
        assert await_answers([pipe]) == [{"event": "done"}]


@pytest.mark.parametrize("message", [{}, {"text": "x" * 1_000_000}])
def test_a_stopped_child_stalls(message):
    with child(ECHO, silence_seconds=0.3) as pipe:
        os.kill(pipe.pid, signal.SIGSTOP)
        with pytest.raises(StallError, match="the child stalled"):
            pipe.ask(message)
    assert not Path(f"/proc/{pipe.pid}").exists()


@pytest.mark.parametrize(
    ("code", "error", "text"),
    [
        ("sys.exit('out of luck')", PipeError, "the child exited with code 1: out of luck"),
        ("os.kill(os.getpid(), 9)", PipeError, "the child died of signal 9"),
        ("say(event='error', kind='failure', message='bad point')", PipeError, "the child failed: bad point"),
        ("say(event='error', kind='usage', message='no such size')", RefusalError, "^no such size$"),
        ("print('hello')", PipeError, "no JSON event"),
    ],
)
def test_an_error_names_its_cause(code, error, text):
    with child(code) as pipe, pytest.raises(error, match=text):
        pipe.ask({})


def test_a_watched_child_that_dies_ends_the_wait():
    with child(ECHO) as waiting, child("", "the bystander") as dying, pytest.raises(PipeError, match="the bystander"):
        await_answers([waiting], [dying])


def test_a_missing_program_is_named(tmp_path):
    with pytest.raises(PipeError, match=r"cannot start the child .*absent"):
        JsonPipe("the child", [str(tmp_path / "absent")])
