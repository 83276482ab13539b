"""All that `auto` needs of its source, which any target starts from: sums, and no clip's own features."""

from dataclasses import dataclass
from itertools import product

import torch
from torch import Tensor

from benchmark import Features, Scale, SourceStatistics, Task, Weights

from .layer_ridge import LayerFit, SourceSums, drift_of, fit_layer, penalty_of
from .smoothing import fit_smoothing
from .training_sets import TrainingSet, training_sets

TEMPERATURE = 0.04  # a ridge whose held-out score is this much lower gets 1/e of the weight
LEAST_WEIGHT = 0.25  # beside the best ridge's

Place = tuple[int, int]  # a layer, and one of its statistics


@dataclass(frozen=True)
class Learnt:
    """What one training set taught, under one penalty. The dictionaries go by place."""

    columns: Tensor
    of_classes: bool
    mean: Tensor  # of its labels
    penalty: float
    scores: dict[Place, Tensor]  # on held-out clips
    weights: dict[Place, float]  # of the best, which add up to 1
    sums: dict[Place, SourceSums]  # of those
    centres: dict[Place, Tensor]  # the features of a clip with the mean labels
    held_out: Weights  # what their joint predictions for held-out clips are like


def summarise(task: Task, transfers: list[bool]) -> Weights:
    """For each of `transfers`, which decides the penalty. It reads nothing of the target."""
    labels, features = torch.cat([task.train.labels, task.dev.labels]), task.train.features
    scale = Scale.of_labels(labels, task.space)
    trainings, summary = training_sets(task, scale), scale.save("labels")
    fits: list[dict[Place, LayerFit]] = [{} for _ in trainings]
    for layer, statistic in product(range(features.layers), range(2)):
        readers = [index for index, training in enumerate(trainings) if _reads(training, statistic, features)]
        if readers:
            parts = task.train, task.dev, *task.augmented
            x = torch.cat([part.features.read(statistic, layer) for part in parts])
            source = SourceStatistics.of(x[: len(labels)], labels)
            summary |= source.save(f"source.{layer}.{statistic}")
            x = source.scale.apply(x)
            drift = drift_of(task, x)
            for index in readers:
                fits[index][layer, statistic] = fit_layer(x, drift, trainings[index], transfers)
        task.progress((2 * layer + statistic + 1) / (2 * features.layers + 1))
    for number, (training, own) in enumerate(zip(trainings, fits, strict=True)):
        summary |= named(f"set.{number}", _of_set(training, own, features.width, transfers))
    return summary


def _reads(training: TrainingSet, statistic: int, features: Features) -> bool:
    """A deep model's deviations tell classes apart within a corpus, and mislead in the next."""
    return statistic == 0 or not training.of_classes or features.layers == 1


def _of_set(training: TrainingSet, fits: dict[Place, LayerFit], width: int, transfers: list[bool]) -> Weights:
    places = training.columns.new_tensor(list(fits))
    kept = {"columns": training.columns, "mean": training.mean, "places": places}
    for each in transfers:
        scores = torch.stack([fit.scores[each] for fit in fits.values()])
        weights = ((scores.mean(1) - scores.mean(1).max()) / TEMPERATURE).exp()
        weights = weights * (weights >= LEAST_WEIGHT)
        weights, parts = weights / weights.sum(), []
        for ((layer, statistic), fit), weight in zip(fits.items(), weights.tolist(), strict=True):
            if weight:
                parts.append(weight * fit.held_out[each])
                kept |= named(f"{layer}.{statistic}", fit.sums.save() | {"centre": fit.centre})
        penalty = scores.new_tensor(penalty_of(training, width, each))
        held_out = named("held_out", _of_held_out(training, torch.stack(parts).sum(0)))
        kept |= named(_variant(each), {"scores": scores, "weights": weights, "penalty": penalty} | held_out)
    return kept


def _of_held_out(training: TrainingSet, scores: Tensor) -> Weights:
    if not training.of_classes:
        return {"spread": Scale.of_features(scores).std} | named("typical", fit_smoothing(training, scores))
    members = training.labels[training.scored]
    means = (members / members.sum(0).clamp(min=1)).T @ scores
    return {"means": means, "scatter": (scores - members @ means).T.cov(correction=0)}


def learnt_from(summary: Weights, task: Task) -> list[Learnt]:
    """For each training set, under the penalty that suits the task's target."""
    learnt: list[Learnt] = []
    while kept := under(f"set.{len(learnt)}", summary):
        of_classes = int(kept["columns"][0]) >= len(task.space.attributes)
        own = under(_variant(transfers_to(task, of_classes)), kept)
        places = [(layer, statistic) for layer, statistic in kept["places"].tolist()]
        weights = {place: each for place, each in zip(places, own["weights"].tolist(), strict=True) if each}
        best = {(layer, statistic): under(f"{layer}.{statistic}", kept) for layer, statistic in weights}
        learnt.append(
            Learnt(
                kept["columns"],
                of_classes,
                kept["mean"],
                float(own["penalty"]),
                dict(zip(places, own["scores"], strict=True)),
                weights,
                {place: SourceSums.load(each) for place, each in best.items()},
                {place: each["centre"] for place, each in best.items()},
                under("held_out", own),
            )
        )
    return learnt


def transfers_to(task: Task, of_classes: bool) -> bool:
    """A heavier penalty carries over better, but leaves an offset that only a mix lets us remove."""
    return bool(task.target) and (task.mix is not None or not of_classes)


def _variant(transfers: bool) -> str:
    return "heavy" if transfers else "light"


def named(prefix: str, weights: Weights) -> Weights:
    return {f"{prefix}.{name}": value for name, value in weights.items()}


def under(prefix: str, weights: Weights) -> Weights:
    start = f"{prefix}."
    return {name.removeprefix(start): value for name, value in weights.items() if name.startswith(start)}
