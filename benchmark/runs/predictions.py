"""Reads a table of predictions that a run, or any other system, wrote."""

import json
import re
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq

from benchmark.contracts import ATTRIBUTES
from benchmark.corpora.sheet import NO_SPEAKER, number, read_sheet
from benchmark.runs.names import COLUMNS, PREDICTED, RUN_FORMAT
from benchmark.support.errors import UserError

_NAMES = ("upstream", "strategy", "corpus", "id")
_ALIASES = {
    "speaker": ("speaker_id",),
    **{f"{name}_pred": (f"pred_{name}", f"predicted_{name}", f"{name}_predicted") for name in ATTRIBUTES},
}


class Predictions(NamedTuple):
    table: pd.DataFrame  # with the columns of predictions.parquet
    synthetic: list[str]  # the corpora that the file says are
    seeded: frozenset[tuple[str, str]]  # the systems for which it gives a seed


def read_predictions(path: Path) -> Predictions:
    if path.suffix.lower() in (".parquet", ".pq"):
        table, synthetic = _read_parquet(path)
    else:
        table, synthetic = read_cells(path, COLUMNS, _NAMES), []
    _check_columns(table, path)
    for name in _NAMES:
        table[name] = _text(table[name])
        if (blank := table[name].fillna("") == "").any():
            raise UserError(f"{_where(path, blank)} has no {name}. Fill it in, or remove the row.")
    codes, ids = pd.factorize(table["id"])
    table["id"] = ids.str.normalize("NFC")[codes]  # macOS spells the accents in file names another way
    speakers = _text(table["speaker"]) if "speaker" in table else pd.Series(None, table.index, "string")
    table["speaker"] = speakers.mask(speakers.str.lower().isin(NO_SPEAKER))
    for name in ("seed", *ATTRIBUTES, *PREDICTED):
        table[name] = numbers(table[name], path) if name in table else np.nan
    seeds = table["seed"].fillna(0)
    if (broken := (seeds % 1 != 0) | (seeds.abs() > 2**53)).any():
        raise UserError(
            f"{_where(path, broken)} has the seed {seeds[broken.idxmax()]}. Use small whole numbers."
        )
    seeded = table.loc[table["seed"].notna(), ["upstream", "strategy"]].drop_duplicates()
    return Predictions(
        table.assign(seed=seeds.astype("int64"))[list(COLUMNS)],
        synthetic,
        frozenset(seeded.itertuples(index=False, name=None)),
    )


def read_cells(path: Path, columns: Sequence[str], required: Sequence[str]) -> pd.DataFrame:
    """A text table's cells, indexed by line."""
    sheet = read_sheet(path, {name: _ALIASES.get(name, ()) for name in columns}, required)
    return pd.DataFrame(sheet.cells, pd.Index(sheet.lines, name="line"), dtype="string")


def numbers(column: pd.Series, path: Path) -> pd.Series:
    """NaN where a value is absent or not finite."""
    if column.dtype.kind not in "fiu":
        codes, cells = pd.factorize(_text(column).fillna(""))
        parsed = [
            np.nan if cell.lower().lstrip("+-") in ("inf", "infinity") else number(cell) for cell in cells
        ]
        if None in parsed:
            first = parsed.index(None)
            raise UserError(
                f"{_where(path, pd.Series(codes == first, column.index))}: the {column.name} "
                f"'{cells[first][:40]}' is not a number. Correct it, or leave the cell empty."
            )
        column = pd.Series(np.array(parsed, float)[codes], column.index)
    values = column.astype(float)
    return values.where(np.isfinite(values))


def _where(path: Path, faulty: pd.Series) -> str:
    return f"{path}, {faulty.index.name} {faulty.idxmax()}"


def _read_parquet(path: Path) -> tuple[pd.DataFrame, list[str]]:
    try:
        with pq.ParquetFile(path, page_checksum_verification=True) as file:
            stored = file.read()
        about = json.loads((stored.schema.metadata or {}).get(b"benchmark", b"{}"))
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
    known = {alias: name for name, aliases in _ALIASES.items() for alias in aliases}
    names = [re.sub(r"[\s-]+", "_", name.strip().lower()) for name in table.columns]
    table.columns = [known.get(name, name) for name in names]
    return table, about.get("synthetic", [])


def _check_columns(table: pd.DataFrame, path: Path) -> None:
    if repeated := [name for name in table.columns[table.columns.duplicated()] if name in COLUMNS]:
        raise UserError(f"{path} has two columns that mean '{repeated[0]}'. Keep one.")
    labels = [name for name, predicted in zip(ATTRIBUTES, PREDICTED, strict=True) if predicted in table]
    missing = [name for name in (*_NAMES, *labels) if name not in table]
    if missing or not labels:
        raise UserError(
            f"{path} has no column named {' or '.join(missing or PREDICTED)}. A predictions table needs "
            f"{', '.join(_NAMES)}, and at least one pair such as arousal and arousal_pred."
        )


def _text(column: pd.Series) -> pd.Series:
    """Whole numbers in a column with gaps are stored as floats: 7.0 is the name '7'."""
    return (column.convert_dtypes() if column.dtype.kind == "f" else column).astype("string").str.strip()
