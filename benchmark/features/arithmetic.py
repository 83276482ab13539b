"""The number formats that an upstream runs in."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass

import torch

from benchmark.contracts.upstream import Upstream
from benchmark.support.kernels import chosen_kernels

_DTYPES = {"fp32": torch.float32, "bf16": torch.bfloat16, "fp16": torch.float16}


@dataclass(frozen=True)
class Precision:
    """The format of the matrix products. The model's first `first` and last `last` stages use fp32."""

    products: str = "fp32"
    first: int = 0
    last: int = 0

    def __str__(self) -> str:
        ends = [f"{name} {count}" for name, count in (("first", self.first), ("last", self.last)) if count]
        stages = "stage" if self.first + self.last == 1 else "stages"
        return f"{self.products} with fp32 in the {' and '.join(ends)} {stages}" if ends else self.products

    @property
    def dtype(self) -> torch.dtype:
        return _DTYPES[self.products]

    @contextmanager
    def applied(self, model: Upstream, device: torch.device) -> Iterator[None]:
        stages = range(model.stages())
        exact = [stage for stage in stages if stage < self.first or stage >= len(stages) - self.last]
        # A model exported on a GPU may ask a CPU for fp16, which would be slower than fp32.
        low = self.products == "bf16" or (self.products == "fp16" and device.type == "cuda")
        autocast = torch.autocast(device.type, self.dtype if low else None, enabled=low)
        with chosen_kernels(), autocast, model.in_float32(exact):
            yield
