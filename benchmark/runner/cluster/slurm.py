"""Starts Dask workers as Slurm jobs."""

import shutil
import signal
import socket
import subprocess
import time
from typing import Any

from benchmark.runner.cluster.local_workers import LOOPBACK, SCHEDULER_OPTIONS
from benchmark.store.entries import Store
from benchmark.support.errors import UserError, suggest
from benchmark.support.progress import note

_POLL_SECONDS = 5

# Importing dask-jobqueue makes Ctrl-C exit with status 0.
_on_interrupt = signal.getsignal(signal.SIGINT)
from dask_jobqueue import SLURMCluster  # noqa: E402

signal.signal(signal.SIGINT, _on_interrupt)


def slurm_cluster(settings: dict[str, Any], store: Store) -> SLURMCluster:
    options = {**settings, "log_directory": _logs(settings, store)}
    cores, gpus = options.pop("cores"), options.pop("gpus", 0)
    options.pop("jobs", None)
    directives = [*options.pop("job_extra_directives", []), *(["--gres=gpu:1"] if gpus else [])]
    prologue = [
        f"export OMP_NUM_THREADS={cores} MKL_NUM_THREADS={cores}",
        *options.pop("job_script_prologue", []),
    ]
    on_loopback = "interface" not in options
    (keys := store.root.parent / "slurm-keys").mkdir(mode=0o700, exist_ok=True)
    return SLURMCluster(
        **options,
        job_name="ser-benchmark",
        cores=1,  # one step at a time, on all of the job's cores
        processes=1,
        job_cpu=cores,
        nanny=False,
        job_extra_directives=directives,
        job_script_prologue=prologue,
        worker_extra_args=[
            *("--memory-limit=0", "--no-dashboard", f"--dashboard-address={LOOPBACK}:0"),
            *([f"--host={LOOPBACK}"] if on_loopback else []),
        ],
        scheduler_options={**SCHEDULER_OPTIONS, **({"host": LOOPBACK} if on_loopback else {})},
        security=True,
        shared_temp_directory=str(keys),
        silence_logs="error",
    )


def check_slurm(settings: dict[str, Any]) -> None:
    """Refuse what would otherwise be an endless wait."""
    if not shutil.which("sbatch"):
        raise UserError("--slurm needs `sbatch`. Run the command on a node that can submit jobs.")
    if "interface" not in settings:
        nodes = _slurm("sinfo", "--noheader", "--Node", "--format=%n").split()
        if {node.partition(".")[0] for node in nodes} - {socket.gethostname().partition(".")[0]}:
            raise UserError(
                "Jobs on other nodes must reach this one. Name a network `interface`, such as ib0."
            )
    elif settings["interface"] not in (names := [name for _, name in socket.if_nameindex()]):
        raise UserError(
            f"This node has no interface '{settings['interface']}'. {suggest(settings['interface'], names)}"
        )


def submit_jobs(cluster: SLURMCluster, settings: dict[str, Any], store: Store) -> None:
    """Returns when the first worker has joined."""
    _slurm("sbatch", "--test-only", script=cluster.job_script())
    jobs = settings.get("jobs", 1)
    cluster.adapt(minimum=jobs, maximum=jobs)  # replaces jobs that end
    note(f"Waiting for the first of {jobs} Slurm jobs. Their logs go to {_logs(settings, store)}.")
    while not cluster.scheduler.workers:
        time.sleep(_POLL_SECONDS)
        submitted = {job.job_id for job in list(cluster.workers.values())}
        queued = _slurm("squeue", "--me", "--noheader", "--format=%i").split()
        if submitted and None not in submitted and submitted.isdisjoint(queued):
            raise UserError(f"The Slurm jobs ended before any worker joined. See {_logs(settings, store)}.")


def _slurm(*command: str, script: str = "") -> str:
    answer = subprocess.run(command, input=script, capture_output=True, text=True)
    if answer.returncode:
        raise UserError(f"Slurm refused `{command[0]}`: {answer.stderr.strip()}")
    return answer.stdout


def _logs(settings: dict[str, Any], store: Store) -> str:
    return str(settings.get("log_directory", store.root.parent / "slurm-logs"))
