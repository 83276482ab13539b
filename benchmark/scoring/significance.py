"""The two paired tests, Holm's correction and the 95% interval. docs/statistics.md derives them."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np
from scipy.special import stdtr, stdtrit

from benchmark.scoring.estimate import Estimate

ALPHA = 0.05
_NEGLIGIBLE = 1e-10  # a difference in scores that is rounding error

Component = tuple[float, float]  # a variance, and its degrees of freedom


def _speaker_variance(left_out: np.ndarray, score: Estimate) -> Component:
    sizes = score.sizes
    left_out = left_out[sizes > 0]
    if len(left_out) < 2:
        return np.nan, np.nan
    # Kish's effective count: a few large speakers tell less than as many equal ones.
    effective = sizes.sum() ** 2 / (sizes**2).sum()
    variance = np.maximum((len(left_out) - 1) * left_out.var(), score.step**2)
    return variance, max(min(effective - 1, score.most_freedom), 1)


def _seed_variance(errors: np.ndarray) -> Component:
    return float(errors @ errors), max(len(errors) - 1, 1)


def _combine(*components: Component) -> Component:
    """Satterthwaite's rule for a sum of independent variances."""
    total = sum(variance for variance, _ in components)
    if total == 0:
        return 0.0, 1.0
    return total, 1 / sum((variance / total) ** 2 / freedom for variance, freedom in components)


def _over_speakers_and_seeds(left_out: np.ndarray, score: Estimate, *seed_errors: np.ndarray) -> Component:
    variance, freedom = _combine(_speaker_variance(left_out, score), *map(_seed_variance, seed_errors))
    # Two speakers often agree by chance, and Satterthwaite's rule would then trust the seeds alone.
    return variance, freedom if np.count_nonzero(score.sizes) > 2 else 1.0


class Difference(NamedTuple):
    """Between two scores, with the independent parts of its variance. They are NaN if it can't be tested.

    One part gives Student's test. Two give Banerjee's, which adds the squares of their margins of error.
    """

    value: float
    parts: list[Component]

    def margin(self, alpha: float) -> float:
        """Half the width of its two-sided interval."""
        squares = [stdtrit(freedom, alpha / 2) ** 2 * variance for variance, freedom in self.parts]
        return float(np.maximum(np.sqrt(sum(squares)), _NEGLIGIBLE))

    @property
    def p(self) -> float:
        """The alpha at which its margin reaches 0."""
        variance, freedom = self.parts[-1]
        if np.isnan(self.value + np.sum(self.parts)):
            return np.nan
        if abs(self.value) < _NEGLIGIBLE:
            return 1.0
        t = abs(self.value) / max(np.sqrt(variance), _NEGLIGIBLE)
        if len(self.parts) > 1:
            from scipy.optimize import brentq  # slow to import, and seldom needed

            first_variance, first_freedom = self.parts[0]

            def excess(t: float) -> float:
                first_t = stdtrit(first_freedom, stdtr(freedom, -t))
                return first_t**2 * first_variance + t**2 * variance - self.value**2

            t = brentq(excess, 0, 2 * t)
        return float(2 * stdtr(freedom, -t))


def speakers_test(a: Estimate, b: Estimate) -> Difference:
    """a - b. Speakers are paired, and so are seeds that share their fine-tunings."""
    difference, shared = a.value - b.value, a.finetunings == b.finetunings
    if not (a.testable and b.testable) or ((a.finetunings.once or b.finetunings.once) and not shared):
        return Difference(difference, [(np.nan, np.nan)])
    left_out, seed_errors = a.left_out - b.left_out, [a.seed_errors, b.seed_errors]
    tuned_by_seed = a.finetunings.by_seed or b.finetunings.by_seed
    if tuned_by_seed and shared and len(a.seed_errors) == len(b.seed_errors):
        seed_errors = [a.seed_errors - b.seed_errors]
    varying = [errors for errors in seed_errors if np.abs(errors).max() > _NEGLIGIBLE]
    if varying and (tuned_by_seed or [len(errors) for errors in varying] == [2]):
        # Two seeds, or a few fine-tunings, often agree by chance, and Satterthwaite's rule would then trust
        # the speakers alone.
        seeds = _combine(*map(_seed_variance, varying))
        return Difference(difference, [_speaker_variance(left_out, a), seeds])
    return Difference(difference, [_over_speakers_and_seeds(left_out, a, *seed_errors)])


def subsets_test(a: Estimate, b: Estimate) -> Difference:
    """The paper's two-tailed paired t-test over random subsets."""
    gaps = a.by_subset - b.by_subset
    return Difference(gaps.mean(), [(gaps.var(ddof=1) / len(gaps), len(gaps) - 1)])


TESTS: dict[str, Callable[[Estimate, Estimate], Difference]] = {
    "speakers": speakers_test,
    "subsets": subsets_test,
}


def holm(p_values: Sequence[float] | np.ndarray) -> np.ndarray:
    """Adjusted p-values. A test that could not be made stays NaN and is not counted."""
    p = np.asarray(p_values, float)
    order = np.argsort(p)[: np.count_nonzero(~np.isnan(p))]
    adjusted = np.full(len(p), np.nan)
    adjusted[order] = np.minimum(np.maximum.accumulate(p[order] * np.arange(len(order), 0, -1)), 1)
    return adjusted


def compare(pairs: Sequence[tuple[Estimate, Estimate]], test: str, *, corrected: bool) -> list[dict]:
    """One family of tests. `outcome` says how the first of each pair stands to the second."""
    tested = [TESTS[test](a, b) for a, b in pairs]
    raw = [each.p for each in tested]
    rows = []
    for (a, b), own, p, adjusted in zip(pairs, tested, raw, holm(raw) if corrected else raw, strict=True):
        difference = a.value - b.value
        outcome = "untested" if np.isnan(p) else "not significant"
        # Subsets can favour the system that is behind on the whole set; then neither is called better.
        if adjusted < ALPHA and own.value * difference > 0:
            outcome = "better" if difference > 0 else "worse"
        rows.append({"difference": difference, "p": p, "p_adjusted": adjusted, "outcome": outcome})
    return rows


def interval(score: Estimate) -> tuple[float, float]:
    """95%, over speakers and seeds. One fine-tuning can't show how far another would lie."""
    return (np.nan, np.nan) if score.finetunings.once else interval_as_tuned(score)


def interval_as_tuned(score: Estimate) -> tuple[float, float]:
    """It takes a fine-tuning that serves all the seeds as given."""
    if not score.testable:
        return np.nan, np.nan
    if score.step:  # it is often exactly 1 without some speaker, where Fisher's z is infinite
        half = _half_width(score.left_out, score, score.seed_errors)
        low, high = np.clip([score.value - half, score.value + half], score.lowest, 1)
        return float(low), float(high)
    limit = 1 - _NEGLIGIBLE
    value = np.clip(score.value, -limit, limit)
    left_out = np.arctanh(np.clip(score.left_out, -limit, limit))
    half = _half_width(left_out, score, score.seed_errors / (1 - value**2))
    return float(np.tanh(np.arctanh(value) - half)), float(np.tanh(np.arctanh(value) + half))


def _half_width(left_out: np.ndarray, score: Estimate, seed_errors: np.ndarray) -> float:
    if score.finetunings.by_seed:  # Banerjee's, as in the test
        parts = [_speaker_variance(left_out, score), _seed_variance(seed_errors)]
    else:
        parts = [_over_speakers_and_seeds(left_out, score, seed_errors)]
    return Difference(score.value, parts).margin(ALPHA)
