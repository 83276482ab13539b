"""The linear baseline."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Annotated

import torch
from pydantic import Field
from torch import Tensor

from benchmark import (
    Features,
    OnLayer,
    Scale,
    Task,
    Weights,
    apply_ridge,
    fit_ridge,
    load_space,
    save_space,
    sharpness,
    task_scores,
    to_predictions,
)

from ._shared.method import Method

PENALTIES = (3.0, 1.0, 0.3, 0.1, 0.03, 0.01)


@dataclass
class Ridge(OnLayer, Method):
    """Ridge regression on the source alone. Each attribute, and the classes, get a penalty chosen on dev."""

    version = 1
    deterministic = True

    penalty: Annotated[float, Field(ge=1e-6, allow_inf_nan=False)] | None = None

    def fit_seeds(self, task: Task, seeds: Sequence[int]) -> Iterator[Weights]:
        layers = self.fit_layers(task, seeds)
        train, dev = (self.on_layer(layers, part.features).mean() for part in (task.train, task.dev))
        space, scale = task.space, Scale.of_features(train)
        rows, labels, balance = task.weighed_votes()
        penalties = [self.penalty] if self.penalty else PENALTIES
        models = fit_ridge(space, scale.apply(train[rows]), labels, penalties, balance)
        scores, best = task_scores(space, apply_ridge(models, scale.apply(dev)), task.dev.labels).max(0)
        task.record_scored(seeds, epoch=1, dev=scores)
        task.progress(1.0)
        by_column = [*best[space.attribute_columns], *best[-1].expand(len(space.classes))]
        model = torch.stack([models[index, :, column] for column, index in enumerate(by_column)], 1)
        model *= sharpness(space, apply_ridge(model, scale.apply(dev)), task.dev.labels)
        for _ in seeds:
            yield layers | save_space(space) | scale.save("features") | {"ridge": model}

    def predict(self, weights: Weights, features: Features) -> Tensor:
        x = Scale.load(weights, "features").apply(self.on_layer(weights, features).mean())
        return to_predictions(load_space(weights), apply_ridge(weights["ridge"], x))
