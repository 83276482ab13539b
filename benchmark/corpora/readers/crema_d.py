"""CREMA-D (Cao et al., 2014): English sentences acted by 91 people."""

from collections.abc import Iterable
from pathlib import Path
from typing import Literal

from benchmark.contracts import EMOTION
from benchmark.contracts.corpus import ClipTable, HostedFile, Reader, Repository
from benchmark.corpora.readers.common import children, named_clips, shallowest
from benchmark.corpora.tables.names import by_value
from benchmark.corpora.tables.read import read_table
from benchmark.support.errors import UserError

_VOTES = {"A": "anger", "D": "disgust", "F": "fear", "H": "happiness", "N": "neutral", "S": "sadness"}
_CLASSES = {name[:3].upper(): name for name in _VOTES.values()}
_ACTORS = [str(actor) for actor in range(1001, 1092)]
_DETAILS = {"gender": ("sex",), "age": (), "race": (), "ethnicity": ()}
_VOTES_TABLE = "processedResults/tabulatedVotes.csv"
_MIRROR = "https://gitlab.com/cs-cooper-lab/crema-d-mirror/-/raw/main"
_COMMIT = "CheyneyComputerScience/CREMA-D/1658cd342dff90010aa843eaeebd53610a08b1dc"


class CremaD(Reader):
    """`labels` picks the class that the actor was asked for, or the listeners' votes."""

    obtain = (
        "Its makers ask you to fill in the form at https://github.com/CheyneyComputerScience/CREMA-D. "
        "It is 7.6 GB, in Git LFS. Install that, then run: "
        "git lfs install && git clone https://gitlab.com/cs-cooper-lab/crema-d-mirror"
    )
    # The makers ask that their mirror be tried first. GitHub serves files in LFS from another host.
    repository = Repository(
        table_urls=(_MIRROR, f"https://raw.githubusercontent.com/{_COMMIT}"),
        audio_urls=(_MIRROR, f"https://media.githubusercontent.com/media/{_COMMIT}"),
        tables={
            _VOTES_TABLE: HostedFile(
                "774d9d759cb5caf2542758a39eca8c0f1d2777f9987ff5d5adf8066d192f377b", 4_057_953
            ),
            "VideoDemographics.csv": HostedFile(
                "e33ddc8b60bedf98541735801127cbb67098b5957271adbdd5dea8a44294eec3", 4033
            ),
        },
        ids=(_VOTES_TABLE, "fileName"),
        audio="AudioWAV/{}.wav",
    )
    terms = (
        "Open Database License 1.0. Its makers ask you to fill in the form at "
        "https://github.com/CheyneyComputerScience/CREMA-D"
    )
    folders = ("CREMA-D-*",)
    official = True
    clips_in_release = 7442

    def __init__(self, labels: Literal["intended", "heard"] = "intended") -> None:
        self.labels = labels

    def read(self, path: Path) -> ClipTable:
        audio = path if path.name == "AudioWAV" else shallowest(path, "AudioWAV")
        table = named_clips(audio, "{speaker}_???_{emotion}_*", _CLASSES, dict.fromkeys(_ACTORS, ""))
        table["sentence"] = [name.split("_")[1].upper() for name in table["id"]]
        for file in children(audio.parent, "VideoDemographics.csv"):
            people = read_table(file, ["ActorID"], _DETAILS).records()
            actors = {by_value(row["ActorID"]): row for row in people}
            for column in _DETAILS:
                table[column] = [actors.get(actor, {}).get(column, "") for actor in table["speaker"]]
        if self.labels == "heard":
            file = shallowest(audio.parent, "tabulatedVotes.csv", "summaryTable.csv")
            if tabulated := children(file.parent, "tabulatedVotes.csv"):
                table[EMOTION] = _heard(tabulated[0], _all_votes(tabulated[0]), table["id"])
            else:
                summary = read_table(file, ["FileName", "VoiceVote"]).records()  # in which 'A:N' is a tie
                winners = {row["FileName"]: row["VoiceVote"].upper().split(":") for row in summary}
                table[EMOTION] = _heard(file, winners, table["id"])
                table.attrs["notes"].append("Without tabulatedVotes.csv, only the winning votes are known.")
        return table


def _all_votes(file: Path) -> dict[str, list[str]]:
    """Rows are numbered from 100001 for the voice alone, and from 200001 for those that show the face."""
    table = read_table(file, ["fileName", *_VOTES])
    return {
        row["fileName"]: [code for code in _VOTES for _ in range(int(row[code]))]
        for number, row in zip(table.columns[0], table.records(), strict=True)
        if len(number) == 6 and number.startswith("1")
    }


def _heard(file: Path, votes: dict[str, list[str]], clips: Iterable[str]) -> list[tuple[str, ...]]:
    """The file 1040_ITH_SAD_X is 1040_ITH_SAD_XX in the tables."""
    votes = {name.upper().rstrip("X"): codes for name, codes in votes.items()}
    heard = []
    for clip in clips:
        codes = votes.get(clip.upper().rstrip("X"))
        if not codes or not set(codes) <= _VOTES.keys():
            raise UserError(f"{file} has no votes on the voice of {clip}. Restore the makers' file.")
        heard.append(tuple(_VOTES[code] for code in codes))
    return heard
