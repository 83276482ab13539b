"""What the neural downstreams share: their options, and the way from a task to the training loop."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Annotated, Literal

import torch
from pydantic import Field
from torch import Tensor

from benchmark import Features, Task, Weights

from .alignment import PRIOR_CLIPS, shift_share, towards
from .layers import OnLayer
from .scaling import Scale
from .training import Data, Network, Schedule, train

Count = Annotated[int, Field(ge=1)]
Rate = Annotated[float, Field(ge=0, lt=1)]
Strength = Annotated[float, Field(ge=0, allow_inf_nan=False)]
Alignment = Literal["none", "measured", "full"]

STACKED_SEEDS = 8  # on a GPU


@dataclass
class Head(OnLayer):
    """Subclasses write `network`. Options left as None follow from the size of the source."""

    trains_on_target = False

    epochs: Count = 30
    batch_size: Annotated[int, Field(ge=2)] | None = None
    learning_rate: Annotated[float, Field(gt=0, allow_inf_nan=False)] | None = None

    def network(self, width: int, generator: torch.Generator) -> Network:
        raise NotImplementedError

    def target_share(self, source: Tensor, labels: Tensor, target: Tensor) -> float:
        """How far the target's own statistics replace the source's."""
        return 0.0

    def schedule(self, clips: int) -> Schedule:
        batch_size = min(self.batch_size or min(max(clips // 16, 40), 128), clips)
        steps = max(self.epochs * (clips // batch_size), 100)
        return Schedule(self.epochs, batch_size, self.learning_rate or 0.025 / steps**0.5)

    def prepare(self, task: Task, layers: Weights) -> tuple[Data, Weights]:
        """The standardised task, and the scales that `predict` needs."""
        source, labels = self.read(layers, task.train.features), task.train.labels
        source_scale, label_scale = Scale.of_features(source), Scale.of_labels(labels)
        scale, target, share = source_scale, None, 0.0
        if self.adapts and task.target is not None:
            target = self.read(layers, task.target)
            share = self.target_share(source, labels, target)
            scale = towards(source_scale, target, share)
            target = scale.apply(target) if self.trains_on_target else None
            if target is not None and len(target) < PRIOR_CLIPS:  # too few to give a batch its statistics
                target = torch.cat([target, source_scale.apply(source[: PRIOR_CLIPS - len(target)])])
        dev = source_scale.apply(self.read(layers, task.dev.features))
        data = Data(
            source_scale.apply(source),
            label_scale.apply(labels),
            dev,
            label_scale.apply(task.dev.labels),
            target,
            share,
        )
        return data, scale.save("features") | label_scale.save("labels")

    def fit_seeds(self, task: Task, seeds: Sequence[int]) -> Iterator[Weights]:
        layers = self.fit_layers(task, seeds)
        data, scales = self.prepare(task, layers)
        build, schedule = partial(self.network, data.train.shape[1]), self.schedule(len(data.train))
        # On a CPU, stacking seeds gains nothing and could change their rounding.
        together = STACKED_SEEDS if data.train.is_cuda else 1
        for first in range(0, len(seeds), together):
            group = seeds[first : first + together]

            def progress(done: float, first: int = first, count: int = len(group)) -> None:
                task.progress((first + done * count) / len(seeds))

            for state in train(build, data, schedule, replace(task, progress=progress), group):
                yield layers | scales | {f"network.{name}": tensor for name, tensor in state.items()}

    def predict(self, weights: Weights, features: Features) -> Tensor:
        x = Scale.load(weights, "features").apply(self.read(weights, features))
        network = self.network(x.shape[1], torch.Generator())
        state = {name: weights[f"network.{name}"][None] for name in network.state_dict()}
        network.load_state_dict(state, assign=True)
        return Scale.load(weights, "labels").to_labels(network.predict(x)[0])


@dataclass
class Adapting(Head):
    """A head that is given the target's unlabelled clips."""

    adapts = True
    trains_on_target = True

    align: Alignment = "measured"

    @property
    def remark(self) -> str:
        if self.align == "none" or not self.trains_on_target:
            return ""
        return "also standardises by the target's statistics, which may earn most of the gain."

    def target_share(self, source: Tensor, labels: Tensor, target: Tensor) -> float:
        if self.align == "measured":
            return shift_share(source, labels, target).item()
        return float(self.align == "full")
