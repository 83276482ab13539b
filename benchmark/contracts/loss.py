"""A label space's losses and scores. They skip missing labels, and never wait for the device.

`outputs` and `labels` are (..., clips, columns). A model's outputs for the classes are logits.
"""

import torch
from torch import Tensor

from benchmark.contracts.labels import LabelSpace
from benchmark.metrics import METRICS
from benchmark.support.errors import UserError


def concordance(predicted: Tensor, labels: Tensor) -> Tensor:
    """CCC per attribute: (..., clips, n) to (..., n). It is 0, with a finite gradient, where undefined."""
    rated = ~labels.isnan()
    share = rated / rated.sum(-2, keepdim=True).clamp(min=1)
    predicted, labels = predicted.float(), torch.where(rated, labels, 0)
    predicted_mean = (share * predicted).sum(-2, keepdim=True)
    label_mean = (share * labels).sum(-2, keepdim=True)
    x, y = predicted - predicted_mean, labels - label_mean
    spread = (share * (x * x + y * y)).sum(-2) + (predicted_mean - label_mean).squeeze(-2) ** 2
    return 2 * (share * x * y).sum(-2) / (spread + 1e-8)


def ccc_loss(predicted: Tensor, labels: Tensor, weights: Tensor | float = 1.0) -> Tensor:
    """The weighted sum of 1 - CCC over the attributes that the batch has ratings for."""
    return (weights * (1 - concordance(predicted, labels)) * (~labels.isnan()).any(-2)).sum(-1)


def class_score(metric: str, logits: Tensor, shares: Tensor, weights: Tensor | None = None) -> Tensor:
    """(..., clips, classes) to (...), against the majority. Tied clips don't count, and no clips give 0."""
    labelled = majority(shares) == 1
    chosen = logits.argmax(-1, keepdim=True) == torch.arange(logits.shape[-1], device=logits.device)
    labelled, predicted = torch.broadcast_tensors(labelled, chosen & labelled.any(-1, keepdim=True))
    counted = torch.stack([labelled, predicted, labelled & predicted])
    sums = (counted if weights is None else counted * weights[:, None]).sum(-2)
    return METRICS[metric].score(sums.movedim(-1, 1)).nan_to_num()


def class_loss(logits: Tensor, members: Tensor, balance: Tensor | float = 1.0) -> Tensor:
    """The mean cross-entropy of the clips that have a class, each multiplied by its `balance`."""
    surprise = torch.where(members > 0, -logits.float().log_softmax(-1), 0)
    # Dividing by the batch's total balance would undo the balancing in batches that lack a rare class.
    return (balance * (members.nan_to_num() * surprise).sum(-1)).sum(-1) / members.nansum((-2, -1)).clamp(
        min=1
    )


def task_loss(
    space: LabelSpace,
    outputs: Tensor,
    labels: Tensor,
    balance: Tensor | float = 1.0,
    weights: Tensor | None = None,
) -> Tensor:
    """The sum of each attribute's 1 - CCC and the classes' cross-entropy.

    `balance` is these clips' part of `class_balance`, and `weights` is (..., len(space.scored)).
    """
    attributes, classes = space.attribute_columns, space.class_columns
    loss = ccc_loss(
        outputs[..., attributes],
        labels[..., attributes],
        1.0 if weights is None else weights[..., attributes],
    )
    if not space.classes:
        return loss
    weight = 1.0 if weights is None else weights[..., -1]
    return loss + weight * class_loss(outputs[..., classes], labels[..., classes], balance)


def loss_terms(loss: Tensor | dict[str, Tensor], plugin: object) -> dict[str, Tensor]:
    """What a plugin's `loss` gave, by name."""
    terms = loss if isinstance(loss, dict) else {"task_loss": loss}
    if not (terms and all(isinstance(term, Tensor) and term.numel() == 1 for term in terms.values())):
        name = type(plugin).__name__
        raise UserError(f"{name}.loss must return a tensor of one number, or a dict of such tensors.")
    return terms


def task_scores(space: LabelSpace, outputs: Tensor, labels: Tensor) -> Tensor:
    """(..., len(space.scored)): each attribute's CCC, then the classes' score by the study's metric."""
    attributes, classes = space.attribute_columns, space.class_columns
    scores = concordance(outputs[..., attributes], labels[..., attributes])
    if not space.classes:
        return scores
    of_classes = class_score(space.metric, outputs[..., classes], labels[..., classes])
    return torch.cat([scores, of_classes[..., None]], -1)


def has_labels(space: LabelSpace, labels: Tensor) -> Tensor:
    """Whether any clip is labelled, for each of `space.scored`."""
    # A clip has all of the class columns or none, so the first stands for them all.
    return (~labels[..., : len(space.scored)].isnan()).any(-2)


def to_predictions(space: LabelSpace, outputs: Tensor) -> Tensor:
    """The attributes within 0..1, and the classes' probabilities."""
    attributes, logits = outputs[..., space.attribute_columns], outputs[..., space.class_columns]
    return torch.cat([attributes.clamp(0, 1), logits.softmax(-1)], -1)


def majority(shares: Tensor) -> Tensor:
    """A 1 for each clip's leading class, which tied classes share. NaN stays."""
    leading = shares == shares.amax(-1, keepdim=True)
    return leading / leading.sum(-1, keepdim=True)


def class_balance(space: LabelSpace, labels: Tensor, domains: Tensor | None = None) -> Tensor:
    """(clips,) weights under which all classes weigh alike, and so do the domains within each class.

    A clip counts for its majority. The weights average 1 over the clips that have a class, and are 0 for the
    rest. Take them from all of train.
    """
    shares = labels[:, space.class_columns]
    return _balanced(majority(shares) if space.classes else shares, domains)[1]


def balanced_votes(space: LabelSpace, labels: Tensor, domains: Tensor | None = None) -> tuple[Tensor, Tensor]:
    """The labels and weights to train on. With one vote a clip, they are the labels and `class_balance`.

    A common class has some of nearly every clip's votes, so only weighing each vote balances the classes.
    The shares are squared first, as what is predicted is the majority, which is surer than a single vote.
    """
    squared, labels = labels[:, space.class_columns].square(), labels.clone()
    labels[:, space.class_columns], weights = _balanced(squared / squared.sum(1, keepdim=True), domains)
    return labels, weights


def _balanced(shares: Tensor, domains: Tensor | None) -> tuple[Tensor, Tensor]:
    """Each clip's shares of its weight, and that weight."""
    shares = shares.nan_to_num()
    domains = shares.new_zeros(len(shares)) if domains is None else domains
    found, domain = domains.unique(return_inverse=True)
    counts = shares.new_zeros(len(found), shares.shape[1]).index_add_(0, domain, shares)
    weighed = shares * (1 / (counts * (counts > 0).sum(0)).clamp(min=1))[domain]
    weights = weighed.sum(1)
    return weighed / weights[:, None], weights * shares.sum() / weights.sum().clamp(min=1e-12)
