"""The Quechua Collao corpus (Paccotacya-Yanque et al., 2022): acted speech with attribute ratings."""

from pathlib import Path

from benchmark.audio.finder import without_suffix
from benchmark.contracts import ATTRIBUTES, EMOTION
from benchmark.contracts.corpus import Archive, ClipTable, Reader
from benchmark.corpora.readers.common import clip_table, shallowest
from benchmark.corpora.readers.manifest import Manifest
from benchmark.corpora.tables.names import by_value, class_name
from benchmark.corpora.tables.read import read_table
from benchmark.support.errors import UserError
from benchmark.support.wording import listing

_MISTYPED_ACTORS = {"2_": "a2", "6-": "a6"}
# The release gives none. These are audEERING's, without a4 and a5, on whom other descriptions disagree.
_GENDERS = {"a1": "female", "a2": "male", "a3": "female", "a4": "", "a5": "", "a6": "male"}
_BAD_RATINGS = {"22210": ["valence"], "22415": list(ATTRIBUTES)}


class Quechua(Reader):
    scale = (1, 5)
    archive = Archive(
        url="https://ndownloader.figshare.com/files/37361143",  # figshare.com itself serves only browsers
        page="https://doi.org/10.6084/m9.figshare.20292516",
        audio_files=12_420,
    )
    terms = "CC BY 4.0"
    folders = ("Quechua*",)
    official = True
    clips_in_release = 12_420

    def read(self, path: Path) -> ClipTable:
        audio = shallowest(path, "Audios")
        ratings = Manifest(columns={"path": "Audio"}).read(shallowest(audio.parent, "Labels.csv"))
        table = read_table(shallowest(audio.parent, "Data.xlsx"), ["Audio", "Actor", "Emotion"], sheet="map")
        takes = {row["Audio"]: (row["Actor"], class_name(row["Emotion"])) for row in table.records()}
        clips, masked = ratings.to_dict("records"), []
        for clip in clips:
            name = by_value(without_suffix(clip["path"]))
            actor, emotion = takes.get(name, ("", ""))
            if (speaker := _MISTYPED_ACTORS.get(actor, actor)) not in _GENDERS:
                raise UserError(f"Data.xlsx has no actor from a1 to a6 for the clip {name!r}. Restore it.")
            clip |= {"path": audio / f"{name}.wav", "id": name, EMOTION: emotion}
            clip |= {"speaker": speaker, "gender": _GENDERS[speaker]}
            if name in _BAD_RATINGS:
                clip |= dict.fromkeys(_BAD_RATINGS[name], "")
                masked.append(name)
        return clip_table(
            clips, [f"Masked ratings that are known to be wrong: {listing(masked)}."] if masked else []
        )
