"""Reads what the raters gave a clip from its cell, in a manifest or in an outside table."""

import math
import re
from collections import Counter
from collections.abc import Collection, Mapping, Sequence
from typing import NamedTuple

from benchmark.corpora.agreement import nominal_alpha
from benchmark.corpora.classes import class_name, is_emotion, majority
from benchmark.corpora.sheet import number

Counts = frozenset[tuple[str, str]]  # each class, with the cell of its own column
Cell = str | tuple["Cell", ...] | Counts  # a tuple has an item for each rater

_LIST = re.compile(r"\[.*\]|\(.*, .*\)", re.DOTALL)  # (1,5) may be a spreadsheet's -1.5
_BETWEEN_NAMES = re.compile(r"[,;]|'\s+'|(?<=[\d.])\s+(?=-?\d)")  # NumPy writes ['sad' 'calm'] and [3 4]
_JOINT = re.compile(r" and | or |[\s:;|,/+&_-]+")
_DATA = re.compile(r"""^\[|[{}]|['"][\])]|\w\(\d|[^\W\d]\s*[:=]\s*\d""")
_BARELY_ABOVE_CHANCE = 0.1  # Krippendorff's alpha. Counts of a clip's votes compete, so theirs is negative
_VOTE_COLUMNS = "give each class a column of votes, as in `columns: {emotion: {anger: A, sadness: S}}`"


class Fault(NamedTuple):
    what: str
    remedy: str


_NO_NAME = Fault("is not a class's name", f"Write the name, or {_VOTE_COLUMNS}")
_NO_RATERS = Fault(
    "seems to count votes, not to name classes", f"Name each number's class in `rename`, or {_VOTE_COLUMNS}"
)
_NO_COUNT = Fault("has votes that are not a number from 0", "Correct or empty them")


class ClassVotes(NamedTuple):
    votes: dict[Cell, Counter[str]]  # empty for a cell with a fault
    faults: dict[Cell, Fault]
    unused: list[str]  # the keys of `rename` that no cell has


def ratings_in(cells: Collection[Cell]) -> dict[Cell, list[str]]:
    """Once a list has shown a decimal comma, as [2,5 4,5] does, no comma in the column parts two ratings."""
    lists = (text[1:-1].strip() for cell in cells for text in _texts(cell) if _LIST.fullmatch(text))
    decimal_commas = any(re.search(r"\d,\d", text) and re.search(r"[;\s]", text) for text in lists)
    between = re.compile(r"\s*;\s*|\s+" if decimal_commas else r"\s*[,;]\s*|\s+")

    def each(text: str) -> list[str]:
        mixed = ", " in text and re.search(r"\d,\d", text)  # [2,5, 4] is two ratings, or three
        return [text] if mixed else _items(text, between)

    return {cell: [rating for text in _texts(cell) for rating in each(text)] for cell in cells}


def class_votes(cells: Sequence[Cell], rename: Mapping[str, str], own: Collection[str]) -> ClassVotes:
    """A name in `rename`, or among the study's `own` classes, is a class whatever it looks like."""
    renamed = {_spelling(old): new for old, new in rename.items()}
    stated = {*renamed, *own}
    distinct = set(cells)
    spelt = {
        text: [_spelling(each) for each in ([text] if _spelling(text) in stated else _items(text))]
        for text in {text for cell in distinct for text in _texts(cell)}
    }
    written = {name for names in spelt.values() for name in names}
    parts = _parts(written, stated)
    meaning = {part: class_name(renamed.get(part, part)) for name in written for part in parts[name]}
    data = {name for name in written - stated if _DATA.search(name)}
    raters = {cell: [name for text in _texts(cell) for name in spelt[text]] for cell in distinct}
    are_counts = _are_counts([raters[cell] for cell in cells], written, stated)
    found = ClassVotes({}, {}, sorted(renamed.keys() - meaning.keys()))
    for cell, names in raters.items():
        counts = [_count(text) for _, text in _counted(cell)] or [1] * len(names)
        votes = found.votes[cell] = Counter()
        if are_counts and any(names):
            found.faults[cell] = _NO_RATERS
        elif data.intersection(names):
            found.faults[cell] = _NO_NAME
        elif min(counts, default=0) < 0:
            found.faults[cell] = _NO_COUNT
        else:
            for name, count in zip(names, counts, strict=True):
                for part in parts[name]:
                    if count and meaning[part]:
                        votes[meaning[part]] += count  # type: ignore[assignment]
    return found


def shown(cell: Cell) -> str:
    """For a message."""
    return ", ".join([f"{name}: {text}" for name, text in _counted(cell)] or _texts(cell))


def _spelling(text: str) -> str:
    """`rename: {none: neutral}` must not reach the other cells that give no class."""
    return class_name(text) or text.lower()


def _texts(cell: Cell) -> list[str]:
    if isinstance(cell, str):
        return [cell]
    if isinstance(cell, tuple):
        return [text for part in cell for text in _texts(part)]
    return [name for name, _ in sorted(cell)]


def _counted(cell: Cell) -> list[tuple[str, str]]:
    if isinstance(cell, str):
        return []
    return [pair for part in cell for pair in _counted(part)] if isinstance(cell, tuple) else sorted(cell)


def _count(text: str) -> float:
    """Negative if the text is no count."""
    value = number({"true": "1", "false": "0"}.get(text.lower(), text))
    return -1 if value is None else 0 if math.isnan(value) else value


def _items(text: str, between: re.Pattern[str] = _BETWEEN_NAMES) -> list[str]:
    """A list in JSON, Parquet or a DataFrame has become text such as [3, 4], as it does in a CSV file."""
    if not _LIST.fullmatch(text):
        return [text]
    return [item.strip(" '\"") for item in between.split(text[1:-1].strip())]


def _parts(names: Collection[str], stated: Collection[str]) -> dict[str, list[str]]:
    """'a:s' and 'sad/angry' are two votes each, if they join classes of which the column has more.

    'hot anger' stays one class, and so does 'happy/excited' in a corpus that has merged the two.
    """
    split = {
        name: [name]
        if name in stated or not class_name(name) or number(name) is not None
        else [_spelling(part) for part in _JOINT.split(name) if part]
        for name in names
    }
    uses = Counter(part for parts in split.values() for part in parts)

    def are_votes(parts: list[str]) -> bool:
        named = [part for part in parts if part in stated or is_emotion(part)]
        are_classes = all(part in names or part in named for part in parts) or {*map(len, parts)} == {1}
        recur = any(part in names for part in parts) or any(uses[part] > 1 for part in named)
        return len(parts) > 1 and are_classes and recur

    return {name: parts if are_votes(parts) else [name] for name, parts in split.items()}


def _are_counts(raters: list[list[str]], written: Collection[str], stated: Collection[str]) -> bool:
    """Whether rows of numbers are each class's votes, or its mark or score, and not each rater's class."""
    names = {name for name in written if class_name(name)}
    if any(number(name) is None and name not in ("true", "false") for name in names):
        return False
    widths = {len(clip) for clip in raters if names.intersection(clip)}
    if len(widths) != 1 or widths == {1}:
        return False
    votes = [Counter(name for name in clip if name in names) for clip in raters]
    if len(set(map(majority, votes)) - {""}) < 2:
        return True
    # A row of zeros agrees with itself in either case.
    shared = [clip for clip in votes if clip.total() > 1]
    unanimous = any(len(clip) == 1 and "0" not in clip for clip in shared)
    agree = unanimous and len(set().union(*shared)) > 1 and nominal_alpha(shared) > _BARELY_ABOVE_CHANCE
    return not (agree or names <= set(stated))
