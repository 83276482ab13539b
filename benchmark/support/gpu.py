"""Notices a GPU that torch can't use, and says which build of torch would."""

import os
import re
import shlex
import socket
import subprocess
import sys
from importlib.util import find_spec

import torch

_OLDEST_DRIVER = {12: 525, 13: 580}  # by CUDA's major version
_HIDDEN = ("", "-1", "NoDevFiles")  # values of CUDA_VISIBLE_DEVICES; the last is Slurm's


def is_expected() -> bool:
    """Whether Slurm gave this job a GPU, or one is here and not hidden on purpose."""
    listed = os.environ.get("SLURM_JOB_GPUS") or os.environ.get("SLURM_STEP_GPUS")
    counted = os.environ.get("SLURM_GPUS_ON_NODE", "0") != "0"
    return bool(listed or counted or torch.cuda.is_available() or (not _is_hidden() and _query("name")))


def obstacle(index: int = 0) -> str | None:
    """Why torch can't compute on that GPU, and the remedy. None if it can."""
    if torch.cuda.is_available():
        major, minor = torch.cuda.get_device_capability(index)
        if _has_kernels(major, minor):
            return None
        name = torch.cuda.get_device_name(index)
        return f"torch {torch.__version__} has no kernels for the {name}. {_remedy(major + minor / 10)}"
    if not torch.backends.cuda.is_built():
        return f"torch {torch.__version__} was built without CUDA. {_remedy(_number('compute_cap'))}"
    if _is_hidden():
        return "CUDA_VISIBLE_DEVICES hides every GPU. Unset it."
    if not (driver := _number("driver_version")):
        return (
            f"nvidia-smi finds no GPU on {socket.gethostname()}. Check the driver, and what the job asks for."
        )
    cuda = torch.version.cuda or "0"
    if driver < _OLDEST_DRIVER.get(int(cuda.partition(".")[0]), float("inf")):
        return (
            f"torch {torch.__version__} is built for CUDA {cuda}, which driver {int(driver)} on "
            f"{socket.gethostname()} is too old for. {_remedy(_number('compute_cap'))}"
        )
    return (
        f"CUDA does not start on {socket.gethostname()}. Check CUDA_VISIBLE_DEVICES, and access to the GPU."
    )


def _has_kernels(major: int, minor: int) -> bool:
    """A binary (sm) runs within its generation, and intermediate code (compute) on any later GPU."""
    built = re.findall(r"(sm|compute)_(\d+)(\d)", " ".join(torch.cuda.get_arch_list()))
    return not built or any(  # a build for AMD's GPUs lists neither
        (int(generation), int(step)) <= (major, minor) and (kind == "compute" or int(generation) == major)
        for kind, generation, step in built
    )


def _remedy(capability: float | None) -> str:
    if not (build := _build_for(_number("driver_version"), capability)):
        return f"No build suits it: they need driver {_OLDEST_DRIVER[12]} and a Maxwell GPU, or later ones."
    packages = ["torch", *(["torchaudio"] if find_spec("torchaudio") else [])]
    index = f"https://download.pytorch.org/whl/{build}"
    command = [sys.executable, "-m", "pip", "install", "--force-reinstall", *packages, "--index-url", index]
    return f"Install a build that suits it:\n  {shlex.join(command)}"


def _build_for(driver: float | None, capability: float | None) -> str | None:
    """What is unknown is taken to suit CUDA 12.6, which spans Maxwell (5.0) to Hopper (9.0)."""
    driver, capability = driver or _OLDEST_DRIVER[12], capability or 5.0
    if driver < _OLDEST_DRIVER[12] or capability < 5:
        return None
    if driver >= _OLDEST_DRIVER[13] and capability >= 7.5:
        return "cu130"
    return "cu128" if capability >= 10 else "cu126"


def _is_hidden() -> bool:
    return os.environ.get("CUDA_VISIBLE_DEVICES") in _HIDDEN


def _number(field: str) -> float | None:
    found = re.match(r"\d+\.\d", _query(field))
    return float(found[0]) if found else None


def _query(field: str) -> str:
    """Of the first GPU. Empty with no driver, as on a login node, or one too old for the field."""
    command = ["nvidia-smi", f"--query-gpu={field}", "--format=csv,noheader"]
    try:
        answer = subprocess.run(command, capture_output=True, text=True, timeout=60, check=True)
    except (OSError, subprocess.SubprocessError):
        return ""
    return answer.stdout.partition("\n")[0].strip()
