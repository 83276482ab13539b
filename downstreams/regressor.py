"""The paper's head with no adaptation: strategies L and LR."""

from dataclasses import dataclass

from torch import Tensor

from benchmark import Batch, Network

from ._shared.head import Count, Head, Rate
from ._shared.stacked import Initialiser, Linear, SerBlock


class RegressorNetwork(Network):
    def __init__(self, width: int, units: int, dropout: float, init: Initialiser) -> None:
        super().__init__(init.space)
        self.block = SerBlock(width, units, dropout, init)
        self.output = Linear(units, init.space.width, init)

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

    def network(self, width: int, init: Initialiser) -> Network:
        return RegressorNetwork(width, self.units, self.dropout, init)
