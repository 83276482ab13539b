"""The head that steers fine-tuning, and the loss that a tuner makes of its outputs."""

from dataclasses import dataclass, field
from functools import reduce

import torch
from torch import Tensor, nn

from benchmark.contracts.labels import LabelSpace
from benchmark.contracts.loss import loss_terms, task_loss
from benchmark.contracts.tuner import Tuner, TuningBatch

WARM_STEPS, WARM_BATCH, WARM_RATE = 50, 64, 5e-4


class TemporaryHead(nn.Module):
    """The paper's 2 x 1024 regressor. It only steers fine-tuning, and is discarded afterwards.

    It centres the features on the clips that it is given. Each update shifts all clips' features alike,
    which would swamp the loss and the choice of epoch, and means nothing to a downstream trained later.
    """

    def __init__(self, width: int, space: LabelSpace, hidden: int = 1024, dropout: float = 0.5) -> None:
        super().__init__()
        self.space = space
        self.scale = nn.Buffer(torch.ones(()))
        layers: list[nn.Module] = [nn.Dropout(dropout)]
        for inputs in (width, hidden):
            layers += [nn.Linear(inputs, hidden), nn.LayerNorm(hidden), nn.ReLU(), nn.Dropout(dropout)]
        self.layers = nn.Sequential(*layers, nn.Linear(hidden, space.width))

    def forward(self, features: Tensor) -> Tensor:
        outputs = self.layers((features - features.mean(0)) / self.scale)
        attributes, logits = outputs[:, self.space.attribute_columns], outputs[:, self.space.class_columns]
        return torch.cat([0.5 + 0.2 * attributes, logits], 1)

    def warm_up(self, features: Tensor, labels: Tensor, balance: Tensor) -> None:
        """Fit frozen features first. A random head would spend a small corpus's few steps on itself."""
        self.scale.copy_(features.var(0).mean().sqrt().clamp(min=1e-6))
        optimiser = torch.optim.Adam(self.train().parameters(), WARM_RATE, fused=True)
        for _ in range(WARM_STEPS):
            rows = torch.randperm(len(features))[:WARM_BATCH]
            task_loss(self.space, self(features[rows]), labels[rows], balance[rows]).backward()
            optimiser.step()
            optimiser.zero_grad()


@dataclass
class BatchLoss:
    """The tuner's loss of one batch. Any pooled clips beyond those of `labels` are the target's."""

    tuner: Tuner
    head: TemporaryHead
    labels: Tensor
    balance: Tensor
    done: float
    terms: dict[str, Tensor] = field(default_factory=dict)  # of the latest call

    def __call__(self, pooled: Tensor) -> Tensor:
        source, rest = pooled.tensor_split([len(self.labels)])
        target, outputs = rest if len(rest) else None, self.head(source)
        batch = TuningBatch(source, target, outputs, self.labels, self.balance, self.head.space, self.done)
        terms = loss_terms(self.tuner.loss(batch), self.tuner)
        self.terms = {name: term.detach() for name, term in terms.items()}
        return reduce(torch.add, terms.values())
