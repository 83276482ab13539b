"""nEMO (Christop, 2024): acted emotions in Polish."""

from pathlib import Path

from benchmark.audio.finder import without_suffix
from benchmark.contracts.corpus import Archive, ClipTable, Reader
from benchmark.corpora.readers.common import shallowest
from benchmark.corpora.readers.manifest import Manifest
from benchmark.corpora.tables.names import class_name


class Nemo(Reader):
    archive = Archive(
        url="https://github.com/amu-cai/nEMO/archive/66de9999a8f2f605eb5f64841790aa5cb0877782.zip",
        page="https://github.com/amu-cai/nEMO",
        audio_files=4481,
        megabytes=455,
        digest="df7a636553710d79dc62328d002185c942d1c7991437fff630f0e3cce4a68bf4",
        tables=("data.tsv",),
    )
    terms = "CC BY-NC-SA 4.0, for non-commercial use only"
    folders = ("nEMO-*",)
    official = True
    clips_in_release = 4481

    def read(self, path: Path) -> ClipTable:
        file = shallowest(path, "data.tsv")
        columns = {"path": "file_id", "speaker": "speaker_id", "emotion": "emotion", "gender": "gender"}
        table = Manifest(columns=columns).read(file)
        table.attrs.clear()  # the note on its other columns
        return table.assign(
            id=table["path"].map(without_suffix),
            path=[str(file.parent / "samples" / name) for name in table["path"]],
            emotion=table["emotion"].map(class_name),
        )
