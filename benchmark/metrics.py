"""The metrics. Each is sums that add up over speakers, and a score from them, so leaving one out is cheap.

For another metric of classes, write its score from `class_sums` and list it in `METRICS`. Recipes, dev
choices, tests and reports all take it from there.
"""

from __future__ import annotations

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, TypeVar

import numpy as np

from benchmark.support.errors import UserError, suggest

if TYPE_CHECKING:
    from torch import Tensor

# A score of classes also judges dev clips during training, on any device.
Counts = TypeVar("Counts", np.ndarray, "Tensor")

_CONSTANT = 1e-12  # a variance under this is rounding error


def moment_sums(labels: np.ndarray, predictions: np.ndarray, groups: np.ndarray, count: int) -> np.ndarray:
    """Sums of 1, x, y, x², y² and xy, as (6, seeds, groups). `predictions` is (seeds, clips).

    Clips with no label are left out. A missing prediction for any other clip makes its sums NaN.
    """
    rated = ~np.isnan(labels)
    if not rated.all():
        labels, predictions, groups = labels[rated], predictions[:, rated], groups[rated]
    centre = labels.mean() if len(labels) else 0.0
    x = labels - centre
    sums = np.empty((6, len(predictions), count))
    for row, term in ((0, None), (1, x), (3, x * x)):
        sums[row] = np.bincount(groups, term, count)
    for seed, y in enumerate(predictions - centre):
        for row, term in ((2, y), (4, y * y), (5, x * y)):
            sums[row, seed] = np.bincount(groups, term, count)
    return sums


def moments(sums: np.ndarray) -> tuple[np.ndarray, ...]:
    """The predictions' offset, the labels' variance, the predictions' variance, and the covariance."""
    with np.errstate(all="ignore"):
        x, y, xx, yy, xy = sums[1:] / sums[0]
        label_variance, variance = xx - x * x, yy - y * y
        # Agreement with labels that never vary means nothing, whatever the formula gives.
        label_variance = np.where(label_variance > _CONSTANT, label_variance, np.nan)
        flat = variance <= _CONSTANT
        return y - x, label_variance, np.where(flat, 0, variance), np.where(flat, 0, xy - x * y)


def ccc(sums: np.ndarray) -> np.ndarray:
    offset, label_variance, variance, covariance = moments(sums)
    return 2 * covariance / (label_variance + variance + offset**2)


def class_sums(labels: np.ndarray, predictions: np.ndarray, groups: np.ndarray, count: int) -> np.ndarray:
    """The clips labelled as each class, predicted as it, and both, as (3, classes, seeds, groups).

    A class is its number in the study's list, and NaN stands for none, as in `moment_sums`.
    A prediction of -1 is wrong, and of no class.
    """
    rated = ~np.isnan(labels)
    truth, predictions, groups = labels[rated], predictions[:, rated], groups[rated]
    classes = int(max(truth.max(initial=0), np.nanmax(predictions, initial=0))) + 1

    def tally(numbers: np.ndarray, weights: np.ndarray | None = None) -> np.ndarray:
        return np.bincount(numbers.astype(int) * count + groups, weights, classes * count).reshape(-1, count)

    sums = np.empty((3, classes, len(predictions), count))
    sums[0] = tally(truth)[:, None]
    for seed, predicted in enumerate(predictions):
        sums[1, :, seed] = tally(np.fmax(predicted, 0), predicted >= 0)
        sums[2, :, seed] = tally(truth, np.where(np.isnan(predicted), np.nan, predicted == truth))
    return sums


@np.errstate(invalid="ignore")
def uar(sums: Counts) -> Counts:
    """The mean recall of the classes that these clips have."""
    labelled, _, hits = sums
    return (hits / labelled.clip(min=1)).sum(0) / (labelled > 0).sum(0)


@np.errstate(invalid="ignore")
def macro_f1(sums: Counts) -> Counts:
    """Over the classes that are labelled or predicted, as in scikit-learn."""
    labelled, predicted, hits = sums
    mentions = labelled + predicted
    return (2 * hits / mentions.clip(min=1)).sum(0) / (mentions > 0).sum(0)


@np.errstate(invalid="ignore")
def accuracy(sums: Counts) -> Counts:
    labelled, _, hits = sums
    return hits.sum(0) / labelled.sum(0)


def within_labelled(labels: np.ndarray, predictions: np.ndarray) -> np.ndarray:
    """The predictions of classes, with -1 for any class that no clip is labelled as."""
    return np.where(np.isin(predictions, labels) | np.isnan(predictions), predictions, -1)


def _rated_clips(sums: np.ndarray) -> np.ndarray:
    return sums[0, 0]


def _labelled_clips(sums: np.ndarray) -> np.ndarray:
    return sums[0, :, 0].sum(axis=0)


def _balanced_clips(sums: np.ndarray) -> np.ndarray:
    """As a mean over classes weighs them: the only speaker of a class counts for much."""
    clips = sums[0, :, 0]
    clips = clips[clips.any(axis=1)]
    return (clips / clips.sum(axis=1, keepdims=True)).sum(axis=0) * clips.sum() / max(len(clips), 1)


@dataclass(frozen=True)
class Metric:
    name: str  # as printed
    meaning: str  # for a legend
    score: Callable[[Any], Any]  # from sums to (seeds, groups). The best is 1
    sizes: Callable[[np.ndarray], np.ndarray]  # from sums to the clips that each group counts for
    sums: Callable[[np.ndarray, np.ndarray, np.ndarray, int], np.ndarray] = class_sums
    lowest: float = 0
    # Its best answer is the class whose probability most exceeds its share, and not the likeliest.
    ignores_mix: bool = False

    @property
    def of_classes(self) -> bool:
        return self.sums is class_sums


# By the name that recipes and tables use.
METRICS = {
    "ccc": Metric("CCC", "concordance correlation", ccc, _rated_clips, moment_sums, lowest=-1),
    "uar": Metric("UAR", "unweighted average recall", uar, _balanced_clips, ignores_mix=True),
    "macro_f1": Metric("macro-F1", "the mean of the classes' F1", macro_f1, _balanced_clips),
    "accuracy": Metric("accuracy", "the share of clips that are right", accuracy, _labelled_clips),
}
CLASS_METRICS = [key for key, metric in METRICS.items() if metric.of_classes]


def class_metric(spelt: str) -> str:
    """Its key, from that or its printed name."""
    key = spelt.strip().lower().replace("-", "_").replace(" ", "_")
    if key not in CLASS_METRICS:
        raise UserError(f"'{spelt}' is no metric of classes. {suggest(key, CLASS_METRICS)}")
    return key


def score_name(metrics: Iterable[str]) -> str:
    """What to call scores by these metrics together. A mean of CCC and UAR is neither."""
    names = {METRICS[key].name for key in metrics}
    return names.pop() if len(names) == 1 else "score"
