"""`auto`'s ensembles as one linear model for each layer, which is how they are stored and applied."""

import torch
from torch import Tensor

from benchmark import Features, Scale, Weights, apply_ridge

from ..regressor import Regressor
from .ensemble import Ensemble
from .summary import Learnt


def save_linear(features: Features, columns: int, learnt: list[Learnt], ensembles: list[Ensemble]) -> Weights:
    shape, like = (features.layers, 2, features.width), learnt[0].mean
    mean, std = like.new_zeros(shape), like.new_ones(shape)
    slopes, intercept = like.new_zeros(*shape, columns), like.new_zeros(columns)
    shares = like.new_tensor(
        [sum(p.weight_of(layer) for p in ensembles) / len(ensembles) for layer in range(shape[0])]
    )
    for each, ensemble in zip(learnt, ensembles, strict=True):
        intercept[each.columns] = ensemble.intercept
        for ridge, weight, own in zip(ensemble.ridges, ensemble.weights, ensemble.coefficients, strict=True):
            place = ridge.view.layer, ridge.view.statistic
            mean[place], std[place] = ridge.view.scale
            slopes[place][:, each.columns] = own * weight / shares[ridge.view.layer]
    models = torch.cat([slopes.flatten(1, 2), intercept.expand(features.layers, 1, columns)], 1)
    return Scale(mean.flatten(1), std.flatten(1)).save("features") | {
        "ridge": models,
        "layer_weights": shares,
    }


def predict_linear(weights: Weights, features: Features) -> Tensor:
    total = weights["gain"].new_zeros(len(features), len(weights["gain"]))
    for layer, (share, model) in enumerate(zip(weights["layer_weights"], weights["ridge"], strict=True)):
        if share:
            total += share * apply_ridge(model, _standardised(weights, features, layer))
    return total * weights["gain"]


def with_stored_head(weights: Weights, features: Features, predictions: Tensor) -> Tensor:
    """The weights of 0.1.0 also hold a regressor on the best layer, which has a third of the say."""
    head = {name.removeprefix("head."): w for name, w in weights.items() if name.startswith("head.")}
    if not head:
        return predictions
    x = _standardised(weights, features, int(weights["layer_weights"].argmax()))
    by_head = Regressor(units=256).predict(head, Features(len(x), 1, x.shape[1], lambda *place: x.clone()))
    return predictions.lerp(by_head, 1 / 3)


def _standardised(weights: Weights, features: Features, layer: int) -> Tensor:
    scales = Scale.load(weights, "features")
    statistics = torch.cat([features.mean(layer), features.std(layer)], 1)
    return Scale(scales.mean[layer], scales.std[layer]).apply(statistics)
