"""The values in an .xlsx file.

openpyxl's own sheets fill in every cell up to the last that has so much as a colour, so this uses its parser.
"""

import warnings
import zipfile
from bisect import bisect_left, bisect_right
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager
from pathlib import Path
from typing import Any

Values = dict[int, dict[int, Any]]  # by row and column, from 1


@contextmanager
def open_workbook(path: Path, check: Callable[[int, int], None]) -> Iterator[dict[str, Any]]:
    """Its sheets by name. `check` is first given each one's rows and their width, counted without parsing."""
    from openpyxl import load_workbook

    with zipfile.ZipFile(path) as archive:
        for name in (name for name in archive.namelist() if "worksheets/" in name):
            with archive.open(name) as xml:
                rows, cells, tail = 0, 0, b""
                while chunk := xml.read(1 << 20):
                    rows, cells = rows + (tail + chunk).count(b"</row>"), cells + chunk.count(b"</c>")
                    check(rows - 1, cells // max(rows, 1))
                    tail = chunk[-5:]
    # It warns about styles and extensions, which hold no cells.
    with warnings.catch_warnings(action="ignore"), closing(load_workbook(path, read_only=True)) as book:
        yield {sheet.title: sheet for sheet in book.worksheets}


def values_in(sheet: Any) -> tuple[Values, dict[int, str]]:
    """Also, by row, a cell whose formula has never been computed."""
    from openpyxl.utils import get_column_letter

    values: Values = {}
    formulas: set[tuple[int, int]] = set()
    merged: list[Any] = []
    uncomputed = {}
    for cell in _cells(sheet, merged, results=False):
        if cell["data_type"] == "f":
            formulas.add((cell["row"], cell["column"]))
        elif cell["value"] is not None:
            values.setdefault(cell["row"], {})[cell["column"]] = cell["value"]
    for cell in _cells(sheet, merged, results=True) if formulas else ():  # it gives formulas or their results
        if cell["value"] is not None:
            values.setdefault(cell["row"], {})[cell["column"]] = cell["value"]
        elif (cell["row"], cell["column"]) in formulas and cell["data_type"] == "n":  # empty text is a 'str'
            uncomputed[cell["row"]] = f"{get_column_letter(cell['column'])}{cell['row']}"
    lines = sorted(values)
    for area in merged:  # such as a speaker's name beside all of their rows
        first = values.get(area.min_row, {}).get(area.min_col)
        for line in lines[bisect_left(lines, area.min_row) : bisect_right(lines, area.max_row)]:
            apart = {
                at: value for at, value in values[line].items() if not area.min_col <= at <= area.max_col
            }
            values[line] = apart | {area.min_col: first}
    return values, uncomputed


def _cells(sheet: Any, merged: list[Any], *, results: bool) -> Iterator[dict[str, Any]]:
    """The merged areas follow the cells in the file, and are put in `merged` at the end."""
    from openpyxl.worksheet._reader import WorkSheetParser

    book = sheet.parent
    with sheet._get_source() as xml:
        formats = book.epoch, book._date_formats, book._timedelta_formats
        parser = WorkSheetParser(xml, sheet._shared_strings, results, *formats)
        for _, cells in parser.parse():
            yield from cells
    merged[:] = parser.merged_cells.mergeCell if parser.merged_cells else []
