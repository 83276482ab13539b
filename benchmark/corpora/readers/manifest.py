"""A user's own table of clips, or a plain folder of unlabelled audio."""

from __future__ import annotations

import ntpath
import os
import re
from difflib import get_close_matches
from pathlib import Path
from typing import TYPE_CHECKING

from benchmark.audio.finder import Finder, audio_under
from benchmark.contracts import EMOTION
from benchmark.contracts.corpus import Reader
from benchmark.contracts.labels import LabelSpace
from benchmark.corpora.readers.common import children, clip_table
from benchmark.corpora.sheet import Columns, Sheet, plain_name, read_sheet
from benchmark.support.errors import UserError

if TYPE_CHECKING:
    from pandas import DataFrame

COLUMNS = {
    "path": ("file", "file name", "file path", "audio", "audio path", "audio file", "wav", "wav path"),
    "id": ("clip id", "utterance id", "utt id"),
    "speaker": ("speaker id", "speaker name", "spk", "spk id", "SpkrID"),
    "recording": ("recording id",),
    "start": ("start time", "start s", "start sec", "start seconds", "begin"),
    "end": ("end time", "end s", "end sec", "end seconds", "stop"),
    "duration": ("duration s", "duration sec", "duration seconds", "dur", "length"),
    "split": ("Split_Set", "partition"),
    "fold": (),
}
LABEL_COLUMNS = {
    "arousal": ("activation", "EmoAct"),
    "valence": ("EmoVal",),
    "dominance": ("EmoDom",),
    EMOTION: (
        "EmoClass",
        "emo",
        "emotion label",
        "emotion class",
        "emotion category",
        "class",
        "label",
        "category",
    ),
}
_DRIVE = re.compile(r"[A-Za-z]:/|//")
_BRACKETS = re.compile(r"[(\[](.*?)[)\]]")
_SECONDS = re.compile(r"(in )?(s|secs?|seconds?)\.?")
_OTHER_TIME = re.compile(
    r"onset|offset|(start|begin|end|stop|duration|dur|length)(time)?(in)?"
    r"(s|secs?|seconds|ms|msecs?|millis(econds)?|mins?|minutes|h|hours|samples?|frames?)"
)


class Manifest(Reader):
    space = LabelSpace()  # the study's, which is set before reading

    def read(self, path: Path) -> DataFrame:
        if path.is_dir():
            if not (tables := children(path, "manifest.csv")):
                return _folder(path)
            path = tables[0]
        dispensable = [] if self.space.classes else [EMOTION]
        sheet = read_sheet(path, _columns(self.space), required=["path"], dispensable=dispensable)
        _check_times(path, sheet)
        notes = _other_columns(path, sheet, self.space)
        paths = [cell.replace("\\", "/") for cell in sheet.cells["path"]]
        if os.name != "nt" and (foreign := [cell for cell in paths if _DRIVE.match(cell)]):
            prefix = _moved_from(sorted(foreign), path.parent)
            paths = [cell[len(prefix) :] if _DRIVE.match(cell) else cell for cell in paths]
            notes += [f"Paths under {prefix} were looked for beside the manifest."] if prefix else []
        return clip_table({**sheet.cells, "path": paths, "line": sheet.lines}, notes)


def _columns(space: LabelSpace) -> Columns:
    """An attribute's own name beats another column's alias."""
    labels = {name: LABEL_COLUMNS.get(name, ()) for name in (*space.attributes, EMOTION)}
    taken = set(map(plain_name, space.attributes))
    return {
        column: [alias for alias in aliases if plain_name(alias) not in taken]
        for column, aliases in (COLUMNS | labels).items()
    }


def _folder(folder: Path) -> DataFrame:
    if not (files := audio_under(str(folder))):
        raise UserError(f"{folder} holds no audio and no manifest.csv. Name the manifest file itself.")
    inside = len(str(folder)) + 1
    tables = children(folder, "*.csv", "*.tsv")
    notes = [
        f"Read as a folder of unlabelled audio. To use {table.name}, name that file." for table in tables[:1]
    ]
    return clip_table({"path": [file[inside:] for file in files]}, notes)


def _check_times(path: Path, sheet: Sheet) -> None:
    """A time in another unit, or under an unknown name, would select the wrong stretch of audio."""
    given = sheet.headers
    used = [
        "start",
        "end",
        *(["duration"] if "start" in given and not all(sheet.cells.get("end", [""])) else []),
    ]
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
            f"{path}: the column '{wrong[0]}' can't be read as a time. Give seconds, in columns named "
            "`start`, and `end` or `duration`. If it is no time, rename it."
        )


def _other_columns(path: Path, sheet: Sheet, space: LabelSpace) -> list[str]:
    """A misspelt column would pass for an absent one, and cost labels or let speakers leak."""
    absent = [column for column in (*space.scored, "speaker", "split") if column not in sheet.cells]
    for name in sheet.others:
        if close := get_close_matches(name.lower(), absent, n=1, cutoff=0.8):
            own = close[0] in space.attributes and close[0] not in LABEL_COLUMNS  # either may be misspelt
            remedy = "Rename it, or correct `attributes`." if own else "Rename it."
            raise UserError(f"{path}: unknown column '{name}'. Did you mean '{close[0]}'? {remedy}")
    return [f"Columns not used: {', '.join(sheet.others)}."] if sheet.others else []


def _moved_from(paths: list[str], folder: Path) -> str:
    """The Windows folder that `folder` is a copy of, if there is one."""
    shared = ntpath.commonprefix([path.lower() for path in paths])
    finder = Finder()
    for slash in re.finditer("/+", shared):
        if any(finder.find(f"{folder}/{path[slash.end() :]}") for path in paths[:20]):
            return paths[0][: slash.end()]
    return ""
