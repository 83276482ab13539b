"""A trained downstream's predictions, as runs and exported models both give them."""

from collections.abc import Sequence

import numpy as np
import torch

from benchmark.contracts.downstream import Downstream, Features, Weights
from benchmark.support.errors import UserError

HEAD_WEIGHTS = "head.safetensors"


def predict(
    downstream: Downstream, weights: Weights, features: Features, rated: Sequence[bool]
) -> np.ndarray:
    """(clips, 3) on 0..1. An attribute that the source doesn't rate is NaN."""
    with torch.no_grad():
        values = torch.as_tensor(downstream.predict(weights, features)).float().cpu().numpy()
    name = type(downstream).__name__
    if values.shape != (len(features), len(rated)):
        raise UserError(f"{name}.predict gave shape {values.shape}, not ({len(features)} clips, 3).")
    if not np.isfinite(values[:, list(rated)]).all():
        raise UserError(f"{name}.predict gave values that are not finite.")
    return np.where(rated, values.clip(0, 1), np.nan).astype(np.float32)
