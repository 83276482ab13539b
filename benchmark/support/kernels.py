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
    older = backends.cuda.matmul, backends.cudnn
    # torch 2.9 added finer switches, and reading an older one is an error if it disagrees with them.
    newer = (older[0], older[1].conv, older[1].rnn) if hasattr(backends.cudnn, "conv") else ()
    precisions = [switch.fp32_precision for switch in newer]
    allowed = [each == "tf32" for each in precisions[:2]] or [switch.allow_tf32 for switch in older]

    def choose(allowed: list[bool], precisions: list[str]) -> None:
        for switch, is_allowed in zip(older, allowed, strict=True):
            switch.allow_tf32 = is_allowed
        for switch, precision in zip(newer, precisions, strict=True):
            switch.fp32_precision = precision

    try:
        choose([False, False], ["ieee"] * len(newer))
        yield
    finally:
        choose(allowed, precisions)
