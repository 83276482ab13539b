"""Starts Dask workers on this machine. Whoever reaches a scheduler can run code, so ours always use TLS."""

import logging
import os

import torch
from distributed import Nanny, Scheduler, Security, SpecCluster

from benchmark.support.errors import UserError

LOOPBACK = "127.0.0.1"
# Dask opens an HTTP port even with no dashboard.
_NO_DASHBOARD = {"dashboard": False, "dashboard_address": f"{LOOPBACK}:0"}
# A pre-empted worker is no fault of the step that it was running.
SCHEDULER_OPTIONS = {**_NO_DASHBOARD, "allowed_failures": 10}
_LEAVE_CTRL_C_TO_THE_RUN = "import signal\nsignal.signal(signal.SIGINT, signal.SIG_IGN)"


def local_cluster(workers: int, device: str) -> SpecCluster:
    gpus = _gpus() if device in ("auto", "cuda") else []
    if gpus and workers > len(gpus):
        raise UserError(f"--workers {workers}: each needs its own GPU, and there are {len(gpus)}.")
    threads = str(max(1, torch.get_num_threads() // workers))
    security = Security.temporary()
    shared = {"host": LOOPBACK, "protocol": "tls://", "security": security}
    specs = {}
    for number in range(workers):
        environment = {"OMP_NUM_THREADS": threads, "MKL_NUM_THREADS": threads}
        if gpus:
            environment["CUDA_VISIBLE_DEVICES"] = gpus[number]
        options = {"nthreads": 1, "memory_limit": 0, "env": environment, "silence_logs": logging.ERROR}
        specs[number] = {
            "cls": Nanny,
            "options": {**shared, **_NO_DASHBOARD, **options, "preload": [_LEAVE_CTRL_C_TO_THE_RUN]},
        }
    scheduler = {"cls": Scheduler, "options": {**shared, **SCHEDULER_OPTIONS}}
    return SpecCluster(specs, scheduler, security=security, silence_logs=logging.ERROR)


def _gpus() -> list[str]:
    count = torch.cuda.device_count()
    visible = os.environ.get("CUDA_VISIBLE_DEVICES")
    return visible.split(",")[:count] if visible else [str(number) for number in range(count)]
