"""Standardisation of features and labels, and how far a target's own statistics replace the source's."""

from typing import Literal, NamedTuple, Self

import torch
from torch import Tensor

from benchmark.contracts.downstream import Weights
from benchmark.contracts.labels import LabelSpace
from benchmark.contracts.loss import to_predictions

FEATURE_LIMIT = 10.0  # deviations
HALFWAY_SHIFT = 0.5  # in source variances per feature; other speakers give about 0.1, a tape about 7
PRIOR_CLIPS = 10  # the source's deviations count as this many target clips

Alignment = Literal["none", "measured", "full"]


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

    def towards(self, target: Tensor, share: Tensor | float) -> Self:
        """Moved by this share of the way to the scale of the target's features."""
        std, mean = torch.std_mean(target, 0, correction=0)
        return type(self)(self.mean.lerp(mean, share), self.std.lerp(std, share * self.trust(target)))

    @staticmethod
    def trust(target: Tensor) -> float:
        """The weight of the target's deviations: a few clips can't be relied on to give them."""
        return (len(target) - 1) / (len(target) - 1 + PRIOR_CLIPS)

    def apply(self, values: Tensor) -> Tensor:
        return ((values - self.mean) / self.std).clamp_(-FEATURE_LIMIT, FEATURE_LIMIT)

    def to_labels(self, standardised: Tensor, space: LabelSpace) -> Tensor:
        return to_predictions(space, standardised * self.std + self.mean)


class SourceStatistics(NamedTuple):
    """What a target's shift is measured against."""

    scale: Scale
    emotion: Tensor  # the standardised features' covariances with the labels, times `clips`
    clips: int

    @classmethod
    def of(cls, features: Tensor, labels: Tensor) -> Self:
        scale, centred = Scale.of_features(features), (labels - labels.nanmean(0)).nan_to_num()
        return cls(scale, scale.apply(features).T @ centred, len(features))

    @classmethod
    def load(cls, weights: Weights, name: str) -> Self:
        return cls(Scale.load(weights, name), weights[f"{name}.emotion"], int(weights[f"{name}.clips"]))

    def save(self, name: str) -> Weights:
        clips = torch.tensor(self.clips, device=self.emotion.device)
        return self.scale.save(name) | {f"{name}.emotion": self.emotion, f"{name}.clips": clips}

    def shift_share(self, target: Tensor) -> Tensor:
        shift = (target.mean(0) - self.scale.mean) / self.scale.std
        # Emotion moves the mean along those covariances, so their directions don't count.
        shift = shift - self.emotion @ (torch.linalg.pinv(self.emotion, rtol=1e-4) @ shift)
        chance = 1 / self.clips + 1 / len(target)
        size = (shift.square().mean() - chance).clamp(min=0)
        return size / (size + chance + HALFWAY_SHIFT)


def shift_share(source: Tensor, labels: Tensor, target: Tensor) -> Tensor:
    """From 0, for a target that differs only in its emotions, to 1, for one recorded very differently."""
    return SourceStatistics.of(source, labels).shift_share(target)


def _usable(std: Tensor, mean: Tensor) -> Tensor:
    """A column that varies only by rounding, or not at all, is left unscaled."""
    return torch.where(std > 1e-6 * mean.abs(), std, 1)
