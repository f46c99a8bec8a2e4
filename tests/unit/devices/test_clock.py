import sys
import time

from upsi_devices.clock import Clock
from upsi_devices.pipe import JsonPipe

PARTY = """
import json, sys, time
offset, speed = map(float, sys.argv[1:])
for _ in sys.stdin: print(json.dumps({"event": "pong", "now": offset + speed * time.monotonic()}), flush=True)
"""


def party(offset, speed):
    return JsonPipe("the party", [sys.executable, "-c", PARTY, str(offset), str(speed)])


def test_our_own_clock_is_taken_as_it_is():
    with party(0, 1) as pipe:
        clock = Clock(pipe)
    assert (clock.to_ours(5.0), clock.to_theirs(5.0), clock.uncertainty) == (5, 5, 0)


def test_an_offset_and_a_steady_drift_are_removed_within_the_stated_uncertainty():
    with party(1000, 1.1) as pipe:
        clock = Clock(pipe)
        time.sleep(0.2)
        moment = time.monotonic()
        time.sleep(0.2)
        clock.read()
    assert clock.uncertainty > 0
    assert abs(clock.to_ours(1000 + 1.1 * moment) - moment) <= clock.uncertainty
