"""CSV, and text with other separators."""

import csv
import io
import math
from functools import partial
from itertools import islice
from pathlib import Path

from benchmark.audio.finder import SUFFIXES
from benchmark.corpora.tables.formats.page import HEADER_WITHIN_LINES, Page, Rows, check_size
from benchmark.support.errors import UserError

_ENCODINGS = ["utf_8", "utf_16", "cp1252"]  # the first that can read the bytes is taken
_SEPARATORS = ",;\t|"


def pages(path: Path, most_rows: int) -> list[Page]:
    """One for each separator: title rows and decimal commas mislead csv.Sniffer."""
    text, note = decoded(path)
    rows = sum(1 for line in _lines(text) if line.strip(_SEPARATORS + " \r\n")) - 1
    check_size(path, rows, most_rows=most_rows)
    return [_separated(path, text, separator, rows, note) for separator in _SEPARATORS]


def decoded(path: Path) -> tuple[str, str]:
    """The text, and a note if nothing in the file vouches for its encoding."""
    from charset_normalizer import from_bytes

    readings = from_bytes(
        path.read_bytes(), cp_isolation=_ENCODINGS, threshold=math.inf, preemptive_behaviour=False
    )
    reading = min(readings, key=lambda each: _ENCODINGS.index(each.encoding), default=None)
    if reading is None or "\0" in str(reading)[:2]:
        raise UserError(f"{path} is not text in UTF-8, UTF-16 or Windows-1252. Save it as 'CSV UTF-8'.")
    note = f"{path.name} is not UTF-8, and was read as Windows-1252. If names look wrong, save it as UTF-8."
    return str(reading), note if reading.encoding == "cp1252" else ""


def _lines(text: str) -> io.TextIOWrapper:
    return io.TextIOWrapper(io.BytesIO(text.encode()), "utf-8", newline="")


def _separated(path: Path, text: str, separator: str, rows: int, note: str) -> Page:
    def rows_from(above: int) -> Rows:
        reader = split(islice(_lines(text), above, None))
        line, width = above + 1, 0
        try:
            for row in reader:
                width = width or len(row)
                spans_lines = reader.line_num + above > line
                if spans_lines and any(_holds_rows(cell, separator, width) for cell in row):
                    raise csv.Error("a quotation mark is not closed")
                yield line, row
                line = above + reader.line_num + 1
        except csv.Error as error:
            raise UserError(f"{path}, line {line}: {error}. Check the quotation marks there.") from None

    split = partial(csv.reader, delimiter=separator, skipinitialspace=True)
    top = [next(split([line[:50_000]]), []) for line in islice(_lines(text), HEADER_WITHIN_LINES)]
    return Page(top, rows_from, rows, note=note)


def _holds_rows(cell: str, separator: str, width: int) -> bool:
    """Tells rows that a stray quotation mark has swallowed from a remark of several lines."""
    later = cell.lower().splitlines()[1:]
    return any(line.count(separator) >= width - 1 or any(end in line for end in SUFFIXES) for line in later)
