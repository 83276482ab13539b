"""CREMA-D (Cao et al., 2014): English sentences acted by 91 people."""

from __future__ import annotations

from pathlib import Path
from typing import TYPE_CHECKING, Literal

from benchmark.contracts import EMOTION
from benchmark.contracts.corpus import Reader
from benchmark.corpora.readers.common import children, shallowest
from benchmark.corpora.readers.named import named_clips
from benchmark.corpora.tables.names import by_value
from benchmark.corpora.tables.sheet import read_details, read_lookup
from benchmark.support.errors import UserError

if TYPE_CHECKING:
    from pandas import DataFrame

_VOTES = {"A": "anger", "D": "disgust", "F": "fear", "H": "happiness", "N": "neutral", "S": "sadness"}
_CLASSES = {name[:3].upper(): name for name in _VOTES.values()}
_ACTORS = [str(actor) for actor in range(1001, 1092)]
_DETAILS = {"gender": ("sex",), "age": (), "race": (), "ethnicity": ()}


class CremaD(Reader):
    """`labels` picks the class that the actor was asked for, or the one that most listeners heard."""

    obtain = (
        "Its makers ask you to fill in the form at https://github.com/CheyneyComputerScience/CREMA-D. "
        "It is 7.6 GB, in Git LFS. Install that, then run: "
        "git lfs install && git clone https://gitlab.com/cs-cooper-lab/crema-d-mirror"
    )
    terms = "Open Database License 1.0"
    folders = ("CREMA-D-*",)
    official = True
    clips_in_release = 7442

    def __init__(self, labels: Literal["intended", "heard"] = "intended") -> None:
        self.labels = labels

    def read(self, path: Path) -> DataFrame:
        audio = path if path.name == "AudioWAV" else shallowest(path, "AudioWAV")
        table = named_clips(audio, "{speaker}_???_{emotion}_*", _CLASSES, dict.fromkeys(_ACTORS, ""))
        table["sentence"] = [name.split("_")[1].upper() for name in table["id"]]
        for file in children(audio.parent, "VideoDemographics.csv"):
            actors = {by_value(actor): own for actor, own in read_details(file, "ActorID", _DETAILS).items()}
            for column in _DETAILS:
                table[column] = [actors.get(actor, {}).get(column, "") for actor in table["speaker"]]
        if self.labels == "heard":
            table[EMOTION] = _heard(shallowest(audio.parent, "summaryTable.csv"), list(table["id"]))
        return table


def _heard(file: Path, clips: list[str]) -> list[str]:
    """A tie, such as 'A:N', is no class. The file 1040_ITH_SAD_X is 1040_ITH_SAD_XX in the table."""
    votes = {
        name.upper().rstrip("X"): vote for name, vote in read_lookup(file, "FileName", "VoiceVote").items()
    }
    classes = []
    for clip in clips:
        vote = votes.get(clip.upper().rstrip("X"), "").upper()
        if not set(vote.split(":")) <= _VOTES.keys():
            raise UserError(f"{file} has no VoiceVote such as A or A:N for {clip}. Restore the makers' file.")
        classes.append(_VOTES.get(vote, ""))
    return classes
