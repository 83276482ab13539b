"""Adversarial domain adaptation (Ganin et al., 2016; Abdelwahab and Busso, 2018)."""

from dataclasses import dataclass

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from benchmark import Batch, Network

from ._shared.head import Adapting, Strength
from ._shared.reversal import reverse_gradient
from ._shared.stacked import Initialiser, Linear, SerBlock
from .regressor import Regressor

BRANCH_UNITS = 128
REVERSAL = 0.03  # the best from 200 to 8,000 real clips, where 1 collapses the target


class AdversarialNetwork(Network):
    def __init__(self, width: int, options: "Adversarial", init: Initialiser) -> None:
        super().__init__(init.space)
        self.strength = REVERSAL if options.strength is None else options.strength
        self.block = SerBlock(width, options.units, options.dropout, init)
        self.task, self.domain = (
            nn.Sequential(Linear(options.units, BRANCH_UNITS, init), nn.ReLU(), Linear(BRANCH_UNITS, n, init))
            for n in (init.space.width, 1)
        )

    def forward(self, x: Tensor) -> Tensor:
        return self.task(self.block(x))

    def losses(self, batch: Batch) -> tuple[Tensor, dict[str, Tensor]]:
        hidden = self.block(batch.features, batch.noise)
        task_loss = batch.task_loss(self.task(batch.source(hidden)))
        logits = self.domain(reverse_gradient(hidden, self.strength * batch.ramp())).float()
        source, target = logits.squeeze(-1).chunk(2, -1)
        margin = torch.cat([-source, target], -1)  # positive where the classifier is right
        domain_loss = F.softplus(-margin).mean(-1)
        accuracy = (margin > 0).float().mean(-1)
        metrics = {"task_loss": task_loss, "domain_loss": domain_loss, "domain_accuracy": accuracy}
        return task_loss + domain_loss, metrics


@dataclass
class Adversarial(Adapting, Regressor):
    """The regressor's block, trained to fool a domain classifier through gradient reversal."""

    version = 2
    developed_on = ("emodb", "ravdess", "nemo", "tess", "emotale")

    strength: Strength | None = REVERSAL  # the final λ; what 0.1.0 stored may hold None

    def network(self, width: int, init: Initialiser) -> Network:
        return AdversarialNetwork(width, self, init)
