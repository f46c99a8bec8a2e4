"""Runs `upsi` in a process of its own without its imports, which take longer than most commands.

The process is a fork of one that has loaded every command, and has run none.
"""

import gc
import multiprocessing
import os
import sys
from pathlib import Path
from tempfile import TemporaryDirectory

from upsi_bench.__main__ import start
from upsi_bench.cli.main import COMMANDS

_CONTEXT = multiprocessing.get_context("forkserver")
_CONTEXT.set_forkserver_preload(
    [
        *sorted({f"upsi_bench.cli.{place.partition(':')[0]}" for place, _ in COMMANDS.values()}),
        *("upsi_bench.report.writer", "matplotlib.backends.backend_pdf", "matplotlib.backends.backend_svg"),
    ]
)


def _run(arguments, folder, environment, outputs):
    gc.freeze()  # A search for cycles would copy every page that the fork shares.
    os.chdir(folder)
    os.environ.clear()
    os.environ.update(environment)
    for number, path in enumerate(outputs, start=1):
        with path.open("wb") as file:
            os.dup2(file.fileno(), number)
    sys.argv = ["upsi", *arguments]
    start()


def run_forked(arguments, folder):
    """The exit code, the standard output and the standard error."""
    with TemporaryDirectory() as scratch:
        outputs = [Path(scratch, name) for name in ("stdout", "stderr")]
        process = _CONTEXT.Process(target=_run, args=(arguments, folder.absolute(), dict(os.environ), outputs))
        process.start()
        try:
            process.join()
        finally:
            process.terminate()
        return process.exitcode, *(path.read_text(encoding="utf-8") for path in outputs)
