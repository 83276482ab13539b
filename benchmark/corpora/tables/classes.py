"""One name for each emotion class, however a table or a recipe spells it."""

import unicodedata
from collections import Counter
from collections.abc import Collection, Iterable, Sequence

from benchmark.corpora.tables.names import by_value
from benchmark.corpora.tables.sheet import NO_SPEAKER, number

# Letters and numbers are absent on purpose: A is anger in MSP-Podcast, and fear in Emo-DB.
_SPELLINGS = {
    "anger": ("angry", "ang"),
    "boredom": ("bored", "bor"),
    "calm": ("calmness", "cal"),
    "contempt": ("contemptuous",),
    "disgust": ("disgusted", "dis"),
    "excitement": ("excited", "exc"),
    "fear": ("fearful", "afraid", "fea"),
    "frustration": ("frustrated", "fru"),
    "happiness": ("happy", "hap"),
    "neutral": ("neutrality", "neu"),
    "other": ("oth",),
    "sadness": ("sad",),
    "surprise": ("surprised", "sur"),
}
_CANONICAL = {spelling: name for name, spellings in _SPELLINGS.items() for spelling in spellings}
_NO_CLASS = NO_SPEAKER | {"xxx", "no agreement", "no consensus", "no majority", "tie", "tied"}


def class_name(text: str) -> str:
    """'anger' for 'Anger', 'angry' and 'ANG', and '' for a cell that gives no class.

    An unknown name is a class of its own, in lower case.
    """
    name = " ".join(unicodedata.normalize("NFKC", text).lower().split()).removesuffix(".")
    if name in _NO_CLASS or name.replace("_", " ").replace("-", " ") in _NO_CLASS:
        return ""
    if number(name) is not None:  # spreadsheets turn 01, 1 and 1.0 into each other
        return by_value(name)
    return _CANONICAL.get(name, name)


def is_emotion(name: str) -> bool:
    """Of a name that `class_name` gave."""
    return name in _SPELLINGS


def are_classes(texts: Iterable[str], own: Collection[str]) -> bool:
    """Whether at least half of these names are emotions, or are among a study's `own` classes."""
    names = set(map(class_name, set(texts))) - {""}
    return 2 * sum(is_emotion(name) or name in own for name in names) >= max(len(names), 1)


def leaders(votes: Counter[str]) -> list[str]:
    most = max(votes.values(), default=0)
    return [name for name, count in votes.items() if count == most]


def majority(votes: Counter[str]) -> str:
    """The class with the most votes. Empty for a tie."""
    return first[0] if len(first := leaders(votes)) == 1 else ""


def shares(votes: Counter[str], classes: Sequence[str]) -> tuple[float, ...]:
    """Of the votes for `classes`. Empty if another class leads too, so the largest is the majority's."""
    if not votes or not set(leaders(votes)) <= set(classes):
        return ()
    total = sum(votes[name] for name in classes)
    return tuple(votes[name] / total for name in classes)
