"""The Amharic Speech Emotion Dataset (Retta et al., 2023)."""

from pathlib import Path
from typing import Literal

from benchmark.contracts.corpus import Archive, ClipTable, Reader
from benchmark.corpora.readers.common import named_clips

_CLASSES = {"N1": "neutral", "F2": "fear", "H3": "happiness", "S4": "sadness", "A5": "anger"}
# By speaker, since the gender in five files' names disagrees with the rest of their speaker's.
_WOMEN = (*range(1, 38, 2), 43, 47, 48, 49, 58, 62)
_GENDERS = {f"{speaker:02}": "female" if speaker in _WOMEN else "male" for speaker in range(1, 66)}
_COMMON = ("01", "02")  # under the other numbers, each class has sentences of its own
_WORDS_REVEAL = (
    "Its sentences 03 to 07 differ by class, so a model that learns from ASED can tell the class from the "
    "words. For a score within ASED, set `sentences: common`."
)


class Ased(Reader):
    """`sentences: common` keeps the two sentences that are spoken in every class."""

    archive = Archive(
        url="https://github.com/Ethio2021/ASED_V1/archive/30fee0345cbd37e12dd725fbe69f90522cffb046.zip",
        page="https://github.com/Ethio2021/ASED_V1",
        audio_files=2474,
        megabytes=142,
        digest="0b09104eaf23ee60058b6ab04fbf52a9a38d6799415b1ef3374d13a294ba32a5",
    )
    terms = "its makers state no licence, so do not redistribute it"
    folders = ("ASED_V1*",)
    official = True

    def __init__(self, sentences: Literal["all", "common"] = "all") -> None:
        self.sentences = sentences
        self.clips_in_release = {"all": 2474, "common": 624}[sentences]

    def read(self, path: Path) -> ClipTable:
        table = named_clips(path, "{emotion:2}-??-??-??-{speaker:2}", _CLASSES, _GENDERS)
        table["sentence"] = [name.split("-")[1] for name in table["id"]]
        if self.sentences == "common":
            return table[table["sentence"].isin(_COMMON)]
        table.attrs["notes"].append(_WORDS_REVEAL)
        return table
