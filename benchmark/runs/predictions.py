"""Reads a table of predictions that a run, or any other system, wrote."""

import json
import re
from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq

from benchmark.contracts import ATTRIBUTES, EMOTION
from benchmark.contracts.corpus import SOURCE
from benchmark.contracts.labels import LabelSpace, predicted, probability
from benchmark.corpora.tables.classes import class_name, is_emotion, majority
from benchmark.corpora.tables.formats import check_size
from benchmark.corpora.tables.names import RECORDING, lookalikes, speakers_of
from benchmark.corpora.tables.others import OUTPUT_KEYS
from benchmark.corpora.tables.sheet import Sheet, number, read_sheet
from benchmark.corpora.tables.votes import class_votes
from benchmark.runs.finetunings import Finetuning, from_text
from benchmark.runs.keys import System, Transfer
from benchmark.runs.layout import RUN_FORMAT
from benchmark.support.errors import UserError
from benchmark.support.wording import listing, unique

MOST_PREDICTIONS = 10_000_000  # rows of an outside table
ANY_SIZE = 2**62  # for what a run wrote
_REQUIRED = ("upstream", "strategy", "corpus", "id")
_USUAL_LABELS = (*ATTRIBUTES, EMOTION)
_PREDICTION = re.compile(r"pred(?:icted)?_(.+)|(.+)_pred(?:icted)?")


class Predictions(NamedTuple):
    table: pd.DataFrame  # with the columns of predictions.parquet
    space: LabelSpace
    synthetic: list[str]  # the corpora that the file says are
    seeds: dict[tuple[System, Transfer], set[int]]
    seeded: frozenset[System]  # those for which it gives a seed
    stated: frozenset[str]  # the classes that the file or `rename` vouches for
    finetunings: frozenset[Finetuning]


def read_predictions(
    path: Path,
    frame: pd.DataFrame | None = None,
    rename: Mapping[str, str] = {},
    most_rows: int = MOST_PREDICTIONS,
) -> Predictions:
    """Given a `frame`, `path` is only what messages call it."""
    if frame is not None:
        table, about = _from_frame(frame), frame.attrs
    elif path.suffix.lower() in (".parquet", ".pq"):
        table, about = _read_parquet(path, most_rows)
    else:
        table, about = _read_text(path), {}
    labels = _labels_of(table, path)
    table = table.loc[:, ~table.columns.duplicated()].copy(deep=False)
    attributes = tuple(name for name in labels if name != EMOTION)
    if "source" in table and (_text(table["source"]).fillna("") == "").all():
        del table["source"]
    for name in table.columns.intersection([*_REQUIRED, "source"]):
        table[name] = _text(table[name])
        if (blank := table[name].fillna("") == "").any():
            raise UserError(f"{_where(path, blank)} has no {name}. Fill it in, or remove the row.")
    if "source" not in table:
        table["source"] = pd.array([SOURCE], dtype="string").repeat(len(table))
    codes, ids = pd.factorize(table["id"])
    if not (normal := ids.str.normalize("NFC")).equals(ids):  # macOS spells accents in file names another way
        table["id"] = normal[codes]
    table["speaker"] = (
        _text(table["speaker"]) if "speaker" in table else pd.Series(None, table.index, "string")
    )
    for name in ("seed", *attributes):
        table[name] = numbers(table[name], path, finite=True) if name in table else np.nan
    for name in map(predicted, attributes):
        table[name] = numbers(table[name], path)
    declared = about.get("classes", ())
    classes = name_classes(table, path, declared, rename, "classes" in about) if EMOTION in labels else ()
    seeds = table["seed"].fillna(0)
    if (broken := (seeds % 1 != 0) | (seeds.abs() > 2**53)).any():
        raise UserError(
            f"{_where(path, broken)} has the seed {seeds[broken.idxmax()]}. Use small whole numbers."
        )
    kept = [*OUTPUT_KEYS, *attributes, *map(predicted, attributes)]
    if EMOTION in labels:
        kept += [EMOTION, predicted(EMOTION)]
    if "attributes" not in about:  # not a run's own table
        for name in table.columns.difference(kept):
            if name in map(probability, classes):
                table[name] = pd.to_numeric(table[name], errors="coerce")
            elif not _PREDICTION.fullmatch(name):
                table[name] = _text(table[name])
    return Predictions(
        table.assign(seed=seeds.astype("int64"))[unique([*kept, *table.columns])],
        LabelSpace(attributes, classes),
        list(about.get("synthetic", [])),
        *_seeds(table),
        frozenset([*declared, *_vouched_for(rename)]),
        from_text(about.get("finetunings", "[]")),
    )


def _vouched_for(rename: Mapping[str, str]) -> list[str]:
    """A new name that is no emotion may be misspelt, but one that is renamed to itself is meant."""
    pairs = [(class_name(old), class_name(new)) for old, new in rename.items()]
    return [new for old, new in pairs if new == old or is_emotion(new)]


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


def _seeds(table: pd.DataFrame) -> tuple[dict[tuple[System, Transfer], set[int]], frozenset[System]]:
    found: dict[tuple[System, Transfer], set[int]] = {}
    seeded = set()
    keys = table[[*System._fields, *Transfer._fields, "seed"]].drop_duplicates()
    for upstream, strategy, source, corpus, seed in keys.values:
        system = System(upstream, strategy)
        found.setdefault((system, Transfer(source, corpus)), set()).add(0 if np.isnan(seed) else int(seed))
        if not np.isnan(seed):
            seeded.add(system)
    return found, frozenset(seeded)


def sheet_table(sheet: Sheet) -> pd.DataFrame:
    """A text table's cells, indexed by line."""
    return pd.DataFrame(sheet.cells, pd.Index(sheet.lines, name="line"), dtype="string")


def numbers(column: pd.Series, path: Path, finite: bool = False) -> pd.Series:
    """NaN where a value is absent or infinite. With `finite`, an infinite one is refused."""
    if column.dtype.kind not in "fiu":
        codes, cells = pd.factorize(_text(column).fillna(""))
        parsed = [
            np.inf if cell.lower().lstrip("+-") in ("inf", "infinity") else number(cell) for cell in cells
        ]
        if None in parsed:
            first = parsed.index(None)
            raise UserError(
                f"{_where(path, pd.Series(codes == first, column.index))}: the {column.name} "
                f"'{cells[first][:40]}' is not a number. Correct it, or leave the cell empty."
            )
        column = pd.Series(np.array(parsed, float)[codes], column.index, name=column.name)
    values = column.astype(float)
    if finite and (infinite := np.isinf(values)).any():
        raise UserError(
            f"{_where(path, infinite)}: the {column.name} is infinite. Correct it, or leave the cell empty."
        )
    return values.where(np.isfinite(values))


def _where(path: Path, faulty: pd.Series) -> str:
    return f"{path}, {faulty.index.name} {faulty.idxmax()}"


def _column_name(header: str) -> str:
    name = re.sub(r"[\s-]+", "_", header.strip().lower())
    if match := _PREDICTION.fullmatch(name):
        return predicted(match[1] or match[2])
    return "speaker" if name == "speaker_id" else name


def _read_text(path: Path) -> pd.DataFrame:
    def read(labels: Sequence[str]) -> Sheet:
        columns: dict[str, tuple[str, ...]] = dict.fromkeys([*OUTPUT_KEYS, *labels], ())
        columns["speaker"] = ("speaker_id",)
        for name in labels:
            columns[predicted(name)] = (f"pred_{name}", f"predicted_{name}", f"{name}_predicted")
        return read_sheet(path, columns, _REQUIRED, most_rows=MOST_PREDICTIONS)

    sheet = read(_USUAL_LABELS)
    others = [_column_name(header) for header in sheet.others]
    further = [name for name in others if predicted(name) in others]
    if further:
        sheet = read([*_USUAL_LABELS, *further])
    rest = {_column_name(header): cells for header, cells in sheet.others.items()}
    return sheet_table(replace(sheet, cells=rest | sheet.cells))


def _from_frame(frame: pd.DataFrame) -> pd.DataFrame:
    named = [level for level in frame.index.names if level is not None and level not in frame]
    table = (frame.reset_index(named) if named else frame).rename(
        columns=lambda name: _column_name(str(name))
    )
    return table.set_axis(pd.RangeIndex(1, len(table) + 1, name="row"))


def _read_parquet(path: Path, most_rows: int) -> tuple[pd.DataFrame, dict[str, Any]]:
    try:
        with pq.ParquetFile(path, page_checksum_verification=True) as file:
            check_size(path, file.metadata.num_rows, file.metadata.num_columns, most_rows)
            stored = file.read()
        marks = stored.schema.metadata or {}
        attrs, about = (json.loads(marks.get(key, b"{}")) for key in (b"PANDAS_ATTRS", b"benchmark"))
        about = {key: attrs[key] for key in ("synthetic", "finetunings") if key in attrs} | about
    except (OSError, ValueError, pa.ArrowException) as error:
        raise UserError(
            f"{path} is damaged, or can't be read as Parquet ({error}). Write it again."
        ) from error
    if about.get("format", RUN_FORMAT) > RUN_FORMAT:
        raise UserError(
            f"{path} has format {about['format']}, newer than {RUN_FORMAT}. Upgrade ser-benchmark."
        )
    table = stored.to_pandas(ignore_metadata=True)
    table.index = pd.RangeIndex(1, len(table) + 1, name="row")
    # A run's own columns are taken as they are.
    return table if "attributes" in about else table.rename(columns=_column_name), about


def _labels_of(table: pd.DataFrame, path: Path) -> list[str]:
    """The attributes, and `emotion`, of which the table has both labels and predictions."""
    labels = [name for name in unique(table.columns) if predicted(name) in table and name not in OUTPUT_KEYS]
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
    return labels


def name_classes(
    table: pd.DataFrame, path: Path, declared: Sequence[str], rename: Mapping[str, str], of_run: bool = False
) -> tuple[str, ...]:
    """Spells the table's classes in one way, and returns them all. The `declared` keep their spelling."""
    labelled, guessed = (
        name_column(table, column, path, declared, rename) for column in (EMOTION, predicted(EMOTION))
    )
    if labelled and guessed and not of_run and labelled.isdisjoint(guessed):
        raise UserError(
            f"{path}: no class in {predicted(EMOTION)} ({listing(sorted(guessed))}) is among those in "
            f"{EMOTION} ({listing(sorted(labelled))}). Give them the labels' names with --rename OLD=NEW."
        )
    return tuple(unique([*declared, *sorted(labelled | guessed)]))


def name_column(
    table: pd.DataFrame, column: str, path: Path, declared: Sequence[str], rename: Mapping[str, str]
) -> set[str]:
    """A label is the majority of its cell's votes, as in a manifest. A prediction is one class."""
    codes, cells = pd.factorize(_text(table[column]).fillna(""))
    votes, faults, _ = class_votes(list(cells), rename, declared)
    for code, cell in enumerate(cells):
        if cell in faults or (column != EMOTION and len(votes[cell]) > 1):
            raise UserError(
                f"{_where(path, pd.Series(codes == code, table.index))}: {column} "
                f"{faults[cell].what if cell in faults else 'names several classes'}: {cell[:60]!r}. "
                "Write one class's name."
            )
    names = [cell if cell in declared and not rename else majority(votes[cell]) or None for cell in cells]
    table[column] = pd.array(names, dtype="string")[codes]
    return {name for name in names if name}


def _text(column: pd.Series) -> pd.Series:
    """Whole numbers in a column with gaps are stored as floats: 7.0 is the name '7'."""
    return (column.convert_dtypes() if column.dtype.kind == "f" else column).astype("string").str.strip()
