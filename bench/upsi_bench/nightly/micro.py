"""`upsi micro`: the micro benchmarks of the checkout, on one target or on phones."""

import re
from contextlib import ExitStack
from pathlib import Path

from upsi_bench.errors import UsageError
from upsi_bench.nightly.builds import Checkout
from upsi_bench.nightly.series import Micro, micro_cases
from upsi_bench.nightly.stations import Place, Station, Stations
from upsi_bench.record import Record
from upsi_bench.result_folder import ResultFolder
from upsi_bench.runner.testbed import Setup
from upsi_bench.terminal import say


def run_micro(setup: Setup, only: re.Pattern[str], repeat: int, out: Path) -> list[Record]:
    with ExitStack() as stack:
        folder = stack.enter_context(ResultFolder(out).locked())
        stations, checkout = Stations(setup, stack), Checkout()
        records = []
        for place in stations.places(checkout):
            station = stations.at(micro_place(place), checkout, micro=True)
            records += _measure(station, only, repeat, folder)
        return records


def micro_place(place: Place) -> Place:
    """Where the client is a computer it stands as the server too, so that its cores are the ones that are leased."""
    return place if place.is_arm64 else Place(place.client, place.client)


def _measure(station: Station, only: re.Pattern[str], repeat: int, out: ResultFolder) -> list[Record]:
    cases = micro_cases(station)
    chosen = [Micro(station, case) for case in cases if only.search(case.protocol)]
    if not chosen:
        raise UsageError(f"--only matches none of {', '.join(case.protocol for case in cases)}")
    paths = [out.path_of(series.record) for series in chosen]
    out.move_aside({path: "of the same case" for path in paths if path.exists()})
    for turn in range(repeat):
        say(f"Sample {turn + 1} of {repeat}, of {len(chosen)} benchmarks.")
        for series in chosen:
            series.sample()
            out.save(series.record)
    return [series.record for series in chosen]
