"""Standardisation of features and labels."""

from typing import NamedTuple, Self

import torch
from torch import Tensor

from benchmark.contracts.downstream import Weights
from benchmark.contracts.labels import LabelSpace
from benchmark.contracts.loss import to_predictions

FEATURE_LIMIT = 10.0  # deviations


class Scale(NamedTuple):
    mean: Tensor
    std: Tensor

    @classmethod
    def of_features(cls, features: Tensor) -> Self:
        std, mean = torch.std_mean(features, 0, correction=0)
        return cls(mean, _usable(std, mean))

    @classmethod
    def of_labels(cls, labels: Tensor, space: LabelSpace) -> Self:
        """It leaves the class columns as they are."""
        mean = labels.nanmean(0).nan_to_num(0.5)
        std = _usable((labels - mean).square().nanmean(0).sqrt(), mean)
        mean[space.class_columns], std[space.class_columns] = 0, 1
        return cls(mean, std)

    @classmethod
    def load(cls, weights: Weights, name: str) -> Self:
        return cls(weights[f"{name}.mean"], weights[f"{name}.std"])

    def save(self, name: str) -> Weights:
        return {f"{name}.mean": self.mean.clone(), f"{name}.std": self.std.clone()}

    def apply(self, values: Tensor) -> Tensor:
        return ((values - self.mean) / self.std).clamp_(-FEATURE_LIMIT, FEATURE_LIMIT)

    def to_labels(self, standardised: Tensor, space: LabelSpace) -> Tensor:
        return to_predictions(space, standardised * self.std + self.mean)


def _usable(std: Tensor, mean: Tensor) -> Tensor:
    """A column that varies only by rounding, or not at all, is left unscaled."""
    return torch.where(std > 1e-6 * mean.abs(), std, 1)
