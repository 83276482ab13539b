"""Saves manifests."""

import csv
import json
import math
import os
import sys
from collections.abc import Iterable, Mapping, Sequence
from functools import cache
from pathlib import Path
from typing import Any

from benchmark.corpora.tables.columns import COLUMNS
from benchmark.corpora.tables.formats.page import check_size
from benchmark.corpora.tables.formats.parquet import frame_records
from benchmark.corpora.tables.names import plain_name
from benchmark.plugins.paths import absolute
from benchmark.support.errors import UserError
from benchmark.support.escape import spreadsheet_text
from benchmark.support.files import replacing
from benchmark.support.hashing import digest
from benchmark.support.home import cache_folder

_PATH_HEADERS = {plain_name(name) for name in ("path", *COLUMNS["path"])}


def write_manifest(
    out: Path, columns: Sequence[str], rows: Iterable[Mapping[str, str | float | None]]
) -> None:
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


def _text(cell: str | float | None) -> str:
    if isinstance(cell, str):
        return spreadsheet_text(cell)
    return "" if cell is None or math.isnan(cell) else repr(cell)


def is_frame(value: object) -> bool:
    """Without importing pandas, which whoever made one has done."""
    return "pandas" in sys.modules and isinstance(value, sys.modules["pandas"].DataFrame)


def saved_frame(frame: Any, *, absolute_paths: bool = False) -> Path:
    """A file for a run's record to name: JSON lines, named by their content, in which line N is row N."""
    if frame.empty:
        raise UserError("The DataFrame lists no clips. Add a row for each.")
    check_size("The DataFrame", *frame.shape)
    records = frame_records(frame, "The DataFrame")
    text = "".join(f"{json.dumps(_anchored(row) if absolute_paths else row)}\n" for row in records)
    file = cache_folder() / "tables" / f"DataFrame-{digest(text.encode())[:16]}.jsonl"
    try:
        with replacing(file) as temporary:
            temporary.write_text(text, "utf-8")
    except OSError as error:
        raise UserError(f"Can't write in {file.parent}: {error.strerror}. Set BENCHMARK_CACHE.") from None
    return file


def _anchored(row: dict[str, str]) -> dict[str, str]:
    paths = {name: cell for name, cell in row.items() if cell and plain_name(name) in _PATH_HEADERS}
    return row | {name: str(absolute(cell)) for name, cell in paths.items()}
