"""Adaptation by a penalty on the distance between the domains' hidden features."""

from collections.abc import Callable
from dataclasses import dataclass

import torch
from torch import Tensor

from benchmark import Batch, Network

from ..regressor import Regressor, RegressorNetwork
from .head import Adapting, Strength
from .stacked import Initialiser


class MatchingNetwork(RegressorNetwork):
    def __init__(self, width: int, options: "Matching", init: Initialiser) -> None:
        super().__init__(width, options.units, options.dropout, init)
        self.strength = options.strength
        self.distance: Callable[[Tensor], Tensor] = options.distance

    def losses(self, batch: Batch) -> tuple[Tensor, dict[str, Tensor]]:
        hidden = self.block(batch.features, batch.noise)
        task_loss = batch.task_loss(self.output(batch.source(hidden)))
        with torch.autocast(hidden.device.type, enabled=False):  # a small difference of large sums
            distance = self.distance(hidden.float())
        return task_loss + self.strength * batch.ramp() * distance, {
            "task_loss": task_loss,
            "domain_loss": distance,
        }


@dataclass
class Matching(Adapting, Regressor):
    strength: Strength = 1.0

    def distance(self, hidden: Tensor) -> Tensor:
        """From (..., clips, units), of which the first half are source clips, to (...)."""
        raise NotImplementedError

    def network(self, width: int, init: Initialiser) -> Network:
        return MatchingNetwork(width, self, init)


def contrast(kernel: Tensor) -> Tensor:
    """The mean within the source, plus that within the target, minus twice that between them."""
    half = kernel.shape[-1] // 2
    within = kernel[..., :half, :half] + kernel[..., half:, half:]
    return (within - 2 * kernel[..., :half, half:]).mean((-2, -1))
