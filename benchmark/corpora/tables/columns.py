"""Decides which of a table's columns are a manifest's, and names the others."""

import re
from collections.abc import Collection, Iterable, Mapping
from difflib import get_close_matches
from pathlib import Path
from typing import Any

from benchmark.contracts import ATTRIBUTES, EMOTION
from benchmark.contracts.labels import LabelSpace
from benchmark.corpora.tables.names import are_classes, clear_of, number, plain_name
from benchmark.corpora.tables.read import MissingColumn, Table, read_table
from benchmark.support.errors import UserError
from benchmark.support.wording import listing, unique

Clips = dict[str, list[Any]]  # by column

_RATERS = ("rater", "annotator", "listener", "evaluator", "judge", "coder", "labeler", "labeller", "worker")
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
    "rater": tuple(name + ending for name in _RATERS for ending in ("", " id", " name")),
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
OUTPUT_KEYS = ("upstream", "strategy", "source", "corpus", "seed", "id", "speaker")
_DISPENSABLE = ("id", "gender", "rater")  # passed on like any other, if several headers could mean one
_PART = re.compile(r"\{([^{}]+)\}")
_BRACKETS = re.compile(r"[(\[](.*?)[)\]]")
_SECONDS = re.compile(r"(in )?(s|secs?|seconds?)\.?|(h+:)?m+:s+([.,]\w+)?")
_OTHER_TIME = re.compile(
    r"onset|offset|(?:seg|segment)?(start|begin|end|stop|duration|dur|length)(time)?(in)?"
    r"(s|secs?|seconds|ms|msecs?|millis(econds)?|mins?|minutes|h|hours|samples?|frames?|hhmmss(ms|ff))"
)
_ONE_RATER = rf"(?:(?:{'|'.join(_RATERS)}|rating|ann|[a-z]) ?)?\d+|(?:{'|'.join(_RATERS)}) [a-z]"
_LIKE_A_PREDICTION = re.compile(r"(p|pred|predicted)[\s_-].+|.+[\s_-](pred|predicted)")


def known_columns(space: LabelSpace) -> list[str]:
    """With the usual attributes, so that one entry serves studies of any of them."""
    return unique([*COLUMNS, *LABEL_COLUMNS, *space.attributes])


def read_manifest(
    path: Path, given: Mapping[str, list[str]], space: LabelSpace, sheet: str | None
) -> tuple[Table, Clips]:
    """Also its cells under a manifest's names, with a tuple for a clip's raters.

    What is `given` of a column, be it that there is none, replaces every guess about it and about its header.
    """
    template = given.get("path", [""])[0]
    parts = _PART.findall(template)  # of a path such as 'dia{Dialogue_ID}_utt{Utterance_ID}.mp4'
    given = {**given, "path": parts} if parts else given
    named = [header for headers in given.values() for header in headers]
    guessed = _guesses(space, given, named)
    try:
        required = unique([*given.get("path", ["path"]), *named])
        table = read_table(path, required, guessed | dict.fromkeys(named, ()), sheet=sheet)
    except MissingColumn as error:
        raise UserError(f"{error} Name your headers as in `columns: {{path: HEADER}}`.") from None
    labels = [name for name in (*space.attributes, EMOTION) if name in guessed]
    unsure = [name for name in (*_DISPENSABLE, *labels) if len(table.places.get(name, ())) > 1]
    found = {column: [column] for column in guessed if column in table.places and column not in unsure}
    found |= {column: headers for column, headers in given.items() if headers}
    cells = {column: [table[name] for name in names] for column, names in found.items()}
    others = table.others()
    if parts:
        rows = range(len(table.lines))
        by_part = dict(zip(parts, cells["path"], strict=True))
        cells["path"] = [[_filled(template, by_part, row) for row in rows]]
        others |= {name: table[name] for name in parts if named.count(name) == parts.count(name)}
    for label in (label for label in labels if label not in found):
        if raters := rater_columns(others, {label, *guessed[label]} - {"class"}):  # class_0 marks a class
            cells[label] = [others.pop(header) for header in raters]
            table.notes.append(f"Taken for raters of {label}: {listing(raters)}.")
        elif label in unsure and label in space.scored:
            table.place(label)  # which refuses it
    clips: Clips = {
        column: raters[0] if len(raters) == 1 else list(zip(*raters, strict=True))
        for column, raters in cells.items()
    }
    last = {column: table.place(names[-1]) for column, names in found.items()}
    _check_nameless(table, space, last)
    if given.get("start") != []:
        _check_times(table, last, others)
    _check_spelling(path, others, space, [*given, *cells])
    return table, clips | passed_on(others, space)


def _guesses(space: LabelSpace, given: Collection[str], named: Collection[str]) -> dict[str, list[str]]:
    """The aliases of each column that is not `given`. No `named` header is one, nor is an attribute."""
    # With `fold: speaker` or `id: path`, that column still gives the speakers or the paths.
    shared = [name for column in ("path", "speaker") for name in (column, *COLUMNS[column])]
    taken = set(map(plain_name, named)) - set(map(plain_name, shared))
    no_alias = taken | set(map(plain_name, space.attributes))
    labels = {name: LABEL_COLUMNS.get(name, ()) for name in (*space.attributes, EMOTION)}
    return {
        column: [alias for alias in aliases if plain_name(alias) not in no_alias]
        for column, aliases in (COLUMNS | labels).items()
        if column not in given and plain_name(column) not in taken
    }


def _filled(template: str, parts: Clips, row: int) -> str:
    return _PART.sub(lambda part: parts[part[1]][row], template)


def rater_columns(headers: Iterable[str], names: Iterable[str]) -> list[str]:
    """Two or more headers that add a rater to a label's name: arousal_1, R2_Arousal, 'Arousal (rater C)'."""
    label = "|".join(re.escape(_words(name)).replace(r"\ ", " ?") for name in names)
    pattern = re.compile(f"(?:{label}) ?(?:{_ONE_RATER})|(?:{_ONE_RATER}) ?(?:{label})")
    found = [header for header in headers if pattern.fullmatch(_words(header))]
    return found if len(found) > 1 else []


def _words(header: str) -> str:
    return " ".join(filter(None, map(plain_name, re.split(r"[\W_]", header))))


def passed_on(others: Mapping[str, list[str]], space: LabelSpace) -> dict[str, list[str]]:
    """Under names that a reader's table gives no meaning to."""
    taken = [*known_columns(space), "line"]
    renamed: dict[str, list[str]] = {}
    for name, cells in others.items():
        renamed[clear_of(name, [*taken, *renamed])] = cells
    return renamed


def output_names(headers: Iterable[str], space: LabelSpace) -> dict[str, str]:
    """For other columns, in the predictions. The usual labels are avoided too, since runs may be joined."""
    ours = {name.lower() for name in (*OUTPUT_KEYS, *ATTRIBUTES, EMOTION, *space.attributes)}
    names = {header: header for header in headers}
    for header in names:
        if header.lower() in ours or _LIKE_A_PREDICTION.fullmatch(header.lower()):
            names[header] = clear_of(header, names.values())
    return names


def _check_nameless(table: Table, space: LabelSpace, places: Mapping[str, int]) -> None:
    """A heading that is merged over several raters names only the first, so the others would be lost."""
    for label, place in places.items():
        if label in space.scored and table.header[place + 1 : place + 2] == [""]:
            cells = list(filter(None, table.columns[place + 1]))
            numbers = sum(number(cell) is not None for cell in cells)
            if are_classes(cells, space.classes) if label == EMOTION else 2 * numbers > len(cells):
                raise UserError(
                    f"{table.path}: the column after '{table.header[place]}' holds labels but has no name. "
                    f"In one header row, name raters like {label}_1 and {label}_2. Name or remove any other."
                )


def _check_times(table: Table, places: Mapping[str, int], others: Iterable[str]) -> None:
    """A time in another unit, or under an unknown name, would select the wrong stretch of audio."""
    given = {column: table.header[place] for column, place in places.items()}
    used = ["start", "end"]
    if "start" in given and not ("end" in given and all(table.columns[places["end"]])):
        used.append("duration")
    wrong = [
        given[column]
        for column in used
        for unit in _BRACKETS.findall(given.get(column, "").lower())
        if not _SECONDS.fullmatch(unit.strip())
    ]
    if "start" not in given or not {"end", "duration"} & set(given):
        for name in others:
            time = _OTHER_TIME.fullmatch(plain_name(name))
            if time and ("start" in given or time[1] not in ("duration", "dur", "length")):
                wrong.append(name)
    if wrong:
        raise UserError(
            f"{table.path}: the column '{wrong[0]}' can't be read as a time. Give seconds or clock times, in "
            "columns named `start`, and `end` or `duration`, or name yours in `columns`. To read whole "
            "files, set `columns: {start: null}`."
        )


def _check_spelling(path: Path, others: Iterable[str], space: LabelSpace, settled: Collection[str]) -> None:
    """A misspelt column would pass for an absent one, and cost labels or let speakers leak."""
    absent = [column for column in (*space.scored, "speaker", "split") if column not in settled]
    for name in others:
        if close := get_close_matches(name.lower(), absent, n=1, cutoff=0.8):
            own = close[0] in space.attributes and close[0] not in LABEL_COLUMNS  # either may be misspelt
            remedy = "Rename it, or correct `attributes`." if own else "Rename it, or name it in `columns`."
            raise UserError(f"{path}: unknown column '{name}'. Did you mean '{close[0]}'? {remedy}")
