"""Ridge regression in closed form."""

from collections.abc import Sequence

import torch
from torch import Tensor


def fit_ridge(x: Tensor, y: Tensor, penalties: Sequence[float], weight: Tensor | None = None) -> Tensor:
    """(penalties, width + 1, attributes): the coefficients, then the intercept. NaN labels are left out.

    Minimises the weighted sum of squared errors plus penalty * width * the squared coefficients, so that
    one penalty suits standardised features of any width.
    """
    weight = x.new_ones(len(x)) if weight is None else weight
    rated = ~y.isnan()
    if not (rated == rated[:, :1]).all():
        return torch.cat([fit_ridge(x, column, penalties, weight) for column in y.split(1, 1)], -1)
    weight, y = weight * rated[:, 0], y.nan_to_num()
    share, root = weight / weight.sum().clamp(min=1e-12), weight.sqrt()[:, None]
    x_mean, y_mean = share @ x, share @ y
    x, y = (x - x_mean).mul_(root), (y - y_mean) * root
    dual = len(x) < x.shape[1]
    gram, right = (x @ x.T, y) if dual else (x.T @ x, x.T @ y)
    identity = torch.eye(len(gram), dtype=torch.float64, device=x.device) * x.shape[1]
    solved = torch.stack([torch.linalg.solve(gram + p * identity, right.double()) for p in penalties]).float()
    coefficients = x.T @ solved if dual else solved
    return torch.cat([coefficients, (y_mean - x_mean @ coefficients)[:, None]], 1)


def apply_ridge(model: Tensor, x: Tensor) -> Tensor:
    return x @ model[..., :-1, :] + model[..., -1:, :]
