"""The kernels that torch may choose from, so that float32 is what it says."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import torch
from torch.nn.attention import SDPBackend, sdpa_kernel


@contextmanager
def chosen_kernels() -> Iterator[None]:
    """No TF32, and no attention by cuDNN, which compiles a plan for every new length."""
    attention = [SDPBackend.FLASH_ATTENTION, SDPBackend.EFFICIENT_ATTENTION, SDPBackend.MATH]
    with true_float32(), sdpa_kernel(attention):
        yield


@contextmanager
def true_float32() -> Iterator[None]:
    """cuDNN rounds float32 to TF32 unless told not to, and a notebook may have told cuBLAS to."""
    backends: Any = torch.backends
    switches = backends.cuda.matmul, backends.cudnn.conv, backends.cudnn.rnn
    before = [switch.fp32_precision for switch in switches]

    def choose(settings: list[str]) -> None:
        # torch has older switches too, and reading one is an error if it disagrees with the newer.
        backends.cuda.matmul.allow_tf32 = settings[0] == "tf32"
        backends.cudnn.allow_tf32 = settings[1] == "tf32"
        for switch, setting in zip(switches, settings, strict=True):
            switch.fp32_precision = setting

    try:
        choose(["ieee"] * len(switches))
        yield
    finally:
        choose(before)
