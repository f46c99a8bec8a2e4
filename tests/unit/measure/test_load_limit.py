"""When a load says that its generator was the limit."""

import pytest

from upsi_bench.parties.native.load_limit import CpuUse, generator_limit
from upsi_bench.parties.native.replies import LoadDone

CALM = {"generator_cpu_seconds": 1, "own_seconds": 1, "p99_delay": 0.001, "seconds_without_core": 0.1}


@pytest.mark.parametrize(
    ("changes", "server_seconds", "on_one_machine", "is_open_loop", "named"),
    [
        ({}, 1, True, False, None),
        ({"generator_cpu_seconds": 14}, 5, True, False, "all the CPU time"),
        # Its own machine has 20 s of CPU time.
        ({"generator_cpu_seconds": 14}, 5, False, False, None),
        # The server is saturated too.
        ({"generator_cpu_seconds": 10.5}, 9.5, True, False, None),
        ({"seconds_without_core": 4}, 1, True, True, "wait for a core"),
        ({"own_seconds": 8}, 1, True, False, "own work was 80%"),
        ({"own_seconds": 8}, 1, True, True, None),
        ({"p99_delay": 0.1}, 1, True, True, "0.1 s late"),
        ({"p99_delay": 0.1}, 9.5, True, True, None),
    ],
)
def test_the_reason_is_named_unless_a_server_was_saturated(
    changes, server_seconds, on_one_machine, is_open_loop, named
):
    done = LoadDone.model_construct(seconds=10, discoveries=100, mean_latency=0.1, p99_latency=0.2, **CALM | changes)
    reason = generator_limit(done, CpuUse({0, 1}, [{0, 1}], [server_seconds], 1, on_one_machine), is_open_loop)
    assert named in reason if named else not reason


def test_two_servers_that_fill_one_core_are_saturated():
    done = LoadDone.model_construct(seconds=10, discoveries=100, mean_latency=0.1, p99_latency=0.2, **CALM)
    assert not generator_limit(done, CpuUse({0}, [{0}, {0}], [4.7, 4.3], 1, on_one_machine=True), is_open_loop=False)
