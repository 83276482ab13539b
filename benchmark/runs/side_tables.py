"""Reads what a run recorded beside its predictions: training.csv and distances.csv."""

from collections.abc import Sequence
from itertools import compress
from pathlib import Path

import pandas as pd

from benchmark.contracts import EMOTION
from benchmark.contracts.corpus import SOURCE
from benchmark.corpora.tables.read import ANY_SIZE, read_table
from benchmark.metrics import METRICS
from benchmark.runs.layout import DISTANCES, TRAINING
from benchmark.runs.load import Input
from benchmark.runs.predictions import numbers

_SERIES = ["upstream", "strategy", "source", "corpus", "fold", "seed", "attribute", "metric"]
_DEV_SCORES = tuple(f"dev_{metric}" for metric in METRICS)


def _read(path: Path, texts: Sequence[str], values: Sequence[str]) -> pd.DataFrame:
    columns = [*texts, *values]
    if not path.is_file():
        return pd.DataFrame(columns=columns)
    required = [name for name in columns if name != "source"]  # format 1 lacks it
    table = read_table(path, required, most_rows=ANY_SIZE).frame()
    if "source" not in table:
        table["source"] = SOURCE
    return table.assign(**{column: numbers(table[column], path) for column in values})


def _unlearnt(run: Input) -> set[tuple[str, str]]:
    """Each source with each attribute that it doesn't rate, and with `emotion` if it has no classes."""
    if run.record is None:
        return set()
    space = run.record.space
    columns = [*space.attributes, *[EMOTION] * len(space.classes)]
    rows = {(row.source, tuple(row.rated)) for row in run.record.trained}
    learnt = {(source, name) for source, rated in rows for name in compress(columns, rated)}
    return {(source, name) for source, _ in rows for name in space.scored} - learnt


def read_training(inputs: Sequence[Input]) -> pd.DataFrame:
    """Without what a source doesn't rate, whose figures are placeholders of 0."""
    tables = []
    for each in inputs:
        table = _read(each.path / TRAINING, _SERIES, ["epoch", "layer", "value"])
        unlearnt = pd.MultiIndex.from_frame(table[["source", "attribute"]]).isin(list(_unlearnt(each)))
        tables.append(table[~unlearnt].dropna(subset="value"))
    # A system that two runs share counts once.
    return pd.concat([t for t in tables if len(t)] or tables, ignore_index=True).drop_duplicates()


def by_epoch(training: pd.DataFrame) -> pd.DataFrame:
    """A metric that has a value for each layer in each epoch makes no single curve, and is left out."""
    rows = training.dropna(subset="epoch")
    return rows[rows.groupby(_SERIES)["layer"].transform("nunique") <= 1]


def scores_by_layer(training: pd.DataFrame) -> pd.DataFrame:
    """The mean score on dev of each layer and attribute, for the systems that scored several layers."""
    rows = training[training["metric"].isin(_DEV_SCORES)].dropna(subset="layer")
    # A layer that was scored in every epoch counts with its last score.
    rows = (
        rows.sort_values("epoch", kind="stable")
        .drop_duplicates([*_SERIES, "layer"], keep="last")
        .sort_index()
    )
    rows = rows[rows.groupby(["upstream", "strategy"])["layer"].transform("nunique") > 1]
    means = (
        rows.groupby(["upstream", "strategy", "attribute", "layer"], sort=False)["value"].mean().reset_index()
    )
    series = means.groupby(["upstream", "strategy", "attribute"], sort=False).ngroup()
    return means.assign(series=series).sort_values(["series", "layer"]).drop(columns="series")


def read_distances(run: Input) -> pd.DataFrame:
    table = _read(run.path / DISTANCES, ["upstream", "finetuned", "source", "corpus"], ["distance"])
    table["finetuned"] = table["finetuned"].str.lower().isin(["true", "1"])
    # An upstream with no parameters serves the fine-tuned strategies as it is.
    never_tuned = table[~table["upstream"].isin(table.loc[table["finetuned"], "upstream"])]
    return pd.concat([table, never_tuned.assign(finetuned=True)])
