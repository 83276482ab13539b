"""Where a score was lost, for whom, and what each strategy gained."""

from collections.abc import Iterable, Mapping, Sequence

import numpy as np
import pandas as pd

from benchmark.contracts import EMOTION
from benchmark.runs.keys import Cell
from benchmark.scoring.confusion import accuracy, confusions, macro_f1
from benchmark.scoring.metrics import metric_of
from benchmark.scoring.moments import diagnose
from benchmark.scoring.testset import ScoredSet

LOWEST_BASELINE = 0.05  # a ratio to a score under this is mostly noise
FEWEST_CLIPS = 5  # for a speaker's own score

_OF_CCC = ("pearson", "offset", "scale", "lost_to_offset", "lost_to_scale", "lost_to_correlation")
_OF_UAR = ("macro_f1", "accuracy")


def diagnostics(
    sets: Mapping[str, ScoredSet], cells: Iterable[Cell], classes: Sequence[str]
) -> tuple[pd.DataFrame, pd.DataFrame]:
    """A row for each cell, and a row for each cell and speaker. All figures are means over seeds."""
    losses, speakers = [], []
    for cell in cells:
        scored, metric = sets[cell.corpus], metric_of(cell.attribute)
        (labels, predictions), named = scored.of(cell), len(scored.speaker_names)
        groups = np.minimum(scored.speakers, named)  # the clips with no speaker are a last group
        sums = metric.sums(labels, predictions, groups, named + 1)
        total = sums.sum(axis=-1)
        if cell.attribute == EMOTION:
            counts = confusions(labels, predictions, len(classes))
            parts = {"macro_f1": macro_f1(counts), "accuracy": accuracy(counts)}
        else:
            parts = diagnose(total)
        parts["score"] = metric.score(total)
        losses.append(cell._asdict() | {name: values.mean() for name, values in parts.items()})
        own, sizes = metric.score(sums).mean(axis=0), np.bincount(groups[~np.isnan(labels)])[:named]
        speakers += [
            (*cell, scored.speaker_names[i], own[i], sizes[i]) for i in np.flatnonzero(sizes >= FEWEST_CLIPS)
        ]
    by_speaker = pd.DataFrame(speakers, columns=[*Cell._fields, "speaker", "score", "n"])
    return (
        pd.DataFrame(losses, columns=[*Cell._fields, "score", *_OF_CCC, *_OF_UAR]),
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
