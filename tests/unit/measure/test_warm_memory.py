from pathlib import Path

from upsi_bench.parties.warm_memory import warm_memory


def status_mib(name):
    (line,) = (line for line in Path("/proc/self/status").read_text().splitlines() if line.startswith(name))
    return int(line.split()[1]) >> 10


def test_the_memory_is_written_to_and_freed():
    Path("/proc/self/clear_refs").write_text("5")  # Resets the peak.
    before = status_mib("VmRSS")
    warm_memory(64 << 20)
    assert status_mib("VmHWM") - before >= 56
    assert status_mib("VmRSS") - before < 8
