"""Signs that predictions or labels are not on the scale that they are taken to be on."""

from collections.abc import Sequence

import numpy as np

from benchmark.contracts import EMOTION
from benchmark.metrics import ccc, moment_sums
from benchmark.scoring.diagnostics import ccc_losses
from benchmark.scoring.testset import ByLabel, ScoredSet

# An unbounded regressor overshoots the scale now and then, but not this far for this share of clips.
_OVERSHOOT, _MOST_BEYOND = 0.1, 0.25

_GOOD_CORRELATION = 0.3  # Pearson's r
# An honest system shrinks towards the mean, and on a new corpus it drifts, but seldom this far on 0..1.
_FARTHEST_DRIFT, _WIDEST_SPREAD = 0.3, 1.5
_ROUNDING = 1e-3

# Means of several raters avoid the ends: WHiSER's valence spans .17 to .87. Ratings of 1..5 that are
# declared as 1..7 leave a third unused.
_UNUSED_BY_ALL, _UNUSED_BY_ONE, _NARROWEST = 0.3, 0.45, 0.25
_FEWEST_RATINGS = 150  # of all attributes together; a few clips miss the ends by chance
_FEWEST_OF_ONE = 50


def _overshoots(values: np.ndarray, low: float = 0, high: float = 1) -> np.ndarray:
    margin = _OVERSHOOT * (high - low)
    return (values < low - margin) | (values > high + margin)


def _lie_beyond(values: np.ndarray, low: float, high: float) -> bool:
    return bool(_overshoots(values, low, high).mean() > _MOST_BEYOND)


def _on_other_scales(labels: np.ndarray, predictions: np.ndarray) -> bool:
    if not _lie_beyond(labels, 0, 1):
        return _lie_beyond(predictions, min(labels.min(), 0), max(labels.max(), 1))
    return not _lie_beyond(predictions, 0, 1) or _lie_beyond(predictions, labels.min(), labels.max())


def ratings(scored: ScoredSet) -> ByLabel:
    return {name: labels for name, labels in scored.labels.items() if name != EMOTION}


def off_scale(scored: ScoredSet, predicted: ByLabel) -> str:
    """Describes the first attribute that some seed predicts on another scale than the labels', if any."""
    for attribute, rated in ratings(scored).items():
        if not (_overshoots(rated).any() or _overshoots(predicted[attribute]).any()):
            continue
        for seed in predicted[attribute]:
            both = ~np.isnan(rated + seed)
            labels, predictions = rated[both], seed[both]
            if both.any() and _on_other_scales(labels, predictions):
                return (
                    f"it predicts {attribute} from {predictions.min():.3g} to {predictions.max():.3g}, "
                    f"and the labels run from {labels.min():.3g} to {labels.max():.3g}"
                )
    return ""


def beyond_unit_scale(labels: np.ndarray) -> bool:
    return bool((np.abs(labels - 0.5) > 0.5 + _ROUNDING).any())


def follows_at_a_distance(labels: np.ndarray, predictions: np.ndarray) -> bool:
    """Whether (seeds, clips) predictions correlate well, yet lose CCC as those on another scale do."""
    sums = moment_sums(labels, predictions, np.zeros(len(labels), int), 1)
    parts = {name: values.mean() for name, values in ccc_losses(sums).items()}
    if not parts["pearson"] > max(_GOOD_CORRELATION, 3 / np.sqrt(sums[0].max())):
        return False
    kept, drift = ccc(sums).mean() / parts["pearson"], abs(parts["offset"])
    too_wide = parts["scale"] > _WIDEST_SPREAD
    if beyond_unit_scale(labels):  # a sign in itself, so less is enough
        return bool(kept < 2 / 3 and (drift > np.nanstd(labels) * 2 / 3 or too_wide))
    return bool(kept < 1 / 2 and (drift > _FARTHEST_DRIFT or too_wide))


def rating_ranges(labels: np.ndarray, attributes: Sequence[str]) -> dict[str, tuple[float, float]]:
    """The lowest and highest label of each attribute that has enough of them to tell."""
    if np.count_nonzero(~np.isnan(labels)) < _FEWEST_RATINGS:
        return {}
    ranges = {}
    for attribute, column in zip(attributes, labels.T, strict=True):
        rated = column[~np.isnan(column)]
        if len(rated) >= _FEWEST_OF_ONE and 0 <= rated.min() < rated.max() <= 1:
            ranges[attribute] = float(rated.min()), float(rated.max())
    return ranges


def narrow_ratings(ranges: dict[str, tuple[float, float]]) -> dict[str, tuple[float, float]]:
    """Those that leave much of 0..1 unused."""
    lows, highs = [low for low, _ in ranges.values()], [high for _, high in ranges.values()]
    if ranges and max(min(lows), 1 - max(highs)) > _UNUSED_BY_ALL:
        return ranges
    return {
        attribute: (low, high)
        for attribute, (low, high) in ranges.items()
        if max(low, 1 - high) > _UNUSED_BY_ONE or high - low < _NARROWEST
    }
