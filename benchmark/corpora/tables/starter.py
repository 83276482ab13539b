"""Guesses a recipe entry for a table or folder that was not understood. A run never acts on these guesses."""

import math
import re
from collections.abc import Iterable, Mapping
from difflib import get_close_matches
from itertools import chain, islice
from pathlib import Path
from typing import Any

import yaml

from benchmark.audio.finder import Finder, recordings_under, without_suffix
from benchmark.contracts import EMOTION
from benchmark.contracts.labels import LabelSpace
from benchmark.corpora.readers.manifest import Manifest
from benchmark.corpora.rows import Corpus
from benchmark.corpora.tables.classes import are_classes, class_name, is_emotion
from benchmark.corpora.tables.columns import aliases
from benchmark.corpora.tables.sheet import number, plain_name, read_sheet
from benchmark.support.errors import UserError

_SPEAKER = re.compile(r"(speaker|spkr?|actor|talker|caller|subject|participant|person)(id|name|code|no|\d+)?")
_MEAN = re.compile(r"mean|av(era)?ge?|consensus|gold")
_SPREAD = re.compile(r"(std?|sd|dev|var|variance|conf|confidence)$")
_USUAL_SCALES = [(0, 1), (-1, 1), (1, 5), (0, 5), (-3, 3), (1, 7), (1, 9), (0, 10), (0, 100), (-100, 100)]
_MOST_FOLDERS, _ROWS_TRIED, _MOST_RENAMED = 200, 20, 30

Table = Mapping[str, list[str]]  # by header


def starter_entry(corpus: Corpus) -> list[str]:
    """A sentence and a line of YAML, or nothing if there is no guess to add that can be read."""
    reader, space = corpus.reader, corpus.space
    if type(reader) is not Manifest:
        return []
    try:
        tables = reader.tables_in(corpus.path)
        options = _for_table(tables[0], reader, corpus) if tables else _for_folder(corpus.path, reader, space)
        if not options:
            return []
        given = corpus.spec.model_dump(mode="json", exclude_defaults=True, exclude={"corpus", "path"})
        entry = {"corpus": "manifest", "path": str(corpus.path), **given, **options}
        trial = Manifest(**{key: entry.get(key) for key in ("columns", "root", "pattern", "sheet")})
        trial.space = space
        trial.read(corpus.path)
    except (UserError, OSError):
        return []
    advice = "Check each guess" if tables else "Put {speaker} or {emotion} in place of the * that holds it"
    key = re.sub(r"\W", "_", corpus.path.stem if corpus.path.is_file() else corpus.path.name)
    text = yaml.safe_dump(entry, default_flow_style=True, sort_keys=False, allow_unicode=True, width=math.inf)
    return [f"Here is a recipe entry to start from. {advice}:", f"my_{key}: {text.strip()}"]


def _for_table(path: Path, reader: Manifest, corpus: Corpus) -> dict[str, Any]:
    known, space = aliases(corpus.space), corpus.space
    named = dict.fromkeys(chain(*reader.columns.values()), ())
    sheet = read_sheet(path, {**known, **named}, [], dispensable=[*known], tab=reader.sheet)
    table = {sheet.headers[column]: cells for column, cells in sheet.cells.items()} | sheet.others
    if any(without_suffix(header) != header for header in table):  # the first row is a clip's
        return {}
    options: dict[str, Any] = {}
    columns: dict[str, Any] = {}
    files = (reader.columns.get("path") or ["path"])[0]
    own_root = reader.root or path.parent
    if not (audio := _audio_column({files: sheet.cells[files]} if files in sheet.cells else table, own_root)):
        return {}
    if files not in sheet.cells:
        columns["path"] = audio[0]
    if audio[1] != own_root:
        options["root"] = str(audio[1])
    spare = {header: cells for header, cells in sheet.others.items() if header != audio[0]}
    settled = {*sheet.cells, *reader.columns, *(reader.pattern.fields if reader.pattern else ())}
    columns |= {name: own for name, own in _guessed_columns(spare, space).items() if name not in settled}
    if EMOTION not in {*settled, *columns} and not corpus.spec.rename:
        for header in (header for header in spare if _classes_inside(spare[header])):
            columns[EMOTION], options["rename"] = header, _classes_inside(spare[header])
    if columns:
        options["columns"] = {**(corpus.spec.options.get("columns") or {}), **columns}
    if options and not corpus.scale:
        rated = {name: reader.columns.get(name) or columns.get(name) or [name] for name in space.attributes}
        cells = {**table, **sheet.cells}
        scales = {name: _scale(chain(*(cells.get(h, []) for h in own))) for name, own in rated.items()}
        options |= {"scale": found} if (found := {name: s for name, s in scales.items() if s}) else {}
    return _plain(options)


def _plain(value: Any) -> Any:
    """Without the recipe's own kind of text, and with a lone header out of its list."""
    if isinstance(value, dict):
        return {str(key): _plain(item) for key, item in value.items()}
    if isinstance(value, list):
        return _plain(value[0]) if len(value) == 1 else list(map(_plain, value))
    return str(value) if isinstance(value, str) else value


def _audio_column(table: Table, home: Path) -> tuple[str, Path] | None:
    """The column that names the most audio files, and the nearest folder that it finds them from."""
    finder = Finder()

    def is_audio(folder: Path, cell: str) -> bool:
        found = cell and finder.find(str(folder / cell.replace("\\", "/")))
        return bool(found and without_suffix(found[0]) != found[0])

    below = chain(home.glob("[!.]*/"), home.glob("[!.]*/[!.]*/"))
    near = chain([home], below, [home.parent], home.parent.glob("[!.]*/"))
    for folder in islice(near, _MOST_FOLDERS):
        # Any corpus that lies beside this one may have a 1.wav, so there a bare number proves nothing.
        trusts_numbers = folder.is_relative_to(home)
        counts = {
            header: sum(is_audio(folder, cell) for cell in set(cells[:_ROWS_TRIED]))
            for header, cells in table.items()
            if cells and (trusts_numbers or not cells[0].isdecimal()) and is_audio(folder, cells[0])
        }
        if counts:
            return max(counts, key=counts.__getitem__), folder
    return None


def _guessed_columns(table: Table, space: LabelSpace) -> dict[str, list[str]]:
    def alike(column: str) -> list[str]:
        return [header for header in table if get_close_matches(header.lower(), [column], cutoff=0.8)]

    guesses = {
        "speaker": [h for h in table if _SPEAKER.fullmatch(plain_name(h))][:1] or alike("speaker")[:1],
        "split": alike("split")[:1],
        EMOTION: [h for h in table if are_classes(table[h], space.classes)][:1] or alike(EMOTION)[:1],
    }
    # An offset is the end beside an onset, and the start beside a duration.
    times = [header for name in ("onset", "offset") for header in table if plain_name(header) == name]
    guesses |= {"start": times[:1], "end": times[1:2]}
    for name in space.attributes:
        words = [plain_name(word) for word in (name, *aliases(space)[name])]
        own = [header for header in table if any(word in plain_name(header) for word in words)]
        own = [h for h in own if not _SPREAD.search(plain_name(h)) and _scale(table[h])] or alike(name)
        guesses[name] = [header for header in own if _MEAN.search(header.lower())][:1] or own
    return {column: headers for column, headers in guesses.items() if headers}


def _classes_inside(cells: list[str]) -> dict[str, str]:
    """For a column of names such as female_angry, the one emotion in each."""
    names = sorted(set(filter(None, cells)))
    if len(names) > _MOST_RENAMED:
        return {}
    found = {name: [*filter(is_emotion, map(class_name, re.split(r"[\W_]", name)))] for name in names}
    return {name: own[0] for name, own in found.items()} if {*map(len, found.values())} == {1} else {}


def _scale(cells: Iterable[str]) -> list[int] | None:
    values = [value for cell in set(cells) if (value := number(cell)) is not None and not math.isnan(value)]
    if not values:
        return None
    scales = [*_USUAL_SCALES, (math.floor(min(values)), math.floor(max(values)) + 1)]
    return next([low, high] for low, high in scales if low <= min(values) and max(values) <= high)


def _for_folder(folder: Path, reader: Manifest, space: LabelSpace) -> dict[str, str]:
    """A pattern with a * for each part of the names that is not recognised."""
    paths = [without_suffix(file[len(str(folder)) + 1 :]) for file in recordings_under(str(folder))[0]]
    if not paths or (reader.pattern and any(reader.pattern.read(path) is not None for path in paths)):
        return {}
    *folders, names = _levels(paths)
    fields = [_field(level, space) for level in folders]
    parts = [re.split("([-_ .])", name) for name in names]
    if len({tuple(name[1::2]) for name in parts}) > 1:
        return {"pattern": "/".join([*fields, "*"])}
    name = [same[0] if at % 2 else _field(same, space) for at, same in enumerate(zip(*parts, strict=True))]
    # A class may be spelt in one way in its folder's name, and in another in the file's.
    name = [
        "*" if part in fields or (part[0] == "{" and part in name[:at]) else part
        for at, part in enumerate(name)
    ]
    return {"pattern": "/".join([*fields, "".join(name)])}


def _levels(paths: list[str]) -> list[tuple[str, ...]]:
    """The names at each depth that every path has, counted from its end."""
    return list(zip(*(reversed(path.split("/")) for path in paths), strict=False))[::-1]


def _field(values: tuple[str, ...], space: LabelSpace) -> str:
    if are_classes(values, space.classes):
        return "{emotion}"
    return "{speaker}" if all(_SPEAKER.fullmatch(plain_name(value)) for value in set(values)) else "*"
