"""VAM-Audio (Grimm et al., 2008): spontaneous German from a talk show."""

from pathlib import Path

from benchmark.audio.finder import audio_under, found_under, without_suffix
from benchmark.contracts.corpus import ClipTable
from benchmark.corpora.readers.common import children, clip_table, unfit_note
from benchmark.corpora.readers.manifest import Manifest
from benchmark.corpora.tables.formats import TABLES
from benchmark.corpora.tables.names import number
from benchmark.corpora.tables.pattern import Pattern
from benchmark.support.errors import Problems, UserError

_NAME = "Satz{speaker:2}???"
_COLUMNS = ("valence", "arousal", "dominance")


class Vam(Manifest):
    """The release as it is shipped, unless the user's own table is there."""

    scale = (-1, 1)
    obtain = "Apply at https://sail.usc.edu/VAM/vam_release.htm"
    folders = ("VAM[-_ ]Audio*",)

    def read(self, path: Path) -> ClipTable:
        tables = children(path, "manifest.csv") if path.is_dir() else [path]
        if not tables and (ratings := found_under(str(path), (".ewe",))):
            if self.columns or self.root or self.pattern or self.sheet:
                raise UserError(
                    f"{path} holds the release's .ewe files, to which `columns`, `root`, `pattern` and "
                    "`sheet` don't apply. Remove them, or set `path` to your table."
                )
            self.official = True
            return _release(path, list(map(Path, ratings)))
        if len(tables := tables or children(path, *TABLES)) != 1:
            raise UserError(
                f"Found no .ewe files and no manifest.csv under {path}. Set `path` to the corpus's folder."
            )
        table = super().read(tables[0])
        if "speaker" not in table:
            raise UserError(f"{tables[0]} needs a 'speaker' column, to keep the two folds' speakers apart.")
        return table


def _release(root: Path, files: list[Path]) -> ClipTable:
    pattern = Pattern(_NAME)
    rated = {file.stem.lower() for file in files}
    audio = {without_suffix(Path(file).name).lower(): file for file in reversed(audio_under(str(root)))}
    wrong = [f"{audio[name]} has no .ewe file" for name in audio.keys() - rated if pattern.read(name)]
    clips = []
    for file in files:
        fields, ratings = pattern.read(file.stem), _ratings(file)
        if not fields:
            wrong.append(f"{file} is not named like Satz01001.ewe")
        elif not ratings:
            wrong.append(f"{file} does not hold exactly three numbers from -1 to 1")
        else:
            wav = audio.get(file.stem.lower(), file.with_suffix(".wav"))
            clips.append({"path": wav, "id": file.stem, **fields, **ratings})
    if wrong:
        problems = Problems()
        problems.add(
            "some clips' ratings can't be read. Restore the release, or write a manifest.csv:", sorted(wrong)
        )
        problems.refuse()
    return clip_table(clips, unfit_note(sorted(audio[name] for name in audio.keys() - rated), _NAME))


def _ratings(file: Path) -> dict[str, float] | None:
    """The release's description names no separator, so a comma may be one or may be a decimal mark."""
    text = file.read_text(encoding="utf-8-sig", errors="replace")
    cells = [cell.removesuffix(",") for cell in text.replace(";", " ").split()]
    values = [number(cell) for cell in (cells[0].split(",") if len(cells) == 1 else cells)]
    ratings = [value for value in values if value is not None and -1 <= value <= 1]
    return dict(zip(_COLUMNS, ratings, strict=True)) if len(values) == len(ratings) == 3 else None
