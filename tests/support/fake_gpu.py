"""A GPU as nvidia-smi and torch would report it."""

import os

import torch

# What each wheel is compiled for, from PyTorch's CUDA support matrix.
ARCHITECTURES = {
    "12.6": "sm_50 sm_60 sm_70 sm_75 sm_80 sm_86 sm_90",
    "13.0": "sm_75 sm_80 sm_86 sm_90 sm_100 sm_120 compute_120",
}
SLURM_GPU_VARIABLES = "SLURM_JOB_GPUS", "SLURM_STEP_GPUS", "SLURM_GPUS_ON_NODE"


def fake_gpu(monkeypatch, folder, cuda, driver=None, capability=None, starts=False):
    """`cuda` is what torch is built for. With no `driver`, nvidia-smi fails, as on a login node."""
    answers = {"name": "Tesla X", "driver_version": driver, "compute_cap": capability} if driver else {}
    cases = "".join(f"--query-gpu={key}) echo '{text}';; " for key, text in answers.items() if text)
    (folder / "nvidia-smi").write_text(f'#!/bin/sh\ncase "$1" in {cases}*) echo 1.0 failed; exit 2;; esac\n')
    (folder / "nvidia-smi").chmod(0o755)
    monkeypatch.setenv("PATH", str(folder), prepend=os.pathsep)
    for name in "CUDA_VISIBLE_DEVICES", *SLURM_GPU_VARIABLES:
        monkeypatch.delenv(name, raising=False)
    monkeypatch.setattr(torch.version, "cuda", cuda)
    monkeypatch.setattr(torch.backends.cuda, "is_built", lambda: cuda is not None)
    monkeypatch.setattr(torch.cuda, "is_available", lambda: starts)
    if starts:
        version = tuple(map(int, capability.split(".")))
        monkeypatch.setattr(torch.cuda, "current_device", lambda: 0)
        monkeypatch.setattr(torch.cuda, "device_count", lambda: 1)
        monkeypatch.setattr(torch.cuda, "get_device_name", lambda index: "Tesla X")
        monkeypatch.setattr(torch.cuda, "get_device_capability", lambda index: version)
        monkeypatch.setattr(torch.cuda, "get_arch_list", ARCHITECTURES[cuda].split)
