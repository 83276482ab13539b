"""What the training loop is given, and the order in which it sees the clips."""

from dataclasses import dataclass, replace
from typing import Self

import torch
from torch import Tensor

from benchmark.contracts.downstream import Task, Weights, save_space
from benchmark.training.heads.noise import NOISE_STARTS, NOISY_LAYERS
from benchmark.training.heads.scaling import PRIOR_CLIPS, Alignment, Scale, shift_share


@dataclass(frozen=True)
class Schedule:
    epochs: int
    batch_size: int
    learning_rate: float
    anneal: bool = True  # the rate rises over the first tenth of training, then falls to zero
    # The share of training before which no epoch is kept. Source dev scores say nothing of adaptation, so an
    # early, unadapted epoch should not win on them.
    best_from: float = 0.75

    @classmethod
    def of(cls, clips: int, epochs: int, batch_size: int | None, learning_rate: float | None) -> Self:
        """What is left as None follows from the number of training clips."""
        batch_size = min(batch_size or min(max(clips // 16, 40), 128), clips)
        steps = max(epochs * (clips // batch_size), 100)
        return cls(epochs, batch_size, learning_rate or 0.025 / steps**0.5)


@dataclass(frozen=True)
class TrainingData:
    """Standardised features and labels."""

    feature_scale: Scale  # of the clips to be scored
    label_scale: Scale
    train: Tensor
    train_labels: Tensor
    balance: Tensor
    dev: Tensor
    dev_labels: Tensor
    target: Tensor | None = None
    target_share: float = 0.0  # how far `Network.calibrate` moves to the target's statistics

    @classmethod
    def of(cls, task: Task, train: Tensor, dev: Tensor) -> Self:
        """The labelled clips, from what a method has read of their features, as (clips, width)."""
        rows, train_labels, balance = task.weighed_votes()
        features = Scale.of_features(train[: task.source_clips])
        labels = Scale.of_labels(task.train.labels, task.space)
        return cls(
            feature_scale=features,
            label_scale=labels,
            train=features.apply(train[rows]),
            train_labels=labels.apply(train_labels),
            balance=balance,
            dev=features.apply(dev),
            dev_labels=labels.apply(task.dev.labels),
        )

    def aligned(self, task: Task, train: Tensor, target: Tensor, align: Alignment, in_batches: bool) -> Self:
        """With the target standardised as `align` says. `train` and `target` are as the method read them."""
        source, share = slice(task.source_clips), float(align == "full")
        if align == "measured":
            share = shift_share(train[source], task.train.labels[source], target).item()
        scale = self.feature_scale.towards(target, share)
        # Shots are the target's clips, and are standardised as its test clips will be.
        shots = scale.apply(train[task.weighed_train()[0][task.source_clips :]])
        data = replace(self, feature_scale=scale, train=torch.cat([self.train[source], shots]))
        if not in_batches:
            return data
        # A handful of clips can't give a batch its statistics.
        target = torch.cat([scale.apply(target), data.train[: max(PRIOR_CLIPS - len(target), 0)]])
        return replace(data, target=target, target_share=share * Scale.trust(target))

    def saved(self, task: Task) -> Weights:
        """What `predict` needs to know of it."""
        return save_space(task.space) | self.feature_scale.save("features") | self.label_scale.save("labels")


def draw_epoch(data: TrainingData, batch_size: int, generator: torch.Generator) -> Tensor:
    """(steps, 1 + NOISY_LAYERS, clips): the rows of each batch, then the starts of their noise."""
    steps = len(data.train) // batch_size
    rows = []
    for domain in (data.train,) if data.target is None else (data.train, data.target):
        order = torch.randperm(max(len(domain), steps * batch_size), generator=generator) % len(domain)
        rows.append(order[: steps * batch_size].view(steps, 1, batch_size))
    starts = torch.randint(NOISE_STARTS, (steps, NOISY_LAYERS, len(rows) * batch_size), generator=generator)
    return torch.cat([torch.cat(rows, -1), starts], 1)
