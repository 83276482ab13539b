"""A trained downstream's predictions, as runs and exported models both give them."""

from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor

from benchmark.contracts.downstream import Downstream, Features, Weights
from benchmark.contracts.labels import LabelSpace
from benchmark.support.errors import UserError

HEAD_WEIGHTS = "head.safetensors"


def predict(
    downstream: Downstream,
    weights: Weights,
    features: Features,
    rated: Sequence[bool],
    space: LabelSpace = LabelSpace(),
) -> np.ndarray:
    """(clips, space.width): attributes on 0..1, then the classes' probabilities.

    `rated` says which columns the source has labels for. Any other attribute is NaN, and any other class has
    probability 0. If the source has no class at all, the classes are NaN too.
    """
    with torch.no_grad():
        values = torch.as_tensor(downstream.predict(weights, features)).float().cpu()
    name, known = type(downstream).__name__, torch.tensor(list(map(bool, rated)))
    if values.shape != (len(features), space.width):
        raise UserError(
            f"{name}.predict gave shape {tuple(values.shape)}, not ({len(features)} clips, {space.width}). "
            f"This study needs a column for each of: {', '.join(space.columns)}."
        )
    if not values[:, known].isfinite().all():
        raise UserError(f"{name}.predict gave values that are not finite.")
    result, classes = values.clamp(0, 1).where(known, torch.nan), space.class_columns
    if known[classes].any():
        result[:, classes] = _probabilities(values[:, classes].where(known[classes], -torch.inf))
    return result.numpy()


def _probabilities(scores: Tensor) -> Tensor:
    """Probabilities stay as they are, and any other scores keep their best class."""
    positive = scores.clamp(min=0)
    total = positive.sum(1, keepdim=True)
    return torch.where(total > 0, positive / total, scores.softmax(1))
