"""`upsi micro`: the micro benchmarks of the checkout, on one target or on phones."""

import re
from contextlib import ExitStack
from pathlib import Path

from upsi_bench.base.errors import UsageError
from upsi_bench.base.terminal import say
from upsi_bench.measure.provenance import client_suffix
from upsi_bench.model.record import Record
from upsi_bench.model.result_folder import ResultFolder
from upsi_bench.nightly.builds import Checkout
from upsi_bench.nightly.testbeds import BuildTestbed, BuildTestbeds
from upsi_bench.schedule.single import REPLACED
from upsi_bench.testbed.options import TestbedOptions


def run_micro(options: TestbedOptions, only: re.Pattern[str], repeat: int, out: Path) -> list[Record]:
    with ExitStack() as stack:
        folder = stack.enter_context(ResultFolder(out).locked())
        testbeds, checkout = BuildTestbeds(options, stack), Checkout()
        records = []
        for pair in testbeds.pairs(checkout):
            records += _measure(testbeds.at(pair.for_micro(), checkout, micro=True), only, repeat, folder)
        return records


def _measure(testbed: BuildTestbed, only: re.Pattern[str], repeat: int, out: ResultFolder) -> list[Record]:
    cases = testbed.micro_cases()
    if not (chosen := [testbed.series(case) for case in cases if only.search(case.protocol)]):
        raise UsageError(f"--only matches none of {', '.join(case.protocol for case in cases)}")
    repeated = {_benchmark_and_client(series.record) for series in chosen}
    earlier = out.read_records().items()
    out.move_aside({path: REPLACED for path, each in earlier if not each or _benchmark_and_client(each) in repeated})
    for turn in range(repeat):
        say(f"Sample {turn + 1} of {repeat}, of {len(chosen)} benchmarks.")
        for series in (each for each in chosen if each.record.status != "failed"):
            series.sample()
            out.save(series.record)
    return [series.record for series in chosen]


def _benchmark_and_client(record: Record) -> tuple[str, str]:
    return record.protocol, client_suffix(record.client)
