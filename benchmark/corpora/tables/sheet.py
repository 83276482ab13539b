"""Reads a table as people and spreadsheets save it."""

import math
import re
import unicodedata
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

from benchmark.contracts import ATTRIBUTES
from benchmark.corpora.tables.formats import MOST_ROWS, Page, Rows, check_size, pages_of
from benchmark.corpora.tables.others import clear_of
from benchmark.support.errors import UserError
from benchmark.support.escape import plain_text, spreadsheet_text
from benchmark.support.wording import listing, unique

_NO_VALUE = frozenset({"", "na", "n/a", "#n/a", "<na>", "nan", "null", "none", "-", "–", "—", "?"})
NO_SPEAKER = _NO_VALUE | {"unknown"}  # in lower case
_NUMBER = re.compile(r"[+-]?([0-9]+[.,]?[0-9]*|[.,][0-9]+)(e[+-]?0?[0-9]{1,2})?")  # Windows writes e-001
_BRACKETED = re.compile(r"\(.*\)|\[.*\]")

Columns = Mapping[str, Sequence[str]]  # each wanted column, and the other names that it goes by


@dataclass
class Sheet:
    cells: dict[str, list[str]]  # the wanted columns that the file has, as trimmed text
    lines: list[int]  # of each row, in the file
    others: dict[str, list[str]]  # the remaining columns
    headers: dict[str, str]  # of the wanted columns, as the file spells them
    ambiguous: dict[str, str] = field(default_factory=dict)  # why a dispensable column was left unread
    notes: list[str] = field(default_factory=list)
    nameless: dict[str, list[str]] = field(default_factory=dict)  # by the wanted column that each follows


class _Header(NamedTuple):
    page: Page
    above: int  # the number of rows above it
    names: list[str]
    places: dict[str, list[int]]


def read_sheet(
    path: Path,
    columns: Columns,
    required: Sequence[str],
    *,
    dispensable: Sequence[str] = (),
    tab: str | None = None,
    most_rows: int = MOST_ROWS,
) -> Sheet:
    """A `dispensable` column that several headers could mean is left unread, where another is refused."""
    header = _find_header(path, pages_of(path, tab, most_rows), columns, required)
    rows = header.page.rows_from(header.above)
    names = [name.strip() for name in next(rows)[1]]
    places, ambiguous = {}, {}
    for column, found in _places(names, columns).items():
        if len(found) == 1:
            places[column] = found[0]
            continue
        both = plain_text(" and ".join(repr(names[place]) for place in found))
        ambiguous[column] = f"{path}: the columns {both} both mean '{column}'. Remove or rename one."
        if column not in dispensable:
            raise UserError(ambiguous[column])
    width = max(place for place, name in enumerate(names) if name) + 1
    check_size(path, header.page.rows, width, most_rows)
    lines, table = _body(path, rows, names, width)
    others: dict[str, list[str]] = {}
    for place, name in enumerate(names):
        if name and place not in places.values():
            others[clear_of(_unescaped(name), others)] = table[place]
    return Sheet(
        cells={column: table[place] for column, place in places.items()},
        lines=lines,
        others=others,
        headers={column: names[place] for column, place in places.items()},
        ambiguous=ambiguous,
        notes=[header.page.note] if header.page.note else [],
        nameless={
            column: table[place + 1]
            for column, place in places.items()
            if names[place + 1 : place + 2] == [""]
        },
    )


def has_column(path: Path, column: str, aliases: Sequence[str]) -> bool:
    return any(_places(row, {column: aliases}) for page in pages_of(path) for row in page.top)


def read_lookup(path: Path, key: str, value: str) -> dict[str, str]:
    """From one column to another."""
    cells = read_sheet(path, {key: (), value: ()}, required=[key, value]).cells
    return dict(zip(cells[key], cells[value], strict=True))


def read_details(path: Path, key: str, columns: Columns) -> dict[str, dict[str, str]]:
    """Those of `columns` that the table has, by the cell of `key`."""
    cells = read_sheet(path, {key: (), **columns}, required=[key]).cells
    names = cells.pop(key)
    return {name: {column: cells[column][row] for column in cells} for row, name in enumerate(names)}


def number(cell: str) -> float | None:
    """With a decimal point or comma. NaN for a cell that says there is no value; None for any other text."""
    text = cell.lower().replace("−", "-")
    if _NUMBER.fullmatch(text):
        return float(text.replace(",", "."))
    return math.nan if text in _NO_VALUE else None


def plain_name(name: str) -> str:
    """'Start time (s)' and 'start_time' are one name."""
    return re.sub(r"[\W_]", "", _BRACKETED.sub("", unicodedata.normalize("NFKC", name))).casefold()


def _places(header: Sequence[str], columns: Columns) -> dict[str, list[int]]:
    names = [plain_name(name) for name in header]
    places = {}
    for column, aliases in columns.items():
        wanted = {plain_name(name) for name in (column, *aliases)}
        if column in names and column not in ATTRIBUTES:  # 'path' beats 'file'; two ratings are ambiguous
            wanted = {column}
        found = [place for place, name in enumerate(names) if name in wanted]
        if column != plain_name(column):  # as a recipe spells it: 'V (rater 1)' is not 'V (rater 2)'
            exact = [place for place in found if header[place].strip() == column]
            found = exact if exact or _BRACKETED.search(column) else found
        if found:
            places[column] = found
    return places


def _find_header(path: Path, pages: list[Page], columns: Columns, required: Sequence[str]) -> _Header:
    """The first row that names the most columns, or else the first with several cells."""
    rows = [
        _Header(page, above, row, _places(row, columns))
        for page in pages
        for above, row in enumerate(page.top)
        if "".join(row).strip()
    ]
    if not rows:
        raise UserError(f"{path} has no header row: the file is empty.")

    def rank(row: _Header) -> tuple[int, ...]:
        filled = sum(map(bool, row.names))
        return (len(row.places),) if row.places else (0, filled > 1, -row.above, filled)

    best = max(rows, key=rank)
    if absent := [column for column in required if column not in best.places]:
        seen = plain_text(", ".join(filter(None, best.names))[:200])
        raise UserError(
            f"{path} has no column named {' or '.join(map(repr, absent))}. It needs a header row, which in a "
            f"text file is split by commas, semicolons or tabs; found: {seen}"
        )
    rivals = (
        row for row in rows if len(row.places) >= min(2, len(best.places)) and {*required} <= {*row.places}
    )
    if required and len(tabs := unique(row.page.sheet for row in rivals)) > 1:
        raise UserError(
            plain_text(f"{path} has tables in the sheets {listing(tabs)}. Name one with `sheet`.")
        )
    return best


def _body(path: Path, rows: Rows, header: list[str], width: int) -> tuple[list[int], list[list[str]]]:
    """Each row's line, and the cells of each column up to one past the `width` that has names."""
    kept = min(width + 1, len(header))
    lines: list[int] = []
    body: list[str] = []  # row after row
    overflowing, rectangular = 0, True
    for line, row in rows:
        cells = list(map(str.strip, row))
        if not any(cells) or cells == header:  # the header is repeated where two tables were joined
            continue
        overflowing = overflowing or (line if any(cells[width:]) else 0)
        if len(cells) != len(header):
            cells, rectangular = cells + [""] * kept, False
        lines.append(line)
        body += cells[:kept]
    if overflowing and not rectangular:  # a last column with no name shifts no cell
        raise UserError(
            f"{path}, line {overflowing}: there are more cells than the header's {width}. "
            "Name every column, and quote any cell that holds the separator, as a decimal comma may."
        )
    body = [_unescaped(cell) if "'" in cell else cell for cell in body]
    return lines, [body[place::kept] for place in range(kept)]


def _unescaped(cell: str) -> str:
    return cell[1:] if cell[:1] == "'" and spreadsheet_text(cell[1:]) == cell else cell
