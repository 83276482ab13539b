"""A reader's table, read a column at a time, with each fault named by its place."""

from collections.abc import Iterable
from typing import Any

from pandas import DataFrame, Series

from benchmark.corpora.rows import Corpus
from benchmark.corpora.tables.formats.page import cell_text
from benchmark.support.wording import counted


def texts_of(column: Series) -> list[str]:
    cells: list[Any] = column.tolist()
    if set(map(type, cells)) == {str}:  # as a manifest's are: several times faster
        return list(map(str.strip, cells))
    return [
        "" if gap else cell_text(cell) if isinstance(cell, tuple) else str(cell).strip()
        for cell, gap in zip(cells, column.isna(), strict=True)
    ]


class Cells:
    def __init__(self, table: DataFrame, corpus: Corpus) -> None:
        self.table, self.corpus = table, corpus
        self.paths, self.lines = self.texts("path"), self.texts("line")

    def texts(self, column: str) -> list[str]:
        return texts_of(self.table[column]) if column in self.table else [""] * len(self.table)

    def place(self, row: int) -> str:
        return f"line {self.lines[row]}" if self.lines[row] else self.paths[row] or "a row"

    def complain(self, fault: str, remedy: str, cases: Iterable[tuple[int, str]]) -> set[int]:
        """`cases` are rows, each with its cell if that is worth showing. Returns those rows."""
        cases = list(cases)
        if rows := {row for row, _ in cases}:
            self.corpus.complain(
                f"{fault} in {counted(len(rows), 'row')}. {remedy}:",
                [self.place(row) + (f": {cell!r}" if cell else "") for row, cell in cases],
            )
        return rows
