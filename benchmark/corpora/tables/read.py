"""Finds a table's header and columns, as people and spreadsheets save them."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

from benchmark.contracts import ATTRIBUTES
from benchmark.corpora.tables.formats import pages_of
from benchmark.corpora.tables.formats.page import MOST_ROWS, Page, Rows, check_size
from benchmark.corpora.tables.names import BRACKETED, clear_of, plain_name
from benchmark.support.errors import UserError
from benchmark.support.escape import plain_text, spreadsheet_text
from benchmark.support.wording import listing, unique

ANY_SIZE = 2**62  # rows, of what a run wrote

Columns = Mapping[str, Sequence[str]]  # each wanted column, and the other names that it goes by


class MissingColumn(UserError):
    pass


@dataclass
class Table:
    path: Path
    header: list[str]
    columns: list[list[str]]  # as trimmed text
    lines: list[int]  # of each row, in the file
    places: dict[str, list[int]]  # of the wanted columns that it has
    notes: list[str]

    def place(self, column: str) -> int:
        """Refuses a column that several headers could mean."""
        if len(found := self.places[column]) > 1:
            both = plain_text(" and ".join(repr(self.header[place]) for place in found))
            raise UserError(f"{self.path}: the columns {both} both mean '{column}'. Remove or rename one.")
        return found[0]

    def __getitem__(self, column: str) -> list[str]:
        return self.columns[self.place(column)]

    def records(self) -> list[dict[str, str]]:
        """Each row's wanted cells."""
        rows = zip(*(self[column] for column in self.places), strict=True)
        return [dict(zip(self.places, row, strict=True)) for row in rows]

    def others(self) -> dict[str, list[str]]:
        """The columns that are not wanted, or are ambiguous."""
        others: dict[str, list[str]] = {}
        for place, name in enumerate(self.header):
            if name and [place] not in self.places.values():
                others[clear_of(_unescaped(name), others)] = self.columns[place]
        return others

    def frame(self) -> Any:
        """A DataFrame of the named columns, indexed by line."""
        import pandas as pd

        named = {place: self.columns[place] for place, name in enumerate(self.header) if name}
        frame = pd.DataFrame(named, pd.Index(self.lines, name="line"), dtype="string")
        return frame.rename(columns=lambda place: _unescaped(self.header[place]))


def read_table(
    path: Path,
    required: Sequence[str],
    columns: Mapping[str, Sequence[str]] = {},
    *,
    sheet: str | None = None,
    most_rows: int = MOST_ROWS,
) -> Table:
    columns = {**dict.fromkeys(required, ()), **columns}
    page, above, *_ = _find_header(path, pages_of(path, most_rows, sheet), columns, required)
    rows = page.rows_from(above)
    header = [name.strip() for name in next(rows)[1]]
    width = max(place for place, name in enumerate(header) if name) + 1
    check_size(path, page.rows, width, most_rows)
    lines, body = _body(path, rows, header, width)
    return Table(
        path, header[: len(body)], body, lines, places(header, columns), [*filter(None, [page.note])]
    )


def has_column(path: Path, column: str, aliases: Sequence[str]) -> bool:
    return any(places(row, {column: aliases}) for page in pages_of(path, MOST_ROWS) for row in page.top)


def places(header: Sequence[str], columns: Columns) -> dict[str, list[int]]:
    """The headers that could mean each column."""
    names = [plain_name(name) for name in header]
    matches = {}
    for column, aliases in columns.items():
        wanted = {plain_name(name) for name in (column, *aliases)}
        if column in names and column not in ATTRIBUTES:  # 'path' beats 'file'; two ratings are ambiguous
            wanted = {column}
        found = [place for place, name in enumerate(names) if name in wanted]
        if column != plain_name(column):  # as a recipe spells it: 'V (rater 1)' is not 'V (rater 2)'
            exact = [place for place in found if header[place].strip() == column]
            found = exact if exact or BRACKETED.search(column) else found
        if found:
            matches[column] = found
    return matches


class _Header(NamedTuple):
    page: Page
    above: int  # the number of rows above it
    names: list[str]
    places: dict[str, list[int]]


def _find_header(path: Path, pages: list[Page], columns: Columns, required: Sequence[str]) -> _Header:
    """The first row that names the most columns, or else the first with several cells."""
    rows = [
        _Header(page, above, row, places(row, columns))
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
        names = " or ".join(map(repr, absent))
        raise MissingColumn(f"{path} has no column named {names}. Its header row seems to be: {seen}.")
    rivals = (
        row for row in rows if len(row.places) >= min(2, len(best.places)) and {*required} <= {*row.places}
    )
    if required and len(tabs := unique(row.page.sheet for row in rivals)) > 1:
        raise UserError(f"{path} has tables in sheets {plain_text(listing(tabs))}. Name one with `sheet`.")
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
