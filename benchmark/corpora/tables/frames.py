"""Saves a DataFrame that stands for a manifest, so that a run's record names a file to rerun from."""

import json
import sys
from pathlib import Path
from typing import Any

from benchmark.corpora.tables.columns import COLUMNS
from benchmark.corpora.tables.formats import check_size, frame_records
from benchmark.corpora.tables.sheet import plain_name
from benchmark.plugins.paths import absolute
from benchmark.support.errors import UserError
from benchmark.support.files import replacing
from benchmark.support.hashing import digest
from benchmark.support.home import cache_folder

_PATH_HEADERS = {plain_name(name) for name in ("path", *COLUMNS["path"])}


def is_frame(value: object) -> bool:
    """Without importing pandas, which whoever made one has done."""
    return "pandas" in sys.modules and isinstance(value, sys.modules["pandas"].DataFrame)


def saved_frame(frame: Any, *, absolute_paths: bool = False) -> Path:
    """JSON lines, named by their content, in which line N is the Nth row."""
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
