"""Starts Dask workers as Slurm jobs."""

import re
import shlex
import shutil
import signal
import socket
import subprocess
import sys
import time
from typing import Any

from benchmark.runner.cluster.local_workers import LOOPBACK, SCHEDULER_OPTIONS
from benchmark.runner.cluster.settings import SlurmSettings
from benchmark.store.entries import Store
from benchmark.support.errors import UserError
from benchmark.support.progress import note

_POLL_SECONDS = 5
_PASSED_ON = {"memory", "walltime", "queue", "account", "interface", "job_directives_skip"}

# Importing dask-jobqueue makes Ctrl-C exit with status 0.
_on_interrupt = signal.getsignal(signal.SIGINT)
from dask_jobqueue.slurm import SLURMCluster, SLURMJob  # noqa: E402

signal.signal(signal.SIGINT, _on_interrupt)


class _Job(SLURMJob):
    """dask-jobqueue writes paths into the script with no quotes."""

    def __init__(self, *arguments: Any, security: Any, **options: Any) -> None:
        keys = security.get_tls_config_for_role("worker")
        tls = [f"--tls-{key.replace('_', '-')}={keys[key]}" for key in ("ca_file", "cert", "key")]
        options["worker_extra_args"] = [*options["worker_extra_args"], *map(shlex.quote, tls)]
        super().__init__(*arguments, **options)
        # sbatch reads quotes as a shell does.
        self.job_header: str = re.sub(
            r"(?m)^(#SBATCH -[eo] )(.*/ser-benchmark-%J\.\w+)$",
            lambda line: line[1] + shlex.quote(line[2]),
            self.job_header,
        )


def slurm_cluster(settings: SlurmSettings, store: Store) -> SLURMCluster:
    threads = f"export OMP_NUM_THREADS={settings.cores} MKL_NUM_THREADS={settings.cores}"
    login_interface = settings.login_interface or settings.interface
    listening = {"interface": login_interface} if login_interface else {"host": LOOPBACK}
    (keys := store.root.parent / "slurm-keys").mkdir(mode=0o700, exist_ok=True)
    try:
        return SLURMCluster(
            **settings.model_dump(mode="json", include=_PASSED_ON, exclude_none=True),
            job_cls=_Job,
            python=_python(settings),
            log_directory=_logs(settings, store),
            job_name="ser-benchmark",
            cores=1,  # one step at a time, on all of the job's cores
            processes=1,
            job_cpu=settings.cores,
            nanny=False,
            job_extra_directives=[*settings.job_extra_directives, *["--gres=gpu:1"] * settings.gpus],
            job_script_prologue=[threads, *settings.job_script_prologue],
            worker_extra_args=[
                *("--memory-limit=0", "--no-dashboard", f"--dashboard-address={LOOPBACK}:0"),
                *([] if login_interface else [f"--host={LOOPBACK}"]),
            ],
            scheduler_options={**SCHEDULER_OPTIONS, **listening},
            security=True,
            shared_temp_directory=str(keys),
            silence_logs="error",
        )
    except (ValueError, RuntimeError) as error:  # such as an unknown interface, or unit of memory
        raise UserError(f"--slurm: {error}") from None


def check_slurm(settings: SlurmSettings) -> None:
    """Refuse what would otherwise be an endless wait."""
    if not shutil.which("sbatch"):
        raise UserError("--slurm needs `sbatch`. Run the command on a node that can submit jobs.")
    if not (settings.interface or settings.login_interface):
        nodes = _slurm("sinfo", "--noheader", "--Node", "--format=%n").split()
        if {node.partition(".")[0] for node in nodes} - {socket.gethostname().partition(".")[0]}:
            raise UserError(
                "Jobs on other nodes must reach this one. Name a network `interface`, such as ib0."
            )


def submit_jobs(cluster: SLURMCluster, settings: SlurmSettings, store: Store) -> None:
    """Returns when the first worker has joined."""
    _slurm("sbatch", "--test-only", script=cluster.job_script())
    cluster.adapt(minimum=settings.jobs, maximum=settings.jobs)  # replaces jobs that end
    note(f"Waiting for the first of {settings.jobs} Slurm jobs. Their logs go to {_logs(settings, store)}.")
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


def _python(settings: SlurmSettings) -> str:
    """A command, such as `apptainer exec image.sif python`, is the shell's to split."""
    python = settings.python or sys.executable
    return shlex.quote(python) if shutil.which(python) else python


def _logs(settings: SlurmSettings, store: Store) -> str:
    return str((settings.log_directory or store.root.parent / "slurm-logs").expanduser())
