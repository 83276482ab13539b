"""A release whose file names hold its labels."""

from __future__ import annotations

import filecmp
import os
from collections.abc import Mapping
from pathlib import Path
from typing import TYPE_CHECKING

from benchmark.audio.finder import audio_under, without_suffix
from benchmark.contracts import EMOTION
from benchmark.corpora.readers.common import clip_table, unfit_note
from benchmark.corpora.tables.pattern import Pattern
from benchmark.support.errors import UserError
from benchmark.support.wording import counted

if TYPE_CHECKING:
    from pandas import DataFrame


def named_clips(
    root: Path, pattern: str, classes: Mapping[str, str], genders: Mapping[str, str]
) -> DataFrame:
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
