"""One name for each emotion class, however a table or a recipe spells it."""

import unicodedata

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


def class_name(text: str) -> str:
    """'anger' for 'Anger', 'angry' and 'ANG'. An unknown name is a class of its own, in lower case."""
    name = " ".join(unicodedata.normalize("NFC", text).lower().split())
    return _CANONICAL.get(name, name)
