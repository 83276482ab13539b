"""Calls a downstream, for runs and exported models alike, and checks what it gives."""

import re
from collections.abc import Iterator, Sequence
from contextlib import contextmanager

import numpy as np
import torch
from torch import Tensor

from benchmark.contracts.downstream import Downstream, Features, Task, Weights
from benchmark.contracts.labels import LabelSpace, Mix
from benchmark.support.errors import UserError, describe

HEAD_WEIGHTS = "head.safetensors"
_ABOUT_SHAPES = re.compile(r"shape|size|dimension|index|broadcast|unpack|zip\(|length", re.IGNORECASE)


def fit_heads(downstream: Downstream, task: Task, seeds: Sequence[int]) -> Iterator[Weights]:
    with _explaining_columns(downstream, task.space):
        yield from downstream.fit_seeds(task, seeds)


def predict(
    downstream: Downstream,
    weights: Weights,
    features: Features,
    rated: Sequence[bool],
    space: LabelSpace = LabelSpace(),
) -> np.ndarray:
    """(clips, space.width): the downstream's checked predictions, `as_scores`."""
    with torch.no_grad(), _explaining_columns(downstream, space):
        values = torch.as_tensor(downstream.predict(weights, features)).float().cpu()
    name, known = type(downstream).__name__, torch.tensor(list(map(bool, rated)))
    if values.shape != (len(features), space.width):
        raise UserError(
            f"{name}.predict gave shape {tuple(values.shape)}, not ({len(features)} clips, {space.width}). "
            f"{_columns_needed(space)}"
        )
    if not values[:, known].isfinite().all():
        raise UserError(f"{name}.predict gave values that are not finite.")
    return as_scores(values, rated, space).numpy()


def as_scores(values: Tensor, rated: Sequence[bool], space: LabelSpace) -> Tensor:
    """Attributes on 0..1, then the classes' probabilities.

    `rated` says which columns the source has labels for. Any other attribute is NaN, and any other class has
    probability 0. If the source has no class at all, the classes are NaN too.
    """
    known, classes = torch.tensor(list(map(bool, rated)), device=values.device), space.class_columns
    result = values.clamp(0, 1).where(known, torch.nan)
    if any(rated[classes]):
        result[:, classes] = _probabilities(values[:, classes].where(known[classes], -torch.inf))
    return result


def under_mix(scores: Tensor, mix: Mix | None) -> Tensor:
    """Bayes' rule: from `as_scores`, which takes classes to be equally common, to these shares of them."""
    if not mix:
        return scores
    attributes, even = scores[:, : -len(mix)], scores[:, -len(mix) :]
    weighed = even * scores.new_tensor(mix)
    total = weighed.sum(1, keepdim=True)
    # A model that is sure of a class with no share says nothing of the others.
    return torch.cat([attributes, torch.where(total == 0, scores.new_tensor(mix), weighed / total)], 1)


def _probabilities(scores: Tensor) -> Tensor:
    """Probabilities stay as they are, and any other scores keep their best class."""
    positive = scores.clamp(min=0)
    total = positive.sum(1, keepdim=True)
    return torch.where(total > 0, positive / total, scores.softmax(1))


@contextmanager
def _explaining_columns(downstream: Downstream, space: LabelSpace) -> Iterator[None]:
    """Names the likely cause when a method written for the paper's attributes trips over other columns."""
    try:
        yield
    except (RuntimeError, ValueError, IndexError) as error:
        if (
            space == LabelSpace()
            or isinstance(error, torch.OutOfMemoryError)
            or not _ABOUT_SHAPES.search(str(error))
        ):
            raise
        raise UserError(
            f"{type(downstream).__name__} failed with {describe(error)}\n{_columns_needed(space)}"
        ) from error


def _columns_needed(space: LabelSpace) -> str:
    return (
        f"This study needs a column for each of: {', '.join(space.columns)}. A method that assumes the "
        "paper's three attributes must take its number of columns from task.space.width instead."
    )
