"""What the training loop is given, and the order in which it sees the clips."""

from dataclasses import dataclass
from typing import Self

import torch
from torch import Tensor

from benchmark.contracts.downstream import Task
from benchmark.training.heads.noise import NOISE_STARTS, NOISY_LAYERS
from benchmark.training.heads.scaling import Scale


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

    feature_scale: Scale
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
        rows, balance = task.weighed_train()
        features = Scale.of_features(train[: task.source_clips])
        labels = Scale.of_labels(task.train.labels, task.space)
        return cls(
            feature_scale=features,
            label_scale=labels,
            train=features.apply(train[rows]),
            train_labels=labels.apply(task.train.labels[rows]),
            balance=balance,
            dev=features.apply(dev),
            dev_labels=labels.apply(task.dev.labels),
        )


def draw_epoch(data: TrainingData, batch_size: int, generator: torch.Generator) -> Tensor:
    """(steps, 1 + NOISY_LAYERS, clips): the rows of each batch, then the starts of their noise."""
    steps = len(data.train) // batch_size
    rows = []
    for domain in (data.train,) if data.target is None else (data.train, data.target):
        order = torch.randperm(max(len(domain), steps * batch_size), generator=generator) % len(domain)
        rows.append(order[: steps * batch_size].view(steps, 1, batch_size))
    starts = torch.randint(NOISE_STARTS, (steps, NOISY_LAYERS, len(rows) * batch_size), generator=generator)
    return torch.cat([torch.cat(rows, -1), starts], 1)
