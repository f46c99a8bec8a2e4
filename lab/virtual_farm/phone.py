"""One stand-in phone, and what can happen to it."""

import json
import os
import signal
import subprocess
import time
import uuid
from collections.abc import Callable
from contextlib import ExitStack, suppress
from pathlib import Path

from virtual_farm.namespace import HeldNamespaces

STORAGE_MIB = 256
_ADB_PORT = 5555
_BOOT_SECONDS = 120
_LITTLE_MHZ, _BIG_MHZ = 1800, 2400


class StandIn:
    """It has two networks to its hub: one that stands for the USB cable and carries adb, and one for WiFi.

    Its last core is the big one. Its readings are files, which `set_health` rewrites.
    """

    def __init__(self, number: int, hub: HeldNamespaces, adb: Callable[..., str], folder: Path, system: Path) -> None:
        self.serial = f"198.18.{number}.2:{_ADB_PORT}"
        self.model = f"Stand-in {number}"
        # The hub's address on its WiFi.
        self.access_point = f"198.18.{100 + number}.1"
        self.state = folder / "state"
        self.cores = sorted(os.sched_getaffinity(0))
        self._number, self._hub, self._adb, self._folder, self._system = number, hub, adb, folder, system
        self._power = ExitStack()
        self._init: int | None = None

    def install(self, cleanup: ExitStack) -> None:
        for name in ("root", "data", "state"):
            (self._folder / name).mkdir(parents=True)
        # This namespace outlasts a restart, with the storage and the networks.
        self._body = cleanup.enter_context(self._hub.child("--net", "--mount"))
        cleanup.callback(self._power.close)
        self._body.run("mount", "-t", "tmpfs", "-o", f"size={STORAGE_MIB}m", "tmpfs", str(self._folder / "data"))
        self.temporary.mkdir(parents=True)
        n = self._number
        self._hub.connect(f"cable{n}", f"198.18.{n}.1/24", self._body, "usb0", f"198.18.{n}.2/24")
        self._hub.connect(f"air{n}", f"{self.access_point}/24", self._body, "wlan0", f"198.18.{100 + n}.2/24")
        self._body.run("ip", "route", "add", "default", "via", self.access_point)
        self.reset()

    @property
    def temporary(self) -> Path:
        """Its /data/local/tmp, as this process can reach it."""
        return Path(f"/proc/{self._body.pid}/root{self._folder}/data/local/tmp")

    def reset(self) -> None:
        """Healthy, switched on and plugged in."""
        self.throttle_after_each_client(0)
        for flaw in ("withholds-cores", "damages-files"):
            (self.state / flaw).unlink(missing_ok=True)
        self.set_properties()
        self.set_health()
        self.set_memory(4096)
        features = "Features\t: fp asimd evtstrm aes pmull sha1 sha2 crc32"
        (self.state / "cpuinfo").write_text("".join(f"processor\t: {core}\n{features}\n\n" for core in self.cores))
        self.make_room()
        self.thaw()
        self.power_on()

    def set_properties(self, **changes: str) -> None:
        """A keyword such as `product_model` stands for ro.product.model."""
        properties = {
            "ro.product.model": self.model,
            "ro.product.cpu.abilist": "arm64-v8a",
            "ro.soc.manufacturer": "QEMU",
            "ro.soc.model": "user-mode",
            "ro.build.version.release": "stand-in",
            "ro.serialno": f"STANDIN{self._number}",
            "ro.boot.qemu": "1",
            "sys.boot_completed": "1",
            **{f"ro.{key.replace('_', '.')}": value for key, value in changes.items()},
        }
        self._write("properties", "".join(f"[{key}]: [{value}]\n" for key, value in properties.items()))

    def set_health(self, battery: int = 90, celsius: float = 28, status: int = 0, cap_mhz: int = _BIG_MHZ) -> None:
        lines = ["USB powered: true", "present: true", f"level: {battery}", "scale: 100"]
        lines.append(f"temperature: {round(celsius * 10)}")
        self._write("battery", "Current Battery Service state:\n" + "".join(f"  {line}\n" for line in lines))
        sensor = f"\tTemperature{{mValue={celsius + 5:.1f}, mType=0, mName=cpu, mStatus={status}}}"
        self._write("thermalservice", f"Thermal Status: {status}\nCurrent temperatures from HAL:\n{sensor}\n")
        self._write("sys/devices/system/cpu/online", ",".join(map(str, self.cores)) + "\n")
        for core in self.cores:
            top = _BIG_MHZ if core == self.cores[-1] else _LITTLE_MHZ
            clocks = {"cpuinfo_max": top, "scaling_max": min(top, cap_mhz), "scaling_cur": min(top, cap_mhz)}
            for name, mhz in clocks.items():
                self._write(f"sys/devices/system/cpu/cpu{core}/cpufreq/{name}_freq", f"{mhz * 1000}\n")

    def throttle_after_each_client(self, times: int) -> None:
        """So many times, the first reading after a pinned party says that it throttled. See `dumpsys` in image.py."""
        (self.state / "pinned").unlink(missing_ok=True)
        self._write("throttlings", f"{times}\n")

    def withhold_big_core(self) -> None:
        """Every process that asks for cores gets the first."""
        self._write("withholds-cores", f"{1 << self.cores[0]:x}")

    def damage_files(self) -> None:
        """Every file has changed by the time that its checksum is taken."""
        self._write("damages-files", "")

    def wifi_bytes(self) -> int:
        """What it has been sent over WiFi."""
        (link,) = json.loads(self._hub.run("ip", "-json", "-statistics", "link", "show", f"air{self._number}"))
        return int(link["stats64"]["tx"]["bytes"])

    def set_memory(self, free_mib: int) -> None:
        # In place, since it is mounted.
        (self.state / "meminfo").write_text(f"MemTotal: {6 << 20} kB\nMemAvailable: {free_mib << 10} kB\n")

    def power_on(self) -> None:
        if not self._init:
            (self.state / "boot_id").write_text(f"{uuid.uuid4()}\n")
            boot = Path(__file__).with_name("boot.sh").read_text()
            command = [
                "unshare",
                "--mount",
                "--ipc",
                "--pid",
                "--kill-child",
                "sh",
                "-c",
                boot,
                "sh",
                str(self._system),
            ]
            self._init = self._power.enter_context(self._body.held(["env", f"--chdir={self._folder}", *command]))
        self.plug_in()

    def power_off(self) -> None:
        self.thaw()
        self._power.close()
        self._init = None

    def plug_in(self) -> None:
        self._hub.run("ip", "link", "set", f"cable{self._number}", "up")
        deadline = time.monotonic() + _BOOT_SECONDS
        while f"{self.serial}\tdevice" not in (listed := self._adb("devices")):
            if time.monotonic() > deadline:
                raise RuntimeError(f"{self.model} did not come up: {(self.state / 'adbd.log').read_text()}")
            with suppress(subprocess.CalledProcessError):
                if self.serial in listed:
                    self._adb("disconnect", self.serial)
                self._adb("connect", self.serial)
            time.sleep(0.05)

    def unplug(self) -> None:
        self._adb("disconnect", self.serial)
        self._hub.run("ip", "link", "set", f"cable{self._number}", "down")

    def freeze(self) -> None:
        """Stops its every process, while adb goes on listing it."""
        self._signal(signal.SIGSTOP)

    def thaw(self) -> None:
        self._signal(signal.SIGCONT)

    def fill_storage(self) -> None:
        free = os.statvfs(self.temporary)
        with (self.temporary / "ballast").open("wb") as ballast:
            os.posix_fallocate(ballast.fileno(), 0, free.f_bavail * free.f_frsize)

    def make_room(self) -> None:
        (self.temporary / "ballast").unlink(missing_ok=True)

    def parties(self) -> list[int]:
        """The process ids of the ARM64 programs that run on it."""
        found = []
        for pid in self.processes():
            with suppress(OSError):
                found += [pid] if Path(f"/proc/{pid}/cmdline").read_bytes().startswith(b"/system/bin/qemu") else []
        return found

    def stop_parties(self) -> list[int]:
        """Holds the ARM64 programs where they are, until SIGCONT. Returns those that it caught."""
        for pid in (parties := self.parties()):
            with suppress(ProcessLookupError):
                os.kill(pid, signal.SIGSTOP)
        return [pid for pid in self.parties() if pid in parties]

    def processes(self) -> list[int]:
        """The descendants of its first process, parents first."""
        children: dict[int, list[int]] = {}
        for stat in Path("/proc").glob("[0-9]*/stat"):
            with suppress(OSError):
                children.setdefault(int(stat.read_text().rpartition(")")[2].split()[1]), []).append(
                    int(stat.parent.name)
                )
        found = list(children.get(self._init, [])) if self._init else []
        for pid in found:
            found.extend(children.get(pid, []))
        return found[1:]

    def _signal(self, number: signal.Signals) -> None:
        for pid in self.processes():
            with suppress(ProcessLookupError):
                os.kill(pid, number)

    def _write(self, name: str, text: str) -> None:
        path = self.state / name
        path.parent.mkdir(parents=True, exist_ok=True)
        (partial := path.with_name(f".{path.name}")).write_text(text)
        partial.replace(path)
