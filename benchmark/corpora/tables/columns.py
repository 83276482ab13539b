"""Decides which of a table's columns are a manifest's."""

import re
from collections.abc import Collection, Mapping
from difflib import get_close_matches
from pathlib import Path

from benchmark.contracts import EMOTION
from benchmark.contracts.labels import LabelSpace
from benchmark.corpora.tables.classes import are_classes
from benchmark.corpora.tables.others import clear_of
from benchmark.corpora.tables.raters import RATERS, rater_columns
from benchmark.corpora.tables.sheet import Columns, Sheet, number, plain_name, read_sheet
from benchmark.support.errors import UserError
from benchmark.support.wording import listing, unique

COLUMNS = {
    "path": (
        *("file", "file name", "file path", "wav", "wav path"),
        *("audio", "audio path", "audio file", "audio file path", "audio file name"),
    ),
    "id": ("clip id", "utterance id", "utt id"),
    "speaker": ("speaker id", "speaker name", "spk", "spk id", "SpkrID"),
    "gender": ("sex", "speaker gender", "speaker sex"),
    "recording": ("recording id",),
    "start": (
        *("start time", "start s", "start sec", "start seconds", "begin", "begin time", "t start"),
        *("time start", "seg start", "segment start"),
        *("Begin Time - ss.msec", "tmin", "xmin"),  # ELAN's and Praat's
    ),
    "end": (
        *("end time", "end s", "end sec", "end seconds", "stop", "stop time", "finish", "t end"),
        *("time end", "seg end", "segment end"),
        *("End Time - ss.msec", "tmax", "xmax"),
    ),
    "duration": ("duration s", "duration sec", "duration seconds", "dur", "length"),
    "split": ("Split_Set", "partition"),
    "fold": (),
    "channel": (),
    "rater": tuple(name + ending for name in RATERS for ending in ("", " id", " name")),
}
LABEL_COLUMNS = {
    "arousal": ("activation", "EmoAct"),
    "valence": ("EmoVal",),
    "dominance": ("EmoDom",),
    EMOTION: (
        *("EmoClass", "emo", "emotion label", "emotion class", "emotion category"),
        *("class", "label", "category"),
    ),
}
_DISPENSABLE = ("id", "gender", "rater")  # passed on like any other, if several headers could mean one
_PART = re.compile(r"\{([^{}]+)\}")
_BRACKETS = re.compile(r"[(\[](.*?)[)\]]")
_SECONDS = re.compile(r"(in )?(s|secs?|seconds?)\.?|(h+:)?m+:s+([.,]\w+)?")
_OTHER_TIME = re.compile(
    r"onset|offset|(?:seg|segment)?(start|begin|end|stop|duration|dur|length)(time)?(in)?"
    r"(s|secs?|seconds|ms|msecs?|millis(econds)?|mins?|minutes|h|hours|samples?|frames?|hhmmss(ms|ff))"
)


def known_columns(space: LabelSpace) -> list[str]:
    """With the usual attributes, so that one entry serves studies of any of them."""
    return unique([*COLUMNS, *LABEL_COLUMNS, *space.attributes])


def aliases(space: LabelSpace) -> Columns:
    """An attribute's own name beats another column's alias."""
    labels = {name: LABEL_COLUMNS.get(name, ()) for name in (*space.attributes, EMOTION)}
    taken = set(map(plain_name, space.attributes))
    return {
        column: [alias for alias in names if plain_name(alias) not in taken]
        for column, names in (COLUMNS | labels).items()
    }


def manifest_sheet(path: Path, given: Mapping[str, list[str]], space: LabelSpace, tab: str | None) -> Sheet:
    """The cells under a manifest's names, with a tuple for a clip's raters.

    What is `given` of a column, be it that there is none, replaces every guess about it and about its header.
    """
    template = given.get("path", [""])[0]
    parts = _PART.findall(template)
    given = {**given, "path": parts} if parts else given
    named = [header for headers in given.values() for header in headers]
    # With `fold: speaker` or `id: path`, that column still gives the speakers or the paths.
    shared = [name for column in ("path", "speaker") for name in (column, *COLUMNS[column])]
    taken = set(map(plain_name, named)) - set(map(plain_name, shared))
    guessed = {
        column: [alias for alias in names if plain_name(alias) not in taken]
        for column, names in aliases(space).items()
        if column not in given and plain_name(column) not in taken
    }
    labels = [name for name in (*space.attributes, EMOTION) if name in guessed]
    required = unique([*given.get("path", ["path"]), *named])
    dispensable = [column for column in (*_DISPENSABLE, *labels) if column in guessed]
    sheet = read_sheet(path, guessed | dict.fromkeys(named, ()), required, dispensable=dispensable, tab=tab)
    found = {column: [column] for column in guessed if column in sheet.cells}
    found |= {column: headers for column, headers in given.items() if headers}
    _check_nameless(path, sheet, space, found)
    cells = {column: [sheet.cells[name] for name in names] for column, names in found.items()}
    if parts:
        cells["path"] = [[_filled(template, sheet, row) for row in range(len(sheet.lines))]]
        sheet.others |= {name: sheet.cells[name] for name in parts if named.count(name) == parts.count(name)}
    sheet.headers = {column: sheet.headers[names[0]] for column, names in found.items()}
    for label in (label for label in labels if label not in found):
        # class_0 and class_1 mark a class each.
        if raters := rater_columns(sheet.others, {label, *guessed[label]} - {"class"}):
            cells[label] = [sheet.others.pop(header) for header in raters]
            sheet.notes.append(f"Taken for raters of {label}: {listing(raters)}.")
        elif label in sheet.ambiguous and label in space.scored:
            raise UserError(sheet.ambiguous[label])
    sheet.cells = {
        column: raters[0] if len(raters) == 1 else list(zip(*raters, strict=True))  # type: ignore[arg-type]
        for column, raters in cells.items()
    }
    if given.get("start") != []:
        _check_times(path, sheet)
    _check_spelling(path, sheet, space, [*given, *cells])
    return sheet


def _filled(template: str, sheet: Sheet, row: int) -> str:
    """A row's path, from one such as 'dia{Dialogue_ID}_utt{Utterance_ID}.mp4'."""
    return _PART.sub(lambda part: sheet.cells[part[1]][row], template)


def passed_on(others: Mapping[str, list[str]], space: LabelSpace) -> dict[str, list[str]]:
    """Under names that a reader's table gives no meaning to."""
    taken = [*known_columns(space), "line"]
    renamed: dict[str, list[str]] = {}
    for name, cells in others.items():
        renamed[clear_of(name, [*taken, *renamed])] = cells
    return renamed


def _check_nameless(path: Path, sheet: Sheet, space: LabelSpace, found: Mapping[str, list[str]]) -> None:
    """A heading that is merged over several raters names only the first, so the others would be lost."""
    for label in space.scored:
        for header in found.get(label, [])[-1:]:
            cells = [cell for cell in sheet.nameless.get(header, []) if cell]
            numbers = sum(number(cell) is not None for cell in cells)
            if are_classes(cells, space.classes) if label == EMOTION else 2 * numbers > len(cells):
                raise UserError(
                    f"{path}: the column after '{sheet.headers[header]}' holds labels but has no name. In "
                    f"one header row, name raters like {label}_1 and {label}_2. Name or remove any other."
                )


def _check_times(path: Path, sheet: Sheet) -> None:
    """A time in another unit, or under an unknown name, would select the wrong stretch of audio."""
    given = sheet.headers
    used = ["start", "end"]
    if "start" in given and not all(sheet.cells.get("end", [""])):
        used.append("duration")
    wrong = [
        given[column]
        for column in used
        for unit in _BRACKETS.findall(given.get(column, "").lower())
        if not _SECONDS.fullmatch(unit.strip())
    ]
    if "start" not in given or not {"end", "duration"} & set(given):
        for name in sheet.others:
            time = _OTHER_TIME.fullmatch(plain_name(name))
            if time and ("start" in given or time[1] not in ("duration", "dur", "length")):
                wrong.append(name)
    if wrong:
        raise UserError(
            f"{path}: the column '{wrong[0]}' can't be read as a time. Give seconds or clock times, in "
            "columns named `start`, and `end` or `duration`, or name yours in `columns`. To read whole "
            "files, set `columns: {start: null}`."
        )


def _check_spelling(path: Path, sheet: Sheet, space: LabelSpace, settled: Collection[str]) -> None:
    """A misspelt column would pass for an absent one, and cost labels or let speakers leak."""
    absent = [column for column in (*space.scored, "speaker", "split") if column not in settled]
    for name in sheet.others:
        if close := get_close_matches(name.lower(), absent, n=1, cutoff=0.8):
            own = close[0] in space.attributes and close[0] not in LABEL_COLUMNS  # either may be misspelt
            remedy = "Rename it, or correct `attributes`." if own else "Rename it, or name it in `columns`."
            raise UserError(f"{path}: unknown column '{name}'. Did you mean '{close[0]}'? {remedy}")
