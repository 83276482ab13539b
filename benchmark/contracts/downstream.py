"""A downstream learns to predict the attributes from pooled features."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import torch
from torch import Tensor

from benchmark.contracts.channel import Channel
from benchmark.support.seeding import seed_all

Weights = dict[str, Tensor]


@dataclass(frozen=True)
class Features:
    """Statistics over time of some clips' hidden states. Each call reads one layer, as (clips, width)."""

    clips: int
    layers: int  # of a transformer, layer 0 is its input and layer n the output of block n
    width: int
    read: Callable[[int, int], Tensor]  # (0 for the mean or 1 for the deviation, layer) to fresh float32

    def mean(self, layer: int = -1) -> Tensor:
        return self.read(0, range(self.layers)[layer])

    def std(self, layer: int = -1) -> Tensor:
        return self.read(1, range(self.layers)[layer])

    def __len__(self) -> int:
        return self.clips

    @classmethod
    def of(cls, pooled: np.ndarray, device: torch.device | str = "cpu") -> "Features":
        """From an array of (clips, 2, layers, width)."""
        clips, _, layers, width = pooled.shape
        return cls(
            clips, layers, width, lambda stat, layer: torch.tensor(pooled[:, stat, layer]).float().to(device)
        )


@dataclass(frozen=True)
class Labelled:
    """Source clips."""

    features: Features
    labels: Tensor  # (clips, 3): arousal, valence, dominance on 0..1, NaN where unrated
    speakers: Tensor  # (clips,) integers; a clip of an unknown speaker has its own


@dataclass(frozen=True)
class Task:
    """All that a downstream may learn from. There is no field for target labels, or for test clips."""

    train: Labelled
    dev: Labelled
    target: Features | None = None  # given if the downstream `adapts`
    augmented: tuple[Labelled, ...] = ()  # the first `augmented_clips` of train, per augmentation
    bf16: bool = False  # the user allows it, and the device is fast at it
    progress: Callable[[float], None] = lambda fraction_done: None
    history: list[dict[str, Any]] = field(default_factory=list)

    def record(
        self,
        seed: int,
        attribute: str,
        *,
        epoch: int | None = None,
        layer: int | None = None,
        **metrics: float,
    ) -> None:
        """Keep figures of one epoch, or of one layer, for training.csv and the report."""
        where = {"seed": seed, "attribute": attribute, "epoch": epoch, "layer": layer}
        self.history.extend({**where, "metric": k, "value": float(v)} for k, v in metrics.items())


class Downstream:
    """Subclass this and write `fit` and `predict`. The arguments of `__init__` are the recipe's options."""

    adapts = False  # wants `task.target`, so is trained once per target
    deterministic = False  # the seed changes nothing, so one seed is enough for a significance test
    trains_on_dev = False  # fits its weights on `task.dev` too, and so has more labels than other methods
    augmentations: tuple[Channel, ...] = ()
    augmented_clips = 2_000

    @property
    def last_layer_only(self) -> bool:
        """True spares a large corpus the disk space of the other layers."""
        return False

    @property
    def remark(self) -> str:
        """What a reader of the leaderboard must know about the method, as a sentence for its legend."""
        return ""

    def validate(self, layers: int) -> None:
        """Raise a UserError if the options don't suit an upstream with this many layers."""

    def fit(self, task: Task, seed: int) -> Weights:
        """Return all that `predict` needs. The global generators are already seeded."""
        raise NotImplementedError(f"{type(self).__name__} must define fit(task, seed)")

    def predict(self, weights: Weights, features: Features) -> Tensor:
        """(clips, 3) on the labels' scale. A clip's row must not depend on the other clips."""
        raise NotImplementedError(f"{type(self).__name__} must define predict(weights, features)")

    def fit_seeds(self, task: Task, seeds: Sequence[int]) -> Iterator[Weights]:
        """Override this to train seeds together. A seed's result must not depend on the others."""
        for seed in seeds:
            seed_all(seed)
            yield self.fit(task, seed)
