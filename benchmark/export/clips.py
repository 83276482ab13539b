"""What `predict` is given, as clips, each with the cells that start its row of the output."""

import os
import reprlib
from collections.abc import Sequence
from dataclasses import replace
from itertools import groupby
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from benchmark.audio.arguments import clips_of
from benchmark.audio.arrays import each_recording
from benchmark.audio.clip import Clip
from benchmark.contracts.labels import LabelSpace
from benchmark.corpora.load import listed_rows
from benchmark.corpora.rows import Row
from benchmark.corpora.spec import RatingScale
from benchmark.corpora.tables.formats import is_table, rttm
from benchmark.corpora.tables.save import saved_frame
from benchmark.support.errors import UserError
from benchmark.support.files import as_path

_SHORTEST_STEP_SECONDS = 0.02


class Listing(NamedTuple):
    clips: list[Clip]
    cells: pd.DataFrame


class Part(NamedTuple):
    clips: list[Clip]
    cells: pd.DataFrame
    rows: Sequence[Row] = ()  # of a manifest
    table: Path | None = None


def clips_to_score(audio: Any, window: float | None, hop: float | None, per_speaker: bool = False) -> Listing:
    """From audio files, folders, manifests and DataFrames, in the order given."""
    if window is None and hop is not None:
        raise UserError("--hop needs --window.")
    hop = window if hop is None else hop
    if window is not None and hop is not None and not _SHORTEST_STEP_SECONDS <= hop <= window < np.inf:
        raise UserError(
            f"--hop must lie between {_SHORTEST_STEP_SECONDS} s and --window, or audio is skipped."
        )
    parts = listings(audio, LabelSpace(attributes=()) if per_speaker else None)
    clips = [clip for part in parts for clip in part.clips]
    cells = pd.concat([part.cells for part in parts], ignore_index=True)
    if window and hop:
        windows = [_slide(clip, window, hop) for clip in clips]
        cells = cells.loc[cells.index.repeat(list(map(len, windows)))].reset_index(drop=True)
        clips = [clip for own in windows for clip in own]
    if window or "start" in cells or "end" in cells:
        cells = with_times(cells, clips)
    return Listing(clips, cells)


def with_times(cells: pd.DataFrame, clips: list[Clip]) -> pd.DataFrame:
    return cells.assign(start=[c.start or 0.0 for c in clips], end=[c.end or c.seconds for c in clips])


def listings(audio: Any, space: LabelSpace | None = None, scale: RatingScale | None = None) -> list[Part]:
    """One for each manifest, and for each run of files and folders. `space` is as for `listed_rows`."""
    given = [audio] if isinstance(audio, pd.DataFrame) else each_recording(audio)
    parts: list[Part] = []
    for is_audio, group in groupby(map(_path_or_frame, given), _is_audio):
        items = list(group)
        parts += [_files(items)] if is_audio else [_manifest(item, space, scale) for item in items]
    if space is not None:
        parts = [_with_speakers(part, len(parts) > 1) for part in parts]
    return parts or [_files([])]


def _with_speakers(part: Part, among_others: bool) -> Part:
    """Each person under one name. Those of an RTTM file hold only within a recording."""
    if part.table is None or "speaker" not in part.cells:
        return part
    if among_others and part.table.suffix.lower() == rttm.SUFFIX:
        for row in part.rows:
            row.speaker = row.speaker and rttm.scoped(row.path, row.speaker.rpartition(" ")[2])
    return part._replace(cells=part.cells.assign(speaker=[row.speaker or None for row in part.rows]))


def speakers_in(cells: pd.DataFrame) -> list[str | None]:
    return [name if isinstance(name, str) else None for name in cells.get("speaker", [None] * len(cells))]


def require_speakers(speakers: Sequence[str | None]) -> None:
    if not any(speakers):
        raise UserError(
            "--per-speaker needs to know who speaks. Give an RTTM file, a manifest with a `speaker` column, "
            "or --per-channel for calls with a channel for each side."
        )


def _path_or_frame(item: Any) -> Any:
    if isinstance(item, str | os.PathLike):
        return as_path(os.fspath(item))
    if isinstance(item, pd.DataFrame):
        return item
    raise UserError(
        f"`predict_files` takes paths and DataFrames, not {reprlib.repr(item)}. For an array, use `predict`."
    )


def _is_audio(item: Path | pd.DataFrame) -> bool:
    return isinstance(item, Path) and not is_table(item)


def _files(paths: list[Path]) -> Part:
    clips = clips_of(paths)
    return Part(clips, pd.DataFrame({"path": [clip.path for clip in clips]}))


def _manifest(table: Path | pd.DataFrame, space: LabelSpace | None, scale: RatingScale | None) -> Part:
    path, root = (table, None) if isinstance(table, Path) else (saved_frame(table), Path.cwd())
    rows, cells = listed_rows(path, root, space, scale)
    return Part([row.clip for row in rows], cells, rows, path)


def _slide(clip: Clip, window: float, hop: float) -> list[Clip]:
    """The last window ends with the clip, so it is as long as the others."""
    last = max(clip.seconds - window, 0.0)
    starts = [(clip.start or 0) + start for start in (*np.arange(0, last - 1e-6, hop).tolist(), last)]
    seconds = min(window, clip.seconds)
    # A segment that starts between two samples could otherwise end one sample past its file.
    ends = [min(round(start + seconds, 6), clip.end or np.inf) for start in starts]
    return [
        replace(clip, start=round(start, 6), end=end, seconds=seconds)
        for start, end in zip(starts, ends, strict=True)
    ]
