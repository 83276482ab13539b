"""Excel's workbooks.

openpyxl's own sheets fill in every cell up to the last that has so much as a colour, so this uses its parser.
"""

import warnings
import zipfile
from bisect import bisect_left, bisect_right
from collections.abc import Iterator
from contextlib import closing
from pathlib import Path
from typing import Any

from benchmark.corpora.tables.formats.page import HEADER_WITHIN_LINES, Page, Rows, cell_text, check_size
from benchmark.support.errors import UserError, suggest
from benchmark.support.escape import plain_text

Values = dict[int, dict[int, Any]]  # by row and column, from 1


def pages(path: Path, most_rows: int, wanted: str | None = None) -> list[Page]:
    from openpyxl import load_workbook

    try:
        _check_sizes(path, most_rows)
        # It warns about styles and extensions, which hold no cells.
        with warnings.catch_warnings(action="ignore"), closing(load_workbook(path, read_only=True)) as book:
            sheets = {sheet.title: sheet for sheet in book.worksheets}
            if wanted and wanted not in sheets:
                raise UserError(plain_text(f"{path} has no sheet '{wanted}'. {suggest(wanted, sheets)}"))
            names = [wanted] if wanted else [name for name in sheets if sheets[name].sheet_state == "visible"]
            return [_page(path, name, *_values(sheets[name]), len(names) > 1) for name in names]
    except (UserError, MemoryError):
        raise
    except Exception as error:  # of zip, XML or openpyxl, which share no base
        raise UserError(plain_text(f"{path} can't be read as a workbook ({error}). Save it again.")) from None


def _check_sizes(path: Path, most_rows: int) -> None:
    """Before parsing, since a small file may unpack to any size."""
    with zipfile.ZipFile(path) as archive:
        for name in (name for name in archive.namelist() if "worksheets/" in name):
            with archive.open(name) as xml:
                rows = cells = 0
                while chunk := xml.read(1 << 20):
                    rows, cells = rows + chunk.count(b"</row>"), cells + chunk.count(b"</c>")
                    check_size(path, rows - 1, cells // max(rows, 1), most_rows)


def _page(path: Path, name: str, values: Values, uncomputed: dict[int, str], among_others: bool) -> Page:
    def row(line: int) -> list[str]:
        return [cell_text(values[line].get(column)) for column in columns]

    def rows_from(above: int) -> Rows:
        if unknown := [cell for line, cell in uncomputed.items() if line >= lines[above]]:
            raise UserError(
                f"{path}: the formula in {unknown[0]} has never been computed. "
                "Open the file in a spreadsheet, and save it."
            )
        return ((line, row(line)) for line in lines[above:])

    lines, filled = sorted(values), set().union(*values.values())
    columns = sorted(filled | {column + 1 for column in filled})  # any gap stays a gap, of one column
    note = f"Read the sheet '{name}'." if among_others else ""
    return Page(list(map(row, lines[:HEADER_WITHIN_LINES])), rows_from, len(lines) - 1, name, note)


def _values(sheet: Any) -> tuple[Values, dict[int, str]]:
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
