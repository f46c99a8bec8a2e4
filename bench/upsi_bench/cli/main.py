"""The `upsi` command, and the one place where errors become a line and an exit code."""

import copy
import io
import signal
import sys
from typing import NoReturn

import typer

from upsi_bench.cli import about, batch, devices, link, nightly, oprf, provision, run, versus
from upsi_bench.errors import BusyError, RunError, UsageError
from upsi_bench.terminal import say
from upsi_devices.host import HostError
from upsi_devices.lease import LeaseBusy
from upsi_devices.pipe import PipeError
from upsi_devices.stops import watch_for_stops
from upsi_devices.target import TargetAbsent
from upsi_netem.probe import ProbeError

app = typer.Typer(
    help="Benchmarks of unbalanced private set intersection.",
    add_completion=False,
    rich_markup_mode=None,
    pretty_exceptions_enable=False,
    context_settings={"help_option_names": ["-h", "--help"]},
)
app.command()(batch.reproduce)
app.command()(run.run)
app.command()(batch.sweep)
app.add_typer(versus.app)
app.add_typer(nightly.app)
app.command()(about.prf)
app.command()(batch.report)
app.command("list")(about.list_names)
app.command()(about.doctor)
app.command()(devices.devices)
app.add_typer(oprf.app, name="oprf")
app.add_typer(link.app, name="link")
app.command()(provision.inventory)


def main() -> NoReturn:
    for ending in (signal.SIGTERM, signal.SIGHUP):
        if signal.getsignal(ending) != signal.SIG_IGN:  # As it is under nohup.
            signal.signal(ending, lambda number, _: sys.exit(128 + number))
    watch_for_stops()
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")  # An ASCII terminal must not cost a result.
    arguments = sys.argv[1:] or ["--help"]
    try:
        sys.exit(_app_for(arguments[0])(args=arguments, prog_name="upsi", standalone_mode=False))
    except typer.TyperException as error:
        _fail(error.format_message(), 2)
    except UsageError as error:
        _fail(str(error), 2)
    except (BusyError, LeaseBusy, TargetAbsent) as error:
        _fail(str(error), 3)
    except HostError as error:
        _fail(str(error), 3 if error.unreachable else 1)
    except (RunError, PipeError, ProbeError, OSError) as error:
        _fail(str(error), 1)
    except MemoryError:
        _fail("there is not enough memory: use smaller sets, or raise the memory limit", 1)


def _app_for(command: str) -> typer.Typer:
    """Typer prepares all commands before it starts one, which takes as long as a short `run` does."""
    if command != "run":
        return app
    alone = copy.copy(app)
    alone.registered_groups, alone.registered_commands = [], []
    alone.callback()(lambda: None)
    alone.command()(run.run)
    return alone


def _fail(message: str, code: int) -> NoReturn:
    say(f"upsi: {' '.join(line.strip() for line in message.splitlines())}")
    sys.exit(code)
