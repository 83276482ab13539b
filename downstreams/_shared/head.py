"""What the neural downstreams share: their options, and the way from a task to the training loop."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Annotated

import torch
from pydantic import Field
from torch import Tensor

from benchmark import (
    Alignment,
    Features,
    Network,
    OnLayer,
    Scale,
    Schedule,
    Task,
    TrainingData,
    Weights,
    load_space,
    train_network,
)

from .method import Method
from .stacked import Initialiser

Count = Annotated[int, Field(ge=1)]
Rate = Annotated[float, Field(ge=0, lt=1)]
Strength = Annotated[float, Field(ge=0, allow_inf_nan=False)]


@dataclass
class Head(OnLayer, Method):
    """Subclasses write `network`. Options left as None follow from the size of the source."""

    epochs: Count = 30
    batch_size: Annotated[int, Field(ge=2)] | None = None
    learning_rate: Annotated[float, Field(gt=0, allow_inf_nan=False)] | None = None
    anneal: bool = Schedule.anneal
    best_from: Annotated[float, Field(ge=0, le=1)] = Schedule.best_from

    def network(self, width: int, init: Initialiser) -> Network:
        raise NotImplementedError

    def schedule(self, clips: int) -> Schedule:
        sized = Schedule.of(clips, self.epochs, self.batch_size, self.learning_rate)
        return replace(sized, anneal=self.anneal, best_from=self.best_from)

    def prepare(self, task: Task, layers: Weights) -> TrainingData:
        train, dev = (self.on_layer(layers, part.features).mean() for part in (task.train, task.dev))
        return TrainingData.of(task, train, dev)

    def fit_seeds(self, task: Task, seeds: Sequence[int]) -> Iterator[Weights]:
        layers = self.fit_layers(task, seeds)
        data = self.prepare(task, layers)
        schedule = self.schedule(len(data.train))

        def build(generator: torch.Generator) -> Network:
            return self.network(data.train.shape[1], Initialiser(task.space, generator))

        for state in train_network(build, data, schedule, task, seeds):
            yield layers | data.saved(task) | {f"network.{name}": each for name, each in state.items()}

    def predict(self, weights: Weights, features: Features) -> Tensor:
        x = Scale.load(weights, "features").apply(self.on_layer(weights, features).mean())
        space = load_space(weights)
        network = self.network(x.shape[1], Initialiser(space, None))
        state = {name: weights[f"network.{name}"][None] for name in network.state_dict()}
        network.load_state_dict(state, assign=True)
        return Scale.load(weights, "labels").to_labels(network.predict(x)[0], space)


@dataclass
class Adapting(Head):
    """A head that is given the target's unlabelled clips."""

    adapts = True
    trains_on_target = True

    align: Alignment = "none"

    @property
    def remark(self) -> str:
        if self.align == "none" or not self.trains_on_target:
            return ""
        return "also standardises by the target's statistics, which may earn most of the gain."

    def prepare(self, task: Task, layers: Weights) -> TrainingData:
        data = super().prepare(task, layers)
        if task.target is None:
            return data
        train, target = (self.on_layer(layers, each).mean() for each in (task.train.features, task.target))
        return data.aligned(task, train, target, self.align, self.trains_on_target)
