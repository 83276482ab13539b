"""The speech of RAVDESS (Livingstone and Russo, 2018), without its song."""

from pathlib import Path
from typing import Literal

from benchmark.contracts.corpus import Archive, ClipTable, Reader
from benchmark.corpora.readers.common import named_clips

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
_EMOBOX = (  # the actors that each fold tests (Ma et al., Interspeech 2024)
    (1, 11, 20, 21),
    (4, 10, 12, 14),
    (8, 9, 19, 23),
    (3, 5, 7, 24),
    (2, 15, 16, 18),
    (6, 13, 17, 22),
)
_FOLDS = {f"{actor:02}": fold for fold, actors in enumerate(_EMOBOX, 1) for actor in actors}


class Ravdess(Reader):
    archive = Archive(
        url="https://zenodo.org/records/1188976/files/Audio_Speech_Actors_01-24.zip",
        page="https://zenodo.org/records/1188976",
        audio_files=1440,
        megabytes=215,
        digest="9f5d11397ea3eed04f9cc4e37e64d45451f17fe5118694700dd04689a125e779",
    )
    terms = "CC BY-NC-SA 4.0, for non-commercial use only"
    folders = ("Audio_Speech_Actors_01-24",)
    official = True
    clips_in_release = 1440

    def __init__(self, folds: Literal["halves", "emobox"] = "halves") -> None:
        self.folds = folds

    def read(self, path: Path) -> ClipTable:
        table = named_clips(path, "03-01-{emotion}-??-??-??-{speaker}", _CLASSES, _GENDERS)
        return table.assign(fold=table["speaker"].map(_FOLDS)) if self.folds == "emobox" else table
