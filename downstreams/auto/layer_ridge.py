"""A ridge regression on one statistic of one layer, kept as sums so that clips can be added and removed."""

from functools import reduce
from typing import NamedTuple, Self

import torch
from torch import Tensor

from benchmark import Scale, Task, Weights, class_score, concordance

from .training_sets import TrainingSet

# The penalty beside sums whose weights add up to 1. A larger source needs less, but no source is the target.
PENALTY_PER_FEATURE_AND_CLIP = 0.3
PENALTY_FOR_TRANSFER = 0.4
LEAST_PENALTY = 0.01
DRIFT_PENALTY = 2.0  # on the change that degrading a clip makes to its scores
USUAL_SHARE = 0.5  # the shift that layers are chosen for, before any target is known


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

    def times(self, factor: float) -> Self:
        return type(self)(self.xx * factor, self.xy * factor)

    def solve(self, penalty: float) -> Tensor:
        return torch.cholesky_solve(self.xy, cholesky(self.xx, penalty))


def cholesky(xx: Tensor, penalty: float) -> Tensor:
    """It reads only the lower triangle, which is all that is stored."""
    penalised = xx.clone()
    penalised.diagonal().add_(penalty)
    return torch.linalg.cholesky(penalised)


class SourceSums(NamedTuple):
    """Those of the source's own clips, whose weights add up to 1, and those of any copies that teach too."""

    own: Sums
    copies: Sums | None = None
    copy_weight: float = 0.0

    def at(self, share: float) -> Sums:
        """The copies count as far as the target is shifted."""
        if self.copies is None:
            return self.own
        return self.own.plus(self.copies, share).times(1 / (1 + share * self.copy_weight))

    def save(self) -> Weights:
        kept = {"copy_weight": self.own.xy.new_tensor(self.copy_weight)}
        for name, sums in ("own", self.own), ("copies", self.copies):
            if sums:
                kept |= {f"{name}.xx": sums.xx.masked_select(_lower(sums.xy)), f"{name}.xy": sums.xy}
        return kept

    @classmethod
    def load(cls, kept: Weights) -> Self:
        def sums(name: str) -> Sums:
            xy = kept[f"{name}.xy"]
            return Sums(xy.new_zeros(len(xy), len(xy)).masked_scatter_(_lower(xy), kept[f"{name}.xx"]), xy)

        return cls(sums("own"), sums("copies") if "copies.xy" in kept else None, float(kept["copy_weight"]))


def _lower(xy: Tensor) -> Tensor:
    return xy.new_ones(len(xy), len(xy), dtype=torch.bool).tril_()


class LayerFit(NamedTuple):
    """The dictionaries go by whether the penalty is that for transfer."""

    sums: SourceSums
    centre: Tensor  # the features of a clip with the training set's mean labels
    held_out: dict[bool, Tensor]  # predictions for the training set's scored clips, less their domain's mean
    scores: dict[bool, Tensor]  # of those: each attribute's CCC, or the classes' score


def drift_of(task: Task, x: Tensor) -> Tensor | float:
    """The second moment of how the copies differ from their originals. Their rows come last."""
    if task.augmented_rows is None:
        return 0.0
    originals = x[task.augmented_rows.repeat(len(task.augmented))]
    changes = x[-len(originals) :] - originals
    return changes.T @ changes / len(changes)


def penalty_of(training: TrainingSet, width: int, transfers: bool) -> float:
    clips = float(training.weight[training.copies == 0].sum())
    return max(PENALTY_PER_FEATURE_AND_CLIP * width / clips + PENALTY_FOR_TRANSFER * transfers, LEAST_PENALTY)


def fit_layer(x: Tensor, drift: Tensor | float, training: TrainingSet, transfers: list[bool]) -> LayerFit:
    """`x` has the standardised rows of the source and its copies."""
    weight, centre, is_copy = _with_copies(training), training.mean_of(x), training.copies > 0
    (x, taught), (y, wanted) = training.centred(x), training.centred(training.labels)
    folds, copy_weight = (
        [training.folds == fold for fold in training.folds.unique()],
        float(weight[is_copy].sum()),
    )

    def sums_of(among: Tensor, total_weight: float) -> list[Sums]:
        """Of each fold, and last of all of them."""
        by_fold = [(fold & among & (weight > 0)).nonzero().flatten() for fold in folds]
        parts = [Sums.of(taught[rows], wanted[rows], weight[rows]) for rows in by_fold]
        whole = reduce(Sums.plus, parts)
        return [*parts, whole._replace(xx=whole.xx + DRIFT_PENALTY * total_weight * drift)]

    copies = sums_of(is_copy, copy_weight) if copy_weight else [None] * (len(folds) + 1)
    *parts, sums = (SourceSums(*pair, copy_weight) for pair in zip(sums_of(~is_copy, 1), copies, strict=True))
    held_out = {}
    for each in transfers:
        share, penalty = USUAL_SHARE * each, penalty_of(training, x.shape[1], each)
        whole, predicted = sums.at(share), torch.zeros_like(y)
        for fold, part in zip(folds, parts, strict=True):
            rows = (fold & training.scored).nonzero().flatten()
            predicted[rows] = x[rows] @ whole.plus(part.at(share), -1).solve(penalty)
        held_out[each] = predicted[training.scored]
    return LayerFit(
        sums, centre, held_out, {each: _scores(training, held_out[each], y) for each in transfers}
    )


def _with_copies(training: TrainingSet) -> Tensor:
    """The copies count for more each if they are of only a sample."""
    sizes = training.copies.bincount()
    weight = training.weight * (sizes[0] / sizes).sqrt()[training.copies]
    return weight / weight[training.copies == 0].sum()


def _scores(training: TrainingSet, held_out: Tensor, centred_labels: Tensor) -> Tensor:
    if not training.of_classes:
        return concordance(Scale.of_features(held_out).apply(held_out), centred_labels[training.scored])
    weight, labels = training.weight[training.scored], training.labels[training.scored]
    # The corpora weigh alike within each class, and the classes as they occur: the rest is up to the metric.
    return class_score(training.metric, held_out, labels, weight * (labels @ labels.sum(0)))[None]
