"""Writes a manifest."""

import csv
import math
import os
from collections.abc import Iterable, Mapping, Sequence
from functools import cache
from pathlib import Path

from benchmark.support.errors import UserError
from benchmark.support.escape import spreadsheet_text

Cell = str | float | None


def write_manifest(out: Path, columns: Sequence[str], rows: Iterable[Mapping[str, Cell]]) -> None:
    """Paths become relative to `out`."""
    home = out.parent.resolve()
    relative = cache(lambda folder: Path(os.path.relpath(Path(folder).resolve(), home)).as_posix())
    try:
        with out.open("w", encoding="utf-8", newline="") as file:
            writer = csv.writer(file, lineterminator="\n")
            writer.writerow(map(spreadsheet_text, columns))
            for row in rows:
                folder, name = os.path.split(str(row["path"]))
                cells = {**row, "path": f"{relative(folder)}/{name}".removeprefix("./")}
                writer.writerow(_text(cells[column]) for column in columns)
    except (OSError, UnicodeEncodeError) as error:
        raise UserError(f"The manifest can't be written in {home}: {error}.") from None


def _text(cell: Cell) -> str:
    if isinstance(cell, str):
        return spreadsheet_text(cell)
    return "" if cell is None or math.isnan(cell) else repr(cell)
