"""nEMO (Christop, 2024): acted emotions in Polish."""

from __future__ import annotations

from pathlib import Path
from typing import TYPE_CHECKING

from benchmark.audio.finder import without_suffix
from benchmark.contracts.corpus import Reader
from benchmark.corpora.readers.common import shallowest
from benchmark.corpora.readers.manifest import Manifest

if TYPE_CHECKING:
    from pandas import DataFrame


class Nemo(Reader):
    official = True
    clips_in_release = 4481

    def read(self, path: Path) -> DataFrame:
        file = shallowest(path, "data.tsv")
        columns = {"path": "file_id", "speaker": "speaker_id", "emotion": "emotion", "gender": "gender"}
        table = Manifest(columns=columns, root=file.parent / "samples").read(file)
        table.attrs.clear()  # the note on the columns that are not used
        return table.assign(id=[without_suffix(Path(audio).name) for audio in table["path"]])
