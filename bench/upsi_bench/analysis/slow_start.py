"""What TCP's slow start costs a connection. It does not grow with the bytes, so fits and sums must treat it apart."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import ArrayLike, NDArray

from upsi_bench.model.metrics import CLIENT_PHASES
from upsi_bench.model.record import BytesByPhase, Record

# Ten segments: RFC 6928.
_INITIAL_WINDOW_BYTES = 14_600


def ramp(size: float, rate: ArrayLike, rtt: ArrayLike) -> NDArray[np.float64]:
    """The time that a connection's first `size` bytes lose while its window doubles up to what the link holds."""
    window = np.maximum(np.minimum(size, np.multiply(rate, rtt)), _INITIAL_WINDOW_BYTES)
    lost = np.multiply(rtt, np.log2(window / _INITIAL_WINDOW_BYTES)) - np.divide(window - _INITIAL_WINDOW_BYTES, rate)
    return np.asarray(np.maximum(lost, 0))


def lost_to_slow_start(run: Record, traffic: BytesByPhase, phases: Sequence[str]) -> float:
    """The seconds that these phases lose on the run's link, if one connection carries `traffic`."""
    if run.shaper in (None, "stream") or not (link := run.link.asked):
        return 0.0
    seconds = 0.0
    for way, mbit in enumerate((link.down_mbit, link.up_mbit)):
        sent, figures = 0, (mbit * 1e6 / 8, link.rtt_ms / 1000)
        for name in filter(traffic.__contains__, CLIENT_PHASES):
            before, sent = sent, sent + traffic[name][way]
            seconds += float(ramp(sent, *figures) - ramp(before, *figures)) * (name in phases)
    return seconds


def repeated_slow_start(runs: Sequence[Record], phases: Sequence[str]) -> float:
    """The seconds that these phases lose in separate runs, and would not on one connection."""
    runs = [run for run in runs if run.shaper]
    # A lookup with two servers waits for the second, whose connection is new in a whole run too.
    if len(runs) < 2 or any(run.second_server for run in runs):
        return 0.0
    together: BytesByPhase = {}
    for name, (down, up) in (item for run in runs for item in counted_bytes(run).items()):
        earlier_down, earlier_up = together.get(name, (0, 0))
        together[name] = (earlier_down + down, earlier_up + up)
    apart = sum(lost_to_slow_start(run, counted_bytes(run), phases) for run in runs)
    return max(apart - lost_to_slow_start(runs[0], together, phases), 0)


def counted_bytes(record: Record) -> BytesByPhase:
    phases = {name: phase for name, phase in record.phases.items() if phase.to_client and phase.to_server}
    return {name: (min(phase.to_client), min(phase.to_server)) for name, phase in phases.items()}
