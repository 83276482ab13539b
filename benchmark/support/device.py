"""Chooses where to compute, and moves data there and back."""

import re
from collections.abc import Callable, Sequence

import numpy as np
import torch
from torch import Tensor

from benchmark.support import gpu
from benchmark.support.errors import UserError


def choose_device(name: str = "auto", or_cpu: bool = False) -> torch.device:
    """From 'auto', 'cpu', 'cuda' or 'cuda:N'.

    'auto' refuses to pass over a GPU that torch can't use, unless the work is light enough for `or_cpu`.
    """
    name = name.strip().lower()
    if not (match := re.fullmatch(r"auto|cpu|cuda(?::([0-9]{1,3}))?", name)):
        raise UserError(f"Unknown device '{name}'. Choose auto, cpu, cuda or cuda:N.")
    if name == "cpu" or (name == "auto" and not gpu.is_expected()):
        return torch.device("cpu")
    index = 0
    if torch.cuda.is_available():
        index = torch.cuda.current_device() if match[1] is None else int(match[1])
        if index >= (count := torch.cuda.device_count()):
            raise UserError(f"The device '{name}' does not exist. Choose from cuda:0 to cuda:{count - 1}.")
    if obstacle := gpu.obstacle(index):
        if name == "auto" and or_cpu:
            return torch.device("cpu")
        what = "The GPU" if name == "auto" else f"The device '{name}'"
        raise UserError(f"{what} can't be used: {obstacle}\nOr go ahead without it, with --device cpu.")
    return torch.device("cuda", index)


def fast_bf16(device: torch.device) -> bool:
    """Whether the hardware multiplies in bf16. Emulated, it is slower than float32."""
    if device.type == "cuda":
        return torch.cuda.get_device_capability(device) >= (8, 0)
    in_hardware = torch.cpu._is_avx512_bf16_supported() or torch.cpu._is_amx_tile_supported()
    # oneDNN may have been held to older instructions.
    return (
        in_hardware and torch.backends.mkldnn.is_available() and torch.ops.mkldnn._is_mkldnn_bf16_supported()
    )


def upload(waves: Sequence[np.ndarray], device: torch.device) -> list[Tensor]:
    """As float32, in one transfer that the host does not wait for."""
    sizes = [len(wave) for wave in waves]
    joined = torch.empty(sum(sizes), dtype=torch.float32, pin_memory=device.type == "cuda")
    np.concatenate(waves, out=joined.numpy())
    return list(joined.to(device, non_blocking=True).split(sizes))


def read_back(tensor: Tensor) -> Callable[[], np.ndarray]:
    """Starts a transfer. Calling the result waits for it, and for no work that was queued later."""
    if not tensor.is_cuda:
        return tensor.cpu().numpy
    host = tensor.to("cpu", non_blocking=True)
    arrived = torch.cuda.current_stream(tensor.device).record_event()

    def wait() -> np.ndarray:
        arrived.synchronize()
        return host.numpy()

    return wait
