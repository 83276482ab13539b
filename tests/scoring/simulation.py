"""Simulated systems whose true CCC or UAR is known."""

from collections import Counter
from dataclasses import dataclass, replace

import numpy as np
from scipy.optimize import brentq
from scipy.special import ndtr, stdtrit

from benchmark.metrics import METRICS
from benchmark.runs.keys import Cell
from benchmark.scoring.best import gaps_to_best
from benchmark.scoring.estimate import (
    FROZEN,
    Estimate,
    Finetunings,
    across_corpora,
    average,
    estimate,
    random_subsets,
)
from benchmark.scoring.groups import gap, judge_gaps
from benchmark.scoring.markers import judge_column
from benchmark.scoring.significance import TESTS, interval
from benchmark.scoring.summary import Means, entries
from benchmark.scoring.testset import ScoredSet

CCC, UAR = METRICS["ccc"], METRICS["uar"]

# Standard deviations on the 0..1 scale. Errors have a part that all systems share, a part of each
# system's own, and a part of each seed's own.
LABEL_BY_SPEAKER, LABEL_BY_CLIP = 0.06, 0.15
ERROR_BY_SPEAKER = (0.04, 0.03, 0.015)
ERROR_BY_CLIP = (0.08, 0.06, 0.04)
SEED_OFFSET, SEED_SLOPE = 0.02, 0.03
SLOPE, BETTER_SLOPE = 0.55, 0.71  # of prediction on label: true CCC 0.59 and 0.69

# A clip's class is recognised where the system's skill at it, plus errors like those above, is over 0.
SKILL, BETTER_SKILL = 0.3, 0.62  # true UAR 0.60 and 0.71
EASE_OF_CLASS = np.array([0.6, -0.6, 0.2, -0.2])
MISS_BY_SPEAKER = (0.4, 0.25, 0.1)  # half of this variance is particular to the class
MISS_BY_CLIP = (0.7, 0.5, 0.3)
SEED_SKILL = 0.05
# It moves UAR by 0.056, as between four fine-tunings of whisper-tiny from EmoDB to RAVDESS.
FINETUNING_SKILL = 0.165

Drawn = tuple[np.ndarray, np.ndarray, np.ndarray]  # speakers, labels, and predictions by system and seed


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
    class_mix: tuple[float, ...] = ()  # each class's share of the clips, if classes are scored
    metric: str = "uar"  # of those
    last_class_speakers: int | None = None  # how many speakers have the last class, if not all
    remark: str = ""


def true_ccc(slope: float, scenario: Scenario) -> float:
    """Over all speakers in closed form, then averaged over very many seeds."""
    rng = np.random.default_rng(0)
    slopes = rng.normal(slope, SEED_SLOPE * scenario.seed_effect, 200_000)
    offsets = rng.normal(0, SEED_OFFSET * scenario.seed_effect, 200_000)
    variance = LABEL_BY_SPEAKER**2 + LABEL_BY_CLIP**2
    noise = np.square([*ERROR_BY_SPEAKER, *ERROR_BY_CLIP]).sum()
    return float(np.mean(2 * slopes * variance / (variance * (1 + slopes**2) + noise + offsets**2)))


def true_class_score(skill: float, scenario: Scenario) -> float:
    """In closed form: a clip that is missed goes to the next class."""
    spread = np.linalg.norm([*MISS_BY_SPEAKER, *MISS_BY_CLIP, SEED_SKILL * scenario.seed_effect])
    recalls, labelled = ndtr((skill + EASE_OF_CLASS) / spread), np.array(scenario.class_mix)
    hits = labelled * recalls
    f1 = 2 * hits / (labelled + hits + np.roll(labelled - hits, 1))
    return float({"uar": recalls.mean(), "macro_f1": f1.mean(), "accuracy": hits.sum()}[scenario.metric])


def _draw_speakers(scenario: Scenario, rng: np.random.Generator) -> np.ndarray:
    sizes = np.ceil(scenario.clips * rng.lognormal(0, scenario.size_spread, scenario.speakers)).astype(int)
    return np.repeat(np.arange(scenario.speakers), sizes)


def _classes(scenario: Scenario, skills: list[float] | np.ndarray, rng: np.random.Generator) -> Drawn:
    """A system has one skill, or one for each seed."""
    speakers, classes = _draw_speakers(scenario, rng), len(EASE_OF_CLASS)
    labels = rng.choice(classes, len(speakers), p=scenario.class_mix)
    labels[(labels == classes - 1) & (speakers >= (scenario.last_class_speakers or np.inf))] = 0
    margin = np.reshape(skills, (len(skills), -1, 1)) + EASE_OF_CLASS[labels]
    margin = margin + rng.normal(0, SEED_SKILL * scenario.seed_effect, (len(skills), scenario.seeds, 1))
    shapes = [(), (len(skills), 1), (len(skills), scenario.seeds)]
    for shape, by_speaker, by_clip in zip(shapes, MISS_BY_SPEAKER, MISS_BY_CLIP, strict=True):
        drawn = rng.normal(0, by_speaker / np.sqrt(2), (*shape, scenario.speakers, classes + 1))
        margin += drawn[..., speakers, labels] + drawn[..., speakers, -1]
        margin += rng.normal(0, by_clip, (*shape, len(speakers)))
    return speakers, labels * 1.0, np.where(margin > 0, labels, (labels + 1) % classes) * 1.0


def draw_classes(
    scenario: Scenario, skills: list[float] | np.ndarray, rng: np.random.Generator
) -> list[Estimate]:
    speakers, labels, predictions = _classes(scenario, skills, rng)
    subsets = random_subsets(len(labels))
    return [
        estimate(
            labels, system, speakers, subsets, metric=METRICS[scenario.metric], stochastic=scenario.stochastic
        )
        for system in predictions
    ]


def _ratings(scenario: Scenario, slopes: list[float], rng: np.random.Generator, fixed: int = 0) -> Drawn:
    speakers = _draw_speakers(scenario, rng)

    def effect(by_speaker: float, by_clip: float, *shape: int) -> np.ndarray:
        of_speaker = rng.normal(0, by_speaker, (*shape, scenario.speakers))[..., speakers]
        return of_speaker + rng.normal(0, by_clip, (*shape, len(speakers)))

    labels = effect(LABEL_BY_SPEAKER, LABEL_BY_CLIP)
    runs = (len(slopes), scenario.seeds, 1)
    seed_effect = np.where(np.arange(len(slopes)) < fixed, 0, scenario.seed_effect)[:, None, None]
    predictions = (
        rng.normal(np.reshape(slopes, (-1, 1, 1)), SEED_SLOPE * seed_effect, runs) * labels
        + rng.normal(0, SEED_OFFSET * seed_effect, runs)
        + effect(ERROR_BY_SPEAKER[0], ERROR_BY_CLIP[0])
        + effect(ERROR_BY_SPEAKER[1], ERROR_BY_CLIP[1], len(slopes), 1)
        + effect(ERROR_BY_SPEAKER[2], ERROR_BY_CLIP[2], len(slopes), scenario.seeds)
    )
    return speakers, labels, predictions


def draw_column(
    scenario: Scenario, slopes: list[float], rng: np.random.Generator, fixed: int = 0
) -> list[Estimate]:
    """The first `fixed` systems have one seed, which has no effect."""
    speakers, labels, predictions = _ratings(scenario, slopes, rng, fixed)
    subsets = random_subsets(len(speakers))
    told = np.where(speakers < scenario.unknown, -1, speakers)
    if scenario.one_clip_each:
        told = np.arange(len(speakers))
    return [estimate(labels, system[:1], told, subsets) for system in predictions[:fixed]] + [
        estimate(labels, system, told, subsets, stochastic=scenario.stochastic)
        for system in predictions[fixed:]
    ]


def subsets_interval(score: Estimate) -> tuple[float, float]:
    """The interval that the paper's test implies. Reports never show it."""
    count = len(score.by_subset)
    half = stdtrit(count - 1, 0.975) * score.by_subset.std(ddof=1) / np.sqrt(count)
    return score.value - half, score.value + half


def simulate(scenario: Scenario, columns: int) -> dict[tuple[str, str], float]:
    """Rates, keyed by test and measure. Coverage is NaN where no interval is given."""
    rng = np.random.default_rng(1)
    draw, truth, qualities = draw_column, true_ccc(SLOPE, scenario), [BETTER_SLOPE] + [SLOPE] * 4
    if scenario.class_mix:
        draw, truth, qualities = draw_classes, true_class_score(SKILL, scenario), [BETTER_SKILL] + [SKILL] * 4
    counts: Counter = Counter()
    for _ in range(columns):
        better, *equal = draw(scenario, qualities, rng)
        for test, bounds in zip(TESTS, (interval, subsets_interval), strict=True):
            counts[test, "false marker, 2 systems"] += any(judge_column(equal[:2], test)[0])
            counts[test, "false marker, 4 systems"] += any(judge_column(equal, test)[0])
            covered = [np.nan if np.isnan(low) else low <= truth <= high for low, high in map(bounds, equal)]
            counts[test, "coverage"] += np.mean(covered)
            counts[test, "power"] += bool(judge_column([better, equal[0]], test)[0][0])
    return {key: count / columns for key, count in counts.items()}


def simulate_against_fixed(scenario: Scenario, columns: int) -> tuple[float, float]:
    """How often a system is told from an equally good fixed one, and how often a better one is marked."""
    rng, false, found = np.random.default_rng(1), 0, 0
    truth, unseeded = true_ccc(SLOPE, scenario), replace(scenario, seed_effect=0)
    slope = brentq(lambda slope: true_ccc(slope, unseeded) - truth, 0, 1)
    for _ in range(columns):
        fixed, equal, better = draw_column(scenario, [slope, SLOPE, BETTER_SLOPE], rng, fixed=1)
        false += any(judge_column([equal, fixed], "speakers")[0])
        found += bool(judge_column([better, fixed], "speakers")[0][0])
    return false / columns, found / columns


def simulate_ranking(speakers: list[int], copies: int, rankings: int) -> tuple[float, float]:
    """How often two equal systems are told apart, and how often an interval holds the true mean UAR.

    Each corpus is tested from three sources, and stands in the matrix `copies` times.
    """
    rng, told_apart, covered = np.random.default_rng(1), 0, 0
    scenarios = [Scenario(count, class_mix=(0.25,) * 4) for count in speakers]
    names = [[f"{corpus}-{n}" for n in range(count)] for corpus, count in enumerate(speakers)] * copies
    for _ in range(rankings):
        drawn = [draw_classes(scenario, [SKILL] * 6, rng) for scenario in scenarios] * copies
        a, b = (across_corpora([average(own[side::2]) for own in drawn], names) for side in (0, 1))
        low, high = interval(a)
        told_apart += any(judge_column([a, b], "speakers")[0])
        covered += low <= true_class_score(SKILL, scenarios[0]) <= high
    return told_apart / rankings, covered / rankings


def _claims(estimates: dict[Cell, Estimate], speakers: int) -> dict[str, float]:
    """Whether the ranking and the first system as the baseline show a difference, on the corpora a and b."""
    numbers = np.arange(speakers)
    sets = {corpus: ScoredSet({}, numbers, [f"{corpus}{n}" for n in numbers], {}) for corpus in "ab"}
    means, entered = Means(estimates, sets, "speakers"), entries(list(estimates), ())
    first, *rest = entered
    ruled_out = [row["outcome"] == "worse" for row in means.against_best(entered)]
    against_first = means.compare("", ((system, first) for system in rest), entered)
    return {
        "a given one is ruled out": np.mean(ruled_out),
        "any is ruled out": any(ruled_out),
        "a winner is named": sum(ruled_out) == len(rest),
        "any is told from the baseline": any(row["p_adjusted"] < 0.05 for row in against_first),
    }


def simulate_choice(scenario: Scenario, systems: int, studies: int) -> dict[str, float]:
    """How often a study of equally good systems claims a difference, on two corpora."""
    rng, counts = np.random.default_rng(1), Counter[str]()
    draw, quality = (draw_classes, SKILL) if scenario.class_mix else (draw_column, SLOPE)
    for _ in range(studies):
        estimates = {
            Cell(str(system), "L", "source", corpus, "label", "ccc"): score
            for corpus in "ab"
            for system, score in enumerate(draw(scenario, [quality] * systems, rng))
        }
        counts.update(_claims(estimates, scenario.speakers))
    return {name: count / studies for name, count in counts.items()}


def simulate_best(scenario: Scenario, best: int, worse: int, studies: int) -> dict[str, float]:
    """Rates among some equally good systems, and some that lie 0.1 behind them, on one corpus."""
    rng, counts = np.random.default_rng(1), Counter[str]()
    draw, truth, (high, low) = draw_column, true_ccc, (BETTER_SLOPE, SLOPE)
    if scenario.class_mix:
        draw, truth, (high, low) = draw_classes, true_class_score, (BETTER_SKILL, SKILL)
    true_gaps = [0] * best + [truth(high, scenario) - truth(low, scenario)] * worse
    for _ in range(studies):
        scores = draw(scenario, [high] * best + [low] * worse, rng)
        gaps = gaps_to_best(scores, "speakers")
        counts["best is ruled out"] += np.mean([gap.outcome == "worse" for gap in gaps[:best]])
        covered = [gap.low <= true <= gap.high for gap, true in zip(gaps, true_gaps, strict=True)]
        counts["coverage"] += np.mean(covered)
        if worse:
            counts["power"] += np.mean([gap.outcome == "worse" for gap in gaps[best:]])
            pairs = judge_column(scores, "speakers")[1]
            found = [pairs[0, j]["outcome"] == "better" for j in range(best, best + worse)]
            counts["power of all pairs"] += np.mean(found)
    return {name: count / studies for name, count in counts.items()}


def simulate_finetuning(
    scenario: Scenario, models: str, studies: int, *, once: bool = False, told: bool = True
) -> dict[str, float]:
    """False claims among equally good systems whose fine-tunings vary, and the last one's coverage and power.

    `models` has a letter for each system's fine-tuning, or a dash if it is frozen. A fine-tuning is as lucky
    on both corpora. Unless `told`, the test takes every system to be frozen.
    """
    rng, counts, truth = np.random.default_rng(1), Counter[str](), true_class_score(SKILL, scenario)
    models += models[-1]  # once more, but better
    skills = np.array([SKILL] * (len(models) - 1) + [BETTER_SKILL])[:, None]
    known = [Finetunings(frozenset(each), once) if told and each != "-" else FROZEN for each in models]
    for _ in range(studies):
        luck = {each: rng.normal(0, FINETUNING_SKILL, scenario.seeds) for each in sorted(set(models))}
        luck["-"] = np.zeros(scenario.seeds)
        tuned = skills + np.array([luck[each][:1] if once else luck[each] for each in models])
        estimates = {}
        for corpus in "ab":
            drawn = draw_classes(scenario, tuned, rng)
            *equal, better = (replace(s, finetunings=own) for s, own in zip(drawn, known, strict=True))
            estimates |= {Cell(str(n), "L", "source", corpus, "label", "ccc"): s for n, s in enumerate(equal)}
        low, high = interval(equal[-1])
        counts["false marker"] += any(judge_column(equal, "speakers")[0])
        counts.update(_claims(estimates, scenario.speakers))
        counts["coverage"] += np.nan if np.isnan(low) else low <= truth <= high
        counts["power"] += bool(judge_column([better, equal[0]], "speakers")[0][0])
    del counts["any is ruled out"]
    return {name: count / studies for name, count in counts.items()}


def simulate_gap(scenario: Scenario, in_first: int | None, studies: int) -> tuple[float, float]:
    """How often two equally served groups are told apart, and how often a gap of 0.1 is found.

    The first group is the clips of `in_first` speakers, or else half of every speaker's.
    """
    rng, found = np.random.default_rng(1), np.zeros(2)
    names = [*map(str, range(scenario.speakers)), ""]
    for _ in range(studies):
        if scenario.class_mix:
            metric, (speakers, labels, (usual, better)) = UAR, _classes(scenario, [SKILL, BETTER_SKILL], rng)
        else:
            metric, (speakers, labels, (usual, better)) = CCC, _ratings(scenario, [SLOPE, BETTER_SLOPE], rng)
        first = np.arange(len(labels)) % 2 == 0 if in_first is None else speakers < in_first
        rest, *firsts = (
            estimate(np.where(clips, labels, np.nan), own, speakers, 0 * speakers, metric=metric)
            for clips, own in ((~first, usual), (first, usual), (first, better))
        )
        found += [judge_gaps([gap(each, rest, names)])[0]["p"] < 0.05 for each in firsts]
    return found[0] / studies, found[1] / studies
