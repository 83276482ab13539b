"""Simulated systems whose true CCC is known."""

from collections import Counter
from dataclasses import dataclass

import numpy as np
from scipy.special import stdtrit

from benchmark.scoring.estimate import Estimate, estimate, random_subsets
from benchmark.scoring.markers import judge_column
from benchmark.scoring.significance import TESTS, interval

# Standard deviations on the 0..1 scale. Errors have a part that all systems share, a part of each
# system's own, and a part of each seed's own.
LABEL_BY_SPEAKER, LABEL_BY_CLIP = 0.06, 0.15
ERROR_BY_SPEAKER = (0.04, 0.03, 0.015)
ERROR_BY_CLIP = (0.08, 0.06, 0.04)
SEED_OFFSET, SEED_SLOPE = 0.02, 0.03
SLOPE, BETTER_SLOPE = 0.55, 0.71  # of prediction on label: true CCC 0.59 and 0.69


@dataclass(frozen=True)
class Scenario:
    speakers: int
    seeds: int = 3
    clips: int = 40  # a speaker
    size_spread: float = 0.0  # of the log of a speaker's clip count
    seed_effect: float = 1.0  # multiplies SEED_OFFSET and SEED_SLOPE
    unknown: int = 0  # speakers whose clips have no name
    stochastic: bool = True  # whether the test is told that the seed matters
    one_clip_each: bool = False  # the test is told that every clip has a speaker of its own
    remark: str = ""


def true_ccc(slope: float, scenario: Scenario) -> float:
    """Over all speakers in closed form, then averaged over very many seeds."""
    rng = np.random.default_rng(0)
    slopes = rng.normal(slope, SEED_SLOPE * scenario.seed_effect, 200_000)
    offsets = rng.normal(0, SEED_OFFSET * scenario.seed_effect, 200_000)
    variance = LABEL_BY_SPEAKER**2 + LABEL_BY_CLIP**2
    noise = np.square([*ERROR_BY_SPEAKER, *ERROR_BY_CLIP]).sum()
    return float(np.mean(2 * slopes * variance / (variance * (1 + slopes**2) + noise + offsets**2)))


def draw_column(scenario: Scenario, slopes: list[float], rng: np.random.Generator) -> list[Estimate]:
    sizes = np.ceil(scenario.clips * rng.lognormal(0, scenario.size_spread, scenario.speakers)).astype(int)
    speakers = np.repeat(np.arange(scenario.speakers), sizes)

    def effect(by_speaker: float, by_clip: float, *shape: int) -> np.ndarray:
        of_speaker = rng.normal(0, by_speaker, (*shape, scenario.speakers))[..., speakers]
        return of_speaker + rng.normal(0, by_clip, (*shape, len(speakers)))

    labels = effect(LABEL_BY_SPEAKER, LABEL_BY_CLIP)
    runs = (len(slopes), scenario.seeds, 1)
    predictions = (
        rng.normal(np.reshape(slopes, (-1, 1, 1)), SEED_SLOPE * scenario.seed_effect, runs) * labels
        + rng.normal(0, SEED_OFFSET * scenario.seed_effect, runs)
        + effect(ERROR_BY_SPEAKER[0], ERROR_BY_CLIP[0])
        + effect(ERROR_BY_SPEAKER[1], ERROR_BY_CLIP[1], len(slopes), 1)
        + effect(ERROR_BY_SPEAKER[2], ERROR_BY_CLIP[2], len(slopes), scenario.seeds)
    )
    subsets = random_subsets(len(speakers))
    told = np.where(speakers < scenario.unknown, -1, speakers)
    if scenario.one_clip_each:
        told = np.arange(len(speakers))
    return [estimate(labels, system, told, subsets, stochastic=scenario.stochastic) for system in predictions]


def subsets_interval(score: Estimate) -> tuple[float, float]:
    """The interval that the paper's test implies. Reports never show it."""
    count = len(score.by_subset)
    half = stdtrit(count - 1, 0.975) * score.by_subset.std(ddof=1) / np.sqrt(count)
    return score.value - half, score.value + half


def simulate(scenario: Scenario, columns: int) -> dict[tuple[str, str], float]:
    """Rates, keyed by test and measure. Coverage is NaN where no interval is given."""
    rng = np.random.default_rng(1)
    truth = true_ccc(SLOPE, scenario)
    counts: Counter = Counter()
    for _ in range(columns):
        better, *equal = draw_column(scenario, [BETTER_SLOPE] + [SLOPE] * 4, rng)
        for test, bounds in zip(TESTS, (interval, subsets_interval), strict=True):
            counts[test, "false marker, 2 systems"] += any(judge_column(equal[:2], test)[0])
            counts[test, "false marker, 4 systems"] += any(judge_column(equal, test)[0])
            covered = [np.nan if np.isnan(low) else low <= truth <= high for low, high in map(bounds, equal)]
            counts[test, "coverage"] += np.mean(covered)
            counts[test, "power"] += bool(judge_column([better, equal[0]], test)[0][0])
    return {key: count / columns for key, count in counts.items()}
