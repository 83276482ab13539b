"""MSP-Podcast (Lotfian and Busso, 2019): releases 1.6 to 2.0, and the challenge packs."""

from collections import Counter
from pathlib import Path
from typing import Literal

from benchmark.contracts.corpus import ClipTable, Reader
from benchmark.corpora.readers.common import clip_table
from benchmark.corpora.readers.consensus import read_consensus
from benchmark.support.errors import UserError
from benchmark.support.wording import counted

_SPLITS = {
    "train": "train",
    "development": "dev",
    "validation": "dev",
    "test": "Test1",
    "test1": "Test1",
    "test2": "Test2",
}


class MspPodcast(Reader):
    scale = (1, 7)
    obtain = "Apply at https://lab-msp.com/MSP/MSP-Podcast.html"
    folders = ("MSP[-_]PODCAST*",)
    official = True
    rows_without_audio = 1  # in release 2.0

    def __init__(self, test: Literal["Test1", "Test2"] = "Test1") -> None:
        self.test = test

    def read(self, path: Path) -> ClipTable:
        file, columns = read_consensus(path, "Audios", "Audio")
        if "split" not in columns:
            raise UserError(f"{file} has no Split_Set column. Restore the release's file.")
        splits = []
        for line, value in zip(columns["line"], columns["split"], strict=True):
            if not (split := _SPLITS.get(value.lower())):
                raise UserError(
                    f"{file}, line {line}: Split_Set is {value!r}, not Train, Development, Test1 or Test2."
                )
            splits.append("test" if split == self.test else split)
        unused = Counter(split for split in splits if split.startswith("Test"))
        notes = [f"Not used: {counted(clips, 'clip')} of {split}." for split, clips in sorted(unused.items())]
        podcasts = ["_".join(name.split("_")[:2]) for name in columns["id"]]
        table = clip_table({**columns, "split": splits, "recording": podcasts}, notes)
        return table[~table["split"].isin(list(unused))]
