"""What TCP's slow start costs a connection, and how much of that a sum of components has counted twice."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import ArrayLike, NDArray

from upsi_bench.model.metrics import CLIENT_PHASES
from upsi_bench.model.record import Record

# Ten segments: RFC 6928.
_INITIAL_WINDOW_BYTES = 14_600


def ramp(size: float, rate: ArrayLike, rtt: ArrayLike) -> NDArray[np.float64]:
    """The time that a connection's first `size` bytes lose while its window doubles up to what the link holds."""
    window = np.maximum(np.minimum(size, np.multiply(rate, rtt)), _INITIAL_WINDOW_BYTES)
    lost = np.multiply(rtt, np.log2(window / _INITIAL_WINDOW_BYTES)) - np.divide(window - _INITIAL_WINDOW_BYTES, rate)
    return np.asarray(np.maximum(lost, 0))


def repeated_slow_start(runs: Sequence[Record], phases: Sequence[str]) -> float:
    """The seconds that these phases lose to slow start in separate runs, and would not on one connection."""
    runs = [run for run in runs if run.shaper and run.shaper != "stream"]
    # A lookup with two servers waits for the second, whose connection is new in a whole run too.
    if len(runs) < 2 or any(run.second_server for run in runs) or not (link := runs[0].link.asked):
        return 0.0

    def lost(together: Sequence[Record]) -> float:
        seconds = 0.0
        for way, mbit in (("to_client", link.down_mbit), ("to_server", link.up_mbit)):
            sent, figures = 0, (mbit * 1e6 / 8, link.rtt_ms / 1000)
            for name in CLIENT_PHASES:
                before = sent
                sent += sum(min(getattr(run.phases[name], way), default=0) for run in together if name in run.phases)
                seconds += float(ramp(sent, *figures) - ramp(before, *figures)) * (name in phases)
        return seconds

    return max(sum(lost([run]) for run in runs) - lost(runs), 0)
