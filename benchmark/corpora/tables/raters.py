"""Gathers a table's raters, in columns or in rows, so that each clip has one row with all its ratings."""

import re
from collections.abc import Collection, Iterable
from pathlib import Path
from typing import Any

from benchmark.contracts import EMOTION
from benchmark.corpora.tables.sheet import plain_name
from benchmark.support.errors import UserError
from benchmark.support.grouping import grouped
from benchmark.support.wording import counted, listing, unique

RATERS = ("rater", "annotator", "listener", "evaluator", "judge", "coder", "labeler", "labeller", "worker")
_ONE_RATER = rf"(?:(?:{'|'.join(RATERS)}|rating|ann|[a-z]) ?)?\d+|(?:{'|'.join(RATERS)}) [a-z]"
_OF_THE_CLIP = ("speaker", "recording", "split", "fold")

Clips = dict[str, list[Any]]  # by column


def rater_columns(headers: Iterable[str], names: Iterable[str]) -> list[str]:
    """Two or more headers that add a rater to a label's name: arousal_1, R2_Arousal, 'Arousal (rater C)'."""
    label = "|".join(re.escape(_words(name)).replace(r"\ ", " ?") for name in names)
    pattern = re.compile(f"(?:{label}) ?(?:{_ONE_RATER})|(?:{_ONE_RATER}) ?(?:{label})")
    found = [header for header in headers if pattern.fullmatch(_words(header))]
    return found if len(found) > 1 else []


def _words(header: str) -> str:
    return " ".join(filter(None, map(plain_name, re.split(r"[\W_]", header))))


def one_row_per_clip(clips: Clips, attributes: Collection[str], path: Path) -> tuple[Clips, list[str]]:
    """Unites the rows that differ in `rater`, whose labels become tuples. Also returns notes."""
    if "rater" not in clips:
        return clips, []
    rows = sorted(range(len(clips["path"])), key=lambda row: clips["rater"][row])
    groups = sorted(grouped(rows, lambda row: clip_key(clips, row)).values(), key=min)
    if len(groups) == len(rows):
        return clips, []
    for group in groups:
        _require_one_clip(clips, group, path)
    united: Clips = {"line": [listing(str(clips["line"][row]) for row in sorted(group)) for group in groups]}
    for column in (column for column in clips if column not in ("line", "rater")):
        cells = [tuple(clips[column][row] for row in group) for group in groups]
        values = list(map(_distinct, cells))
        # A class that never differs within a clip is the one that was acted, and is no vote.
        if column not in attributes and all(len(own) == 1 for own in values):
            united[column] = [own[0] for own in values]
        elif column in (*attributes, EMOTION):
            united[column] = cells
    notes = [f"United {counted(len(rows), 'row')} of raters into {counted(len(groups), 'clip')}."]
    if dropped := [column for column in clips if column not in (*united, "rater")]:
        notes.append(f"Not used, since they differ between a clip's raters: {', '.join(dropped)}.")
    return united, notes


def clip_key(clips: Clips, row: int) -> tuple[Any, ...]:
    """The same for the rows that name one stretch of audio."""
    times = ("start", "end", "duration") if "start" in clips else ("end",)
    where = (clips[column][row] for column in ("channel", *times) if column in clips)
    return clips["path"][row] or row, *where


def _distinct(cells: Iterable[str]) -> list[str]:
    """A clip's details may stand in only one of its rows."""
    return unique(filter(None, cells)) or [""]


def _require_one_clip(clips: Clips, group: list[int], path: Path) -> None:
    where = f"{path}, lines {listing(str(clips['line'][row]) for row in sorted(group))}"
    raters = [clips["rater"][row] for row in group]
    if twice := [rater for rater in raters if raters.count(rater) > 1]:
        fault = f"{twice[0]!r} rates this clip twice" if twice[0] else "this clip's rows name no rater"
        raise UserError(f"{where}: {fault}. Keep one row for each rater of a clip.")
    for column in filter(clips.__contains__, _OF_THE_CLIP):
        if len(values := _distinct(clips[column][row] for row in group)) > 1:
            raise UserError(f"{where}: one clip has the {column} {listing(map(repr, values))}. Give it one.")
