"""Relates a party's clock to ours, so that times from several hosts can be compared."""

import itertools
import time
from typing import NamedTuple

from upsi_devices.pipe import JsonPipe

_PINGS = 7


class _Reading(NamedTuple):
    """At the party's time `theirs`, its clock was ahead by `offset`, give or take `uncertainty`."""

    theirs: float
    offset: float
    uncertainty: float
    round_trip: float


class Clock:
    """The clock of a party that waits for a command. Everything is in seconds, and ours is time.monotonic."""

    def __init__(self, party: JsonPipe) -> None:
        self._party = party
        self._readings: list[_Reading] = []
        self.read()

    def read(self) -> None:
        """Cristian's method: the party looks at its clock within a ping's round trip, so the shortest is best."""
        self._readings.append(min((self._ping() for _ in range(_PINGS)), key=lambda reading: reading.round_trip))

    @property
    def age(self) -> float:
        return self.to_theirs(time.monotonic()) - self._readings[-1].theirs

    @property
    def round_trip(self) -> float:
        return self._readings[-1].round_trip

    @property
    def uncertainty(self) -> float:
        return max(reading.uncertainty for reading in self._readings)

    def to_theirs(self, ours: float) -> float:
        return ours + self._readings[-1].offset

    def to_ours(self, theirs: float) -> float:
        """Between two readings, the clock is taken to drift steadily."""
        for before, after in itertools.pairwise(self._readings):
            if theirs <= after.theirs:
                share = (theirs - before.theirs) / (after.theirs - before.theirs)
                return theirs - (before.offset + share * (after.offset - before.offset))
        return theirs - self._readings[-1].offset

    def _ping(self) -> _Reading:
        sent = time.monotonic()
        theirs = self._party.ask({"command": "ping"})["now"]
        received = time.monotonic()
        if sent <= theirs <= received:
            # Monotonic clocks count from a machine's start, so two that agree this well are the same clock.
            return _Reading(theirs, 0.0, 0.0, received - sent)
        return _Reading(theirs, theirs - (sent + received) / 2, (received - sent) / 2, received - sent)
