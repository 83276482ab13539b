"""Where a score was lost, for whom, and what each strategy gained."""

from collections.abc import Iterable, Mapping, Sequence
from itertools import chain

import numpy as np
import pandas as pd

from benchmark.contracts import EMOTION
from benchmark.metrics import CLASS_METRICS, METRICS, ccc, moments
from benchmark.runs.keys import Cell
from benchmark.scoring.testset import ScoredSet

LOWEST_BASELINE = 0.05  # a ratio to a score under this is mostly noise
FEWEST_CLIPS = 5  # for a speaker's own score

_CALIBRATION_BINS = 10
_ROUNDING = 0.03  # of probabilities that were saved with two decimals
_OF_CCC = ("ccc", "pearson", "offset", "scale", "lost_to_offset", "lost_to_scale", "lost_to_correlation")


def ccc_losses(sums: np.ndarray) -> dict[str, np.ndarray]:
    """Splits 1 - CCC into what removing the offset, then matching the scale, would win back, and the rest."""
    offset, label_variance, variance, covariance = moments(sums)
    centred = 2 * covariance / (label_variance + variance)
    with np.errstate(invalid="ignore"):
        pearson = covariance / np.sqrt(label_variance * variance)
    ceiling = np.where(variance == 0, centred, pearson)
    return {
        "pearson": pearson,
        "offset": offset,
        "scale": np.sqrt(variance / label_variance),
        "lost_to_offset": centred - ccc(sums),
        "lost_to_scale": ceiling - centred,
        "lost_to_correlation": 1 - ceiling,
    }


def calibration_error(labels: np.ndarray, probabilities: np.ndarray) -> float:
    """How far the likeliest class's probability lies from how often it is right (Naeini et al., 2015).

    `probabilities` is clips x classes. It is NaN unless each labelled clip's add up to 1.
    """
    rated = ~np.isnan(labels)
    given = np.nan_to_num(probabilities[rated])
    confidence, right = given.max(axis=1), given.argmax(axis=1) == labels[rated]
    if given.min() < 0 or not np.allclose(given.sum(axis=1), 1, rtol=0, atol=_ROUNDING):
        return np.nan
    bins = np.minimum(confidence * _CALIBRATION_BINS, _CALIBRATION_BINS - 1).astype(int)
    return float(np.abs(np.bincount(bins, right - confidence)).sum() / len(right))


def confusions(labels: np.ndarray, predictions: np.ndarray, classes: int) -> np.ndarray:
    """Clips by seed, true class and predicted class. Every labelled clip must have its predictions."""
    rated = ~np.isnan(labels)
    pairs = (labels[rated] * classes + predictions[:, rated]).astype(int)
    return np.stack([np.bincount(row, minlength=classes**2).reshape(classes, classes) for row in pairs])


def row_shares(counts: np.ndarray) -> np.ndarray:
    """Of each true class, the share that went to each class, over all seeds. NaN for an absent class."""
    total = counts.sum(axis=0)
    with np.errstate(invalid="ignore"):
        return total / total.sum(axis=1, keepdims=True)


def share_columns(name: str) -> tuple[str, str]:
    """Of the clips that are labelled as a class, and of those that are predicted as it."""
    return f"true_share_{name}", f"predicted_share_{name}"


def _of_classes(scored: ScoredSet, cell: Cell, sums: np.ndarray, classes: Sequence[str]) -> dict:
    labels, predictions = scored.of(cell)
    parts: dict = {key: METRICS[key].score(sums) for key in CLASS_METRICS}
    by_seed = scored.probabilities[cell.system, cell.source]
    parts["calibration_error"] = [calibration_error(labels, each) for each in by_seed]
    shares = confusions(labels, predictions, len(classes)).mean(axis=0) / np.count_nonzero(~np.isnan(labels))
    for name, *own in zip(classes, shares.sum(axis=1), shares.sum(axis=0), strict=True):
        parts.update(zip(share_columns(name), own, strict=True))
    return parts


def diagnostics(
    sets: Mapping[str, ScoredSet], cells: Iterable[Cell], classes: Sequence[str]
) -> tuple[pd.DataFrame, pd.DataFrame]:
    """A row for each cell, and a row for each cell and speaker. All figures are means over seeds."""
    losses, speakers = [], []
    for cell in cells:
        scored, metric = sets[cell.corpus], METRICS[cell.metric]
        (labels, predictions), named = scored.of(cell), len(scored.speaker_names)
        groups = np.minimum(scored.speakers, named)  # the clips with no speaker are a last group
        sums = metric.sums(labels, predictions, groups, named + 1)
        total = sums.sum(axis=-1)
        parts = _of_classes(scored, cell, total, classes) if metric.of_classes else ccc_losses(total)
        parts |= dict.fromkeys(("score", cell.metric), metric.score(total))
        losses.append(cell._asdict() | {name: np.mean(values) for name, values in parts.items()})
        own, sizes = metric.score(sums).mean(axis=0), np.bincount(groups[~np.isnan(labels)])[:named]
        speakers += [
            (*cell, scored.speaker_names[i], own[i], sizes[i]) for i in np.flatnonzero(sizes >= FEWEST_CLIPS)
        ]
    of_classes = [*CLASS_METRICS, "calibration_error", *chain(*map(share_columns, classes))]
    by_speaker = pd.DataFrame(speakers, columns=[*Cell._fields, "speaker", "score", "n"])
    return (
        pd.DataFrame(losses, columns=[*Cell._fields, "score", *_OF_CCC, *of_classes]),
        by_speaker.astype({"score": float, "n": int}),
    )


def confusion_table(
    sets: Mapping[str, ScoredSet], cells: Iterable[Cell], classes: Sequence[str]
) -> pd.DataFrame:
    """For each cell of classes, the mean clips over seeds of each labelled class that went to each class."""
    rows = []
    for cell in cells:
        if cell.attribute == EMOTION:
            counts = confusions(*sets[cell.corpus].of(cell), len(classes)).mean(axis=0)
            rows += [
                (*cell.system, *cell.transfer, classes[true], name, clips)
                for true in np.flatnonzero(counts.any(axis=1)).tolist()
                for name, clips in zip(classes, counts[true].tolist(), strict=True)
            ]
    columns = ["upstream", "strategy", "source", "corpus", "emotion", "emotion_pred", "clips"]
    return pd.DataFrame(rows, columns=columns)


def _beside_baseline(scores: pd.DataFrame, baseline: str) -> pd.DataFrame:
    """Less the attributes for which no system has a score."""
    question = ["source", "corpus", "attribute"]
    scores = scores[scores.groupby(question)["score"].transform("count") > 0]
    base = scores.loc[scores["strategy"] == baseline, ["upstream", *question, "score"]]
    others = scores[scores["strategy"] != baseline]
    return others.merge(base.rename(columns={"score": "base"}), on=["upstream", *question])


def _mean_over_attributes(table: pd.DataFrame) -> pd.DataFrame:
    groups = table.groupby(["upstream", "strategy", "source", "corpus"], sort=False)["gain"]
    return groups.mean().where(groups.count() == groups.size()).reset_index()


def relative_gains(scores: pd.DataFrame, baseline: str) -> pd.DataFrame:
    """The paper's Figure 2, in per cent: the mean of the attributes' ratios. NaN if a baseline is too low."""
    table = _beside_baseline(scores, baseline)
    ratio = table["score"] / table["base"].where(table["base"] >= LOWEST_BASELINE)
    return _mean_over_attributes(table.assign(gain=100 * (ratio - 1)))


def absolute_gains(scores: pd.DataFrame, strategy: str, baseline: str) -> pd.DataFrame:
    table = _beside_baseline(scores[scores["strategy"].isin([strategy, baseline])], baseline)
    return _mean_over_attributes(table.assign(gain=table["score"] - table["base"]))
