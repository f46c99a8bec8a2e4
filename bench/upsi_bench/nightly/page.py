"""The history as one static page: each case over the commits, with its change points."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from importlib.util import find_spec
from itertools import pairwise
from pathlib import Path

import numpy as np
import pandas as pd
from jinja2 import Environment, PackageLoader, StrictUndefined
from numpy.typing import NDArray
from scipy.ndimage import median_filter

from upsi_bench.base.files import write_atomically
from upsi_bench.nightly.history import HistoryEntry, read_entries, to_frame

_WIDTH, _HEIGHT = 1000, 100
# A level must last this many nights, so that one bad night makes no change point.
_SHORTEST_LEVEL = 3
# Steps of less than about 2% are not worth a line, however quiet the machine.
_LEAST_NOISE = 0.005
_LISTED = 12
# ruptures has no release for Python 3.14.
_HAS_RUPTURES = find_spec("ruptures") is not None


@dataclass(frozen=True)
class Chart:
    title: str
    machine: str
    first: str
    last: str
    nights: int
    low: float
    high: float
    latest: float
    # The last level over the first.
    drift: float
    points: str
    levels: str
    changes: list[str]


def change_points(seconds: NDArray[np.float64]) -> list[int]:
    """The nights on which a new level begins. A gradual slowdown shows as several steps."""
    if len(seconds) < 2 * _SHORTEST_LEVEL or not _HAS_RUPTURES:
        return []
    import ruptures  # noqa: PLC0415 (it has no wheel for the newest Python)

    logs = np.log(seconds)
    # The median step from night to night gives the noise, whatever the levels do.
    noise = max(float(np.median(np.abs(np.diff(logs)))) / 0.954, _LEAST_NOISE)
    # PELT fits means, which a single stalled night would move.
    usual = median_filter(logs, size=2 * _SHORTEST_LEVEL - 1, mode="mirror")
    signal = (np.clip(logs, usual - 2 * noise, usual + 2 * noise) - logs.mean()) / noise
    search = ruptures.KernelCPD(kernel="linear", min_size=_SHORTEST_LEVEL).fit(signal)
    return [int(night) for night in search.predict(pen=4 * math.log(len(logs)) + 8)[:-1]]


def write_page(store: Path) -> Path:
    path = store / "index.html"
    write_atomically(path, render(read_entries(store)).encode())
    return path


def render(entries: Sequence[HistoryEntry]) -> str:
    charts = [_chart(nights) for _, nights in to_frame(entries).groupby(["case", "measure", "machine"])]
    loader = PackageLoader("upsi_bench.nightly", ".")
    template = Environment(loader=loader, autoescape=True, undefined=StrictUndefined).get_template("page.html")
    return template.render(
        charts=sorted(charts, key=lambda chart: -chart.drift),
        nights=[entry for entry in entries if entry.kind == "night"],
        accepted=[entry for entry in entries if entry.kind == "accept"],
        width=_WIDTH,
        height=_HEIGHT,
        listed=_LISTED,
        has_ruptures=_HAS_RUPTURES,
    )


def _chart(nights: pd.DataFrame) -> Chart:
    seconds, sizes = nights["seconds"].to_numpy(dtype=float), nights["bytes"].to_numpy()
    low, high = seconds.min() / 1.02, seconds.max() * 1.02

    def label(night: int) -> str:
        return f"{nights['commit'].iloc[night][:9]} ({nights['created'].iloc[night]:%Y-%m-%d})"

    def line(places: Sequence[float], values: Sequence[float]) -> str:
        xs = (np.array(places) + 0.5) * _WIDTH / len(seconds)
        ys = _HEIGHT * np.log(high / np.array(values)) / math.log(high / low)
        return " ".join(f"{x:.1f},{y:.0f}" for x, y in zip(xs.tolist(), ys.tolist(), strict=True))

    starts = change_points(seconds)
    spans = list(pairwise([0, *starts, len(seconds)]))
    levels = [float(np.median(seconds[start:end])) for start, end in spans]
    changes = [
        (start, f"time {new / old - 1:+.1%}") for start, (old, new) in zip(starts, pairwise(levels), strict=True)
    ]
    steps = [int(night) + 1 for night in np.flatnonzero(np.diff(sizes))]
    # A size that moves on most nights is random.
    changes += [
        (night, f"{sizes[night] - sizes[night - 1]:+} bytes") for night in steps if 2 * len(steps) <= len(sizes)
    ]
    first = nights.iloc[0]
    return Chart(
        title=first["case"] if first["measure"] == "total" else f"{first['case']}: {first['measure']}",
        machine=first["machine"],
        first=label(0),
        last=label(-1),
        nights=len(seconds),
        low=low,
        high=high,
        latest=seconds[-1],
        drift=levels[-1] / levels[0],
        points=line(range(len(seconds)), seconds.tolist()),
        levels=line([edge - 0.5 for span in spans for edge in span], [level for level in levels for _ in range(2)]),
        changes=[f"{what} at {label(night)}" for night, what in sorted(changes)[-_LISTED:]],
    )
