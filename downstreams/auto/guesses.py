"""Guesses the classes of unlabelled clips, though neither their scores' offset nor their mix is known."""

import torch
from torch import Tensor

from .lessons import group_means

CLASS_SHARE = 0.6  # of the scores' variance, before anything else is known
DOMINANT_SHARE = 0.72  # of the clips, in a set that one class dominates
# By how much, in log-likelihood per clip, such a mix must beat an even one. Real speech is mostly neutral.
NEUTRAL_DOUBT, OTHER_DOUBT = 0.1, 0.3
SHARPNESS = 4.2  # logits per deviation of the scores
SPEAKER_SHARE = 0.3  # the most variance between speakers, beside that within them, that is taken for offsets


def class_mix(scores: Tensor, speakers: Tensor | None, names: list[str]) -> Tensor:
    """The likeliest of an even mix and those that one class dominates.

    A shifted recording moves the scores as a skewed mix does, so only the shape of their cloud can tell.
    Clips of other classes distort that shape, and a mix that is free to take any value follows them.
    """
    count, classes = scores.shape
    rest = (1 - DOMINANT_SHARE) / (classes - 1)
    skewed = torch.eye(classes, device=scores.device) * (DOMINANT_SHARE - rest) + rest
    mixes = torch.cat([scores.new_full((1, classes), 1 / classes), skewed])
    doubts = scores.new_tensor([0, *(NEUTRAL_DOUBT if name == "neutral" else OTHER_DOUBT for name in names)])
    scores = _centred(scores - scores.mean(1, keepdim=True), speakers)
    fits = torch.stack([_log_likelihood(scores, mix) for mix in mixes])
    return mixes[(fits - doubts * max(1, 30 / count)).argmax()]


def _log_likelihood(scores: Tensor, mix: Tensor) -> Tensor:
    """Per clip, of a Gaussian for each class. Their offset, distance and variance are fitted by EM."""
    count, classes = scores.shape
    corners, spread = torch.eye(classes, device=scores.device) - 1 / classes, scores.square().mean(0).sum()
    distance = (spread * CLASS_SHARE / (1 - mix.square().sum())).sqrt()
    offset, variance = -distance * mix @ corners, spread * (1 - CLASS_SHARE) / (classes - 1) + 1e-8
    for _ in range(25):
        gaps = ((scores - offset)[:, None] - distance * corners).square().sum(2)
        densities = mix.log() - gaps / (2 * variance) - (classes - 1) / 2 * variance.log()
        members = densities.softmax(1)
        centre = members.mean(0) @ corners
        distance = (scores * members).sum() / count / (1 - 1 / classes - centre.square().sum() + 1e-6)
        offset, variance = -distance * centre, (members * gaps).sum() / count / (classes - 1) + 1e-8
    return densities.logsumexp(1).mean()


def guess_classes(scores: Tensor, speakers: Tensor | None, mix: Tensor) -> tuple[Tensor, Tensor]:
    """Probabilities that average to `mix`, by Sinkhorn's scaling; and weights for the sure and the rare."""
    scores = _centred(scores, speakers)
    members = (SHARPNESS * scores / (scores.square().mean().sqrt() + 1e-8)).softmax(1)
    for _ in range(20):
        members = members * mix / (members.mean(0) + 1e-12)
        members = members / members.sum(1, keepdim=True)
    sureness = members.amax(1) ** 4
    return members, sureness * (members / (sureness @ members).sqrt()).sum(1)


def _centred(scores: Tensor, speakers: Tensor | None) -> Tensor:
    """Only a part of a speaker's mean goes: all of it would erase the label of one who shows one emotion."""
    scores = scores - scores.mean(0)
    if speakers is None:
        return scores
    means, clips = group_means(scores, speakers, scores.new_ones(len(scores))), speakers.bincount()[speakers]
    believed = SPEAKER_SHARE * (scores - means).square().mean() / (means.square().mean() + 1e-12)
    scores = scores - means * believed.clamp(max=0.9) * (clips / (clips + 10))[:, None]
    return scores - scores.mean(0)
