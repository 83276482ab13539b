"""Parquet files, and the DataFrames that they hold."""

from pathlib import Path
from typing import Any

from benchmark.corpora.tables.formats.page import Page, cell_text, check_size, flat, page_of
from benchmark.support.errors import UserError
from benchmark.support.escape import plain_text


def pages(path: Path, most_rows: int) -> list[Page]:
    frame, _ = read_parquet(path, most_rows, integer_object_nulls=True)
    return [page_of(enumerate(frame_records(frame, str(path)), 1))]


def read_parquet(path: Path, most_rows: int, **conversion: bool) -> tuple[Any, dict[bytes, bytes]]:
    """A DataFrame and the file's metadata. Rows are counted first: a small file may unpack to any size."""
    import pyarrow as pa
    import pyarrow.parquet as pq

    try:
        with pq.ParquetFile(path, page_checksum_verification=True) as file:
            check_size(path, file.metadata.num_rows, file.metadata.num_columns, most_rows)
            stored = file.read(use_threads=False)
        return stored.to_pandas(use_threads=False, **conversion), stored.schema.metadata or {}
    except (OSError, ValueError, pa.ArrowException) as error:
        raise UserError(plain_text(f"{path} can't be read as Parquet ({error}). Write it again.")) from None


def with_plain_header(frame: Any) -> Any:
    """A named index counts as columns, as in audformat. A pivot's column ('arousal', 1) is 'arousal 1'."""
    levels = [at for at, name in enumerate(frame.index.names) if name is not None and name not in frame]
    frame = frame.reset_index(levels, allow_duplicates=True) if levels else frame
    parts = (column if isinstance(column, tuple) else [column] for column in frame.columns)
    return frame.set_axis([" ".join(map(cell_text, own)).strip() for own in parts], axis=1)


def frame_records(frame: Any, name: str) -> list[dict[str, str]]:
    frame = with_plain_header(frame)
    header = list(frame.columns)
    if repeated := [column for column in header if header.count(column) > 1]:
        raise UserError(f"{name} has two columns named {repeated[0]!r}. Remove or rename one.")
    rows = frame.astype(object).where(frame.notna(), None).to_numpy().tolist()
    return [flat(dict(zip(header, row, strict=True)), name) for row in rows]
