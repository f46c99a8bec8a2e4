"""Reads an Android phone's battery, heat, clocks, memory and storage."""

import re
from collections.abc import Mapping

from upsi_devices.android.adb import AdbDevice, AdbError
from upsi_devices.android.facts import parse_per_core, per_core
from upsi_devices.health import Health
from upsi_devices.machine import parse_cores

# The one place where a shell may write and run programs.
TEMPORARY = "/data/local/tmp"


def read_health(device: AdbDevice) -> Health:
    scripts = {
        "boot": "cat /proc/sys/kernel/random/boot_id",
        "clocks": per_core("cpufreq/scaling_cur_freq", "cpufreq/scaling_max_freq"),
        "online": "cat /sys/devices/system/cpu/online",
        "battery": "dumpsys battery",
        "thermal": "dumpsys thermalservice",
        "memory": "cat /proc/meminfo",
        "storage": f"stat -f -c '%a %S' {TEMPORARY}",
        "booted": "getprop sys.boot_completed",
    }
    texts = device.sections(scripts)
    if texts["booted"].strip() != "1":
        raise AdbError("Android has not finished starting")
    return parse_health(texts)


def parse_health(texts: Mapping[str, str]) -> Health:
    def number(source: str, name: str) -> int | None:
        found = re.search(rf"^\s*{name}:\s*(-?\d+)", texts[source], re.MULTILINE)
        return int(found[1]) if found else None

    def clocks(name: str) -> dict[int, int]:
        return {core: khz // 1000 for core, khz in parse_per_core(texts["clocks"], name).items()}

    has_battery = "present: false" not in texts["battery"]
    level, tenths = (number("battery", name) if has_battery else None for name in ("level", "temperature"))
    # The section before this one holds readings that may be hours old.
    current = texts["thermal"].partition("Current temperatures from HAL:")[2].partition("Current cooling")[0]
    memory, storage = number("memory", "MemAvailable"), re.fullmatch(r"(\d+) (\d+)\s*", texts["storage"])
    if memory is None or not storage:
        raise AdbError(f"it does not tell its free memory, or the room in {TEMPORARY}")
    return Health(
        boot=texts["boot"].strip(),
        battery_percent=None if level is None else 100 * level / (number("battery", "scale") or 100),
        powered="powered: true" in texts["battery"],
        celsius=None if tenths is None else tenths / 10,
        cpu_celsius=max(map(float, re.findall(r"mValue=(-?\d+(?:\.\d+)?), mType=0,", current)), default=None),
        thermal_status=number("thermal", "Thermal Status"),
        online=parse_cores(texts["online"]) if texts["online"].strip() else None,
        mhz=clocks("scaling_cur_freq"),
        cap_mhz=clocks("scaling_max_freq"),
        free_memory=memory * 1024,
        free_storage=int(storage[1]) * int(storage[2]),
    )
