"""The linear baseline."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Annotated

import torch
from pydantic import Field
from torch import Tensor

from benchmark import (
    Features,
    Scale,
    Task,
    Weights,
    load_space,
    save_space,
    task_scores,
    to_predictions,
)

from ._shared.layers import OnLayer
from ._shared.linear import apply_ridge, fit_labels, sharpness

PENALTIES = (3.0, 1.0, 0.3, 0.1, 0.03, 0.01)


@dataclass
class Ridge(OnLayer):
    """Ridge regression on the source alone. Each attribute, and the classes, get a penalty chosen on dev."""

    version = 1
    deterministic = True

    penalty: Annotated[float, Field(ge=1e-6, allow_inf_nan=False)] | None = None

    def fit_seeds(self, task: Task, seeds: Sequence[int]) -> Iterator[Weights]:
        layers = self.fit_layers(task, seeds)
        train, dev = self.read(layers, task.train.features), self.read(layers, task.dev.features)
        space, scale = task.space, Scale.of_features(train)
        rows, balance = task.weighed_train()
        penalties = [self.penalty] if self.penalty else PENALTIES
        models = fit_labels(space, scale.apply(train[rows]), task.train.labels[rows], penalties, balance)
        scores, best = task_scores(space, apply_ridge(models, scale.apply(dev)), task.dev.labels).max(0)
        task.record_scored(seeds, epoch=1, dev=scores)
        task.progress(1.0)
        by_column = [*best[space.attribute_columns], *best[-1].expand(len(space.classes))]
        model = torch.stack([models[index, :, column] for column, index in enumerate(by_column)], 1)
        model *= sharpness(space, apply_ridge(model, scale.apply(dev)), task.dev.labels)
        for _ in seeds:
            yield layers | save_space(space) | scale.save("features") | {"ridge": model}

    def predict(self, weights: Weights, features: Features) -> Tensor:
        x = Scale.load(weights, "features").apply(self.read(weights, features))
        return to_predictions(load_space(weights), apply_ridge(weights["ridge"], x))
