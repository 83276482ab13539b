"""A ridge regression on one statistic of one layer, kept as sums so that clips can be added and removed."""

from functools import reduce
from typing import NamedTuple

import torch
from torch import Tensor

from benchmark import Features, Scale, Task, concordance

from .._shared.alignment import shift_share, towards
from .._shared.linear import Sums
from .lessons import Lesson

# The penalty beside sums whose weights add up to 1. A larger source needs less, but no source is the target.
PENALTY_PER_FEATURE_AND_CLIP = 0.3
PENALTY_FOR_TRANSFER = 0.4
LEAST_PENALTY = 0.01
DRIFT_PENALTY = 2.0  # on the change that degrading a clip makes to its scores


class View(NamedTuple):
    """One statistic of one layer."""

    statistic: int
    layer: int
    scale: Scale  # of the clips to be rated
    share: float  # how far the target's shift is one of recording

    def read(self, features: Features) -> Tensor:
        return self.scale.apply(features.read(self.statistic, self.layer))


class Expert(NamedTuple):
    view: View
    sums: Sums
    penalty: float
    centre: Tensor  # the features of a clip with the lesson's mean labels
    held_out: Tensor  # predictions for the lesson's scored clips, less their domain's mean
    scores: Tensor  # of those: each attribute's CCC, or the UAR


def view_of(task: Task, statistic: int, layer: int) -> tuple[View, Tensor]:
    """With the standardised rows of the source and its copies."""
    x = torch.cat([part.features.read(statistic, layer) for part in (task.train, task.dev, *task.augmented)])
    labels = torch.cat([task.train.labels, task.dev.labels])
    scale = rated = Scale.of_features(x[: len(labels)])
    share = 0.0
    if task.target:
        target = task.target.read(statistic, layer)
        share = float(shift_share(x[: len(labels)], labels, target))
        rated = Scale(scale.mean, towards(scale, target, share).std)
    return View(statistic, layer, rated, share), scale.apply(x)


def drift_of(task: Task, x: Tensor) -> Tensor | float:
    """The second moment of how the copies differ from their originals, from the rows that `view_of` gave."""
    if task.augmented_rows is None:
        return 0.0
    originals = x[task.augmented_rows.repeat(len(task.augmented))]
    changes = x[-len(originals) :] - originals
    return changes.T @ changes / len(changes)


def fit_expert(view: View, x: Tensor, drift: Tensor | float, lesson: Lesson, transfers: bool) -> Expert:
    weight, clips = _with_copies(lesson, view.share), float(lesson.weight[lesson.copies == 0].sum())
    penalty = PENALTY_PER_FEATURE_AND_CLIP * x.shape[1] / clips + PENALTY_FOR_TRANSFER * transfers
    penalty, centre = max(penalty, LEAST_PENALTY), lesson.mean_of(x)
    (x, taught), (y, wanted) = lesson.centred(x), lesson.centred(lesson.labels)
    folds = [(lesson.folds == fold).nonzero().flatten() for fold in lesson.folds.unique()]
    by_fold = [Sums.of(taught[rows], wanted[rows], weight[rows]) for rows in folds]
    sums = reduce(Sums.plus, by_fold)
    sums = sums._replace(xx=sums.xx + DRIFT_PENALTY * drift)
    held_out = torch.zeros_like(y)
    for rows, part in zip(folds, by_fold, strict=True):
        held_out[rows] = x[rows] @ sums.plus(part, -1).solve(penalty)
    held_out = held_out[lesson.scored]
    return Expert(view, sums, penalty, centre, held_out, _scores(lesson, held_out, y))


def _with_copies(lesson: Lesson, share: float) -> Tensor:
    """The copies count as far as the target is shifted, and for more each if they are of only a sample."""
    sizes = lesson.copies.bincount()
    factors = share * (sizes[0] / sizes).sqrt()
    factors[0] = 1
    weight = lesson.weight * factors[lesson.copies]
    return weight / weight.sum()


def _scores(lesson: Lesson, held_out: Tensor, centred_labels: Tensor) -> Tensor:
    if not lesson.of_classes:
        return concordance(Scale.of_features(held_out).apply(held_out), centred_labels[lesson.scored])
    weight, labels = lesson.weight[lesson.scored], lesson.labels[lesson.scored]
    right = labels.gather(1, held_out.argmax(1, keepdim=True))
    return weight @ right / weight.sum()
