"""Chooses among a sweep's settings. It reads only predictions and labels of the source's dev clips."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd
import torch

from benchmark.contracts.loss import has_labels, task_scores
from benchmark.plan.build import Part
from benchmark.plan.steps.heads import PREDICTED_VALUES
from benchmark.recipe.strategies import describe_setting
from benchmark.runs.remark import Remark, remark
from benchmark.store.entries import Store
from benchmark.support.grouping import grouped
from benchmark.support.wording import unique


@dataclass(frozen=True)
class Tried:
    parts: list[Part]  # of one setting, with all its seeds
    dev_score: float
    chosen: bool

    @property
    def part(self) -> Part:
        return self.parts[0]


def score_settings(parts: Sequence[Part], store: Store) -> list[Tried]:
    """Each fold of a cell has a dev set of its own, and so its own choice. A tie goes to the first listed."""
    tried = []
    swept = sorted((part for part in parts if part.on_dev), key=lambda part: part.setting_number)
    for rivals in grouped(swept, lambda part: (part.upstream, part.strategy, part.experiment)).values():
        settings = grouped(rivals, lambda part: part.setting_number).values()
        scores = [_dev_score(own, store) for own in settings]
        best = scores.index(max(scores))
        tried += [Tried(own, scores[at], at == best) for at, own in enumerate(settings)]
    return tried


def without_losers(parts: Sequence[Part], tried: Sequence[Tried]) -> list[Part]:
    losers = {part for each in tried if not each.chosen for part in each.parts}
    return [part for part in parts if part not in losers]


def sweep_table(tried: Sequence[Tried]) -> pd.DataFrame:
    return pd.DataFrame(
        {
            **each.part.cell,
            "fold": each.part.experiment.fold,
            "setting": describe_setting(each.part.setting),
            "dev_score": each.dev_score,
            "chosen": each.chosen,
        }
        for each in tried
    )


def remarks_on(tried: Sequence[Tried]) -> Iterator[Remark]:
    for strategy, own in grouped(tried, lambda each: each.part.strategy).items():
        settings = {each.part.setting_number for each in own}
        chosen = unique(describe_setting(each.part.setting) for each in own if each.chosen)
        yield remark("sweep", strategy=strategy, settings=len(settings), chosen=chosen)


def _dev_score(parts: Sequence[Part], store: Store) -> float:
    """The mean over the seeds, and over the scores that train and dev both have labels for."""
    source = parts[0].experiment.source
    entries = [entry for part in parts if part.on_dev for entry in part.on_dev.entries]
    space, labels = source.train.space, torch.tensor(source.dev.labels).float()
    judged = has_labels(space, labels) & has_labels(space, torch.tensor(source.train.labels))
    predicted = np.stack([np.load(store.file(entry, PREDICTED_VALUES)) for entry in entries])
    scores = [task_scores(space, seed, labels)[judged] for seed in torch.tensor(predicted).nan_to_num()]
    return float(torch.stack(scores).mean())
