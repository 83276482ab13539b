"""Turns a table's file into rows of text, whatever its format."""

from __future__ import annotations

import csv
import io
import json
import math
import re
from collections import Counter
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from datetime import timedelta
from functools import partial
from itertools import islice
from pathlib import Path
from typing import TYPE_CHECKING, Any

from benchmark.audio.finder import SUFFIXES
from benchmark.corpora.tables.workbook import Values, open_workbook, values_in
from benchmark.support.errors import UserError, suggest
from benchmark.support.escape import plain_text
from benchmark.support.wording import counted, listing

if TYPE_CHECKING:
    from pandas import DataFrame

TABLES = ("*.csv", "*.tsv", "*.xlsx", "*.jsonl", "*.parquet")
MOST_ROWS = 2_000_000
_CELLS_A_ROW = 25  # at the most rows. A table with fewer may be wider
_ENCODINGS = ["utf_8", "utf_16", "cp1252"]  # the first that can read the bytes is taken
_SEPARATORS = ",;\t|"
_HEADER_WITHIN_LINES = 50
_HOLDING_AUDIO = ("audio", "bytes", "wav", "wave", "waveform")

Rows = Iterator[tuple[int, list[str]]]  # each with its line's number
SizeCheck = Callable[..., None]  # of the numbers of rows and columns


@dataclass
class Page:
    """One way to read a file: with one separator, or from one sheet."""

    top: list[list[str]]  # the rows that may be the header
    rows_from: Callable[[int], Rows]  # one of those, and all below it
    rows: int  # about how many lie below the header
    sheet: str = ""
    note: str = ""


def check_size(name: Path | str, rows: int, columns: int = 1, most_rows: int = MOST_ROWS) -> None:
    if rows > most_rows or rows * columns > _CELLS_A_ROW * most_rows:
        limit = counted(most_rows, "row") if rows > most_rows else counted(_CELLS_A_ROW * most_rows, "cell")
        raise UserError(f"{name} has more than {limit}, which is the limit. Remove what you don't need.")


def pages_of(path: Path, sheet: str | None = None, most_rows: int = MOST_ROWS) -> list[Page]:
    """Each format counts its rows before it reads them, since a small file may unpack to any size."""
    suffix, check = path.suffix.lower(), partial(check_size, path, most_rows=most_rows)
    try:
        if suffix in (".xlsx", ".xlsm"):
            return _workbook(path, sheet, check)
        if sheet:
            raise UserError(f"`sheet` names a sheet of an .xlsx file, which {path} is not. Remove it.")
        if suffix in (".xls", ".xlsb", ".ods", ".numbers"):
            raise UserError(f"{path}: {suffix} files can't be read. Save it as .xlsx or as CSV.")
        if suffix in (".parquet", ".pq"):
            return [_parquet(path, check)]
        if suffix == ".json":
            check(_commonest_key(path.read_bytes()))
            return _json(path, check)
        with path.open(encoding="latin-1") as file:  # in any encoding, a line with a value has other bytes
            filled = (line for line in file if line.strip(_SEPARATORS + " \n\0"))
            lines = sum(1 for _ in islice(filled, most_rows + 2))
        if suffix in (".jsonl", ".ndjson"):
            check(lines)
            return _json(path, check)
        check(lines - 1)
        text, note = _decoded(path)
        return [_separated(path, text, separator, lines - 1, note) for separator in _SEPARATORS]
    except OSError as error:
        raise UserError(f"{path} can't be read: {error.strerror or error}.") from None
    except MemoryError:
        raise UserError(f"{path} is too large for the memory. Remove what you don't need.") from None


def frame_records(frame: DataFrame, name: str) -> list[dict[str, str]]:
    """A named index counts as columns: audformat keeps the files and their times there."""
    names = frame.index.names
    levels = [at for at, level in enumerate(names) if level is not None and level not in frame.columns]
    frame = frame.reset_index(levels, allow_duplicates=True) if levels else frame
    header = list(map(_heading, frame.columns))
    if repeated := [column for column in header if header.count(column) > 1]:
        raise UserError(f"{name} has two columns named {repeated[0]!r}. Remove or rename one.")
    rows = frame.astype(object).where(frame.notna(), None).to_numpy().tolist()
    return [_flat(dict(zip(header, row, strict=True)), name) for row in rows]


def _heading(column: Any) -> str:
    """A pivot's column ('arousal', 1) is 'arousal 1'."""
    return " ".join(map(cell_text, column)).strip() if isinstance(column, tuple) else cell_text(column)


def cell_text(value: Any) -> str:
    """As a text table would have it. Whole numbers in a column with gaps are stored as floats: 7.0 is 7."""
    if value is None or (isinstance(value, float) and math.isnan(value)):
        return ""
    if isinstance(value, timedelta):
        return cell_text(value.total_seconds())
    if hasattr(value, "tolist"):
        value = value.tolist()
    if isinstance(value, list | tuple):
        return f"[{', '.join(map(cell_text, value))}]"
    return str(int(value) if isinstance(value, float) and value.is_integer() else value)


def _decoded(path: Path) -> tuple[str, str]:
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


def _separated(path: Path, text: str, separator: str, rows: int, note: str) -> Page:
    def lines() -> io.TextIOWrapper:
        return io.TextIOWrapper(io.BytesIO(text.encode()), "utf-8", newline="")

    def rows_from(above: int) -> Rows:
        reader = split(islice(lines(), above, None))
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
    top = [next(split([line[:50_000]]), []) for line in islice(lines(), _HEADER_WITHIN_LINES)]
    return Page(top, rows_from, rows, note=note)


def _holds_rows(cell: str, separator: str, width: int) -> bool:
    """Tells rows that a stray quotation mark has swallowed from a remark of several lines."""
    later = cell.lower().splitlines()[1:]
    return any(line.count(separator) >= width - 1 or any(end in line for end in SUFFIXES) for line in later)


def _workbook(path: Path, wanted: str | None, check: SizeCheck) -> list[Page]:
    try:
        with open_workbook(path, check) as sheets:
            if wanted and wanted not in sheets:
                raise UserError(plain_text(f"{path} has no sheet '{wanted}'. {suggest(wanted, sheets)}"))
            names = [wanted] if wanted else [name for name in sheets if sheets[name].sheet_state == "visible"]
            return [_worksheet(path, name, *values_in(sheets[name]), len(names) > 1) for name in names]
    except (UserError, MemoryError):
        raise
    except Exception as error:  # of zip, XML or openpyxl, which share no base
        raise UserError(plain_text(f"{path} can't be read as a workbook ({error}). Save it again.")) from None


def _worksheet(path: Path, name: str, values: Values, uncomputed: dict[int, str], among_others: bool) -> Page:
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
    return Page(list(map(row, lines[:_HEADER_WITHIN_LINES])), rows_from, len(lines) - 1, name, note)


def _parquet(path: Path, check: SizeCheck) -> Page:
    import pyarrow as pa
    import pyarrow.parquet as pq

    try:
        about = pq.read_metadata(path)
        check(about.num_rows, about.num_columns)
        groups = list(map(about.row_group, range(about.num_row_groups)))
        held_once = [  # repeated text is, but Arrow can't do that with delta encodings
            at
            for at in range(about.num_columns)
            if not any("DELTA" in name for group in groups for name in group.column(at).encodings)
        ]
        with pq.ParquetFile(path, read_dictionary=held_once) as file:
            frame = file.read(use_threads=False).to_pandas(integer_object_nulls=True, use_threads=False)
    except (ValueError, pa.ArrowException) as error:
        raise UserError(plain_text(f"{path} can't be read as Parquet ({error}). Write it again.")) from None
    first, rest = (
        frame.iloc[:1],
        frame.iloc[1:].dropna(axis=1, how="all"),
    )  # the first names the empty columns
    return _records(list(enumerate(frame_records(first, str(path)) + frame_records(rest, str(path)), 1)))


def _commonest_key(content: bytes) -> int:
    """How often one of the first keys occurs: once in each record, if it names a column."""
    return max(map(content.count, re.findall(rb'"[^"]+":', content[:1000])[:3]), default=0)


def _json(path: Path, check: SizeCheck) -> list[Page]:
    """An object on each line, or one value that holds them all, whose records are then counted as lines."""

    def parsed(line: int, part: str, **options: Any) -> Any:
        try:
            return json.loads(part, **options)
        except json.JSONDecodeError as error:
            if options and error.msg == "Extra data":
                return None
            raise UserError(
                f"{path}, line {line + error.lineno - 1}: not valid JSON ({error.msg})."
            ) from None

    def without_repeats(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
        if len(found := dict(pairs)) < len(pairs):
            [(key, _)] = Counter(key for key, _ in pairs).most_common(1)
            raise UserError(f"{path}: the key {key!r} appears twice in one object. Keep one.")
        return found

    def page(values: Sequence[tuple[int, Any]]) -> Page:
        for line, value in values:
            if not isinstance(value, dict):
                raise UserError(f'{path}, line {line}: expected an object, such as {{"path": "a.wav"}}.')
        return _records([(line, _flat(value, str(path))) for line, value in values], note)

    text, note = _decoded(path)
    is_whole = text.lstrip().startswith(("[", "{") if path.suffix.lower() == ".json" else "[")
    if is_whole and (whole := parsed(1, text, object_pairs_hook=without_repeats)) is not None:
        whole, unread = _unwrapped(whole, path)
        if unread:
            note = plain_text(f"{note} Not read from {path.name}: {listing(unread)}.".strip())
        return [page(list(enumerate(records, 1))) for records in _readings(whole, check)]
    lines = enumerate(io.StringIO(text, newline=None).read().split("\n"), 1)
    values = [(line, part) for line, part in lines if part.strip()]
    check(len(values))
    return [page([(line, parsed(line, part)) for line, part in values])]


def _unwrapped(whole: Any, path: Path) -> tuple[Any, list[str]]:
    """The list in {"data": [...]}, and the keys beside it. An object that names a clip is a record itself."""

    def is_audio(value: Any) -> bool:
        return isinstance(value, str) and value.lower().endswith(SUFFIXES)

    def holds_clips(value: Any) -> bool:
        items = [*value, *value.values()] if isinstance(value, dict) else value
        return isinstance(items, list) and any(isinstance(each, dict) or is_audio(each) for each in items)

    if isinstance(whole, list) or any(map(is_audio, whole.values())) or isinstance(whole.get("audio"), dict):
        return whole, []
    keys = [key for key, value in whole.items() if holds_clips(value)]
    if not any(isinstance(whole[key], list) and isinstance(whole[key][0], dict) for key in keys):
        return whole, []
    if len(keys) > 1:
        raise UserError(plain_text(f"{path} has records under {listing(keys)}. Put the clips in one list."))
    return whole[keys[0]], [key for key in whole if key not in keys]


def _readings(whole: Any, check: SizeCheck) -> list[list[Any]]:
    """The records that a JSON value may stand for. Its header decides between two readings."""
    if isinstance(whole, list):
        check(len(whole))
        return [whole]
    held = list(whole.values())
    if not (held and all(isinstance(each, dict) for each in held)):
        return [[whole]]
    inner = dict.fromkeys(key for each in held for key in each)
    check(max(len(inner), len(held)), min(len(inner), len(held)))
    by_column = [
        {name: column.get(row) for name, column in whole.items()} for row in inner
    ]  # as pandas writes
    has_paths = any(str(value).lower().endswith(SUFFIXES) for value in held[0].values())
    key = "path" if all(name.lower().endswith(SUFFIXES) for name in whole) and not has_paths else "id"
    return [by_column, [{key: name, **record} for name, record in whole.items()]]


def _flat(record: Mapping[str, Any], name: str, prefix: str = "") -> dict[str, str]:
    """{'audio': {'path': ...}} gives the column audio.path."""
    cells: dict[str, str] = {}
    for key, value in record.items():
        if isinstance(value, Mapping):
            cells |= _flat(value, name, f"{prefix}{key}.")
        elif key in _HOLDING_AUDIO and (isinstance(value, bytes) or getattr(value, "shape", ()) != ()):
            raise UserError(f"{name} holds the audio itself. Save the clips as files, and list their paths.")
        elif isinstance(value, bytes):  # as some writers of Parquet store text
            cells[f"{prefix}{key}"] = "" if b"\0" in value else value.decode(errors="backslashreplace")
        elif not (prefix and key == "array"):  # the samples that Hugging Face's datasets puts beside a path
            cells[f"{prefix}{key}"] = cell_text(value)
    return cells


def _records(records: Sequence[tuple[int, dict[str, str]]], note: str = "") -> Page:
    header = list(dict.fromkeys(key for _, record in records for key in record))

    def rows_from(_: int) -> Rows:
        yield 0, header
        yield from ((line, [record.get(key, "") for key in header]) for line, record in filled)

    filled = [(line, record) for line, record in records if any(record.values())]
    return Page([header], rows_from, len(filled), note=note)
