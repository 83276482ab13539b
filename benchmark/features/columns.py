"""Predictions as the named columns that users see."""

import numpy as np

from benchmark.contracts import EMOTION
from benchmark.contracts.labels import LabelSpace, probability


def predicted_columns(
    values: np.ndarray, space: LabelSpace, shares: np.ndarray | float = 1.0
) -> dict[str, np.ndarray]:
    """Each attribute, then `emotion` and each `p_<class>`. Where no class was learnt, these are missing.

    `emotion` is the class whose probability most exceeds its share, which by default is the likeliest.
    """
    columns = dict(zip(space.attributes, values.T, strict=False))
    if space.classes:
        probabilities = values[:, space.class_columns]
        learnt = probabilities.sum(axis=1, keepdims=True) > 0
        chosen = np.array(space.classes, object)[(probabilities / np.maximum(shares, 1e-30)).argmax(axis=1)]
        columns[EMOTION] = np.where(learnt[:, 0], chosen, np.array(None))
        names = map(probability, space.classes)
        columns.update(zip(names, np.where(learnt, probabilities, np.nan).T, strict=True))
    return columns
