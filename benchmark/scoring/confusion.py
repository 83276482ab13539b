"""UAR and its kin from counts, so that a subset of the clips, or all but one speaker, costs an addition.

A class is its number in the study's list. Numbers are held as floats, so that NaN can stand for none.
"""

import numpy as np


def class_sums(labels: np.ndarray, predictions: np.ndarray, groups: np.ndarray, count: int) -> np.ndarray:
    """Each class's clips, and those of them that were recognised, as (2, classes, seeds, groups).

    Clips with no label are left out. A missing prediction for any other clip makes its sums NaN.
    """
    rated = ~np.isnan(labels)
    truth = labels[rated].astype(int)
    classes = truth.max(initial=0) + 1
    bins = truth * count + groups[rated]
    sums = np.empty((2, classes, len(predictions), count))
    sums[0] = np.bincount(bins, minlength=classes * count).reshape(classes, 1, count)
    for seed, guess in enumerate(predictions[:, rated]):
        hits = np.where(np.isnan(guess), np.nan, guess == truth)
        sums[1, :, seed] = np.bincount(bins, hits, classes * count).reshape(classes, count)
    return sums


def uar_from_sums(sums: np.ndarray) -> np.ndarray:
    """The mean recall of the classes that these clips have."""
    clips, hits = sums
    with np.errstate(invalid="ignore"):
        return (hits / np.maximum(clips, 1)).sum(axis=0) / (clips > 0).sum(axis=0)


def balanced_sizes(sums: np.ndarray) -> np.ndarray:
    """Each group's clips, weighted as UAR weighs them: the only speaker of a class counts for much."""
    clips = sums[0, :, 0]
    clips = clips[clips.any(axis=1)]
    return (clips / clips.sum(axis=1, keepdims=True)).sum(axis=0) * clips.sum() / max(len(clips), 1)


def confusions(labels: np.ndarray, predictions: np.ndarray, classes: int) -> np.ndarray:
    """Clips by seed, true class and predicted class. Every labelled clip must have its predictions."""
    rated = ~np.isnan(labels)
    pairs = (labels[rated] * classes + predictions[:, rated]).astype(int)
    return np.stack([np.bincount(row, minlength=classes**2).reshape(classes, classes) for row in pairs])


def macro_f1(counts: np.ndarray) -> np.ndarray:
    """For each seed, over the classes that are labelled or predicted, as in scikit-learn."""
    mentions = counts.sum(axis=1) + counts.sum(axis=2)
    scores = 2 * counts.diagonal(axis1=1, axis2=2) / np.maximum(mentions, 1)
    return scores.sum(axis=1) / (mentions > 0).sum(axis=1)


def accuracy(counts: np.ndarray) -> np.ndarray:
    return counts.trace(axis1=1, axis2=2) / counts.sum(axis=(1, 2))


def shares(counts: np.ndarray) -> np.ndarray:
    """Of each true class, the share that went to each class, over all seeds. NaN for an absent class."""
    total = counts.sum(axis=0)
    with np.errstate(invalid="ignore"):
        return total / total.sum(axis=1, keepdims=True)
