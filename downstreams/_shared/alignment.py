"""Standardises the target by its own statistics only as far as its shift is not one of emotion."""

import torch
from torch import Tensor

from benchmark import Scale

HALFWAY_SHIFT = 0.5  # in source variances per feature; other speakers give about 0.1, a tape about 7
PRIOR_CLIPS = 10  # the source's deviations count as this many target clips


def shift_share(source: Tensor, labels: Tensor, target: Tensor) -> Tensor:
    """From 0, for a target that differs only in its emotions, to 1, for one recorded very differently."""
    scale = Scale.of_features(source)
    shift = (target.mean(0) - scale.mean) / scale.std
    # Emotion moves the mean along the features' covariances with the labels, so those directions don't count.
    centred = (labels - labels.nanmean(0)).nan_to_num()
    emotion = scale.apply(source).T @ centred
    shift = shift - emotion @ (torch.linalg.pinv(emotion, rtol=1e-4) @ shift)
    chance = 1 / len(source) + 1 / len(target)
    size = (shift.square().mean() - chance).clamp(min=0)
    return size / (size + chance + HALFWAY_SHIFT)


def trust(target: Tensor) -> float:
    """The weight of the target's deviations: a few clips can't be relied on to give them."""
    return (len(target) - 1) / (len(target) - 1 + PRIOR_CLIPS)


def towards(scale: Scale, target: Tensor, share: Tensor | float) -> Scale:
    """The source's scale, moved by this share of the way to the target's."""
    std, mean = torch.std_mean(target, 0, correction=0)
    return Scale(scale.mean.lerp(mean, share), scale.std.lerp(std, share * trust(target)))
