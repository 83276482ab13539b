"""What a clip's votes come to, and how far the raters agree, which bounds what a model can score."""

from collections import Counter
from collections.abc import Sequence
from statistics import fmean

import numpy as np

from benchmark.contracts import EMOTION
from benchmark.support.grouping import grouped
from benchmark.support.wording import counted


def _leaders(votes: Counter[str]) -> list[str]:
    most = max(votes.values(), default=0)
    return [name for name, count in votes.items() if count == most]


def majority(votes: Counter[str]) -> str:
    """The class with the most votes. Empty for a tie."""
    return first[0] if len(first := _leaders(votes)) == 1 else ""


def shares(votes: Counter[str], classes: Sequence[str]) -> tuple[float, ...]:
    """Of the votes for `classes`. Empty if another class leads too, so the largest is the majority's."""
    if not votes or not set(_leaders(votes)) <= set(classes):
        return ()
    total = sum(votes[name] for name in classes)
    return tuple(votes[name] / total for name in classes)


def rating_agreement(attribute: str, ratings: np.ndarray) -> list[str]:
    """A note, if there is agreement to speak of. `ratings` has a row for each clip, with NaN for its gaps."""
    counts = np.isfinite(ratings).sum(axis=1)
    shared = ratings[counts > 1]
    if len(shared) < 2 or np.nanmin(shared) == np.nanmax(shared):
        return []
    return [
        f"{_opening(attribute, interval_alpha(shared), counts[counts > 1].tolist())} "
        f"The ceiling for a model's CCC is about {ccc_ceiling(ratings[counts > 0]):.2f}."
    ]


def class_agreement(votes: list[Counter[str]]) -> list[str]:
    shared = [clip for clip in votes if clip.total() > 1]
    if any(count % 1 for clip in shared for count in clip.values()):  # shares, of an unknown number of raters
        return []
    decided = [clip for clip in shared if majority(clip)]
    if not decided or len(set().union(*shared)) < 2:
        return []
    return [
        f"{_opening(EMOTION, nominal_alpha(shared), [clip.total() for clip in shared])} "
        f"As a ceiling for a model, one rater's UAR against the majority is {rater_uar(decided):.2f}."
    ]


def interval_alpha(ratings: np.ndarray) -> float:
    """Krippendorff's alpha, of clips with two ratings or more."""
    counts = np.isfinite(ratings).sum(axis=1)
    within = np.average(np.nanvar(ratings, axis=1, ddof=1), weights=counts)
    return float(1 - within / np.nanvar(ratings, ddof=1))


def nominal_alpha(votes: list[Counter[str]]) -> float:
    """Krippendorff's alpha, of clips with two votes or more."""

    def disagreement(clip: Counter[str]) -> float:
        return (clip.total() ** 2 - sum(count**2 for count in clip.values())) / (clip.total() - 1)

    pooled: Counter[str] = Counter()
    for clip in votes:
        pooled.update(clip)
    return 1 - sum(map(disagreement, votes)) / disagreement(pooled)


def ccc_ceiling(ratings: np.ndarray) -> float:
    """The root of the mean rating's reliability: how it would correlate with the mean of endless raters.

    With no gaps that reliability is Cronbach's alpha, in which a rater's steady bias is no noise.
    """
    counts = np.isfinite(ratings).sum(axis=1)
    if not np.isnan(ratings).any():
        ratings = ratings - ratings.mean(axis=0)
    means = np.nanmean(ratings, axis=1)
    one_raters_noise = np.nansum((ratings - means[:, None]) ** 2) / (counts - 1).sum()
    noise, variance = one_raters_noise * np.mean(1 / counts), means.var()
    return float(np.sqrt(1 - noise / variance)) if variance > noise else 0.0


def rater_uar(votes: list[Counter[str]]) -> float:
    """Of clips that have a majority."""
    by_class = grouped(votes, majority)
    return fmean(fmean(clip[name] / clip.total() for clip in clips) for name, clips in by_class.items())


def _opening(label: str, alpha: float, counts: list[int]) -> str:
    return (
        f"Raters' agreement on {label}: Krippendorff's alpha is {alpha:.2f}, over "
        f"{counted(len(counts), 'clip')} with {round(fmean(counts), 1):g} raters on average."
    )
