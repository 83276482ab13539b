"""Replays a training step as a CUDA graph: a head's step is short, so launching its kernels is the cost."""

from collections.abc import Callable

import torch
from torch import Tensor

WARM_UP_STEPS = 3


class Graphed:
    """Calls `step`, whose arguments must keep their shapes. A result is valid until the next call."""

    def __init__(self, step: Callable[..., Tensor], device: torch.device) -> None:
        self.step, self.device = step, device
        self.stream = torch.cuda.Stream(device)
        self.graph = torch.cuda.CUDAGraph()
        self.calls = 0

    def __call__(self, *arguments: Tensor) -> Tensor:
        self.calls += 1
        with torch.cuda.device(self.device):
            if self.calls <= WARM_UP_STEPS:
                return self._warm_up(arguments)
            if self.calls == WARM_UP_STEPS + 1:
                self.arguments = [argument.clone() for argument in arguments]
                with torch.cuda.graph(self.graph, stream=self.stream, capture_error_mode="thread_local"):
                    self.result = self.step(*self.arguments)  # recorded, not run
            for static, argument in zip(self.arguments, arguments, strict=True):
                static.copy_(argument)
            self.graph.replay()
            return self.result

    def _warm_up(self, arguments: tuple[Tensor, ...]) -> Tensor:
        """Real steps on the capturing stream, so that lazy set-up is over before the capture."""
        torch.cuda.synchronize()
        with torch.cuda.stream(self.stream):
            result = self.step(*arguments)
        torch.cuda.synchronize()
        return result
