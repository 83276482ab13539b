"""The Toronto Emotional Speech Set (Pichora-Fuller and Dupuis)."""

from pathlib import Path

from benchmark.contracts.corpus import Archive, ClipTable, Reader
from benchmark.corpora.readers.common import named_clips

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
    archive = Archive(
        url="https://borealisdata.ca/api/access/dataset/:persistentId/?persistentId=doi:10.5683/SP2/E8H2MF",
        page="https://doi.org/10.5683/SP2/E8H2MF",
        audio_files=2800,
        megabytes=280,
    )
    terms = "for non-commercial use only; given as CC BY-NC 4.0 or CC BY-NC-ND 4.0. See the makers' page"
    folders = ("TESS *", "doi-10.5683-SP2-E8H2MF*")
    official = True
    clips_in_release = 2800

    def read(self, path: Path) -> ClipTable:
        table = named_clips(path, "{speaker}_*_{emotion}", _CLASSES, _GENDERS)
        return table.replace({"speaker": {"OA": "OAF"}})  # OA_bite_neutral.wav lacks its F
