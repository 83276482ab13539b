"""The paper's head with no adaptation: strategies L and LR."""

from dataclasses import dataclass

import torch
from torch import Tensor

from ._shared.head import Count, Head, Rate
from ._shared.stacked import Linear, SerBlock
from ._shared.training import Batch, Network


class RegressorNetwork(Network):
    def __init__(self, width: int, units: int, dropout: float, generator: torch.Generator) -> None:
        super().__init__()
        self.block = SerBlock(width, units, dropout, generator)
        self.output = Linear(units, 3, generator)

    def forward(self, x: Tensor) -> Tensor:
        return self.output(self.block(x))

    def losses(self, batch: Batch) -> tuple[Tensor, dict[str, Tensor]]:
        loss = batch.task_loss(self.output(self.block(batch.features, batch.noise)))
        return loss, {"task_loss": loss}


@dataclass
class Regressor(Head):
    """Two layers with LayerNorm and ReLU, trained on the source alone."""

    version = 1

    units: Count = 1024
    dropout: Rate = 0.5

    def network(self, width: int, generator: torch.Generator) -> Network:
        return RegressorNetwork(width, self.units, self.dropout, generator)
