"""The linear half of `auto`: a ridge regression on each layer, mixed by their scores on held-out speakers."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

import torch
from torch import Tensor

from benchmark import (
    Features,
    LabelSpace,
    Scale,
    Task,
    Weights,
    class_balance,
    has_labels,
    load_space,
    save_space,
    task_scores,
)

from .._shared.alignment import shift_share, towards
from .._shared.linear import apply_ridge, fit_labels, sharpness

PENALTY = 0.7
FOLDS = 10
ENOUGH_HELD_OUT = 2_000  # clips; a large source needs fewer folds
TEMPERATURE = 0.06  # a layer whose held-out score is this much lower gets 1/e of the weight
MAX_GAIN = 4.0


def statistics(features: Features, layer: int) -> Tensor:
    return torch.cat([features.mean(layer), features.std(layer)], 1)


def held_out(fit: Callable[[Tensor], Tensor], x: Tensor, y: Tensor, speakers: Tensor, clean: int) -> Tensor:
    """The first `clean` rows as predicted without their speakers, and NaN in folds that were not needed.

    `fit` gives the model for a mask of the rows.
    """
    folds = speakers.unique(return_inverse=True)[1] % FOLDS
    predicted, done = torch.full_like(y[:clean], torch.nan), 0
    for fold in folds[:clean].unique():
        rows = (folds[:clean] == fold).nonzero().flatten()
        predicted[rows] = apply_ridge(fit(folds != fold), x[rows])
        if (done := done + len(rows)) >= ENOUGH_HELD_OUT:
            break
    return predicted


def gain(space: LabelSpace, spread: Tensor) -> Tensor:
    """Ridge shrinks towards the mean, which CCC punishes. This restores each attribute's deviation of 1."""
    factors = (1 / spread).clamp(max=MAX_GAIN)
    factors[space.class_columns] = 1
    return factors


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


def fit_layer(task: Task, layer: int, y: Tensor, speakers: Tensor, balance: Tensor) -> Expert:
    source, x = training_rows(task, layer)
    # With no target, the source stands in for it, and its share is 0.
    target, clean = statistics(task.target, layer) if task.target else source, len(source)
    share = shift_share(source, y[:clean], target)
    scale = towards(Scale.of_features(source), target, share)
    del source
    # An augmented sample stands for all of train, however large that is.
    copies = [(share * len(task.train.labels) / len(p.labels)).expand(len(p.labels)) for p in task.augmented]
    weight = torch.cat([x.new_ones(clean), *copies])

    def fit(rows: Tensor | bool) -> Tensor:
        return fit_labels(task.space, x, y, [PENALTY], balance, weight * rows)[0]

    model = fit(True)
    return Expert(
        *scale, model, share, held_out(fit, x, y, speakers, clean), apply_ridge(model, scale.apply(target))
    )


def fit_experts(task: Task, seeds: Sequence[int]) -> Weights:
    parts, layers = (task.train, task.dev, *task.augmented), task.train.features.layers
    space, source_labels = task.space, torch.cat([task.train.labels, task.dev.labels])
    labels = Scale.of_labels(source_labels, space)
    balance = torch.cat(
        [
            class_balance(space, source_labels, torch.cat([task.train.domains, task.dev.domains])),
            *(class_balance(space, copy.labels, copy.domains) for copy in task.augmented),
        ]
    )
    y = labels.apply(torch.cat([part.labels for part in parts]))
    # Dev numbers its speakers afresh; negative numbers keep them apart from those of train.
    speakers = torch.cat([-1 - p.speakers if i == 1 else p.speakers for i, p in enumerate(parts)])
    fitted = []
    for layer in range(layers):
        fitted.append(fit_layer(task, layer, y, speakers, balance))
        task.progress((layer + 1) / layers)
    experts = Expert(*map(torch.stack, zip(*fitted, strict=True)))

    rows = (~experts.held_out[0, :, 0].isnan()).nonzero().flatten()
    predicted, truth = experts.held_out[:, rows], y[rows]
    scores = torch.stack(
        [task_scores(space, p * gain(space, Scale.of_features(p).std), truth) for p in predicted]
    )
    rated = has_labels(space, truth).sum().clamp(min=1)
    mix = (scores.sum(1) / rated / TEMPERATURE).softmax(0)
    for layer, (score, part, share) in enumerate(zip(scores, mix, experts.share, strict=True)):
        task.record_scored(seeds, layer=layer, dev=score, layer_weight=part, shift_share=share)

    source, target = (torch.tensordot(mix, p, 1) for p in (predicted, experts.target))
    spread = towards(Scale.of_features(source), target, mix @ experts.share).std
    scales = Scale(experts.mean, experts.std).save("features") | labels.save("labels")
    factors = gain(space, spread) * sharpness(space, source, truth)
    return save_space(space) | scales | {"ridge": experts.model, "layer_weights": mix, "gain": factors}


def aligned(weights: Weights, features: Features, layer: int) -> Tensor:
    scales = Scale.load(weights, "features")
    return Scale(scales.mean[layer], scales.std[layer]).apply(statistics(features, layer))


def predict_experts(weights: Weights, features: Features) -> Tensor:
    space = load_space(weights)
    total = weights["gain"].new_zeros(len(features), space.width)
    for layer, (share, model) in enumerate(zip(weights["layer_weights"], weights["ridge"], strict=True)):
        total += share * apply_ridge(model, aligned(weights, features, layer))
    return Scale.load(weights, "labels").to_labels(total * weights["gain"], space)
