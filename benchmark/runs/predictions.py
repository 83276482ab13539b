"""Reads a table of predictions that a run, or any other system, wrote. Its cells are read as a manifest's."""

import json
import re
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from benchmark.contracts import ATTRIBUTES, EMOTION
from benchmark.contracts.corpus import SOURCE
from benchmark.contracts.labels import predicted, probability
from benchmark.corpora.tables.columns import OUTPUT_KEYS
from benchmark.corpora.tables.formats import FORMATS, parquet
from benchmark.corpora.tables.names import RECORDING, class_name, lookalikes, number, plain_name, speakers_of
from benchmark.corpora.tables.raters import majority
from benchmark.corpora.tables.read import places, read_table
from benchmark.corpora.tables.votes import class_votes
from benchmark.runs.keys import System
from benchmark.runs.layout import RUN_FORMAT
from benchmark.support.errors import UserError
from benchmark.support.grouping import grouped
from benchmark.support.wording import listing, unique

About = Mapping[str, Any]  # what a run says of its table, in the file itself

MOST_PREDICTIONS = 10_000_000  # rows of an outside table
_REQUIRED = ("upstream", "strategy", "corpus", "id")
_USUAL_LABELS = (*ATTRIBUTES, EMOTION)
_PREDICTION = re.compile(r"pred(?:icted)?_(.+)|(.+)_pred(?:icted)?")


def read_predictions(given: Path | pd.DataFrame, most_rows: int) -> tuple[pd.DataFrame, About]:
    """The cells as they are, indexed by their place. A run's own columns keep their names."""
    if isinstance(given, pd.DataFrame):
        table, about = parquet.with_plain_header(given), given.attrs
    elif FORMATS.get(given.suffix.lower()) is parquet:
        table, marks = parquet.read_parquet(given, most_rows, ignore_metadata=True)
        about = _about(marks, given)
    else:
        keys = dict.fromkeys(OUTPUT_KEYS, ())
        table, about = read_table(given, _REQUIRED, keys, most_rows=most_rows).frame(), {}
    if isinstance(given, pd.DataFrame) or table.index.name != "line":
        table = table.set_axis(pd.RangeIndex(1, len(table) + 1, name="row"))
    if "attributes" not in about:
        table = match_columns(table.rename(columns=_column_name), _USUAL_LABELS)
    return table, about


def _about(marks: Mapping[bytes, bytes], path: Path) -> About:
    try:
        attrs, about = (json.loads(marks.get(key, b"{}")) for key in (b"PANDAS_ATTRS", b"benchmark"))
    except ValueError as error:
        raise UserError(f"{path} is damaged ({error}). Write it again.") from error
    if (written := about.get("format", RUN_FORMAT)) > RUN_FORMAT:
        raise UserError(f"{path} has format {written}, newer than {RUN_FORMAT}. Upgrade ser-benchmark.")
    return {key: attrs[key] for key in ("synthetic", "finetunings", "metric") if key in attrs} | about


def _column_name(header: str) -> str:
    name = re.sub(r"[\s-]+", "_", header.strip().lower())
    return predicted(match[1] or match[2]) if (match := _PREDICTION.fullmatch(name)) else name


def match_columns(table: pd.DataFrame, labels: Iterable[str]) -> pd.DataFrame:
    """Respells the headers that mean a key, one of `labels` or its prediction. An exact one beats others."""
    wanted: dict[str, Sequence[str]] = {**dict.fromkeys(OUTPUT_KEYS, ()), "speaker": ["speaker id"]}
    for name in labels:
        wanted |= {name: (), predicted(name): (f"pred {name}", f"predicted {name}", f"{name} predicted")}
    header = list(table.columns)
    for name, aliases in wanted.items():
        if name not in header:
            for found in places(header, {plain_name(name): aliases}).values():
                header = [name if place in found else own for place, own in enumerate(header)]
    return table.set_axis(header, axis=1)


def labels_in(table: pd.DataFrame) -> list[str]:
    """The attributes, and `emotion`, of which it has both labels and predictions."""
    return [name for name in unique(table.columns) if predicted(name) in table and name not in OUTPUT_KEYS]


def parse_cells(
    table: pd.DataFrame, path: Path, classes: Sequence[str], rename: Mapping[str, str]
) -> pd.DataFrame:
    """Its keys, labels and predictions, in that order. An absent seed is NaN. `classes` keep their names."""
    labels = labels_in(table)
    attributes = [name for name in labels if name != EMOTION]
    _check_columns(table, path, labels)
    table = table.loc[:, ~table.columns.duplicated()].copy(deep=False)
    if "source" not in table or (_text(table["source"]).fillna("") == "").all():
        table["source"] = pd.array([SOURCE], dtype="string").repeat(len(table))
    for name in (*_REQUIRED, "source"):
        table[name] = _text(table[name])
        if (blank := table[name].fillna("") == "").any():
            raise UserError(f"{_where(path, blank)} has no {name}. Fill it in, or remove the row.")
    codes, ids = pd.factorize(table["id"])
    if not (normal := ids.str.normalize("NFC")).equals(ids):  # macOS spells accents in file names another way
        table["id"] = normal[codes]
    table["speaker"] = _text(table.get("speaker", pd.Series(None, table.index, "string")))
    for name in ("seed", *attributes):
        table[name] = numbers(table[name], path, finite=True) if name in table else np.nan
    if (broken := (table["seed"] % 1 > 0) | (table["seed"].abs() > 2**53)).any():
        raise UserError(f"{_where(path, broken)} has the seed {table['seed'][broken].iloc[0]}. Use integers.")
    for name in map(predicted, attributes):
        table[name] = numbers(table[name], path)
    emotions = [EMOTION, predicted(EMOTION)] if EMOTION in labels else []
    for name in emotions:
        table[name] = _classes(table[name], path, classes, rename)
    return table[unique([*OUTPUT_KEYS, *attributes, *map(predicted, attributes), *emotions, *table.columns])]


def _check_columns(table: pd.DataFrame, path: Path, labels: Sequence[str]) -> None:
    predictions = [name for name in table.columns if name.endswith(predicted(""))]
    used = (*OUTPUT_KEYS, *labels, *predictions)
    if repeated := [name for name in table.columns[table.columns.duplicated()] if name in used]:
        raise UserError(f"{path} has two columns that mean '{repeated[0]}'. Keep one.")
    missing = [name for name in _REQUIRED if name not in table]
    if missing or not predictions:
        raise UserError(
            f"{path} has no column named {' or '.join(missing or map(predicted, _USUAL_LABELS))}. A "
            f"predictions table needs {', '.join(_REQUIRED)}, and an X_pred for some label X."
        )


def _classes(column: pd.Series, path: Path, classes: Sequence[str], rename: Mapping[str, str]) -> pd.Series:
    """A label is the majority of its cell's votes. A prediction is one class."""
    codes, cells = pd.factorize(_text(column).fillna(""))
    votes, faults, _ = class_votes(list(cells), rename, classes)
    for code, cell in enumerate(cells):
        if cell in faults or (column.name != EMOTION and len(votes[cell]) > 1):
            raise UserError(
                f"{_where(path, pd.Series(codes == code, column.index))}: {column.name} "
                f"{faults[cell].what if cell in faults else 'names several classes'}: {cell[:60]!r}. "
                "Write one class's name."
            )
    names = [cell if cell in classes and not rename else majority(votes[cell]) or None for cell in cells]
    return pd.Series(pd.array(names, dtype="string")[codes], column.index)


def parse_others(table: pd.DataFrame, classes: Sequence[str], rename: Mapping[str, str]) -> pd.DataFrame:
    """Probabilities follow their classes' names, and add up where those merge. Other columns are text."""
    renamed = {
        spelling: class_name(new) for old, new in rename.items() for spelling in (old, class_name(old))
    }
    meant = {_column_name(probability(old)): new for old, new in ({n: n for n in classes} | renamed).items()}

    def class_of(column: str) -> str:
        spellings = (column, probability(class_name(column.removeprefix(probability("")))))
        found = (meant.get(_column_name(each)) for each in spellings if column.startswith(probability("")))
        return next(filter(None, found), "")

    by_class = grouped(table.columns.difference([*OUTPUT_KEYS, *labels_in(table)], sort=False), class_of)
    parsed = {name: _text(table[name]) for name in by_class.pop("", []) if not _PREDICTION.fullmatch(name)}
    for name, columns in by_class.items():
        parsed[probability(name)] = sum(_numbers(table[column])[0] for column in columns)
    return table.drop(columns=[column for own in by_class.values() for column in own]).assign(**parsed)


def united_speakers(table: pd.DataFrame, path: Path) -> pd.Series:
    """As in a manifest: letter case and spacing tell no two people apart, and `01` beside `1` is refused."""
    codes, cells = pd.factorize(table["speaker"])
    people = [cell for cell in cells if not cell.startswith(RECORDING)]
    spellings = dict(zip(people, speakers_of(people), strict=True))
    names = pd.array([*(spellings.get(cell, cell) or None for cell in cells), None], dtype="string")
    speakers = pd.Series(names[codes], table.index)
    if unsure := [name for alike in lookalikes(spellings.values(), any_case=True) for name in alike]:
        # Each corpus has its own people, and each system may have its own names for them.
        by_system = speakers[speakers.isin(unsure)].groupby(
            [table[key] for key in ("corpus", *System._fields)]
        )
        for (corpus, *_), own in by_system:
            if alike := lookalikes(own.unique(), any_case=True):
                raise UserError(
                    f"{path}: speaker is ambiguous in '{corpus}'. Write {listing(map(repr, alike[0]))} alike "
                    "if they are one speaker, and rename one if not."
                )
    return speakers


def numbers(column: pd.Series, path: Path, finite: bool = False) -> pd.Series:
    """NaN where a value is absent or infinite. With `finite`, an infinite one is refused."""
    values, unread = _numbers(column)
    remedy = "Correct it, or leave the cell empty."
    if unread.any():
        cell = str(column[unread].iloc[0])[:40]
        raise UserError(f"{_where(path, unread)}: the {column.name} '{cell}' is not a number. {remedy}")
    if finite and (infinite := np.isinf(values)).any():
        raise UserError(f"{_where(path, infinite)}: the {column.name} is infinite. {remedy}")
    return values.where(np.isfinite(values))


def _numbers(column: pd.Series) -> tuple[pd.Series, pd.Series]:
    """Also, which cells are no number, and so have become NaN."""
    if column.dtype.kind in "fiu":
        return column.astype(float), pd.Series(False, column.index)
    codes, cells = pd.factorize(_text(column).fillna(""))
    parsed = [np.inf if cell.lower().lstrip("+-") in ("inf", "infinity") else number(cell) for cell in cells]
    values, unread = np.array(parsed, float), np.array([value is None for value in parsed], bool)
    return pd.Series(values[codes], column.index), pd.Series(unread[codes], column.index)


def _where(path: Path, faulty: pd.Series) -> str:
    return f"{path}, {faulty.index.name} {faulty.idxmax()}"


def _text(column: pd.Series) -> pd.Series:
    """Whole numbers in a column with gaps are stored as floats: 7.0 is the name '7'."""
    return (column.convert_dtypes() if column.dtype.kind == "f" else column).astype("string").str.strip()
