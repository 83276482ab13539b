"""Chooses where to compute, and moves data there and back."""

import re
from collections.abc import Callable, Sequence

import numpy as np
import torch
from torch import Tensor

from benchmark.support.errors import UserError


def choose_device(name: str = "auto") -> torch.device:
    """From 'auto', 'cpu', 'cuda' or 'cuda:N'."""
    name = name.strip().lower()
    if name == "auto":
        name = "cuda" if torch.cuda.is_available() else "cpu"
    if name == "cpu":
        return torch.device("cpu")
    if not (match := re.fullmatch(r"cuda(?::([0-9]{1,3}))?", name)):
        raise UserError(f"Unknown device '{name}'. Choose auto, cpu, cuda or cuda:N.")
    if not torch.cuda.is_available():
        cause = (
            "torch finds no GPU" if torch.backends.cuda.is_built() else "this torch was built without CUDA"
        )
        raise UserError(f"The device '{name}' is not available: {cause}. Use --device cpu.")
    index = torch.cuda.current_device() if match[1] is None else int(match[1])
    if index >= (count := torch.cuda.device_count()):
        raise UserError(f"The device '{name}' does not exist. Choose from cuda:0 to cuda:{count - 1}.")
    return torch.device("cuda", index)


def fast_bf16(device: torch.device) -> bool:
    """Whether the hardware multiplies in bf16. Emulated, it is slower than float32."""
    if device.type == "cuda":
        return torch.cuda.get_device_capability(device) >= (8, 0)
    features = torch.cpu.get_capabilities()
    return torch.backends.mkldnn.is_available() and any(features.get(f) for f in ("avx512_bf16", "amx_bf16"))


def upload(waves: Sequence[np.ndarray], device: torch.device) -> list[Tensor]:
    """As float32, in one transfer that the host does not wait for."""
    sizes = [len(wave) for wave in waves]
    joined = torch.empty(sum(sizes), dtype=torch.float32, pin_memory=device.type == "cuda")
    np.concatenate(waves, out=joined.numpy())
    return list(joined.to(device, non_blocking=True).split(sizes))


def download(tensor: Tensor) -> Callable[[], np.ndarray]:
    """Starts a transfer. Calling the result waits for it, and for no work that was queued later."""
    if not tensor.is_cuda:
        return tensor.numpy
    host = tensor.to("cpu", non_blocking=True)
    arrived = torch.cuda.current_stream(tensor.device).record_event()

    def wait() -> np.ndarray:
        arrived.synchronize()
        return host.numpy()

    return wait
