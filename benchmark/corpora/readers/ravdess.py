"""The speech of RAVDESS (Livingstone and Russo, 2018), without its song."""

from __future__ import annotations

from pathlib import Path
from typing import TYPE_CHECKING

from benchmark.contracts.corpus import Reader
from benchmark.corpora.readers.named import named_clips

if TYPE_CHECKING:
    from pandas import DataFrame

_CLASSES = {
    "01": "neutral",
    "02": "calm",
    "03": "happiness",
    "04": "sadness",
    "05": "anger",
    "06": "fear",
    "07": "disgust",
    "08": "surprise",
}
_GENDERS = {f"{actor:02}": "male" if actor % 2 else "female" for actor in range(1, 25)}


class Ravdess(Reader):
    official = True
    clips_in_release = 1440

    def read(self, path: Path) -> DataFrame:
        return named_clips(path, "03-01-{emotion}-??-??-??-{speaker}", _CLASSES, _GENDERS)
