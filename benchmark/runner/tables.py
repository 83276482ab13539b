"""Gathers a finished plan's results from the store. Only here do predictions meet a target's labels."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from benchmark.contracts.corpus import SOURCE
from benchmark.plan.build import Part, Plan
from benchmark.plan.steps.heads import PREDICTIONS
from benchmark.runs.names import COLUMNS, PREDICTED
from benchmark.store.entries import Store

_TRAINING = [
    "upstream",
    "strategy",
    "corpus",
    "fold",
    "seed",
    "attribute",
    "epoch",
    "layer",
    "metric",
    "value",
]


def finished_parts(plan: Plan, store: Store) -> list[Part]:
    """Those of whole cells: a score on one fold of two would pass for the cell's."""
    unfinished = {part.cell for part in plan.parts if not part.predict.done(store)}
    return [part for part in plan.parts if part.cell not in unfinished]


def predictions_table(parts: Sequence[Part], store: Store) -> pd.DataFrame:
    tables = []
    for part in parts:
        by_id = part.scored_on.table["id"].argsort()
        for seed, entry in zip(part.train.seeds, part.predict.entries, strict=True):
            predicted = dict(zip(PREDICTED, np.load(store.file(entry, PREDICTIONS)).T, strict=True))
            system = {"upstream": part.upstream, "strategy": part.strategy, "corpus": part.corpus}
            table = part.scored_on.table.assign(**system, seed=seed, **predicted)
            tables.append(table[list(COLUMNS)].take(by_id))
    return pd.concat(tables, ignore_index=True) if tables else pd.DataFrame(columns=COLUMNS)


def training_table(plan: Plan, parts: Sequence[Part], store: Store) -> pd.DataFrame:
    models = [extraction.model for extraction in plan.extractions if extraction.model.finetuned]
    histories = {
        (m.name, "fine-tuning", SOURCE, 0): (m.weights_entry,) for m in models if store.has(m.weights_entry)
    }
    for part in parts:
        corpus, fold = (part.corpus, part.fold) if part.train.target else (SOURCE, 0)
        histories[part.upstream, part.strategy, corpus, fold] = part.train.entries  # type: ignore[assignment]
    rows = [
        (*system, *(row.get(column) for column in _TRAINING[4:]))
        for system, entries in histories.items()
        for entry in entries
        for row in store.read(entry)
    ]
    return pd.DataFrame(rows, columns=_TRAINING).astype({"epoch": "Int64", "layer": "Int64"})


def distances_table(plan: Plan, store: Store) -> pd.DataFrame:
    rows = [
        (m.name, m.finetuned, corpus, store.read(s.entries[0]))
        for m, corpus, s in plan.distances
        if s.done(store)
    ]
    return pd.DataFrame(rows, columns=["upstream", "finetuned", "corpus", "distance"])
