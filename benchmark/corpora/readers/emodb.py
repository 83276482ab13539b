"""The Berlin Database of Emotional Speech (Burkhardt et al., 2005)."""

from pathlib import Path

from benchmark.contracts.corpus import Archive, ClipTable, Reader
from benchmark.corpora.readers.common import named_clips

_CLASSES = {  # by their German initials
    "W": "anger",
    "L": "boredom",
    "E": "disgust",
    "A": "fear",
    "F": "happiness",
    "T": "sadness",
    "N": "neutral",
}
_MEN, _WOMEN = ("03", "10", "11", "12", "15"), ("08", "09", "13", "14", "16")
_GENDERS = dict.fromkeys(_MEN, "male") | dict.fromkeys(_WOMEN, "female")


class EmoDb(Reader):
    archive = Archive(
        url=(
            "http://emodb.bilderbar.info/download/download.zip",
            "https://zenodo.org/records/7447302/files/emodb.zip",  # 1.3.0, since 2.0 is another corpus
        ),
        page="http://emodb.bilderbar.info",
        audio_files=535,
        megabytes=40,
        digest="dd70b59e0599430042a0d81072a05a761e51b874ad25effb84e75ca99fbcfd2e",
    )
    terms = "CC0, or CC BY 4.0 if it comes from Zenodo"
    official = True
    clips_in_release = 535

    def read(self, path: Path) -> ClipTable:
        return named_clips(path, "{speaker:2}???{emotion:1}?", _CLASSES, _GENDERS)
