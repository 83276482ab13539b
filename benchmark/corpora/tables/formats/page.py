"""What every format gives: rows of text, of a limited number."""

import math
from collections.abc import Callable, Iterable, Iterator, Mapping
from datetime import timedelta
from pathlib import Path
from typing import Any, NamedTuple

from benchmark.support.errors import UserError
from benchmark.support.wording import counted, unique

MOST_ROWS = 2_000_000
HEADER_WITHIN_LINES = 50
_CELLS_A_ROW = 25  # at the most rows. A table with fewer may be wider
_HOLDING_AUDIO = ("audio", "bytes", "wav", "wave", "waveform")

Rows = Iterator[tuple[int, list[str]]]  # each with its line's number


class Page(NamedTuple):
    """One way to read a file: with one separator, or from one sheet. The best header chooses among them."""

    top: list[list[str]]  # the rows that may be the header
    rows_from: Callable[[int], Rows]  # one of those, and all below it
    rows: int  # about how many lie below the header
    sheet: str = ""
    note: str = ""


def check_size(name: Path | str, rows: int, columns: int = 1, most_rows: int = MOST_ROWS) -> None:
    if rows > most_rows or rows * columns > _CELLS_A_ROW * most_rows:
        limit = counted(most_rows, "row") if rows > most_rows else counted(_CELLS_A_ROW * most_rows, "cell")
        raise UserError(f"{name} has more than {limit}, which is the limit. Remove what you don't need.")


def cell_text(value: Any) -> str:
    """As a text table would have it. Whole numbers in a column with gaps are stored as floats: 7.0 is 7."""
    if value is None or (isinstance(value, float) and math.isnan(value)):
        return ""
    if isinstance(value, timedelta):
        return cell_text(value.total_seconds())
    if hasattr(value, "tolist"):
        value = value.tolist()
    if isinstance(value, list | tuple):
        return f"[{', '.join(map(cell_text, value))}]"
    return str(int(value) if isinstance(value, float) and value.is_integer() else value)


def flat(record: Mapping[str, Any], name: str, prefix: str = "") -> dict[str, str]:
    """{'audio': {'path': ...}} gives the column audio.path."""
    cells: dict[str, str] = {}
    for key, value in record.items():
        if isinstance(value, Mapping):
            cells |= flat(value, name, f"{prefix}{key}.")
        elif key in _HOLDING_AUDIO and (isinstance(value, bytes) or getattr(value, "shape", ()) != ()):
            raise UserError(f"{name} holds the audio itself. Save the clips as files, and list their paths.")
        elif isinstance(value, bytes):  # as some writers of Parquet store text
            cells[f"{prefix}{key}"] = "" if b"\0" in value else value.decode(errors="backslashreplace")
        elif not (prefix and key == "array"):  # the samples that Hugging Face's datasets puts beside a path
            cells[f"{prefix}{key}"] = cell_text(value)
    return cells


def page_of(records: Iterable[tuple[int, dict[str, str]]], note: str = "") -> Page:
    """From each line's cells by their column."""
    records = list(records)
    header = unique(key for _, record in records for key in record)

    def rows_from(_: int) -> Rows:
        yield 0, header
        yield from ((line, [record.get(key, "") for key in header]) for line, record in filled)

    filled = [(line, record) for line, record in records if any(record.values())]
    return Page([header], rows_from, len(filled), note=note)
