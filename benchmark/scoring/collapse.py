"""Whether a system gives nearly the same answer to clips whose labels differ."""

import numpy as np

LEAST_SPREAD = 1 / 8  # of the labels': a deviation of about 0.02 on 0..1, or one class for 95% of the clips
FEWEST_CLIPS = 20  # beyond the first of each group


def has_collapsed(labels: np.ndarray, predictions: np.ndarray, speakers: np.ndarray, classes: bool) -> bool:
    """Whether any seed has. `predictions` is seeds x clips, of values or of the classes' numbers.

    Each fold's model may collapse to a point of its own, so it also looks within speakers, if most of the
    labels' variance lies there.
    """
    least = LEAST_SPREAD if classes else LEAST_SPREAD**2
    for seed in predictions:
        scored = np.isfinite(seed) & np.isfinite(labels)
        everyone = np.zeros(scored.sum(), int)
        overall = _variance(labels[scored], everyone, classes)
        for groups in everyone, speakers[scored]:
            within = _variance(labels[scored], groups, classes)
            if within > overall / 2 and _variance(seed[scored], groups, classes) < least * within:
                return True
    return False


def _variance(values: np.ndarray, groups: np.ndarray, classes: bool) -> float:
    """Pooled within the groups, or NaN for too few clips. Of classes, the chance that two clips' differ."""
    names, groups = np.unique(groups, return_inverse=True)
    if (freedom := len(values) - len(names)) < FEWEST_CLIPS:
        return np.nan
    columns = [values == each for each in np.unique(values)] if classes else [values - values[0]]
    means = [np.bincount(groups, column) / np.bincount(groups) for column in columns]
    return float(np.square(np.array(columns) - np.array(means)[:, groups]).sum() / freedom)
