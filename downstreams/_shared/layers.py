"""The `layer` option: which of an upstream's layers a downstream reads."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Annotated, Literal

import torch
from pydantic import Field
from torch import Tensor

from benchmark import Features, Labelled, Task, UserError, Weights, concordance

from .linear import apply_ridge, fit_ridge
from .method import Method, record
from .scaling import Scale

PROBE_PENALTY = 0.3
MIXING_CLIPS = 2_000
MIXING_STEPS = 30


def probe(train: Tensor, train_labels: Tensor, dev: Tensor, dev_labels: Tensor) -> Tensor:
    """The dev CCC of a ridge regression."""
    scale = Scale.of_features(train)
    model = fit_ridge(scale.apply(train), train_labels, [PROBE_PENALTY])[0]
    return concordance(apply_ridge(model, scale.apply(dev)), dev_labels)


def best_layer(task: Task, seeds: Sequence[int]) -> Tensor:
    train, dev, scores = task.train, task.dev, []
    for layer in range(train.features.layers):
        scores.append(probe(train.features.mean(layer), train.labels, dev.features.mean(layer), dev.labels))
        record(task, seeds, layer=layer, dev_ccc=scores[-1])
    return torch.eye(len(scores), device=train.labels.device)[torch.stack(scores).sum(1).argmax()].clone()


def _all_layers(part: Labelled) -> tuple[Tensor, Tensor]:
    """A sample of the clips, as (layers, clips, width), and its labels."""
    rows = torch.randperm(len(part.features), generator=torch.Generator().manual_seed(0))[:MIXING_CLIPS]
    return torch.stack([part.features.mean(i)[rows] for i in range(part.features.layers)]), part.labels[rows]


@torch.enable_grad()
def weighted_sum(task: Task, seeds: Sequence[int]) -> Tensor:
    """A softmax over layers brought to one scale, learned by gradient ascent on the probe's dev CCC."""
    (train, train_labels), (dev, dev_labels) = _all_layers(task.train), _all_layers(task.dev)
    spread = torch.stack([Scale.of_features(layer).std.median() for layer in train])
    logits = torch.zeros_like(spread, requires_grad=True)
    optimiser = torch.optim.Adam([logits], lr=0.1, maximize=True)
    for _ in range(MIXING_STEPS):
        mixed_train, mixed_dev = (torch.tensordot(logits.softmax(0) / spread, x, 1) for x in (train, dev))
        optimiser.zero_grad()
        probe(mixed_train, train_labels, mixed_dev, dev_labels).sum().backward()
        optimiser.step()
    shares = logits.detach().softmax(0)
    for layer, share in enumerate(shares):
        record(task, seeds, layer=layer, layer_weight=share.expand(3))
    return shares / spread


@dataclass
class OnLayer(Method):
    layer: Literal["last", "weighted", "auto"] | Annotated[int, Field(ge=0, strict=True)] = "last"

    @property
    def last_layer_only(self) -> bool:
        return self.layer == "last"

    def validate(self, layers: int) -> None:
        if isinstance(self.layer, int) and self.layer >= layers:
            raise UserError(
                f"layer: {self.layer} is past this upstream's last layer, {layers - 1}. "
                "Choose a lower one, or keep more layers."
            )

    def fit_layers(self, task: Task, seeds: Sequence[int]) -> Weights:
        """What `read` needs. It is the same for every seed."""
        if self.layer not in ("auto", "weighted"):
            return {}
        return {"layer_weights": (best_layer if self.layer == "auto" else weighted_sum)(task, seeds)}

    def read(self, weights: Weights, features: Features) -> Tensor:
        if self.layer not in ("auto", "weighted"):
            return features.mean(self.layer if isinstance(self.layer, int) else -1)
        mix = weights["layer_weights"]
        total = mix.new_zeros(len(features), features.width)
        for layer in mix.nonzero().flatten().tolist():
            total.addcmul_(features.mean(layer), mix[layer])
        return total
