"""What a stand-in phone prints: one of the makes here, or a real phone's dump from `upsi doctor --bundle`.

Both are the texts of upsi_devices/android/dump.py. The figures here are made up, after the ways of real phones.
"""

import json
from collections.abc import Collection, Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

from upsi_bench.base.errors import UsageError

Texts = dict[str, str]

_CPU = "/sys/devices/system/cpu"
_NO_HAL = "IsStatusOverride: false\nThermal Status: 0\nCached temperatures:\nHAL Ready: false\n"


class _Cluster(NamedTuple):
    cores: int
    part: int
    top_mhz: int
    idle_cap_mhz: int


def battery_text(percent: int = 90, celsius: float = 28, frozen: bool = False) -> str:
    lines = ["(UPDATES STOPPED -- use 'reset' to restart)"] if frozen else []
    lines += [f"USB powered: {str(not frozen).lower()}", "present: true", f"level: {percent}", "scale: 100"]
    lines.append(f"temperature: {round(celsius * 10)}")
    return "Current Battery Service state:\n" + "".join(f"  {line}\n" for line in lines)


def thermal_text(celsius: float = 33, status: int = 0, cooling_step: int = 0) -> str:
    return (
        f"IsStatusOverride: false\nThermal Status: {status}\nHAL Ready: true\nCurrent temperatures from HAL:\n"
        f"\tTemperature{{mValue={celsius:.1f}, mType=0, mName=cpu, mStatus={status}}}\n"
        "Current cooling devices from HAL:\n"
        f"\tCoolingDevice{{mValue={cooling_step}, mType=2, mName=thermal-cpufreq-7}}\n"
    )


def memory_text(free_mib: int = 4096) -> str:
    return f"MemTotal: {6 << 20} kB\nMemAvailable: {free_mib << 10} kB\n"


def _make(soc: str, clusters: Sequence[_Cluster], parked: Collection[int] = (), off: Collection[int] = ()) -> Texts:
    """When it is idle, the cores `parked` refuse an affinity and still read as online, and those `off` do not."""
    cores = dict(enumerate(cluster for cluster in clusters for _ in range(cluster.cores)))

    def files(name: str, mhz: Mapping[int, int]) -> str:
        return "".join(f"{_CPU}/cpu{core}/cpufreq/{name}_freq {value * 1000}\n" for core, value in mhz.items())

    top = {core: cluster.top_mhz for core, cluster in cores.items()}
    idle_caps = {core: cluster.idle_cap_mhz for core, cluster in cores.items()}
    features = "Features\t: fp asimd evtstrm aes pmull sha1 sha2 crc32\nCPU implementer\t: 0x41"
    return {
        "properties": f"[ro.soc.manufacturer]: [Imitated]\n[ro.soc.model]: [{soc}]\n",
        "cpuinfo": "".join(
            f"processor\t: {n}\n{features}\nCPU part\t: {each.part:#x}\n\n" for n, each in cores.items()
        ),
        "present": f"0-{len(cores) - 1}\n",
        "cores": files("cpuinfo_max", top),
        "online": ",".join(str(core) for core in cores if core not in off) + "\n",
        "granted": "".join(f"{core}\n" for core in cores if core not in (*parked, *off)),
        "clocks": files("scaling_max", idle_caps) + files("scaling_cur", dict.fromkeys(cores, 400)),
        "loaded_online": f"0-{len(cores) - 1}\n",
        "loaded_granted": "".join(f"{core}\n" for core in cores),
        "loaded_clocks": files("scaling_max", top) + files("scaling_cur", top),
        "battery": battery_text(),
        "thermal": thermal_text(),
        "memory": memory_text(),
        "screen": "  mWakefulness=Awake\n",
        "usb_speed": "5000",
    }


# When idle, the Snapdragon parks two big cores and lowers their clock caps. The MediaTek parks all big cores and caps
# every clock; it has USB 2 and no thermal HAL. The Pixel switches its big cores off, and has a frozen battery service.
MAKES = {
    "snapdragon": _make(
        "Snapdragon",
        [_Cluster(4, 0xD05, 1800, 1800), _Cluster(3, 0xD41, 2400, 1900), _Cluster(1, 0xD44, 2800, 1900)],
        parked=[4, 7],
    ),
    "mediatek": _make("MediaTek", [_Cluster(4, 0xD03, 2000, 800), _Cluster(4, 0xD09, 2000, 800)], parked=range(4, 8))
    | {"thermal": _NO_HAL, "usb_speed": "480"},
    "pixel": _make(
        "Tensor",
        [_Cluster(4, 0xD46, 1700, 1700), _Cluster(4, 0xD4D, 2400, 2400), _Cluster(1, 0xD4E, 2900, 2900)],
        off=range(4, 9),
    )
    | {"battery": battery_text(percent=12, frozen=True)},
}


def texts_of(name: str) -> list[Texts]:
    """Of a make, or of each phone in a bundle. Raises UsageError."""
    if name in MAKES:
        return [MAKES[name]]
    expected = f"PHONES takes {', '.join(MAKES)} and files of `upsi doctor --bundle`"
    try:
        dumps = [phone["texts"] for phone in json.loads(Path(name).read_bytes())["phones"]]
        phones = [{key: dump.get(key, "") + "" for key in MAKES["snapdragon"]} for dump in dumps if dump.get("cpuinfo")]
    except OSError as error:
        raise UsageError(f"{expected}, and {name!r} cannot be read: {error.strerror}") from error
    except (ValueError, KeyError, TypeError, AttributeError) as error:
        raise UsageError(f"{expected}, and {name} is not a bundle") from error
    if not phones:
        raise UsageError(f"{name} holds no phone that answered")
    return phones
