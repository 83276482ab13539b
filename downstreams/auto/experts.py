"""The linear half of `auto`: a ridge regression on each layer, mixed by their scores on held-out speakers."""

from collections.abc import Sequence
from typing import NamedTuple

import torch
from torch import Tensor

from benchmark import Features, Task, Weights, concordance

from .._shared.alignment import shift_share, towards
from .._shared.linear import apply_ridge, fit_ridge
from .._shared.method import record
from .._shared.scaling import Scale

PENALTY = 0.7
FOLDS = 10
ENOUGH_HELD_OUT = 2_000  # clips; a large source needs fewer folds
TEMPERATURE = 0.06  # a layer whose held-out CCC is this much lower gets 1/e of the weight
MAX_GAIN = 4.0


def statistics(features: Features, layer: int) -> Tensor:
    return torch.cat([features.mean(layer), features.std(layer)], 1)


def held_out(x: Tensor, y: Tensor, weight: Tensor, speakers: Tensor, clean: int) -> Tensor:
    """The first `clean` rows as predicted without their speakers, and NaN in folds that were not needed."""
    folds = speakers.unique(return_inverse=True)[1] % FOLDS
    predicted, done = torch.full_like(y[:clean], torch.nan), 0
    for fold in folds[:clean].unique():
        rows = (folds[:clean] == fold).nonzero().flatten()
        predicted[rows] = apply_ridge(fit_ridge(x, y, [PENALTY], weight * (folds != fold))[0], x[rows])
        if (done := done + len(rows)) >= ENOUGH_HELD_OUT:
            break
    return predicted


def gain(spread: Tensor) -> Tensor:
    """Ridge shrinks towards the mean, which CCC punishes. This factor restores a deviation of 1."""
    return (1 / spread).clamp(max=MAX_GAIN)


class Expert(NamedTuple):
    """What is learned from one layer."""

    mean: Tensor  # of the target's features, as aligned
    std: Tensor
    model: Tensor
    share: Tensor
    held_out: Tensor  # predictions for the source
    target: Tensor  # predictions for the target


def training_rows(task: Task, layer: int) -> tuple[Tensor, Tensor]:
    """Train and dev as they are; and those, then each augmented copy, standardised each on its own."""
    source = torch.cat([statistics(part.features, layer) for part in (task.train, task.dev)])
    conditions = [source, *(statistics(part.features, layer) for part in task.augmented)]
    return source, torch.cat([Scale.of_features(rows).apply(rows) for rows in conditions])


def fit_layer(task: Task, layer: int, y: Tensor, speakers: Tensor) -> Expert:
    source, x = training_rows(task, layer)
    target, clean = statistics(task.target or task.dev.features, layer), len(source)
    share = shift_share(source, y[:clean], target)
    scale = towards(Scale.of_features(source), target, share)
    del source
    # An augmented sample stands for all of train, however large that is.
    copies = [(share * len(task.train.labels) / len(p.labels)).expand(len(p.labels)) for p in task.augmented]
    weight = torch.cat([x.new_ones(clean), *copies])
    model = fit_ridge(x, y, [PENALTY], weight)[0]
    return Expert(
        *scale, model, share, held_out(x, y, weight, speakers, clean), apply_ridge(model, scale.apply(target))
    )


def fit_experts(task: Task, seeds: Sequence[int]) -> Weights:
    parts, layers = (task.train, task.dev, *task.augmented), task.train.features.layers
    labels = Scale.of_labels(torch.cat([task.train.labels, task.dev.labels]))
    y = labels.apply(torch.cat([part.labels for part in parts]))
    # Dev numbers its speakers afresh; negative numbers keep them apart from those of train.
    speakers = torch.cat([-1 - p.speakers if i == 1 else p.speakers for i, p in enumerate(parts)])
    fitted = []
    for layer in range(layers):
        fitted.append(fit_layer(task, layer, y, speakers))
        task.progress((layer + 1) / layers)
    experts = Expert(*map(torch.stack, zip(*fitted, strict=True)))

    rows = (~experts.held_out[0, :, 0].isnan()).nonzero().flatten()
    predicted, truth = experts.held_out[:, rows], y[rows]
    scores = torch.stack([concordance(p * gain(Scale.of_features(p).std), truth) for p in predicted])
    rated = (~truth.isnan()).any(0).sum().clamp(min=1)
    mix = (scores.sum(1) / rated / TEMPERATURE).softmax(0)
    for layer, (score, part, share) in enumerate(zip(scores, mix, experts.share, strict=True)):
        record(task, seeds, layer=layer, dev_ccc=score, layer_weight=part, shift_share=share)

    source, target = (torch.tensordot(mix, p, 1) for p in (predicted, experts.target))
    spread = towards(Scale.of_features(source), target, mix @ experts.share).std
    scales = Scale(experts.mean, experts.std).save("features") | labels.save("labels")
    return scales | {"ridge": experts.model, "layer_weights": mix, "gain": gain(spread)}


def aligned(weights: Weights, features: Features, layer: int) -> Tensor:
    scales = Scale.load(weights, "features")
    return Scale(scales.mean[layer], scales.std[layer]).apply(statistics(features, layer))


def predict_experts(weights: Weights, features: Features) -> Tensor:
    total = weights["gain"].new_zeros(len(features), 3)
    for layer, (share, model) in enumerate(zip(weights["layer_weights"], weights["ridge"], strict=True)):
        total += share * apply_ridge(model, aligned(weights, features, layer))
    return Scale.load(weights, "labels").to_labels(total * weights["gain"])
