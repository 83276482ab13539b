"""Reads what a run recorded beside its predictions: training.csv and distances.csv."""

from collections.abc import Sequence
from pathlib import Path

import pandas as pd

from benchmark.contracts import ATTRIBUTES
from benchmark.runs.inputs import Input
from benchmark.runs.names import DISTANCES, TRAINING
from benchmark.runs.predictions import numbers, read_cells

_SERIES = ["upstream", "strategy", "corpus", "fold", "seed", "attribute", "metric"]


def _read(path: Path, texts: Sequence[str], values: Sequence[str]) -> pd.DataFrame:
    if not path.is_file():
        return pd.DataFrame(columns=[*texts, *values])
    table = read_cells(path, [*texts, *values], [*texts, *values])
    return table.assign(**{column: numbers(table[column], path) for column in values})


def read_training(inputs: Sequence[Input]) -> pd.DataFrame:
    """Without the attributes that the source doesn't rate, whose figures are placeholders of 0."""
    tables = []
    for each in inputs:
        table = _read(each.path / TRAINING, _SERIES, ["epoch", "layer", "value"])
        rated = each.trained[0].get("rated", []) if each.trained else []
        unrated = [name for name, is_rated in zip(ATTRIBUTES, rated, strict=False) if not is_rated]
        tables.append(table[~table["attribute"].isin(unrated)].dropna(subset="value"))
    # A system that two runs share counts once.
    return pd.concat([t for t in tables if len(t)] or tables, ignore_index=True).drop_duplicates()


def by_epoch(training: pd.DataFrame) -> pd.DataFrame:
    """A metric that has a value for each layer in each epoch makes no single curve, and is left out."""
    rows = training.dropna(subset="epoch")
    return rows[rows.groupby(_SERIES)["layer"].transform("nunique") <= 1]


def scores_by_layer(training: pd.DataFrame) -> pd.DataFrame:
    """The mean `dev_ccc` of each layer and attribute, for the systems that scored several layers."""
    rows = training[training["metric"] == "dev_ccc"].dropna(subset="layer")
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
    table = _read(run.path / DISTANCES, ["upstream", "finetuned", "corpus"], ["distance"])
    table["finetuned"] = table["finetuned"].str.lower().isin(["true", "1"])
    # An upstream with no parameters serves the fine-tuned strategies as it is.
    never_tuned = table[~table["upstream"].isin(table.loc[table["finetuned"], "upstream"])]
    return pd.concat([table, never_tuned.assign(finetuned=True)])
