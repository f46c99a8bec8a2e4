"""Writes gc-lowmc as a plug-in, and compares it with the built-in one in one `upsi versus` run.

The plug-in is made from the sources in protocols/, under other names. So the plug-in build compiles its kernel, and
it calls none of the built-in LowMC. Further arguments go to `upsi versus`. The exit code is 1 unless the mean times
agree within 5%.
"""

import argparse
import json
import re
import subprocess
import sys
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
SOURCES = (
    "oprf/gc_lowmc.cc",
    "garble/lowmc.h",
    "garble/lowmc.cc",
    "garble/lowmc_reduced.h",
    "garble/lowmc_reduced.cc",
    "garble/lowmc_circuit.h",
    "garble/lowmc_circuit_kernel.cc",
)
NAME = "gc-lowmc-copy"
# The phases in which the OPRF works, at sizes where each takes long enough to time.
PHASES = ("server_setup", "base", "online")
DEFAULTS = ("--server-size=2^22", "--client-size=2^13", "--link=none", "--repeat=30")
TOLERANCE = 0.05


def write_copy(folder: Path) -> None:
    folder.mkdir(parents=True, exist_ok=True)
    for source in SOURCES:
        text = (ROOT / "protocols" / source).read_text(encoding="utf-8")
        text = re.sub(r"LowMc|\bReduce", r"Copied\g<0>", text).replace('"garble/lowmc', '"lowmc')
        (folder / Path(source).name).write_text(text.replace("gc-lowmc", NAME), encoding="utf-8")


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, allow_abbrev=False)
    parser.add_argument("folder", type=Path, help="for the plug-in and the results")
    parser.add_argument("--write-only", action="store_true", help="write the plug-in, and measure nothing")
    arguments, more = parser.parse_known_args()
    plugin = arguments.folder / NAME
    write_copy(plugin)
    if arguments.write_only:
        return 0

    command = [sys.executable, "-m", "upsi_bench", "versus", "gc-lowmc", NAME, f"--plugin={plugin}", "--json"]
    command += [*DEFAULTS, f"--out={arguments.folder / 'versus'}", *more]
    cells = json.loads(subprocess.run(command, stdout=subprocess.PIPE, check=True).stdout)["cells"]
    times = [cell for cell in cells if (cell["row"], cell["metric"]) == (NAME, "time") and cell["phase"] in PHASES]
    for cell in times:
        print("{phase}: plug-in / built-in = {ratio:.3f} ({ratio_low:.3f} to {ratio_high:.3f})".format_map(cell))
    return 0 if max(abs(cell["ratio"] - 1) for cell in times) <= TOLERANCE else 1


if __name__ == "__main__":
    sys.exit(main())
