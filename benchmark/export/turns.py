"""What `adapt` and a timeline are given, as turns with their speakers and any labels."""

from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from benchmark.audio.clip import Clip
from benchmark.contracts.labels import LabelSpace
from benchmark.corpora.segment.turns import LONGEST_TURN, Tape, cut_turns, side_name
from benchmark.corpora.spec import RatingScale
from benchmark.corpora.tables.names import RECORDING
from benchmark.export.clips import Part, clips_to_score, listings, require_speakers, speakers_in, with_times
from benchmark.support.errors import UserError
from benchmark.support.escape import plain_text
from benchmark.support.progress import note
from benchmark.support.wording import counted, listing

_SHORTEST_TURN = 0.5  # with its margins, so about one syllable
_LONGEST_STATED_TURN = 30.0


class Turns(NamedTuple):
    clips: list[Clip]
    cells: pd.DataFrame  # which start each turn's row of the output
    speakers: list[str]  # failing a name, that of the recording, and for a whole file nothing
    labels: np.ndarray  # (clips, space.width), NaN where unknown
    notes: list[str]  # on what was cut and left out


@dataclass(frozen=True)
class _Item:
    clip: Clip
    labels: list[float]
    speaker: str = ""
    channel: int | None = None  # if a manifest or --per-channel picked one
    is_labelled: bool = False

    @property
    def has_sides(self) -> bool:
        """Whether nothing yet says who speaks, or when."""
        return not (self.speaker or self.is_labelled) and self.channel is None and self.clip.start is None

    @property
    def is_long(self) -> bool:
        """A label is of the whole clip, which therefore stays whole."""
        longest = LONGEST_TURN if self.clip.start is None else _LONGEST_STATED_TURN
        return self.clip.seconds > longest and not self.is_labelled


def turns_of(
    audio: Any,
    *,
    per_channel: bool = False,
    needs_speakers: bool = False,
    space: LabelSpace = LabelSpace(attributes=()),
    scale: RatingScale | None = None,
) -> Turns:
    """From files, folders, manifests and DataFrames, in the order given. Reads the labels of `space`."""
    parts = listings(audio, space, scale)
    given = [item for part in parts for item in _items(part, space, per_channel)]
    if needs_speakers and not per_channel:
        require_speakers([item.speaker for item in given])
    pieces, notes = _cut(given, per_channel)
    if outside := [row.emotion for part in parts for row in part.rows if row.emotion and not row.shares]:
        notes.append(f"Not among the model's classes, in {counted(len(outside), 'row')}: {listing(outside)}.")
    if not (items := [item for own in pieces for item in own]):
        raise UserError("\n".join(map(plain_text, notes)))
    for line in notes:
        note(plain_text(line))
    clips = [item.clip for item in items]
    cells = pd.concat([part.cells for part in parts], ignore_index=True)
    cells = cells.loc[cells.index.repeat(list(map(len, pieces)))].reset_index(drop=True)
    if "start" in cells:
        cells = cells.drop(columns="duration", errors="ignore")  # which `end` replaces
    cells = with_times(cells, clips)
    if any(item.channel is not None for item in items):
        cells["channel"] = pd.array([item.channel for item in items], "Int64")
    if any(item.speaker for item in items):
        cells["speaker"] = [item.speaker or None for item in items]
    recording = {path: f"{RECORDING}{Path(path).resolve()}" for path in {clip.path for clip in clips}}
    speakers = [i.speaker or ("" if i.clip.start is None else recording[i.clip.path]) for i in items]
    return Turns(clips, cells, speakers, np.array([item.labels for item in items], np.float32), notes)


def rows_to_score(
    audio: Any, window: float | None, hop: float | None, per_channel: bool, per_speaker: bool, timeline: bool
) -> tuple[list[Clip], pd.DataFrame, list[str]]:
    """For `predict`: the clips, their cells, and the notes on any cutting."""
    notes: list[str] = []
    if not (timeline or per_channel):
        clips, cells = clips_to_score(audio, window, hop, per_speaker)
    elif window is None and hop is None:
        clips, cells, _, _, notes = turns_of(audio, per_channel=per_channel, needs_speakers=per_speaker)
    else:
        raise UserError("--timeline and --per-channel score turns, not windows. Remove --window and --hop.")
    if per_speaker:
        require_speakers(speakers := speakers_in(cells))
        if unknown := speakers.count(None):
            note(f"No speaker, and so no baseline, in {unknown:,} of {counted(len(clips), 'row')}.")
    return clips, cells, notes


def _items(part: Part, space: LabelSpace, per_channel: bool) -> list[_Item]:
    if part.table is None:
        return [_Item(clip, [np.nan] * space.width) for clip in part.clips]
    items = []
    for row in part.rows:
        speaker = row.speaker
        if not speaker and per_channel and row.channel is not None:
            speaker = side_name(row.path, row.channel)
        labels = [*row.labels, *(row.shares or [np.nan] * len(space.classes))]
        items.append(_Item(row.clip, labels, speaker, row.channel, not np.isnan(labels).all()))
    return items


def _cut(given: list[_Item], per_channel: bool) -> tuple[list[list[_Item]], list[str]]:
    """What becomes of each item."""
    sided = [per_channel and item.has_sides for item in given]
    tapes = {at: Tape(item.clip, sided[at]) for at, item in enumerate(given) if sided[at] or item.is_long}
    found, notes = cut_turns(list(tapes.values()), _SHORTEST_TURN) if tapes else ([], [])
    pieces = [[item] for item in given]
    for at, turns in zip(tapes, found, strict=True):
        pieces[at] = [
            replace(given[at], clip=clip)
            if side is None
            else replace(given[at], clip=clip, channel=side, speaker=side_name(clip.path, side))
            for clip, side in turns
        ]
    if mixed := sum(per_channel and not (item.has_sides or item.speaker) for item in given):
        notes.append(f"Heard as the manifest lists them, and not by channel: {counted(mixed, 'row')}.")
    return pieces, notes
