"""A ridge regression on one statistic of one layer, kept as sums so that clips can be added and removed."""

from functools import reduce
from typing import NamedTuple, Self

import torch
from torch import Tensor

from benchmark import Features, Scale, Task, class_score, concordance, shift_share

from .training_sets import TrainingSet

# The penalty beside sums whose weights add up to 1. A larger source needs less, but no source is the target.
PENALTY_PER_FEATURE_AND_CLIP = 0.3
PENALTY_FOR_TRANSFER = 0.4
LEAST_PENALTY = 0.01
DRIFT_PENALTY = 2.0  # on the change that degrading a clip makes to its scores


class Sums(NamedTuple):
    """A ridge regression on centred clips, to which clips can be added, or from which a fold can be taken.

    It is solved in float32, many times over. `fit_ridge` starts from the clips, and solves in float64.
    """

    xx: Tensor
    xy: Tensor

    @classmethod
    def of(cls, x: Tensor, y: Tensor, weight: Tensor) -> Self:
        weighted = (x * weight[:, None]).T
        return cls(weighted @ x, weighted @ y)

    def plus(self, other: Self, times: float = 1.0) -> Self:
        return type(self)(self.xx.add(other.xx, alpha=times), self.xy.add(other.xy, alpha=times))

    def solve(self, penalty: float) -> Tensor:
        return torch.cholesky_solve(self.xy, cholesky(self.xx, penalty))


def cholesky(xx: Tensor, penalty: float) -> Tensor:
    penalised = xx.clone()
    penalised.diagonal().add_(penalty)
    return torch.linalg.cholesky(penalised)


class View(NamedTuple):
    """One statistic of one layer."""

    statistic: int
    layer: int
    scale: Scale  # of the clips to be rated
    share: float  # how far the target's shift is one of recording

    def read(self, features: Features) -> Tensor:
        return self.scale.apply(features.read(self.statistic, self.layer))


class LayerRidge(NamedTuple):
    view: View
    sums: Sums
    penalty: float
    centre: Tensor  # the features of a clip with the training set's mean labels
    held_out: Tensor  # predictions for the training set's scored clips, less their domain's mean
    scores: Tensor  # of those: each attribute's CCC, or the classes' score


def view_of(task: Task, statistic: int, layer: int) -> tuple[View, Tensor]:
    """With the standardised rows of the source and its copies."""
    x = torch.cat([part.features.read(statistic, layer) for part in (task.train, task.dev, *task.augmented)])
    labels = torch.cat([task.train.labels, task.dev.labels])
    scale = rated = Scale.of_features(x[: len(labels)])
    share = 0.0
    if task.target:
        target = task.target.read(statistic, layer)
        share = float(shift_share(x[: len(labels)], labels, target))
        rated = Scale(scale.mean, scale.towards(target, share).std)
    return View(statistic, layer, rated, share), scale.apply(x)


def drift_of(task: Task, x: Tensor) -> Tensor | float:
    """The second moment of how the copies differ from their originals, from the rows that `view_of` gave."""
    if task.augmented_rows is None:
        return 0.0
    originals = x[task.augmented_rows.repeat(len(task.augmented))]
    changes = x[-len(originals) :] - originals
    return changes.T @ changes / len(changes)


def fit_layer(
    view: View, x: Tensor, drift: Tensor | float, training: TrainingSet, transfers: bool
) -> LayerRidge:
    weight, clips = _with_copies(training, view.share), float(training.weight[training.copies == 0].sum())
    penalty = PENALTY_PER_FEATURE_AND_CLIP * x.shape[1] / clips + PENALTY_FOR_TRANSFER * transfers
    penalty, centre = max(penalty, LEAST_PENALTY), training.mean_of(x)
    (x, taught), (y, wanted) = training.centred(x), training.centred(training.labels)
    folds = [(training.folds == fold).nonzero().flatten() for fold in training.folds.unique()]
    by_fold = [Sums.of(taught[rows], wanted[rows], weight[rows]) for rows in folds]
    sums = reduce(Sums.plus, by_fold)
    sums = sums._replace(xx=sums.xx + DRIFT_PENALTY * drift)
    held_out = torch.zeros_like(y)
    for rows, part in zip(folds, by_fold, strict=True):
        held_out[rows] = x[rows] @ sums.plus(part, -1).solve(penalty)
    held_out = held_out[training.scored]
    return LayerRidge(view, sums, penalty, centre, held_out, _scores(training, held_out, y))


def _with_copies(training: TrainingSet, share: float) -> Tensor:
    """The copies count as far as the target is shifted, and for more each if they are of only a sample."""
    sizes = training.copies.bincount()
    factors = share * (sizes[0] / sizes).sqrt()
    factors[0] = 1
    weight = training.weight * factors[training.copies]
    return weight / weight.sum()


def _scores(training: TrainingSet, held_out: Tensor, centred_labels: Tensor) -> Tensor:
    if not training.of_classes:
        return concordance(Scale.of_features(held_out).apply(held_out), centred_labels[training.scored])
    weight, labels = training.weight[training.scored], training.labels[training.scored]
    # The corpora weigh alike within each class, and the classes as they occur: the rest is up to the metric.
    return class_score(training.metric, held_out, labels, weight * (labels @ labels.sum(0)))[None]
