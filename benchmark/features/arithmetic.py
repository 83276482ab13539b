"""The number formats that an upstream runs in."""

from collections.abc import Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager, nullcontext
from dataclasses import dataclass
from itertools import groupby
from typing import Protocol, runtime_checkable

import torch

from benchmark.contracts.upstream import Upstream
from benchmark.support.kernels import chosen_kernels

_DTYPES = {"fp32": torch.float32, "bf16": torch.bfloat16, "fp16": torch.float16}


@runtime_checkable
class Engine(Protocol):
    """What the built-in encoders offer a CPU, beyond any `Upstream`."""

    def int8_plans(self, formats: list[str]) -> list[list[str]]: ...

    def following(self, plan: Sequence[str]) -> AbstractContextManager[None]: ...

    def is_thread_safe(self) -> bool: ...


@dataclass(frozen=True)
class Precision:
    """The format of the matrix products. The model's first `first` and last `last` stages use fp32.

    An `Engine` on a CPU follows the `plan` instead, if there is one. It names a format for each stage.
    """

    products: str = "fp32"
    first: int = 0
    last: int = 0
    plan: str = ""

    def __str__(self) -> str:
        if self.plan:
            runs = groupby(enumerate(self.plan.split()), key=lambda stage: stage[1])
            return ", ".join(f"{name} up to layer {max(run)[0]}" for name, run in runs)
        ends = [f"{name} {count}" for name, count in (("first", self.first), ("last", self.last)) if count]
        stages = "stage" if self.first + self.last == 1 else "stages"
        return f"{self.products} with fp32 in the {' and '.join(ends)} {stages}" if ends else self.products

    @property
    def dtype(self) -> torch.dtype:
        return _DTYPES[self.products]

    def exact_stages(self, stages: int) -> list[int]:
        return [stage for stage in range(stages) if stage < self.first or stage >= stages - self.last]

    @contextmanager
    def applied(self, model: Upstream, device: torch.device) -> Iterator[None]:
        # A model exported on a GPU may ask a CPU for fp16, which would be slower than fp32.
        low = self.products == "bf16" or (self.products == "fp16" and device.type == "cuda")
        autocast = torch.autocast(device.type, self.dtype if low else None, enabled=low)
        planned = model.following(self.plan.split()) if isinstance(model, Engine) else nullcontext()
        with chosen_kernels(), autocast, model.in_float32(self.exact_stages(model.stages())), planned:
            yield
