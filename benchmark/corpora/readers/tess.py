"""The Toronto Emotional Speech Set (Pichora-Fuller and Dupuis, 2020)."""

from __future__ import annotations

from pathlib import Path
from typing import TYPE_CHECKING

from benchmark.contracts.corpus import Reader
from benchmark.corpora.readers.named import named_clips

if TYPE_CHECKING:
    from pandas import DataFrame

_CLASSES = {
    "ANGRY": "anger",
    "DISGUST": "disgust",
    "FEAR": "fear",
    "HAPPY": "happiness",
    "NEUTRAL": "neutral",
    "PS": "surprise",  # pleasant surprise
    "SAD": "sadness",
}
_GENDERS = dict.fromkeys(("OAF", "YAF", "OA"), "female")


class Tess(Reader):
    official = True
    clips_in_release = 2800

    def read(self, path: Path) -> DataFrame:
        table = named_clips(path, "{speaker}_*_{emotion}", _CLASSES, _GENDERS)
        return table.replace({"speaker": {"OA": "OAF"}})  # OA_bite_neutral.wav lacks its F
