"""Reads where each segment starts and ends."""

import math
import re
from functools import cache
from typing import NamedTuple

from benchmark.corpora.tables.cells import Cells
from benchmark.corpora.tables.names import number
from benchmark.support.wording import counted

_CLOCK = re.compile(
    r"(?:(?P<days>\d+) days?,? ?)?"
    r"(?:(?:(?P<hours>\d+):(?=[0-5]?\d:))?(?P<minutes>\d+):(?P<seconds>[0-5]?\d(?:[.,]\d+)?))?"
)
_UNITS = {"days": 86_400, "hours": 3_600, "minutes": 60, "seconds": 1}
_THOUSANDS = re.compile(r"[1-9]\d{0,2}[.,]\d{3}")
_TO_THE_END = -1  # in Kaldi's segments


class Times(NamedTuple):
    starts: list[float | None]
    ends: list[float | None]
    unread: set[int]  # the rows whose times are faulty, which are given none


def seconds(cell: str) -> float | None:
    """From 62.5, 1:02.5, 00:01:02,500 or '0 days 00:01:02.5'. NaN for no time; None for any other text."""
    if (value := number(cell)) is not None:
        return value
    if cell.lower() == "nat":  # audformat's end of a whole file
        return math.nan
    if clock := _CLOCK.fullmatch(cell):
        return round(sum(float((clock[unit] or "0").replace(",", ".")) * _UNITS[unit] for unit in _UNITS), 9)
    return None


def times_of(cells: Cells) -> Times:
    """In a table without `start`, a `duration` only describes the file."""
    unread: set[int] = set()
    starts, ends = _column(cells, "start", unread), _column(cells, "end", unread)
    notes = cells.corpus.notes
    if any(starts) and (early := sum(start is None for start, end in zip(starts, ends, strict=True) if end)):
        notes.append(f"Read from the file's beginning, with no start: {counted(early, 'segment')}.")
    if "start" in cells.table and None in ends:
        for row, duration in enumerate(_column(cells, "duration", unread)):
            if ends[row] is None and duration is not None:
                ends[row] = round((starts[row] or 0) + duration, 9)
        if endless := sum(bool(start) and end is None for start, end in zip(starts, ends, strict=True)):
            notes.append(f"Read to the file's end, with no end or duration: {counted(endless, 'segment')}.")
    for row in unread:
        starts[row] = ends[row] = None
    return Times(starts, ends, unread)


def _column(cells: Cells, column: str, unread: set[int]) -> list[float | None]:
    texts = cells.texts(column)
    values = list(map(cache(seconds), texts))
    unread |= cells.complain(
        f"{column} is not a time",
        "Give seconds, or a clock time such as 1:02.5, or leave it empty",
        ((row, texts[row]) for row, value in enumerate(values) if value is None),
    )
    if _may_count_thousands(texts):
        unread |= cells.complain(
            f"{column} is ambiguous",
            "Use one decimal mark, and no thousands separator",
            ((row, text) for row, text in enumerate(texts) if _THOUSANDS.fullmatch(text)),
        )
    open_end = None if column == "start" else _TO_THE_END
    return [None if value is None or math.isnan(value) or value == open_end else value for value in values]


def _may_count_thousands(texts: list[str]) -> bool:
    """1,234 is a decimal beside 0,5 or if all are written so. Beside 900 or 0.5 it may count thousands."""
    if not (commas := [text for text in texts if "," in text]):
        return False
    whole = any(text.isdigit() and text != "0" for text in texts)
    return any("." in text for text in texts) or (whole and all(map(_THOUSANDS.fullmatch, commas)))
