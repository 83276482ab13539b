"""Reads what the raters gave a clip from its cell, in a manifest or in an outside table."""

import math
import re
from collections import Counter
from collections.abc import Collection, Mapping, Sequence
from typing import NamedTuple

from benchmark.corpora.tables.names import are_classes, class_name, is_emotion, number
from benchmark.corpora.tables.raters import majority, nominal_alpha

Counts = frozenset[tuple[str, str]]  # each class, with the cell of its own column
Cell = str | tuple["Cell", ...] | Counts  # a tuple has an item for each rater

_LIST = re.compile(r"\[.*\]|\(.*,( .*)?\)", re.DOTALL)  # (1,5) may be a spreadsheet's -1.5
_BETWEEN_NAMES = re.compile(r"[,;]|'\s+'|(?<=[\d.])\s+(?=-?\d)")  # NumPy writes ['sad' 'calm'] and [3 4]
_JOINT = re.compile(r" and | or |[;|,]+|[:/+&]")
# Code, a quoted name, or a name with its count or confidence
_DATA = re.compile(
    r"""^\[|[{}]|['"][\])]|^b?['"]|\w\(\d|[^\W\d](\s*[:=]\s*\d|\W+([01]?\.\d|0,\d|[\d.]+ ?%))"""
)
_MARKS = {"true": "1", "yes": "1", "x": "1", "false": "0", "no": "0"}
_BARELY_ABOVE_CHANCE = 0.1  # Krippendorff's alpha. Counts of a clip's votes compete, so theirs is negative
_VOTE_COLUMNS = "give each class a column of votes, as in `columns: {emotion: {anger: A, sadness: S}}`"


class Fault(NamedTuple):
    what: str
    remedy: str


_NO_NAME = Fault("is not a class's name", f"Write the name, keep it with `rename`, or {_VOTE_COLUMNS}")
_TWO_NUMBERS = Fault("may be one number or two classes", "Write it like 1.2, or like 1;2")
_NO_RATERS = Fault(
    "seems to count votes, not to name classes", f"Name each value's class in `rename`, or {_VOTE_COLUMNS}"
)
_NO_COUNT = Fault("has votes that are not a number from 0", "Correct or empty them")


class ClassVotes(NamedTuple):
    votes: dict[Cell, Counter[str]]  # empty for a cell with a fault
    faults: dict[Cell, Fault]
    unused: list[str]  # the keys of `rename` that no cell has


def ratings_in(cells: Collection[Cell]) -> dict[Cell, list[str]]:
    """[2,5 4,5] has decimal commas. It stays whole, to be refused, if a comma parts ratings in its column."""
    lists = {text: text[1:-1].strip() for cell in cells for text in _texts(cell) if _LIST.fullmatch(text)}
    decimal = {
        text for text, inner in lists.items() if re.search(r"\d,\d", inner) and re.search(r"[;\s]", inner)
    }
    commas_part = any(re.search(r",\s|\s," if text in decimal else ",", text) for text in lists)
    between = re.compile(r"\s*[,;]\s*|\s+" if commas_part else r"\s*;\s*|\s+")

    def each(text: str) -> list[str]:
        return [text] if commas_part and text in decimal else _items(text, between)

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
    data = {name for name in written - stated if _DATA.search(name) or _repeats_an_emotion(name)}
    pairs = {text for text in spelt if re.fullmatch(r"\d+,\d+", text) and spelt.keys() >= {*text.split(",")}}
    raters = {cell: [name for text in _texts(cell) for name in spelt[text]] for cell in distinct}
    are_counts = _are_counts([raters[cell] for cell in cells if not _counted(cell)], written, stated)
    found = ClassVotes({}, {}, sorted(renamed.keys() - meaning.keys()))
    for cell, names in raters.items():
        counts = [_count(text) for _, text in _counted(cell)] or [1] * len(names)
        votes = found.votes[cell] = Counter()
        if are_counts and any(names):
            found.faults[cell] = _NO_RATERS
        elif data.intersection(names):
            found.faults[cell] = _NO_NAME
        elif any(text in pairs and _spelling(text) not in stated for text in _texts(cell)):
            found.faults[cell] = _TWO_NUMBERS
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
    text = text.strip(";|, ")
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


def _number(text: str) -> float | None:
    return number(_MARKS.get(text.lower(), text.rstrip("% ")))


def _count(text: str) -> float:
    """Negative if the text is no count."""
    value = _number(text)
    return -1 if value is None else 0 if math.isnan(value) else value


def _items(text: str, between: re.Pattern[str] = _BETWEEN_NAMES) -> list[str]:
    """A list in JSON, Parquet or a DataFrame has become text such as [3, 4], as it does in a CSV file."""
    if not _LIST.fullmatch(text):
        return [text]
    return [item.strip(" '\"") for item in between.split(text[1:-1].strip().rstrip(","))]


def _repeats_an_emotion(name: str) -> bool:
    """As votes do that only spaces part, and no compound class does."""
    return any(is_emotion(class_name(word)) for word, uses in Counter(name.split()).items() if uses > 1)


def _parts(names: Collection[str], stated: Collection[str]) -> dict[str, list[str]]:
    """'a:s' and 'sad/angry' are two votes each, if they join classes of which the column has more.

    'anger:high' stays one class, and so does 'happy/excited' in a corpus that has merged the two.
    """
    split = {
        name: [name]
        if name in stated or not class_name(name) or number(name) is not None
        else [_spelling(part) for part in _JOINT.split(name)]
        for name in names
    }
    uses = Counter(part for parts in split.values() for part in parts)

    def are_votes(name: str, parts: list[str]) -> bool:
        named = [part for part in parts if part in stated or is_emotion(part)]
        are_known = all(part in names or part in named for part in parts) or {*map(len, parts)} == {1}
        recur = any(part in names for part in parts) or any(uses[part] > 1 for part in named)
        return all(parts) and recur and (are_known or ";" in name or "|" in name)

    return {name: parts if are_votes(name, parts) else [name] for name, parts in split.items()}


def _are_counts(raters: list[list[str]], written: Collection[str], stated: Collection[str]) -> bool:
    """Whether rows hold each class's votes, or its mark or score, and not each rater's class."""
    names = {name for name in written if class_name(name)}
    widths = {len(clip) for clip in raters if names.intersection(clip)}
    if len(widths) != 1 or widths == {1}:
        return False
    votes = [Counter(name for name in clip if name in names) for clip in raters]
    winners = set(map(majority, votes)) - {""}
    if any(_number(name) is None for name in names):
        return len(winners) < 2 and not are_classes(names, stated)
    if len(winners) < 2 or names <= set(stated):
        return len(winners) < 2
    shared = [clip for clip in votes if clip.total() > 1]
    if any(len(clip) > 1 for clip in shared) and len({sum(map(_count, clip)) for clip in raters} - {0}) == 1:
        return True
    # A row of zeros agrees with itself in either case, and a high count seldom comes twice in a row.
    like_codes = 2 * len(winners) > len(names) or any(len(clip) == 1 and "0" not in clip for clip in shared)
    return not (like_codes and len(set().union(*shared)) > 1 and nominal_alpha(shared) > _BARELY_ABOVE_CHANCE)
