"""EmoTale (Hjuler et al., ASRU 2025): the same people acting emotions in Danish and in English."""

import re
from pathlib import Path
from typing import Any, Literal

from benchmark.contracts import ATTRIBUTES, EMOTION
from benchmark.contracts.corpus import Archive, ClipTable, Reader
from benchmark.corpora.readers.common import children, clip_table, shallowest
from benchmark.corpora.tables.names import number
from benchmark.corpora.tables.read import read_table
from benchmark.support.errors import UserError

_NAME = re.compile(r"(DK|EN)_(\d{3})_\w+")
_LANGUAGES = {"DK": "da", "EN": "en"}
_CLASSES = {"A": "anger", "B": "boredom", "H": "happiness", "N": "neutral", "S": "sadness"}
_RATERS = {name: [f"a{rater}_{name[0].upper()}" for rater in (1, 2, 3)] for name in ATTRIBUTES}


class EmoTale(Reader):
    """Both languages are split at the same speakers, so that no test speaker is heard in either."""

    scale = (1, 5)
    archive = Archive(
        url="https://github.com/snehadas/EmoTale/archive/41e7d00f0949d4e7c8d1ae5101a344037ae056de.zip",
        page="https://github.com/snehadas/EmoTale",
        audio_files=800,
        megabytes=200,
        digest="7b269773c2d0659a3996d3e98c9313076b384faf0e33c1885e495732269a62ce",
        tables=("annotations.csv", "speaker_info.csv"),
    )
    terms = "its makers state no licence, so do not redistribute it"
    folders = ("EmoTale-main", "EmoTale-41e7d00*")
    official = True

    def __init__(
        self,
        language: Literal["en", "da", "both"] = "both",
        labels: Literal["intended", "heard"] = "intended",
    ) -> None:
        self.class_columns = {"intended": ["gt_emotion"], "heard": ["a1_cat", "a2_cat", "a3_cat"]}[labels]
        self.prefixes = {"en": ("EN",), "da": ("DK",), "both": ("DK", "EN")}[language]

    def read(self, path: Path) -> ClipTable:
        file = shallowest(path, "annotations.csv")
        columns = [*self.class_columns, *(column for raters in _RATERS.values() for column in raters)]
        table = read_table(file, ["file"], dict.fromkeys(columns, ()))
        clips: list[dict[str, Any]] = []
        speakers = _speakers(file.parent)
        for line, row in zip(table.lines, table.records(), strict=True):
            if not (name := _NAME.match(row["file"])):
                raise UserError(f"{file}, line {line}: {row['file']!r} is no name like DK_004_A_5.wav.")
            if name[1] in self.prefixes:
                split = "train" if int(name[2]) <= 9 else "dev" if int(name[2]) <= 11 else "test"
                labels = {key: tuple(row.get(rater, "") for rater in _RATERS[key]) for key in ATTRIBUTES}
                audio = file.parent / "wav" / row["file"]
                votes = tuple(_CLASSES.get(code := row.get(key, ""), code) for key in self.class_columns)
                clip = {"path": audio, "id": name[0], "speaker": name[2], "split": split, "line": line}
                clip |= {"language": _LANGUAGES[name[1]], "sentence": name[0].rpartition("_")[2]}
                clip |= speakers.get(int(name[2]), {})
                clips.append({**clip, **labels, EMOTION: votes if len(votes) > 1 else votes[0]})
        return clip_table(sorted(clips, key=lambda clip: clip["id"]))


def _speakers(folder: Path) -> dict[float | None, dict[str, str]]:
    """By the speaker's number, which a spreadsheet may have saved without its zeros."""
    for file in children(folder, "speaker_info.csv"):
        people = read_table(file, ["speaker"], {"gender": (), "age": ()}).records()
        return {number(about.pop("speaker")): about for about in people}
    return {}
