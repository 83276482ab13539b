"""Kernel smoothing: draws predicted ratings towards the true ones of held-out clips with such predictions."""

import torch
from torch import Tensor

from benchmark import Scale, Weights

from .training_sets import TrainingSet

BANDWIDTH = 0.5  # in deviations
MOST_CLIPS = 2_000
PULL = 0.5
_CLIPS_AT_ONCE = 2_000  # each is compared with every cell


def fit_smoothing(training: TrainingSet, held_out: Tensor) -> Weights:
    """The cells of a grid over the standardised predictions, each with its count and its mean ratings."""
    every = -(-len(held_out) // MOST_CLIPS)
    held_out = Scale.of_features(held_out).apply(held_out)[::every]
    ratings = training.labels[training.scored][::every]
    _, cell, counts = (held_out / BANDWIDTH).round().unique(dim=0, return_inverse=True, return_counts=True)
    means = torch.nn.functional.one_hot(cell).T / counts[:, None]
    cells = {"centres": means @ held_out, "ratings": means @ ratings, "counts": counts.float()}
    # Averaging shrinks, which CCC punishes.
    shrunk = Scale.of_features(_kernel_mean(cells, held_out))
    restored = (cells["ratings"] - shrunk.mean) / shrunk.std.clamp(min=0.25) + ratings.mean(0)
    return cells | {"ratings": restored, "columns": training.columns}


def smoothed(weights: Weights, outputs: Tensor) -> Tensor:
    outputs = outputs.clone()
    for prefix in {name.rpartition(".")[0] for name in weights if name.startswith("typical.")}:
        cells = {name: weights[f"{prefix}.{name}"] for name in ("centres", "ratings", "counts", "columns")}
        predicted = outputs[:, cells["columns"]]
        means = torch.cat([_kernel_mean(cells, part) for part in predicted.split(_CLIPS_AT_ONCE)])
        outputs[:, cells["columns"]] = predicted.lerp(means, PULL)
    return outputs


def _kernel_mean(cells: Weights, predicted: Tensor) -> Tensor:
    gaps = (predicted[:, None] - cells["centres"]).square().sum(2)
    return (cells["counts"].log() - gaps / (2 * BANDWIDTH**2)).softmax(1) @ cells["ratings"]
