"""`auto` for classes: the ridges learn from their own pseudo-labels of the target."""

from dataclasses import replace

import torch
from torch import Tensor

from benchmark import Task

from .ensemble import PSEUDO_LABEL_SIZE, Ensemble, Refit, ShotLabels
from .summary import Learnt
from .training_sets import group_means

ROUNDS = 3
SHARPNESS = 3.0  # of pseudo-labels, in logits per deviation of the scores
# A shifted recording moves the scores just as a skewed mix does. With no mix to tell the two apart, the
# pseudo-labels go only part of the way to an even one, and the source's model keeps part of the say.
CAUTIOUS_PULL, CAUTIOUS_SAY = 0.4, 0.55
TEMPERING = 0.8  # a stated mix is rough, and too few pseudo-labels of a rare class cost more than too many
SPEAKER_SHARE = 0.3  # the most variance between speakers, beside that within them, that is taken for offsets
CONFIDENCE = 0.36  # pseudo-labels agree with the scores far better than the true labels would
FEW_CLIPS = 5  # with so many to adapt on, the source's model keeps half of the say


def adapt_classes(ensemble: Ensemble, learnt: Learnt, task: Task, shots: ShotLabels) -> Ensemble:
    """The ensemble that it gives has logits for equally common classes."""
    if len(learnt.columns) < 2:
        return ensemble
    if not task.target:
        return _discriminant(ensemble, learnt)
    say = len(task.target) / (len(task.target) + FEW_CLIPS)
    if task.mix is None:
        even = torch.full_like(learnt.mean, 1 / len(learnt.columns))
        adapted, _ = _self_trained(ensemble, learnt, task, shots, even, CAUTIOUS_PULL)
        return _discriminant(ensemble.towards(adapted, CAUTIOUS_SAY * say), learnt)
    mix = task.mix[learnt.columns - len(task.space.attributes)].clamp(min=1e-3) ** TEMPERING
    mix = mix / mix.sum()
    adapted, scores = _self_trained(ensemble, learnt, task, shots, mix, 1)
    members = pseudo_labels(scores, mix, 1).index_put((shots.rows,), shots.labels)
    centre, sharpness = _calibration(scores, members)
    return _discriminant(ensemble, learnt).towards(adapted.stretched(sharpness, centre, 0 * centre), say)


def _self_trained(
    ensemble: Ensemble, learnt: Learnt, task: Task, shots: ShotLabels, mix: Tensor, pull: float
) -> tuple[Ensemble, Tensor]:
    """With the target's leave-one-out scores."""
    assert task.target
    refit, scores = Refit(ensemble, task.target, shots), ensemble.predict(task.target)
    for _ in range(ROUNDS):
        members = pseudo_labels(less_speakers(scores, task.target_speakers), mix, pull)
        ensemble, scores = refit(learnt.mean.lerp(members, PSEUDO_LABEL_SIZE))
    return ensemble, scores


def pseudo_labels(scores: Tensor, mix: Tensor, pull: float) -> Tensor:
    """Probabilities that average to `mix` if `pull` is 1, by Sinkhorn's scaling. At 0 the scores decide."""
    spread = (scores - scores.mean(0)).square().mean().sqrt()
    logits = SHARPNESS * scores / spread.clamp(min=1e-3)
    offset = mix.log() - logits.mean(0)
    for _ in range(40):
        offset += (mix / (logits + offset).softmax(1).mean(0).clamp(min=1e-9)).log()
    return (logits + pull * offset).softmax(1)


def less_speakers(scores: Tensor, speakers: Tensor | None) -> Tensor:
    """Only part of a speaker's offset goes: all of it would erase the label of one who shows one emotion."""
    if speakers is None:
        return scores
    own, clips = group_means(scores, speakers, scores.new_ones(len(scores))), speakers.bincount()[speakers]
    offsets = own - scores.mean(0)
    believed = SPEAKER_SHARE * (scores - own).square().mean() / (offsets.square().mean() + 1e-12)
    return scores - offsets * believed.clamp(max=0.9) * (clips / (clips + 10))[:, None]


def _calibration(scores: Tensor, members: Tensor) -> tuple[Tensor, Tensor]:
    """The point amid the classes, and the logits per unit of score, for round Gaussians about their means."""
    count, classes = scores.shape
    means = (members / members.sum(0).clamp(min=1e-9)).T @ scores
    distance = ((means - means.mean(0)).trace() / (classes - 1)).clamp(min=0)
    variance = (scores - members @ means).square().sum() / count / (classes - 1)
    return means.mean(0), CONFIDENCE * distance / (variance + distance**2 / count + 1e-8)


def _discriminant(ensemble: Ensemble, learnt: Learnt) -> Ensemble:
    """Fisher's rule, as logits. Least squares lets a class that lies between others be masked by them."""
    means, scatter = learnt.held_out["means"], learnt.held_out["scatter"].clone()
    scatter.diagonal().add_(0.1 * scatter.diagonal().mean() + 1e-4)
    slopes = torch.linalg.solve(scatter, means.T)
    intercept = (ensemble.intercept - learnt.mean) @ slopes - (means * slopes.T).sum(1) / 2
    return replace(
        ensemble, coefficients=[each @ slopes for each in ensemble.coefficients], intercept=intercept
    )
