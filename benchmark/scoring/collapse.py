"""Whether a system gives nearly every clip the same answer. No label is read."""

import numpy as np

LEAST_DEVIATION = 0.02  # on 0..1, where ratings have a deviation of 0.1 to 0.25
LEAST_DISAGREEMENT = 0.1  # as when one class is given to 95% of the clips
FEWEST_CLIPS = 20  # beyond the first of each speaker


def has_collapsed(predictions: np.ndarray, speakers: np.ndarray, classes: bool) -> bool:
    """Whether any seed has. `predictions` is seeds x clips, of values or of the classes' numbers.

    The spread is taken within speakers, since each fold's model may collapse to a point of its own.
    """
    for seed in predictions:
        given = np.isfinite(seed)
        values, groups = seed[given], np.unique(speakers[given], return_inverse=True)[1]
        if len(values) - len(np.unique(groups)) < FEWEST_CLIPS:
            continue
        if classes:
            # These variances add up to the chance that two of a speaker's clips get different classes.
            if sum(_variance(values == each, groups) for each in np.unique(values)) < LEAST_DISAGREEMENT:
                return True
        elif _variance(values, groups) < LEAST_DEVIATION**2:
            return True
    return False


def _variance(values: np.ndarray, groups: np.ndarray) -> float:
    """Pooled within the groups, which are numbered from 0."""
    means = np.bincount(groups, values) / np.bincount(groups)
    return float(np.square(values - means[groups]).sum() / (len(values) - len(means)))
