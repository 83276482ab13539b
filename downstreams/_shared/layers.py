"""The `layer` option: which of an upstream's layers a downstream reads."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Annotated, Literal

import torch
from pydantic import Field
from torch import Tensor

from benchmark import (
    Features,
    Labelled,
    LabelSpace,
    Scale,
    Task,
    UserError,
    Weights,
    class_balance,
    task_loss,
    task_scores,
)

from .linear import apply_ridge, fit_labels, sharpness
from .method import Method

PROBE_PENALTY = 0.3
MIXING_CLIPS = 2_000
MIXING_STEPS = 30


def probe(space: LabelSpace, train: Tensor, labels: Tensor, balance: Tensor, dev: Tensor) -> Tensor:
    """A ridge regression's outputs for dev."""
    scale = Scale.of_features(train)
    model = fit_labels(space, scale.apply(train), labels, [PROBE_PENALTY], balance)[0]
    return apply_ridge(model, scale.apply(dev))


def best_layer(task: Task, seeds: Sequence[int]) -> Tensor:
    space, train, dev, scores = task.space, task.train, task.dev, []
    balance = class_balance(space, train.labels, train.domains)
    for layer in range(train.features.layers):
        outputs = probe(space, train.features.mean(layer), train.labels, balance, dev.features.mean(layer))
        scores.append(task_scores(space, outputs, dev.labels))
        task.record_scored(seeds, layer=layer, dev=scores[-1])
    return torch.eye(len(scores), device=train.labels.device)[torch.stack(scores).sum(1).argmax()].clone()


def _all_layers(space: LabelSpace, part: Labelled) -> tuple[Tensor, Tensor, Tensor]:
    """A sample of the clips, as (layers, clips, width), with its labels and their balance."""
    rows = torch.randperm(len(part.features), generator=torch.Generator().manual_seed(0))[:MIXING_CLIPS]
    layers = torch.stack([part.features.mean(i)[rows] for i in range(part.features.layers)])
    return layers, part.labels[rows], class_balance(space, part.labels[rows], part.domains[rows])


@torch.enable_grad()
def weighted_sum(task: Task, seeds: Sequence[int]) -> Tensor:
    """A softmax over layers brought to one scale, learned by gradient descent on the probe's dev loss."""
    space = task.space
    train, train_labels, train_balance = _all_layers(space, task.train)
    dev, dev_labels, dev_balance = _all_layers(space, task.dev)
    spread = torch.stack([Scale.of_features(layer).std.median() for layer in train])
    logits = torch.zeros_like(spread, requires_grad=True)
    optimiser = torch.optim.Adam([logits], lr=0.1)
    for _ in range(MIXING_STEPS):
        mixed_train, mixed_dev = (torch.tensordot(logits.softmax(0) / spread, x, 1) for x in (train, dev))
        optimiser.zero_grad()
        outputs = probe(space, mixed_train, train_labels, train_balance, mixed_dev)
        task_loss(space, outputs * sharpness(space, outputs, dev_labels), dev_labels, dev_balance).backward()
        optimiser.step()
    shares = logits.detach().softmax(0)
    for layer, share in enumerate(shares):
        task.record_scored(seeds, layer=layer, layer_weight=share)
    return shares / spread


@dataclass
class OnLayer(Method):
    layer: Literal["last", "weighted", "auto"] | Annotated[int, Field(ge=0, strict=True)] = "last"

    @property
    def last_layer_only(self) -> bool:
        return self.layer == "last"

    @property
    def deepest_layer(self) -> int | None:
        return self.layer if isinstance(self.layer, int) else None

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
