"""The best experts together, and how they learn from the target's clips."""

from dataclasses import dataclass, replace
from typing import NamedTuple, Self

import torch
from torch import Tensor

from benchmark import Features, Scale, Task

from .._shared.alignment import trust
from .._shared.linear import cholesky
from .experts import Expert
from .lessons import Lesson

TEMPERATURE = 0.04  # an expert whose held-out score is this much lower gets 1/e of the vote
LEAST_VOTE = 0.25  # beside the best expert's
PSEUDO_LABEL_SIZE = 0.8  # ridge shrinks its scores, so any as large as labels would overrule the source
MATCHING_SHOTS = 40  # so many weigh as much as the source. Beyond that, their weight grows as its root
GUESSED_SHOTS = 60  # what is guessed of the target's mean rating counts as so many shots
MAX_GAIN = 4.0


class Shots(NamedTuple):
    rows: Tensor  # of the target
    labels: Tensor  # NaN for an attribute that a shot is not rated for


@dataclass(frozen=True)
class Panel:
    experts: list[Expert]
    votes: list[float]
    coefficients: list[Tensor]
    intercept: Tensor

    @classmethod
    def of(cls, experts: list[Expert], lesson: Lesson) -> Self:
        scores = torch.stack([expert.scores.mean() for expert in experts])
        votes = ((scores - scores.max()) / TEMPERATURE).exp()
        chosen = (votes >= LEAST_VOTE).nonzero().flatten().tolist()
        experts, votes = [experts[index] for index in chosen], votes[chosen] / votes[chosen].sum()
        slopes = [expert.sums.solve(expert.penalty) for expert in experts]
        centres = torch.stack([expert.centre @ own for expert, own in zip(experts, slopes, strict=True)])
        return cls(experts, votes.tolist(), slopes, lesson.mean - votes @ centres)

    def vote_of(self, layer: int) -> float:
        return sum(
            vote for each, vote in zip(self.experts, self.votes, strict=True) if each.view.layer == layer
        )

    @property
    def held_out(self) -> Tensor:
        return self.vote([expert.held_out for expert in self.experts])

    def predict(self, features: Features) -> Tensor:
        pairs = zip(self.experts, self.coefficients, strict=True)
        return self.vote([expert.view.read(features) @ slopes for expert, slopes in pairs]) + self.intercept

    def stretched(self, gain: Tensor, old_mean: Tensor, new_mean: Tensor) -> Self:
        intercept = new_mean + gain * (self.intercept - old_mean)
        return replace(self, coefficients=[gain * each for each in self.coefficients], intercept=intercept)

    def towards(self, other: Self, share: float) -> Self:
        pairs = zip(self.coefficients, other.coefficients, strict=True)
        coefficients = [ours.lerp(theirs, share) for ours, theirs in pairs]
        return replace(self, coefficients=coefficients, intercept=self.intercept.lerp(other.intercept, share))

    def vote(self, values: list[Tensor]) -> Tensor:
        return torch.stack([vote * value for vote, value in zip(self.votes, values, strict=True)]).sum(0)


class Refit:
    """Fits a panel again with the target as one more domain. Only its labels change from round to round."""

    def __init__(self, panel: Panel, target: Features, shots: Shots) -> None:
        self.panel, self.target, self.shots = panel, target, shots
        weight = panel.intercept.new_full((len(target),), 1 / len(target))
        of_a_shot = (MATCHING_SHOTS * max(MATCHING_SHOTS, len(shots.rows))) ** -0.5
        self.weight = weight.index_fill(0, shots.rows, of_a_shot)[:, None]
        self.factors, self.leverages = [], []
        for expert in panel.experts:
            x = expert.view.read(target)
            x = (x - self._mean(x)) * self.weight.sqrt()
            self.factors.append(cholesky(expert.sums.xx + x.T @ x, expert.penalty))
            whitened = torch.linalg.solve_triangular(self.factors[-1], x.T, upper=False)
            self.leverages.append(whitened.square().sum(0)[:, None])

    def __call__(self, labels: Tensor) -> tuple[Panel, Tensor]:
        """With each clip's leave-one-out scores, so that no pseudo-label confirms itself."""
        rows, given = self.shots
        labels = labels.index_put((rows,), torch.where(given.isnan(), labels[rows], given))
        mean, coefficients, centres, left_out = self._mean(labels), [], [], []
        for expert, factor, leverage in zip(self.panel.experts, self.factors, self.leverages, strict=True):
            x = expert.view.read(self.target)
            centre = self._mean(x)
            x, y = x - centre, labels - mean
            coefficients.append(torch.cholesky_solve(expert.sums.xy + x.T @ (self.weight * y), factor))
            centres.append(centre @ coefficients[-1])
            left_out.append(mean + (x @ coefficients[-1] - leverage * y) / (1 - leverage))
        panel = replace(self.panel, coefficients=coefficients, intercept=mean - self.panel.vote(centres))
        return panel, panel.vote(left_out)

    def _mean(self, values: Tensor) -> Tensor:
        return self.weight[:, 0] @ values / self.weight.sum()


def adapt_ratings(panel: Panel, lesson: Lesson, task: Task, shots: Shots) -> Panel:
    """Also undoes ridge's shrinkage, which CCC punishes."""
    spread = Scale.of_features(panel.held_out).std
    if not task.target:
        return panel.stretched(_gain(spread), lesson.mean, lesson.mean)
    share = sum(vote * expert.view.share for vote, expert in zip(panel.votes, panel.experts, strict=True))
    scores = panel.predict(task.target)
    seen = Scale.of_features(scores)
    gain = _gain(spread.lerp(seen.std, share**0.5 * trust(scores)))
    # What the recording does not explain is believed to be emotion.
    mean = _with_shots(lesson.mean + (1 - share) * gain * (seen.mean - lesson.mean), shots)
    if len(shots.rows):  # guessed ratings teach nothing, but they hold the other clips in place
        panel, _ = Refit(panel, task.target, shots)(mean + PSEUDO_LABEL_SIZE * gain * (scores - seen.mean))
        scores = panel.predict(task.target)
    now = Scale.of_features(scores)
    return panel.stretched(gain * seen.std / now.std, now.mean, mean)


def _gain(spread: Tensor) -> Tensor:
    return (1 / spread).clamp(max=MAX_GAIN)


def _with_shots(mean: Tensor, shots: Shots) -> Tensor:
    return (GUESSED_SHOTS * mean + shots.labels.nansum(0)) / (GUESSED_SHOTS + (~shots.labels.isnan()).sum(0))
