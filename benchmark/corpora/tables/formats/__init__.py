"""Turns a table's file into rows of text. A new format is a module with a `pages`, and its suffixes here."""

from pathlib import Path

from benchmark.corpora.tables.formats import json, parquet, rttm, text, xlsx
from benchmark.corpora.tables.formats.page import Page
from benchmark.support.errors import UserError

FORMATS = {
    **dict.fromkeys((".csv", ".tsv", ".txt"), text),
    **dict.fromkeys((".xlsx", ".xlsm"), xlsx),
    **dict.fromkeys((".json", ".jsonl", ".ndjson"), json),
    **dict.fromkeys((".parquet", ".pq"), parquet),
    rttm.SUFFIX: rttm,
}
TABLES = ("*.csv", "*.tsv", "*.xlsx", "*.jsonl", "*.parquet")  # what is taken for a table in a folder
_UNREADABLE = (".xls", ".xlsb", ".ods", ".numbers")


def is_table(path: Path) -> bool:
    return path.suffix.lower() in (*FORMATS, *_UNREADABLE) and not path.is_dir()


def pages_of(path: Path, most_rows: int, sheet: str | None = None) -> list[Page]:
    suffix = path.suffix.lower()
    form = FORMATS.get(suffix, text)
    if suffix in _UNREADABLE:
        raise UserError(f"{path}: {suffix} files can't be read. Save it as .xlsx or as CSV.")
    if sheet and form is not xlsx:
        raise UserError(f"`sheet` names a sheet of an .xlsx file, which {path} is not. Remove it.")
    try:
        return xlsx.pages(path, most_rows, sheet) if sheet else form.pages(path, most_rows)
    except OSError as error:
        raise UserError(f"{path} can't be read: {error.strerror or error}.") from None
    except MemoryError:
        raise UserError(f"{path} is too large for the memory. Remove what you don't need.") from None
