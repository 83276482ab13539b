"""Gathers a finished plan's results from the store. Only here do predictions meet a target's labels."""

from collections import defaultdict
from collections.abc import Sequence

import numpy as np
import pandas as pd
import torch

from benchmark.contracts import EMOTION
from benchmark.contracts.corpus import OTHERS, SOURCE
from benchmark.contracts.labels import LabelSpace, predicted
from benchmark.corpora.splits.experiments import Experiment
from benchmark.features.predict import against_speakers, predicted_columns, under_mix
from benchmark.metrics import METRICS
from benchmark.plan.build import Part, Plan
from benchmark.plan.steps.heads import PREDICTED_VALUES
from benchmark.store.entries import Store
from benchmark.support.wording import unique

_CELL = ["upstream", "strategy", "source", "corpus"]
_FIGURES = ["seed", "attribute", "epoch", "layer", "metric", "value"]


def finished_parts(plan: Plan, store: Store) -> list[Part]:
    """Those of whole cells: a score on one fold of two would pass for the cell's."""
    unfinished = {tuple(part.cell.values()) for part in plan.parts if not part.done(store)}
    return [part for part in plan.parts if tuple(part.cell.values()) not in unfinished]


def predictions_table(parts: Sequence[Part], space: LabelSpace, store: Store) -> pd.DataFrame:
    """A row for each part, seed and test clip, with the clips in the order of their ids."""
    truths = {part.experiment.test: part.experiment.truth for part in parts}
    by_id = {test: truth["id"].argsort().to_numpy() for test, truth in truths.items()}
    in_order = {test: truth.take(by_id[test]) for test, truth in truths.items()}
    names, clips, values = [], [], [np.empty((0, space.width), np.float32)]
    shares = [np.empty((0, len(space.classes)))]
    for part in parts:
        for (seed, mix), entry in zip(part.mixes.items(), part.predict.entries, strict=True):
            own = torch.from_numpy(np.load(store.file(entry, PREDICTED_VALUES)))
            if part.per_speaker:
                own = against_speakers(own, part.experiment.test.speakers.tolist(), space, mix)
            names.append({**part.cell, "seed": seed})
            clips.append(in_order[part.experiment.test])
            values.append(under_mix(own, mix).numpy()[by_id[part.experiment.test]])
            shares.append(np.full((len(own), len(space.classes)), mix or 1.0))
    known = ["id", "speaker", *space.scored]
    labelled = pd.concat(clips or [pd.DataFrame(columns=known)], ignore_index=True)
    table = pd.DataFrame(names, columns=[*_CELL, "seed"])
    table = table.take(np.repeat(table.index, [len(each) for each in clips])).reset_index(drop=True)
    against = np.concatenate(shares) if METRICS[space.metric].ignores_mix else 1.0
    given = predicted_columns(np.concatenate(values), space, against)
    columns = {name: labelled[name] for name in ("id", "speaker", *space.attributes)}
    columns |= {predicted(name): given.pop(name) for name in space.attributes}
    if space.classes:
        columns |= {EMOTION: labelled[EMOTION], predicted(EMOTION): given.pop(EMOTION), **given}
    return pd.concat([table, pd.DataFrame(columns), labelled.drop(columns=known)], axis=1)


def training_table(parts: Sequence[Part], store: Store) -> pd.DataFrame:
    tunings, heads = defaultdict[tuple, list[str]](list), defaultdict[tuple, list[str]](list)
    for part in parts:
        if not part.train:
            continue
        model = part.extraction.model
        if model.tuning and store.has(model.weights_entry):
            name, where = f"fine-tuning{model.tuning.suffix}", _trained_for(part.experiment, model.adapted)
            tunings[part.upstream, name, *where].append(model.weights_entry)
        where = _trained_for(part.experiment, adapted=part.train.uses_target)
        heads[part.upstream, part.strategy, *where] += part.train.entries
    rows = [
        (*system, *(row.get(column) for column in _FIGURES))
        for system, entries in (tunings | heads).items()
        for entry in unique(entries)
        for row in store.read(entry)
    ]
    return pd.DataFrame(rows, columns=[*_CELL, "fold", *_FIGURES]).astype(
        {"epoch": "Int64", "layer": "Int64"}
    )


def distances_table(plan: Plan, store: Store) -> pd.DataFrame:
    """Each is the mean over the seeds' fine-tunings."""
    keys = ["upstream", "finetuned", "source", "corpus"]
    rows = [
        (
            step.extraction.model.name,
            step.extraction.model.finetuned,
            *experiment.pairing,
            store.read(step.id),
        )
        for experiment, step in plan.distances
        if step.done(store)
    ]
    return pd.DataFrame(rows, columns=[*keys, "distance"]).groupby(keys, sort=False, as_index=False).mean()


def _trained_for(experiment: Experiment, adapted: bool) -> tuple[str, str, int]:
    """Source, corpus and fold. What serves every corpus of a source stands under the corpus 'source'."""
    source, corpus = experiment.pairing
    if adapted or source == corpus:
        return source, corpus, experiment.fold
    return source, corpus if source == OTHERS else SOURCE, 0
