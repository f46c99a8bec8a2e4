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
