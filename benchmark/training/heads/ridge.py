"""Ridge regression in closed form."""

from collections.abc import Sequence

import torch
from torch import Tensor

from benchmark.contracts.labels import LabelSpace
from benchmark.contracts.loss import class_balance, class_loss, majority

SHARPNESSES = tuple(2 ** (step / 4) for step in range(21))  # 1 to 32
USUAL_SHARPNESS = 6.0


def solve_ridge(x: Tensor, y: Tensor, penalties: Sequence[float], weight: Tensor | None = None) -> Tensor:
    """(penalties, width + 1, columns): the coefficients, then the intercept. NaN labels are left out.

    Minimises the weighted sum of squared errors plus penalty * width * the squared coefficients, so that
    one penalty suits standardised features of any width.
    """
    weight = x.new_ones(len(x)) if weight is None else weight
    rated = ~y.isnan()
    if not (rated == rated[:, :1]).all():
        return torch.cat([solve_ridge(x, column, penalties, weight) for column in y.split(1, 1)], -1)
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


def fit_ridge(space: LabelSpace, x: Tensor, y: Tensor, penalties: Sequence[float], balance: Tensor) -> Tensor:
    """`solve_ridge` for a label space. The classes are regressed on their shares, under `balance`."""
    groups = [(y[:, space.attribute_columns], None), (y[:, space.class_columns], balance)]
    return torch.cat([solve_ridge(x, labels, penalties, w) for labels, w in groups if labels.shape[1]], -1)


@torch.no_grad()
def sharpness(space: LabelSpace, held_out: Tensor, labels: Tensor) -> Tensor:
    """A factor for each column: 1 for an attribute, and what best turns the classes' scores into logits."""
    factors, classes = held_out.new_ones(space.width), space.class_columns
    if not space.classes:
        return factors
    trained = held_out[:, classes].any(0)  # a class with no training clip scores exactly 0
    scores, members = held_out[:, classes][:, trained], majority(labels[:, classes])[:, trained]
    count = members.nansum()
    if count == 0:
        factors[classes] = USUAL_SHARPNESS
        return factors
    # As in Platt scaling, a little doubt keeps a few well-separated clips from giving certainty.
    members = members.lerp(members.mean(1, keepdim=True), 2 / (count + 2))
    candidates = scores.new_tensor(SHARPNESSES)
    losses = class_loss(candidates[:, None, None] * scores, members, class_balance(space, labels))
    factors[classes] = candidates[losses.argmin()]
    return factors


def apply_ridge(model: Tensor, x: Tensor) -> Tensor:
    return x @ model[..., :-1, :] + model[..., -1:, :]
