"""The `layer` option: which of an upstream's layers a downstream reads."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import reduce
from typing import Annotated, Literal

import torch
from pydantic import Field
from torch import Tensor

from benchmark.contracts.downstream import Downstream, Features, Labelled, Task, Weights
from benchmark.contracts.labels import LabelSpace
from benchmark.contracts.loss import balanced_votes, task_loss, task_scores
from benchmark.support.errors import UserError
from benchmark.training.heads.ridge import apply_ridge, fit_ridge, sharpness
from benchmark.training.heads.scaling import Scale

PROBE_PENALTY = 0.3
MIXING_CLIPS = 2_000
MIXING_STEPS = 30


def probe(space: LabelSpace, train: Tensor, labels: Tensor, balance: Tensor, dev: Tensor) -> Tensor:
    """A ridge regression's outputs for dev."""
    scale = Scale.of_features(train)
    model = fit_ridge(space, scale.apply(train), labels, [PROBE_PENALTY], balance)[0]
    return apply_ridge(model, scale.apply(dev))


def best_layer(task: Task, seeds: Sequence[int]) -> Tensor:
    space, train, dev, scores = task.space, task.train, task.dev, []
    labels, balance = balanced_votes(space, train.labels, train.domains)
    for layer in range(train.features.layers):
        outputs = probe(space, train.features.mean(layer), labels, balance, dev.features.mean(layer))
        scores.append(task_scores(space, outputs, dev.labels))
        task.record_scored(seeds, layer=layer, dev=scores[-1])
    return torch.eye(len(scores), device=train.labels.device)[torch.stack(scores).sum(1).argmax()].clone()


def _all_layers(space: LabelSpace, part: Labelled) -> tuple[Tensor, Tensor, Tensor]:
    """A sample of the clips, as (layers, clips, width), with its labels and their balance."""
    rows = torch.randperm(len(part.features), generator=torch.Generator().manual_seed(0))[:MIXING_CLIPS]
    layers = torch.stack([part.features.mean(i)[rows] for i in range(part.features.layers)])
    return layers, *balanced_votes(space, part.labels[rows], part.domains[rows])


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


@dataclass(kw_only=True)
class OnLayer(Downstream):
    """A downstream with the option `layer`. Keep what `fit_layers` gives among its weights."""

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
        """What `on_layer` needs. It is the same for every seed."""
        if self.layer not in ("auto", "weighted"):
            return {}
        return {"layer_weights": (best_layer if self.layer == "auto" else weighted_sum)(task, seeds)}

    def on_layer(self, weights: Weights, features: Features) -> Features:
        """Features whose `mean()` and `std()` are of the chosen layer, or mix of layers."""
        shares: dict[int, Tensor | float]
        if "layer_weights" in weights:
            shares = {layer: share for layer, share in enumerate(weights["layer_weights"]) if share}
        else:
            shares = {self.layer if isinstance(self.layer, int) else -1: 1.0}
        return _Mixed(features.clips, features.layers, features.width, features.read, shares)


@dataclass(frozen=True)
class _Mixed(Features):
    shares: dict[int, Tensor | float]  # by layer

    def mean(self, layer: int | None = None) -> Tensor:
        return self._mixed(super().mean) if layer is None else super().mean(layer)

    def std(self, layer: int | None = None) -> Tensor:
        return self._mixed(super().std) if layer is None else super().std(layer)

    def _mixed(self, statistic: Callable[[int], Tensor]) -> Tensor:
        return reduce(Tensor.add_, (statistic(layer).mul_(share) for layer, share in self.shares.items()))
