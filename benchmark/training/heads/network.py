"""What the training loop trains: a network that holds some models for each of some seeds."""

from dataclasses import dataclass

import torch
from torch import Tensor, nn

from benchmark.contracts import ATTRIBUTES
from benchmark.contracts.labels import LabelSpace
from benchmark.contracts.loss import task_loss
from benchmark.training.heads.noise import Noise

# Row: the attribute that a model is for. Column: the weight of each attribute in its loss.
PAPER_LOSS_WEIGHTS = ((0.7, 0.3, 0.0), (0.1, 0.8, 0.1), (0.0, 0.2, 0.8))
CLIPS_PER_PASS = 1024


@dataclass(frozen=True)
class Batch:
    """One step's clips. For a `Network`, the first three have the leading dimensions (seeds, 1)."""

    features: Tensor  # (clips, width): source clips, then as many target clips if there are any
    labels: Tensor  # (source clips, columns)
    balance: Tensor  # (source clips,)
    noise: Noise
    done: Tensor  # the fraction of training
    space: LabelSpace
    loss_weights: Tensor

    def source(self, x: Tensor) -> Tensor:
        return x[..., : self.labels.shape[-2], :]

    def target(self, x: Tensor) -> Tensor:
        return x[..., self.labels.shape[-2] :, :]

    def task_loss(self, outputs: Tensor) -> Tensor:
        """From the outputs for the source clips."""
        return task_loss(self.space, outputs, self.labels, self.balance, self.loss_weights)

    def ramp(self) -> Tensor:
        """From 0 to 1, as in Ganin et al. (2016)."""
        return torch.tanh(5 * self.done)


class Network(nn.Module):
    """Has one model for each seed and each of `space.scored`. `ModuleDownstream` is the simpler route.

    `forward` maps (1, 1, clips, width) to (seeds, models, clips, columns), with each clip on its own.
    """

    graphable = True  # `losses` never waits for the device, and draws only on `Batch.noise`

    def __init__(self, space: LabelSpace) -> None:
        super().__init__()
        self.space = space

    def loss_weights(self) -> Tensor:
        """(models, scored). Each model learns only its own labels, unless the attributes are the paper's."""
        weights, attributes = torch.eye(len(self.space.scored)), self.space.attribute_columns
        if set(self.space.attributes) == set(ATTRIBUTES):
            order = [ATTRIBUTES.index(name) for name in self.space.attributes]
            weights[attributes, attributes] = torch.tensor(PAPER_LOSS_WEIGHTS)[order][:, order]
        return weights

    def losses(self, batch: Batch) -> tuple[Tensor, dict[str, Tensor]]:
        """The loss to minimise and the figures to record, each (seeds, models)."""
        raise NotImplementedError

    def calibrate(self, features: Tensor, share: float = 1.0) -> None:
        """Move any statistics that `forward` needs this share of the way to those of these clips."""

    def state_by_model(self) -> dict[str, Tensor]:
        """Views of the weights, each (seeds, models, ...)."""
        return self.state_dict()

    def merit(self, scores: Tensor) -> Tensor:
        """What each model's epoch is chosen on: (seeds, scored) to (seeds, models)."""
        return scores

    def select(self, outputs: Tensor) -> Tensor:
        """From the outputs of `forward` to (seeds, clips, columns), with each column from its own model."""
        own = self.space.attribute_columns
        attributes = outputs[:, own, :, own].diagonal(dim1=1, dim2=3)
        if not self.space.classes:
            return attributes
        return torch.cat([attributes, outputs[:, -1, :, self.space.class_columns]], -1)

    @torch.no_grad()
    def predict(self, features: Tensor) -> Tensor:
        """(clips, width) to (seeds, clips, columns)."""
        self.eval()
        parts = [self(part[None, None]) for part in features.split(CLIPS_PER_PASS)]
        return self.select(torch.cat(parts, -2)).float()
