"""Calls a downstream, for runs and exported models alike, and checks and names what it gives."""

from collections.abc import Hashable, Sequence
from pathlib import Path

import numpy as np
import pandas as pd
import torch
from safetensors.torch import save_file
from torch import Tensor

from benchmark.contracts import EMOTION
from benchmark.contracts.downstream import Downstream, Features, Weights
from benchmark.contracts.labels import LabelSpace, Mix, probability
from benchmark.support.errors import UserError

HEAD_WEIGHTS = "head.safetensors"
SUMMARY = "source.safetensors"
PRIOR_CLIPS = 5  # a speaker with so many clips loses half of their offset


def save_weights(weights: Weights, file: Path) -> Weights:
    """Gives them back as saved."""
    tensors = {name: tensor.detach().cpu().contiguous().clone() for name, tensor in weights.items()}
    save_file(tensors, file)
    return tensors


def predict(
    downstream: Downstream,
    weights: Weights,
    features: Features,
    rated: Sequence[bool],
    space: LabelSpace = LabelSpace(),
) -> np.ndarray:
    """(clips, space.width): the downstream's checked predictions, `as_scores`."""
    with torch.no_grad():
        values = torch.as_tensor(downstream.predict(weights, features)).float().cpu()
    name, known = type(downstream).__name__, torch.tensor(list(map(bool, rated)))
    if values.shape != (len(features), space.width):
        raise UserError(
            f"{name}.predict gave shape {tuple(values.shape)}, not ({len(features)} clips, {space.width}). "
            f"This study needs a column for each of {', '.join(space.columns)}: see task.space.width."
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


def against_speakers(
    scores: Tensor, speakers: Sequence[Hashable | None], space: LabelSpace, mix: Mix | None
) -> Tensor:
    """From `as_scores`, and before `under_mix`: each clip's scores, less its speaker's own baseline.

    Every speaker is taken to show the classes in about that mix, and the mean attributes of all these clips.
    A clip with no speaker or no scores stays as it is.
    """
    numbers = torch.from_numpy(pd.Series(list(speakers), dtype=object).factorize()[0])
    numbers[scores.isnan().all(1)] = -1
    result, attributes, classes = scores.clone(), space.attribute_columns, space.class_columns
    usual = scores[:, attributes].nanmean(0)
    for speaker in numbers[numbers >= 0].unique():
        rows = (numbers == speaker).nonzero().flatten()
        ratings, share = scores[rows, attributes], len(rows) / (len(rows) + PRIOR_CLIPS)
        result[rows, attributes] = (ratings - share * (ratings.mean(0) - usual)).clamp(0, 1)
        if space.classes:
            result[rows, classes] = _towards_mix(scores[rows, classes], mix, share)
    return result


def _towards_mix(even: Tensor, mix: Mix | None, share: float) -> Tensor:
    """Moves the logits by a share of the offset under which the probabilities would average to the mix."""
    learnt = even.sum(0) > 0
    prior = (even.new_tensor(mix) if mix else even.new_ones(len(learnt))).clamp(min=1e-6) * learnt
    logits, prior = even.clamp(min=1e-12).log().where(learnt, -torch.inf), prior / prior.sum()
    offset = torch.zeros_like(prior)
    for _ in range(50):  # Sinkhorn's scaling
        offset += (prior / (logits + offset + prior.log()).softmax(1).mean(0)).log().where(learnt, 0)
    return (logits + share * offset).softmax(1)


def _probabilities(scores: Tensor) -> Tensor:
    """Probabilities stay as they are, and any other scores keep their best class."""
    positive = scores.clamp(min=0)
    total = positive.sum(1, keepdim=True)
    return torch.where(total > 0, positive / total, scores.softmax(1))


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
