"""URDU (Latif et al., 2018): spontaneous speech from talk shows."""

from pathlib import Path

from benchmark.contracts.corpus import Archive, ClipTable, Reader
from benchmark.corpora.readers.common import named_clips

_CLASSES = {"A": "anger", "H": "happiness", "N": "neutral", "S": "sadness"}
# Men and women are numbered apart, so M1 and F1 are two people.
_MEN, _WOMEN = [f"M{number}" for number in range(1, 28)], [f"F{number}" for number in range(1, 12)]
_GENDERS = dict.fromkeys(_MEN, "male") | dict.fromkeys(_WOMEN, "female")


class Urdu(Reader):
    archive = Archive(
        url="https://github.com/siddiquelatif/URDU-Dataset/archive/4b546d4e0fa36d1c86c53a281631b2ab7ce2fdec.zip",
        page="https://github.com/siddiquelatif/URDU-Dataset",
        audio_files=400,
        megabytes=76,
        digest="d00abb5ff82b25c7214dd3b7a8b7fa3b680a5a23d1395eeea4ea4f2e9f05fee9",
    )
    terms = "for research only"
    folders = ("URDU-Dataset*",)
    official = True
    clips_in_release = 400

    def read(self, path: Path) -> ClipTable:
        return named_clips(path, "S{speaker}_F*_{emotion:1}*", _CLASSES, _GENDERS)
