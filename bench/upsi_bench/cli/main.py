"""The `upsi` command. It loads one command's module, and is the one place where errors become an exit code."""

import importlib
import io
import signal
import sys
from typing import NoReturn

import typer

from upsi_bench.base.errors import BusyError, RunError, UsageError
from upsi_bench.base.terminal import say
from upsi_devices.host import HostError
from upsi_devices.lease import LeaseBusy
from upsi_devices.pipe import PipeError
from upsi_devices.stops import watch_for_stops
from upsi_devices.target import TargetAbsent
from upsi_netem.probe import ProbeError

# Each command's module in this package and its function or group there, and what the command does.
COMMANDS = {
    "reproduce": ("reproduce:reproduce", "Regenerate the papers' tables from real runs."),
    "run": ("run:run", "Measure one protocol, on synthetic sets or on your own."),
    "load": ("load:load", "Measure a long-running server under the load of many clients."),
    "sweep": ("reproduce:sweep", "Measure a grid of your own."),
    "versus": ("versus:versus", "Compare protocols side by side, and write the tables and plots for a paper."),
    "serve": ("serve:serve", "Serve a set to many clients at once."),
    "discover": ("discover:discover", "Find out which of your contacts such a server has."),
    "report": ("report:report", "Build the report anew from records."),
    "oprf": ("oprf:app", "Start and check an OPRF of your own."),
    "prf": ("oprf:prf", "Print the plain PRF of exactly these bytes."),
    "nightly": ("nightly:nightly", "Measure the head side by side with the last commit that passed."),
    "compare": ("nightly:compare", "Say which cases of a result folder are slower or larger than in another."),
    "accept": ("nightly:accept", "Accept an intended change: make a commit the base and the pinned baseline."),
    "history": ("nightly:history", "Draw the page of the nightly history anew."),
    "micro": ("micro:micro", "Measure each primitive on the client, or on the server if only that is named."),
    "list": ("names:list_names", "List the protocols, their parts, the links and the tables."),
    "doctor": ("doctor:doctor", "Check the hosts, their privileges, every protocol and the link."),
    "devices": ("devices:devices", "List the phones, and what keeps any from being used."),
    "link": ("link:app", "The link between the parties."),
    "inventory": ("provision:inventory", "Print the lab's hosts as an Ansible inventory."),
}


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


def _app_for(chosen: str) -> typer.Typer:
    """Only the chosen command is loaded. The others appear by name, for the help and for suggestions."""
    app = typer.Typer(
        help="Benchmarks of unbalanced private set intersection.",
        add_completion=False,
        rich_markup_mode=None,
        pretty_exceptions_enable=False,
        context_settings={"help_option_names": ["-h", "--help"]},
    )
    for name, (place, summary) in COMMANDS.items():
        module, _, attribute = place.partition(":")
        command = (
            getattr(importlib.import_module(f"{__package__}.{module}"), attribute) if name == chosen else _misplaced
        )
        if isinstance(command, typer.Typer):
            app.add_typer(command, name=name, help=summary)
        else:
            app.command(name, help=summary)(command)
    return app


def _misplaced() -> NoReturn:
    raise UsageError("the command must be the first word")


def _fail(message: str, code: int) -> NoReturn:
    say(f"upsi: {' '.join(line.strip() for line in message.splitlines())}")
    sys.exit(code)
