"""Runs commands as exclusive Slurm jobs, through submitit, and waits for them."""

import os
import shutil
import subprocess
import time
from collections.abc import Mapping
from pathlib import Path
from typing import TYPE_CHECKING

from upsi_bench.base.errors import RunError, UsageError
from upsi_bench.base.terminal import say
from upsi_bench.model.case import Scale

if TYPE_CHECKING:
    from submitit import Job

# sbatch lets SBATCH_TIMELIMIT override these, as it takes SBATCH_PARTITION and SBATCH_ACCOUNT.
_MINUTES: dict[Scale, int] = {"smoke": 30, "quick": 120, "long": 8 * 60, "full": 24 * 60}
_LONGEST_PAUSE_SECONDS = 30
# How long a shared file system may take to show the result of a job that has ended.
_RESULT_SECONDS = 10


def check_slurm() -> None:
    try:
        import submitit  # noqa: F401, PLC0415 (it is optional)
    except ImportError:
        raise UsageError("--executor slurm needs submitit: pip install submitit, in upsi's environment") from None
    if lacking := [name for name in ("sbatch", "srun", "squeue", "scancel") if not shutil.which(name)]:
        raise UsageError(f"--executor slurm needs {lacking[0]}: run it on a cluster's login node")


def run_jobs(commands: Mapping[str, list[str]], logs: Path, scale: Scale) -> list[str]:
    """Returns a sentence on each named command that did not succeed. An interruption cancels the jobs."""
    import submitit  # noqa: PLC0415 (it is optional)

    executor = submitit.SlurmExecutor(logs)
    # Without srun the command gets all of the node's cores, and a memory of 0 asks for all of its memory.
    executor.update_parameters(
        job_name="upsi", exclusive=True, mem="0", time=_MINUTES[scale], use_srun=False, stderr_to_stdout=True
    )
    waiting: dict[str, Job[int]] = {}
    problems = []
    try:
        for name, command in commands.items():
            try:
                waiting[name] = executor.submit(subprocess.call, command)
            except submitit.core.utils.FailedJobError as error:
                raise RunError(f"Slurm refused {name}: {error}") from error
            say(f"Submitted {name} as job {waiting[name].job_id}; its log is {waiting[name].paths.stdout}.")
        started = time.monotonic()
        while waiting:
            time.sleep(min(1 + (time.monotonic() - started) / 10, _LONGEST_PAUSE_SECONDS))
            queued = _queued()
            for name in [name for name, job in waiting.items() if queued is not None and job.job_id not in queued]:
                job = waiting.pop(name)
                problem = _problem(job)
                say(f"Job {job.job_id}, {name}, {problem or 'is done'}.")
                problems += [f"{name} {problem} (see {job.paths.stdout})"] if problem else []
    finally:
        for job in waiting.values():
            job.cancel(check=False)
    return problems


def _queued() -> set[str] | None:
    """The user's unfinished jobs, or None while Slurm does not answer.

    submitit asks sacct instead, and so waits for ever for a killed job on a cluster that keeps no accounts.
    """
    command = ["squeue", "--all", "--noheader", "--format=%i", f"--user={os.getuid()}"]
    # SQUEUE_PARTITION and its like would hide jobs, which would then seem to have ended.
    environment = {name: value for name, value in os.environ.items() if not name.startswith("SQUEUE_")}
    done = subprocess.run(command, env=environment, capture_output=True, text=True)
    if done.returncode:
        say(f"Still waiting, but squeue failed: {done.stderr.strip()}")
        return None
    return set(done.stdout.split())


def _problem(job: "Job[int]") -> str | None:
    deadline = time.monotonic() + _RESULT_SECONDS
    # Listing the folder also refreshes a network file system's cache of it.
    while job.paths.result_pickle not in job.paths.folder.iterdir():
        if time.monotonic() > deadline:
            return "was cancelled or killed, or its node cannot write to the result folder"
        time.sleep(1)
    if job.exception():
        return "could not be run"
    code = job.result()
    return f"ended with exit code {code}" if code else None
