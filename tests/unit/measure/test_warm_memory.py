from pathlib import Path
from types import SimpleNamespace

import pytest

from upsi_bench.parties.warm_memory import warm_memory, warm_memory_for_the_database


def status_mib(name):
    (line,) = (line for line in Path("/proc/self/status").read_text().splitlines() if line.startswith(name))
    return int(line.split()[1]) >> 10


def test_the_memory_is_written_to_and_freed():
    Path("/proc/self/clear_refs").write_text("5")  # Resets the peak.
    before = status_mib("VmRSS")
    warm_memory(64 << 20)
    assert status_mib("VmHWM") - before >= 56
    assert status_mib("VmRSS") - before < 8


@pytest.mark.parametrize(
    ("target", "is_timed", "server_mib", "warmed_mib"),
    [
        ("docker", True, 100, [76]),
        ("local", True, 9000, [2048]),
        ("local", True, 20, []),
        ("local", False, 100, []),
        ("ssh", True, 100, []),
    ],
)
def test_only_a_timed_setup_on_this_machine_gets_warm_memory(monkeypatch, target, is_timed, server_mib, warmed_mib):
    warmed = []
    monkeypatch.setattr("upsi_bench.parties.warm_memory.warm_memory", warmed.append)
    info = SimpleNamespace(estimate=SimpleNamespace(server_memory=server_mib << 20))
    checked = SimpleNamespace(info=info, times_server_setup=is_timed)
    testbed = SimpleNamespace(server=SimpleNamespace(name=target))
    warm_memory_for_the_database(SimpleNamespace(checked=checked, testbed=testbed), 24 << 20)
    assert [size >> 20 for size in warmed] == warmed_mib
