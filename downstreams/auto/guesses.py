"""Guesses the classes of unlabelled clips, though neither their scores' offset nor their mix is known."""

import torch
from torch import Tensor

from .lessons import group_means

CLASS_SHARE = 0.6  # of the scores' variance, before anything else is known
BELIEVED_SKEW = 0.12  # the squared distance from an even mix at which half of it is believed
SHARPNESS = 4.2  # logits per deviation of the scores
SPEAKER_SHARE = 0.3  # the most variance between speakers, beside that within them, that is taken for offsets


def class_mix(scores: Tensor, corpora: int) -> Tensor:
    """Fits a Gaussian per class, all moved by one offset, by expectation-maximisation.

    Clips of other classes distort the fit, so a mix that is nearly even is taken for even. A model of several
    corpora is seldom far off, so more of what it shows is put down to the mix, and less to the offset.
    """
    count, classes = scores.shape
    corners = torch.eye(classes, device=scores.device) - 1 / classes
    scores = scores - scores.mean(1, keepdim=True)
    spread = scores.var(0, correction=0).sum() + 1e-8
    distance = (spread * CLASS_SHARE / (1 - 1 / classes)).sqrt()
    variance = spread * (1 - CLASS_SHARE) / (classes - 1)
    offset, mix = 0.8 * scores.mean(0), scores.new_full((classes,), 1 / classes)
    for _ in range(40):
        gaps = ((scores - offset)[:, None] - distance * corners).square().sum(2)
        members = (mix.log() - gaps / (2 * variance)).softmax(1)
        mix = members.sum(0) + 1 + 0.1 * count / classes
        mix, expected = mix / mix.sum(), members @ corners
        offset = (scores - distance * expected).mean(0)
        size = offset.square().sum()
        offset = offset * size / (size + (1 - 1 / corpora) * variance + 1e-12)
        distance = ((scores - offset) * expected).sum() / count / (1 - 1 / classes)
        variance = (members * gaps).sum() / count / (classes - 1) + 1e-8
    skew = (mix - 1 / classes).square().sum() / (1 + 1 / corpora)
    return 1 / classes + (mix - 1 / classes) * skew**2 / (skew**2 + BELIEVED_SKEW**2)


def guess_classes(scores: Tensor, speakers: Tensor | None, mix: Tensor) -> tuple[Tensor, Tensor]:
    """Probabilities that average to `mix`, by Sinkhorn's scaling; and weights for the sure and the rare."""
    scores = scores - scores.mean(0)
    if speakers is not None:
        scores = scores - _speaker_offsets(scores, speakers)
    members = (SHARPNESS * scores / (scores.square().mean().sqrt() + 1e-8)).softmax(1)
    for _ in range(20):
        members = members * mix / (members.mean(0) + 1e-12)
        members = members / members.sum(1, keepdim=True)
    sureness = members.amax(1) ** 4
    return members, sureness * (members / (sureness @ members).sqrt()).sum(1)


def _speaker_offsets(scores: Tensor, speakers: Tensor) -> Tensor:
    """Only a part of a speaker's mean: all of it would erase the label of one who shows one emotion."""
    means, clips = group_means(scores, speakers, scores.new_ones(len(scores))), speakers.bincount()[speakers]
    believed = SPEAKER_SHARE * (scores - means).square().mean() / (means.square().mean() + 1e-12)
    return means * believed.clamp(max=0.9) * (clips / (clips + 10))[:, None]
