"""What the text of a cell or header means, however it is spelt: a number, class, speaker or split."""

import math
import re
import unicodedata
from collections.abc import Collection, Iterable
from decimal import Decimal

from benchmark.support.grouping import grouped

RECORDING = "recording:"  # starts the `speaker` of a clip of which only the recording is known
BRACKETED = re.compile(r"\(.*\)|\[.*\]")

_NO_VALUE = frozenset({"", "na", "n/a", "#n/a", "<na>", "nan", "null", "none", "-", "–", "—", "?"})
NO_SPEAKER = _NO_VALUE | {"unknown"}  # in lower case
_NO_CLASS = NO_SPEAKER | {"xxx", "no agreement", "no consensus", "no majority", "tie", "tied"}
_PEOPLE = {"Nan", "NAN", "Na", "Null"}  # spelt as no program writes a missing value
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
_SPLITS = {
    **dict.fromkeys(("train", "training"), "train"),
    **dict.fromkeys(("dev", "development", "devel", "validation", "valid", "val"), "dev"),
    **dict.fromkeys(("test", "testing"), "test"),
    **dict.fromkeys(("adapt", "adaptation"), "adapt"),
    **dict.fromkeys(("eval", "evaluation"), "eval"),
}
_NUMBER = re.compile(r"[+-]?([0-9]+[.,]?[0-9]*|[.,][0-9]+)(e[+-]?0?[0-9]{1,2})?")  # Windows writes e-001
_NUMERAL = re.compile(r"[+-]?[0-9]+([.,][0-9]*)?(e[+-][0-9]{1,2})?", re.IGNORECASE)
_UNSEEN = re.compile("^'|[\u200b\u200e\u200f\ufeff]")  # a spreadsheet's mark for text, and invisible ones
_STRAY = re.compile(  # control characters, and what is left of formatted text
    r"\x1b\[[0-9;]*m|[\x00-\x1f\x7f-\x9f\xad\u202a-\u202e\u2060]|</?[a-z]+( [^<>]*)?/?>|&#?\w+;|[*`]",
    re.IGNORECASE,
)
_PADDING = re.compile(r"(?<![0-9])0+(?=[0-9])")


def number(cell: str) -> float | None:
    """With a decimal point or comma. NaN for a cell that says there is no value; None for any other text."""
    text = cell.lower().replace("−", "-")
    if _NUMBER.fullmatch(text):
        return float(text.replace(",", "."))
    return math.nan if text in _NO_VALUE else None


def plain_name(name: str) -> str:
    """'Start time (s)' and 'start_time' are one name."""
    return re.sub(r"[\W_]", "", BRACKETED.sub("", unicodedata.normalize("NFKC", name))).casefold()


def clear_of(name: str, taken: Collection[str]) -> str:
    """`source` becomes `source_in_corpus` where `source` is taken."""
    while name in taken:
        name += "_in_corpus"
    return name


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


def speakers_of(cells: list[str]) -> list[str]:
    """One spelling for each person, whatever the letter case and spacing: the first in code point order."""
    tidy = {cell: " ".join(unicodedata.normalize("NFC", cell).split()) for cell in set(cells)}
    written = set(tidy.values())
    by_initials = sum(bool(re.fullmatch("[A-Z]{2}", name)) for name in written) > 2
    people = _PEOPLE | {"NA"} if by_initials else _PEOPLE
    known = {name for name in written if name in people or name.casefold() not in NO_SPEAKER}
    spellings = {name.casefold(): name for name in sorted(known, reverse=True)}
    names = {cell: spellings[name.casefold()] if name in known else "" for cell, name in tidy.items()}
    return [names[cell] for cell in cells]


def split_word(text: str) -> str:
    """Empty if it names no split."""
    return _SPLITS.get(re.sub(r"[ _-]?(set|data|split)$", "", text.lower()), "")


def splits_of(cells: list[str]) -> list[str]:
    """Some call dev the evaluation set, and some test: it is the one that the corpus otherwise lacks."""
    words = {cell: split_word(cell) for cell in set(cells)}
    lacking = next((split for split in ("test", "dev") if split not in words.values()), "")
    return [lacking if words[cell] == "eval" else words[cell] for cell in cells]


def gender_name(cell: str) -> str:
    """'female' for 'F' and 'Female', so that corpora can be grouped together. Other text is kept."""
    name = unicodedata.normalize("NFKC", cell).casefold().removesuffix(".")
    return "" if name in NO_SPEAKER else {"f": "female", "m": "male"}.get(name, name)


def by_value(name: str) -> str:
    """The same for '001', '1' and '1.0', which spreadsheets turn into each other, and for 'S01' and 'S1'."""
    name = _UNSEEN.sub("", unicodedata.normalize("NFKC", name))
    name = _STRAY.sub("", name).strip() or name
    if _NUMERAL.fullmatch(name):
        whole, _, fraction = f"{Decimal(name.replace(',', '.')):f}".partition(".")
        return f"{whole}.{fraction}".rstrip("0").rstrip(".")
    return _PADDING.sub("", name)


def lookalikes(names: Iterable[str], *, any_case: bool) -> list[list[str]]:
    """The sets of names that differ only in a number's spelling, in markup, or in what a reader can't see."""
    spellings = grouped(sorted(set(names)), lambda name: by_value(name.casefold() if any_case else name))
    return [alike for alike in spellings.values() if len(alike) > 1]
