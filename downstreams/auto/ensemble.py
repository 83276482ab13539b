"""The best layers' ridges together, and how they learn from the target's clips."""

from dataclasses import dataclass, replace
from typing import NamedTuple, Self

import torch
from torch import Tensor

from benchmark import Features, Scale, Task

from .layer_ridge import Sums, cholesky
from .summary import Learnt, Place

PSEUDO_LABEL_SIZE = 0.8  # ridge shrinks its scores, so any as large as labels would overrule the source
MATCHING_SHOTS = 40  # so many weigh as much as the source. Beyond that, their weight grows as its root
PRIOR_SHOTS = 60  # what is guessed of the target's mean rating counts as so many shots
MAX_GAIN = 4.0


class ShotLabels(NamedTuple):
    rows: Tensor  # of the target
    labels: Tensor  # NaN for an attribute that a shot is not rated for


class View(NamedTuple):
    """One statistic of one layer."""

    statistic: int
    layer: int
    scale: Scale  # of the clips to be rated
    share: float  # how far the target's shift is one of recording

    def read(self, features: Features) -> Tensor:
        return self.scale.apply(features.read(self.statistic, self.layer))


class LayerRidge(NamedTuple):
    view: View
    sums: Sums
    penalty: float


@dataclass(frozen=True)
class Ensemble:
    ridges: list[LayerRidge]
    weights: list[float]
    coefficients: list[Tensor]
    intercept: Tensor

    @classmethod
    def of(cls, learnt: Learnt, views: dict[Place, View]) -> Self:
        ridges = [
            LayerRidge(views[place], sums.at(views[place].share), learnt.penalty)
            for place, sums in learnt.sums.items()
        ]
        weights, slopes = list(learnt.weights.values()), [ridge.sums.solve(ridge.penalty) for ridge in ridges]
        centres = torch.stack([c @ own for c, own in zip(learnt.centres.values(), slopes, strict=True)])
        return cls(ridges, weights, slopes, learnt.mean - centres.new_tensor(weights) @ centres)

    def weight_of(self, layer: int) -> float:
        return sum(
            weight for each, weight in zip(self.ridges, self.weights, strict=True) if each.view.layer == layer
        )

    def predict(self, features: Features) -> Tensor:
        pairs = zip(self.ridges, self.coefficients, strict=True)
        return self.average([ridge.view.read(features) @ slopes for ridge, slopes in pairs]) + self.intercept

    def stretched(self, gain: Tensor, old_mean: Tensor, new_mean: Tensor) -> Self:
        intercept = new_mean + gain * (self.intercept - old_mean)
        return replace(self, coefficients=[gain * each for each in self.coefficients], intercept=intercept)

    def towards(self, other: Self, share: float) -> Self:
        pairs = zip(self.coefficients, other.coefficients, strict=True)
        coefficients = [ours.lerp(theirs, share) for ours, theirs in pairs]
        return replace(self, coefficients=coefficients, intercept=self.intercept.lerp(other.intercept, share))

    def average(self, values: list[Tensor]) -> Tensor:
        return torch.stack([weight * value for weight, value in zip(self.weights, values, strict=True)]).sum(
            0
        )


class Refit:
    """Fits an ensemble again with the target as one more domain, whose labels change from round to round."""

    def __init__(self, ensemble: Ensemble, target: Features, shots: ShotLabels) -> None:
        self.ensemble, self.target, self.shots = ensemble, target, shots
        weight = ensemble.intercept.new_full((len(target),), 1 / len(target))
        of_a_shot = (MATCHING_SHOTS * max(MATCHING_SHOTS, len(shots.rows))) ** -0.5
        self.weight = weight.index_fill(0, shots.rows, of_a_shot)[:, None]
        self.factors, self.leverages = [], []
        for ridge in ensemble.ridges:
            x = ridge.view.read(target)
            x = (x - self._mean(x)) * self.weight.sqrt()
            self.factors.append(cholesky(ridge.sums.xx + x.T @ x, ridge.penalty))
            whitened = torch.linalg.solve_triangular(self.factors[-1], x.T, upper=False)
            self.leverages.append(whitened.square().sum(0)[:, None])

    def __call__(self, labels: Tensor) -> tuple[Ensemble, Tensor]:
        """With each clip's leave-one-out scores, so that no pseudo-label confirms itself."""
        rows, given = self.shots
        labels = labels.index_put((rows,), torch.where(given.isnan(), labels[rows], given))
        mean, coefficients, centres, left_out = self._mean(labels), [], [], []
        for ridge, factor, leverage in zip(self.ensemble.ridges, self.factors, self.leverages, strict=True):
            x = ridge.view.read(self.target)
            centre = self._mean(x)
            x, y = x - centre, labels - mean
            coefficients.append(torch.cholesky_solve(ridge.sums.xy + x.T @ (self.weight * y), factor))
            centres.append(centre @ coefficients[-1])
            left_out.append(mean + (x @ coefficients[-1] - leverage * y) / (1 - leverage))
        ensemble = replace(
            self.ensemble, coefficients=coefficients, intercept=mean - self.ensemble.average(centres)
        )
        return ensemble, ensemble.average(left_out)

    def _mean(self, values: Tensor) -> Tensor:
        return self.weight[:, 0] @ values / self.weight.sum()


def adapt_ratings(ensemble: Ensemble, learnt: Learnt, task: Task, shots: ShotLabels) -> Ensemble:
    """Also undoes ridge's shrinkage, which CCC punishes."""
    spread = learnt.held_out["spread"]
    if not task.target:
        return ensemble.stretched(_gain(spread), learnt.mean, learnt.mean)
    share = sum(
        weight * ridge.view.share for weight, ridge in zip(ensemble.weights, ensemble.ridges, strict=True)
    )
    scores = ensemble.predict(task.target)
    seen = Scale.of_features(scores)
    gain = _gain(spread.lerp(seen.std, share**0.5 * Scale.trust(scores)))
    # What the recording does not explain is believed to be emotion.
    mean = _with_shots(learnt.mean + (1 - share) * gain * (seen.mean - learnt.mean), shots)
    if len(shots.rows):  # guessed ratings teach nothing, but they hold the other clips in place
        ensemble, _ = Refit(ensemble, task.target, shots)(
            mean + PSEUDO_LABEL_SIZE * gain * (scores - seen.mean)
        )
        scores = ensemble.predict(task.target)
    now = Scale.of_features(scores)
    return ensemble.stretched(gain * seen.std / now.std, now.mean, mean)


def _gain(spread: Tensor) -> Tensor:
    return (1 / spread).clamp(max=MAX_GAIN)


def _with_shots(mean: Tensor, shots: ShotLabels) -> Tensor:
    return (PRIOR_SHOTS * mean + shots.labels.nansum(0)) / (PRIOR_SHOTS + (~shots.labels.isnan()).sum(0))
