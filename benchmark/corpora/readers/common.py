"""What the built-in readers share."""

import filecmp
import os
from collections.abc import Iterator, Mapping, Sequence
from fnmatch import fnmatch
from pathlib import Path
from typing import Any

from benchmark.audio.finder import audio_under, without_suffix
from benchmark.contracts import EMOTION
from benchmark.contracts.corpus import ClipTable
from benchmark.corpora.tables.pattern import Pattern
from benchmark.support.errors import UserError
from benchmark.support.wording import counted

MSP_CLASSES = {
    "A": "anger",
    "C": "contempt",
    "D": "disgust",
    "F": "fear",
    "H": "happiness",
    "N": "neutral",
    "O": "other",
    "S": "sadness",
    "U": "surprise",
    "X": "",  # the raters did not agree
}
_DEPTH = 4
_NEVER_LABELS = (
    ".*",
    "__macosx",
    "previous_release*",
    "audio",
    "audios",
    "wav",
    "transcripts",
    "forcealigned",
)


def clip_table(clips: Any, notes: Sequence[str] = ()) -> ClipTable:
    """From a list of rows or a mapping of columns."""
    from pandas import DataFrame

    table = DataFrame(clips, dtype=object)
    table.attrs["notes"] = list(notes)
    return table


def named_clips(
    root: Path, pattern: str, classes: Mapping[str, str], genders: Mapping[str, str]
) -> ClipTable:
    """The clips anywhere under `root`, each once, with its file's name as its id.

    `classes` has the release's codes, and `genders` its speakers, in upper case.
    """
    names = Pattern(pattern)
    clips: dict[str, dict[str, str]] = {}
    unfit, copies = [], 0
    for file in audio_under(str(root)):
        name = without_suffix(os.path.basename(file))  # noqa: PTH119
        fields = names.read(name) or {}
        speaker, code = fields.get("speaker", "").upper(), fields.get(EMOTION, "").upper()
        if speaker not in genders or code not in classes:
            unfit.append(file)
        elif first := clips.get(name.lower()):
            _require_copy(first["path"], file)
            copies += 1
        else:
            labels = {"speaker": speaker, "gender": genders[speaker], EMOTION: classes[code]}
            clips[name.lower()] = {"path": file, "id": name, **labels}
    if not clips:
        raise UserError(
            f"Found no audio named like {pattern} under {root}. Set `path` to the corpus's folder."
        )
    notes = [f"Left out a second copy of {counted(copies, 'clip')}."] if copies else []
    return clip_table([clips[name] for name in sorted(clips)], notes + unfit_note(unfit, pattern))


def _require_copy(first: str, second: str) -> None:
    if not filecmp.cmp(first, second, shallow=False):
        raise UserError(f"{first} and {second} are two versions of one clip. Set `path` to one of them.")


def unfit_note(files: Sequence[str], pattern: str) -> list[str]:
    if not files:
        return []
    return [
        f"Left out {counted(len(files), 'file')} not named like {pattern}, such as {Path(files[0]).name}."
    ]


def children(folder: Path, *patterns: str) -> list[Path]:
    """Sorted, matched in any letter case, and without hidden names."""
    names = sorted(child.name for child in folder.iterdir()) if folder.is_dir() else []
    return [
        folder / name
        for name in names
        if name[0] != "." and any(fnmatch(name.lower(), pattern.lower()) for pattern in patterns)
    ]


def shallowest(root: Path, *patterns: str) -> Path:
    """The match nearest to `root`, since an archive may unpack into a folder of its own."""
    for level in _levels(root):
        matches = [match for folder in level for match in children(folder, *patterns)]
        if len({match.parent for match in matches}) > 1:
            raise UserError(f"{root} holds both {matches[0]} and {matches[-1]}. Set `path` to one release.")
        if matches:
            return matches[0]
    raise UserError(f"Found no {patterns[0]} under {root}. Set `path` to the corpus's folder, as unpacked.")


def _levels(root: Path) -> Iterator[list[Path]]:
    level = [root]
    for _ in range(_DEPTH):
        yield level
        inside = (child for folder in level for child in children(folder, "*"))
        level = [
            c for c in inside if not any(fnmatch(c.name.lower(), n) for n in _NEVER_LABELS) and c.is_dir()
        ]


def label_lines(file: Path) -> Iterator[tuple[int, str]]:
    # Raters' remarks come in any encoding, and the lines that matter are ASCII.
    return enumerate(map(str.lstrip, file.read_text(encoding="utf-8-sig", errors="replace").split("\n")), 1)
