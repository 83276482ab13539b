"""A score, with what it takes to say how far it would move with other speakers, seeds or clips."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from benchmark.metrics import METRICS, Metric

SMALL_CORPUS = 2000  # clips; between the paper's largest set with 5 subsets and its smallest with 20
MOST_UNATTRIBUTED = 0.02  # the share of clips that may lack a speaker and still be tested


def subset_count(clips: int) -> int:
    return 5 if clips < SMALL_CORPUS else 20


def random_subsets(clips: int) -> np.ndarray:
    """The subset of each clip, for clips in the order of their ids."""
    # NumPy promises never to change RandomState's stream, so published markers can be had again.
    return np.random.RandomState(0).permutation(clips) % subset_count(clips)


class Finetunings(NamedTuple):
    """Those behind a score."""

    models: frozenset[str] = frozenset()
    once: bool = False  # one of them serves all the seeds, which then don't show how fine-tunings vary

    @property
    def by_seed(self) -> bool:
        return bool(self.models) and not self.once


def all_of(finetunings: Sequence[Finetunings]) -> Finetunings:
    models = frozenset(model for each in finetunings for model in each.models)
    return Finetunings(models, any(each.once for each in finetunings))


FROZEN = Finetunings()


@dataclass(frozen=True)
class Estimate:
    value: float
    left_out: np.ndarray  # the score without each speaker in turn
    sizes: np.ndarray  # labelled clips of each speaker, as the metric weighs them
    seed_errors: np.ndarray  # deviations of the seeds, scaled so that their squares add up to a variance
    by_subset: np.ndarray
    lacks_speakers: bool = False  # too many clips have no known speaker
    lacks_seeds: bool = False  # the seed matters, and only one was run
    finetunings: Finetunings = FROZEN
    lowest: float = -1
    # What one clip is worth, to a score that counts clips. Speakers can tie exactly on such a score, and its
    # standard error is then taken to be this, not 0.
    step: float = 0.0
    most_freedom: float = np.inf  # a limit on the speakers' degrees of freedom

    @property
    def clips(self) -> int:
        return round(self.sizes.sum())

    @property
    def testable(self) -> bool:
        """Whether the spread over speakers and seeds can be measured."""
        return not (self.lacks_speakers or self.lacks_seeds)


def estimate(
    labels: np.ndarray,
    predictions: np.ndarray,
    speakers: np.ndarray,
    subsets: np.ndarray,
    *,
    metric: Metric = METRICS["ccc"],
    stochastic: bool = False,
    finetunings: Finetunings = FROZEN,
) -> Estimate:
    """The mean score over seeds. `predictions` is (seeds, clips); speakers and subsets are numbered from 0.

    An unknown speaker is -1. Those clips may all be one person's, so they are left out together.
    """
    unattributed, rated = speakers < 0, ~np.isnan(labels)
    groups = np.where(unattributed, speakers.max(initial=-1) + 1, speakers)
    sums = metric.sums(labels, predictions, groups, groups.max(initial=0) + 1)
    return replace(
        from_sums(sums, metric),
        by_subset=metric.score(metric.sums(labels, predictions, subsets, subset_count(len(labels)))).mean(0),
        lacks_speakers=bool((unattributed & rated).sum() > MOST_UNATTRIBUTED * rated.sum()),
        lacks_seeds=stochastic and len(predictions) == 1,
        finetunings=finetunings,
    )


def from_sums(sums: np.ndarray, metric: Metric) -> Estimate:
    """From each speaker's sums alone, which say nothing of subsets of clips."""
    total = sums.sum(axis=-1, keepdims=True)
    by_seed = metric.score(total)[:, 0]
    seeds = len(by_seed)
    return Estimate(
        value=float(by_seed.mean()),
        left_out=metric.score(total - sums).mean(axis=0),
        sizes=metric.sizes(sums),
        seed_errors=(by_seed - by_seed.mean()) / np.sqrt(max(seeds * (seeds - 1), 1)),
        by_subset=np.full(subset_count(0), np.nan),
        lowest=metric.lowest,
        step=1 / max(total[0, :, 0].sum(), 1) if metric.of_classes else 0.0,
    )


def average(estimates: Sequence[Estimate], weights: Sequence[float] | None = None) -> Estimate:
    """The mean of several scores on one test set. They move together, by speaker and by seed."""
    weights = weights or [1] * len(estimates)
    seed_errors = np.zeros(max(len(each.seed_errors) for each in estimates))
    for each, weight in zip(estimates, weights, strict=True):
        seed_errors[: len(each.seed_errors)] += each.seed_errors * weight / sum(weights)
    return Estimate(
        value=float(np.average([each.value for each in estimates], 0, weights)),
        left_out=np.average([each.left_out for each in estimates], 0, weights),
        sizes=np.average([each.sizes for each in estimates], 0, weights),
        seed_errors=seed_errors,
        by_subset=np.average([each.by_subset for each in estimates], 0, weights),
        lacks_speakers=any(each.lacks_speakers for each in estimates),
        lacks_seeds=any(each.lacks_seeds for each in estimates),
        finetunings=all_of([each.finetunings for each in estimates]),
        lowest=min(each.lowest for each in estimates),
        step=max(each.step * weight for each, weight in zip(estimates, weights, strict=True)) / sum(weights),
    )


def across_corpora(
    estimates: Sequence[Estimate], speakers: Sequence[Sequence[str]], weights: Sequence[float] | None = None
) -> Estimate:
    """The mean of one score on each of several corpora, given the names of each one's speakers.

    Speakers of one name may be one person, as in a corpus and its noisy copy, so they are left out together.
    That is still valid if they are not.
    """
    if len(estimates) == 1:
        return estimates[0]
    heard_names = {
        names[speaker]
        for each, names in zip(estimates, speakers, strict=True)
        for speaker in np.flatnonzero(each.sizes).tolist()
    }
    everyone = {name: place for place, name in enumerate(sorted(heard_names))}
    placed, variances, freedoms = [], [], []
    for each, names in zip(estimates, speakers, strict=True):
        heard = np.flatnonzero(each.sizes)
        places, count = [everyone[names[speaker]] for speaker in heard.tolist()], len(heard)
        # Scaled so that the jackknife over everyone gives the variance that it gives over these alone.
        scale = np.sqrt((count - 1) / count * len(everyone) / (len(everyone) - 1)) if count > 1 else np.nan
        left_out, sizes = np.full(len(everyone), each.value), np.zeros(len(everyone))
        left_out[places] += scale * (each.left_out[heard] - each.left_out[heard].mean())
        sizes[places] = each.sizes[heard] / each.sizes.sum()
        by_subset = each.by_subset.reshape(-1, subset_count(0)).mean(axis=0)
        placed.append(replace(each, left_out=left_out, sizes=sizes, by_subset=by_subset))
        variances.append(sizes @ sizes)
        freedoms.append(max(1 / variances[-1] - 1, 1))
    # Satterthwaite's rule, were all speakers equally variable: a corpus of two adds much, and tells little.
    weighted = np.multiply(variances, np.square(weights or 1))
    freedom = weighted.sum() ** 2 / np.sum(np.square(weighted) / freedoms)
    return replace(average(placed, weights), most_freedom=float(freedom))
