"""The linear baseline."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Annotated

import torch
from pydantic import Field
from torch import Tensor

from benchmark import Features, Task, Weights, concordance

from ._shared.layers import OnLayer
from ._shared.linear import apply_ridge, fit_ridge
from ._shared.method import record
from ._shared.scaling import Scale

PENALTIES = (3.0, 1.0, 0.3, 0.1, 0.03, 0.01)


@dataclass
class Ridge(OnLayer):
    """Ridge regression on the source alone, with each attribute's penalty chosen on dev."""

    version = 1
    deterministic = True

    penalty: Annotated[float, Field(ge=1e-6, allow_inf_nan=False)] | None = None

    def fit_seeds(self, task: Task, seeds: Sequence[int]) -> Iterator[Weights]:
        layers = self.fit_layers(task, seeds)
        train, dev = self.read(layers, task.train.features), self.read(layers, task.dev.features)
        scale = Scale.of_features(train)
        models = fit_ridge(
            scale.apply(train), task.train.labels, [self.penalty] if self.penalty else PENALTIES
        )
        scores, best = concordance(apply_ridge(models, scale.apply(dev)), task.dev.labels).max(0)
        record(task, seeds, epoch=1, dev_ccc=scores)
        task.progress(1.0)
        model = torch.stack([models[index, :, attribute] for attribute, index in enumerate(best)], 1)
        for _ in seeds:
            yield layers | scale.save("features") | {"ridge": model}

    def predict(self, weights: Weights, features: Features) -> Tensor:
        x = Scale.load(weights, "features").apply(self.read(weights, features))
        return apply_ridge(weights["ridge"], x).clamp(0, 1)
