"""JSON: an object on each line, or one value that holds the records, which are then counted as lines."""

import io
import json
from collections import Counter
from collections.abc import Iterable
from pathlib import Path
from typing import Any

from benchmark.audio.finder import SUFFIXES
from benchmark.corpora.tables.formats.page import Page, check_size, flat, page_of
from benchmark.corpora.tables.formats.text import decoded
from benchmark.support.errors import UserError
from benchmark.support.escape import plain_text
from benchmark.support.wording import listing


def pages(path: Path, most_rows: int) -> list[Page]:
    def parsed(line: int, part: str, **options: Any) -> Any:
        try:
            return json.loads(part, **options)
        except json.JSONDecodeError as error:
            if options and error.msg == "Extra data":  # so each line has its own
                return None
            where = f"{path}, line {line + error.lineno - 1}"
            raise UserError(f"{where}: not valid JSON ({error.msg}).") from None

    def without_repeats(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
        if len(found := dict(pairs)) < len(pairs):
            [(key, _)] = Counter(key for key, _ in pairs).most_common(1)
            raise UserError(f"{path}: the key {key!r} appears twice in one object. Keep one.")
        return found

    text, note = decoded(path)
    is_whole = text.lstrip().startswith(("[", "{") if path.suffix.lower() == ".json" else "[")
    if is_whole and (whole := parsed(1, text, object_pairs_hook=without_repeats)) is not None:
        whole, unread = _unwrapped(whole, path)
        if unread:
            note = plain_text(f"{note} Not read from {path.name}: {listing(unread)}.".strip())
        return [_page(path, enumerate(records, 1), note) for records in _readings(whole, path, most_rows)]
    lines = [(line, part) for line, part in enumerate(io.StringIO(text, newline=None), 1) if part.strip()]
    check_size(path, len(lines), most_rows=most_rows)
    return [_page(path, ((line, parsed(line, part.rstrip())) for line, part in lines), note)]


def _page(path: Path, values: Iterable[tuple[int, Any]], note: str) -> Page:
    records = []
    for line, value in values:
        if not isinstance(value, dict):
            raise UserError(f'{path}, line {line}: expected an object, such as {{"path": "a.wav"}}.')
        records.append((line, flat(value, str(path))))
    return page_of(records, note)


def _is_audio(value: Any) -> bool:
    return isinstance(value, str) and value.lower().endswith(SUFFIXES)


def _unwrapped(whole: Any, path: Path) -> tuple[Any, list[str]]:
    """The list in {"data": [...]}, and the keys beside it. An object that names a clip is a record itself."""

    def holds_clips(value: Any) -> bool:
        items = [*value, *value.values()] if isinstance(value, dict) else value
        return isinstance(items, list) and any(isinstance(each, dict) or _is_audio(each) for each in items)

    if isinstance(whole, list) or isinstance(whole.get("audio"), dict) or any(map(_is_audio, whole.values())):
        return whole, []
    keys = [key for key, value in whole.items() if holds_clips(value)]
    if not any(isinstance(whole[key], list) and isinstance(whole[key][0], dict) for key in keys):
        return whole, []
    if len(keys) > 1:
        raise UserError(plain_text(f"{path} has records under {listing(keys)}. Put the clips in one list."))
    return whole[keys[0]], [key for key in whole if key not in keys]


def _readings(whole: Any, path: Path, most_rows: int) -> list[list[Any]]:
    """The records that a value may stand for. Objects in an object are pandas' columns, or clips by name."""
    if isinstance(whole, list):
        return [whole]
    held = list(whole.values())
    if not (held and all(isinstance(each, dict) for each in held)):
        return [[whole]]
    inner = dict.fromkeys(key for each in held for key in each)
    check_size(path, max(len(inner), len(held)), min(len(inner), len(held)), most_rows)
    by_column = [{name: column.get(row) for name, column in whole.items()} for row in inner]
    key = "path" if all(map(_is_audio, whole)) and not any(map(_is_audio, held[0].values())) else "id"
    return [by_column, [{key: name, **record} for name, record in whole.items()]]
