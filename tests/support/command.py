"""The one way in which tests run the `upsi` command."""

import json
import signal
import subprocess
import sys
from collections.abc import Mapping, Sequence
from contextlib import chdir, contextmanager, redirect_stderr, redirect_stdout
from dataclasses import dataclass, field
from io import StringIO
from pathlib import Path
from unittest import mock

from support.forked import run_forked
from upsi_bench.cli.main import main

UPSI = (sys.executable, "-m", "upsi_bench")


@dataclass(frozen=True)
class Finished:
    returncode: int
    stdout: str
    stderr: str

    @property
    def json(self):
        return json.loads(self.stdout)

    @property
    def output(self):
        return self.stdout + self.stderr


@dataclass(frozen=True)
class Upsi:
    folder: Path = field(default_factory=Path)
    environment: Mapping[str, str] | None = None
    program: Sequence[str] = UPSI
    # Runs the command in the test's process, which saves its imports. It then has that process's environment.
    in_process: bool = False
    # Saves the imports too, but a call has a process of its own, with a copy of the test's environment.
    forked: bool = False

    def __call__(self, *arguments, code=0):
        """The command must exit with `code`, unless that is None."""
        done = self._call_main(arguments) if self.in_process else self._run(arguments)
        assert code in (None, done.returncode), done.stderr
        return done

    def json(self, *arguments, code=0):
        return self(*arguments, "--json", code=code).json

    @contextmanager
    def start(self, *arguments, **options):
        """The running command, which ends with the block. `options` are those of Popen."""
        options = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True} | options
        command = [*self.program, *map(str, arguments)]
        with subprocess.Popen(command, cwd=self.folder, env=self.environment, **options) as process:
            try:
                yield process
            finally:
                process.terminate()

    def _run(self, arguments):
        if self.forked and (self.program, self.environment) == (UPSI, None):
            return Finished(*run_forked(list(map(str, arguments)), self.folder))
        with self.start(*arguments) as process:
            stdout, stderr = process.communicate()
        return Finished(process.returncode, stdout, stderr)

    def _call_main(self, arguments):
        with (
            chdir(self.folder),
            redirect_stdout(StringIO()) as stdout,
            redirect_stderr(StringIO()) as stderr,
            mock.patch.object(sys, "argv", ["upsi", *map(str, arguments)]),
            mock.patch.object(signal, "signal"),
        ):
            try:
                main()
            except SystemExit as ending:
                return Finished(ending.code or 0, stdout.getvalue(), stderr.getvalue())


# In the current folder. The fixture of the same name has a scratch folder.
upsi = Upsi()
