"""A score, with what it takes to say how far it would move with other speakers, seeds or clips."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from benchmark.scoring.moments import ccc_from_sums, group_sums

SMALL_CORPUS = 2000  # clips; between the paper's largest set with 5 subsets and its smallest with 20
MOST_UNATTRIBUTED = 0.02  # the share of clips that may lack a speaker and still be tested


def subset_count(clips: int) -> int:
    return 5 if clips < SMALL_CORPUS else 20


def random_subsets(clips: int) -> np.ndarray:
    """The subset of each clip, for clips in the order of their ids."""
    # NumPy promises never to change RandomState's stream, so published markers can be had again.
    return np.random.RandomState(0).permutation(clips) % subset_count(clips)


@dataclass(frozen=True)
class Estimate:
    value: float
    left_out: np.ndarray  # the score without each speaker in turn
    sizes: np.ndarray  # labelled clips of each speaker
    seed_errors: np.ndarray  # deviations of the seeds, scaled so that their squares add up to a variance
    by_subset: np.ndarray
    lacks_speakers: bool = False  # too many clips have no known speaker
    lacks_seeds: bool = False  # the seed matters, and only one was run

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
    stochastic: bool = False,
) -> Estimate:
    """Mean CCC over seeds. `predictions` is (seeds, clips); speakers and subsets are numbered from 0.

    An unknown speaker is -1. Those clips may all be one person's, so they are left out together.
    """
    unattributed, rated = speakers < 0, ~np.isnan(labels)
    groups = np.where(unattributed, speakers.max(initial=-1) + 1, speakers)
    sums = group_sums(labels, predictions, groups, groups.max(initial=0) + 1)
    total = sums.sum(axis=2, keepdims=True)
    by_seed = ccc_from_sums(total)[:, 0]
    seeds = len(by_seed)
    return Estimate(
        value=float(by_seed.mean()),
        left_out=ccc_from_sums(total - sums).mean(axis=0),
        sizes=sums[0, 0],
        seed_errors=(by_seed - by_seed.mean()) / np.sqrt(max(seeds * (seeds - 1), 1)),
        by_subset=ccc_from_sums(group_sums(labels, predictions, subsets, subset_count(len(labels)))).mean(0),
        lacks_speakers=bool((unattributed & rated).sum() > MOST_UNATTRIBUTED * rated.sum()),
        lacks_seeds=stochastic and seeds == 1,
    )


def average(estimates: Sequence[Estimate]) -> Estimate:
    """The mean of several scores on one test set. They move together, by speaker and by seed."""
    seed_errors = np.zeros(max(len(each.seed_errors) for each in estimates))
    for each in estimates:
        seed_errors[: len(each.seed_errors)] += each.seed_errors / len(estimates)
    return Estimate(
        value=float(np.mean([each.value for each in estimates])),
        left_out=np.mean([each.left_out for each in estimates], axis=0),
        sizes=np.mean([each.sizes for each in estimates], axis=0),
        seed_errors=seed_errors,
        by_subset=np.mean([each.by_subset for each in estimates], axis=0),
        lacks_speakers=any(each.lacks_speakers for each in estimates),
        lacks_seeds=any(each.lacks_seeds for each in estimates),
    )
