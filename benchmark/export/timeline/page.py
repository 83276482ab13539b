"""Scored turns as one page that needs no other file."""

import math
import os
from base64 import b64encode
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import numpy as np
from jinja2 import Environment, PackageLoader, StrictUndefined

from benchmark.audio.clip import Clip
from benchmark.audio.decode import read_start
from benchmark.audio.finder import without_suffix
from benchmark.audio.opus import ogg_opus
from benchmark.contracts.labels import LabelSpace, Mix
from benchmark.corpora.mix import describe_mix
from benchmark.support.escape import plain_text
from benchmark.support.grouping import grouped
from benchmark.support.progress import bar, note

# The more speech there is, the lower its bit rate, down to the least that leaves a voice its tone.
_AUDIO_BITS = 8 * 30e6
_LOWEST_BIT_RATE, _HIGHEST_BIT_RATE = 8_000, 24_000
_MOST_HOURS = 30


def write_timeline(
    out: Path,
    clips: Sequence[Clip],
    speakers: Sequence[str | None],
    scores: np.ndarray,
    space: LabelSpace,
    mix: Mix | None = None,
    per_speaker: bool = False,
    notes: Sequence[str] = (),
) -> None:
    """`scores` has a row for each clip, and the columns of `space`."""
    seconds = sum(clip.seconds for clip in clips)
    has_audio = seconds <= 3600 * _MOST_HOURS
    if not has_audio:
        note(
            f"The timeline holds no audio, as it has over {_MOST_HOURS} hours of turns. Give fewer at a time."
        )
    bit_rate = int(np.clip(_AUDIO_BITS / seconds, _LOWEST_BIT_RATE, _HIGHEST_BIT_RATE))
    data = _data(clips, speakers, scores, space)
    environment = Environment(
        loader=PackageLoader("benchmark.export", "timeline"), autoescape=True, undefined=StrictUndefined
    )
    pieces = environment.get_template("page.html.jinja").generate(
        data=data,
        mix=mix and plain_text(describe_mix(dict(zip(space.classes, mix, strict=True)))),
        per_speaker=per_speaker,
        notes=list(map(plain_text, notes)),
        has_audio=has_audio,
        most_hours=_MOST_HOURS,
        sounds=_sounds(clips, bit_rate) if has_audio else (),
    )
    with out.open("w", encoding="utf-8") as file:
        file.writelines(pieces)


def _data(
    clips: Sequence[Clip], speakers: Sequence[str | None], scores: np.ndarray, space: LabelSpace
) -> dict[str, Any]:
    """A turn is its number, start, end and speaker, and then its scores in thousandths if it has any."""
    known = np.isfinite(scores).any(axis=0)
    attributes, classes = (
        [plain_text(name) for name, is_known in zip(names, known[columns], strict=True) if is_known]
        for names, columns in (
            (space.attributes, space.attribute_columns),
            (space.classes, space.class_columns),
        )
    )
    values = [row if np.isfinite(row).all() else row[:0] for row in np.round(1000 * scores[:, known])]
    people = {name: number for number, name in enumerate(dict.fromkeys(speakers))}
    by_file = grouped(range(len(clips)), lambda at: os.path.abspath(clips[at].path))  # noqa: PTH100
    folder = os.path.commonprefix(list(by_file)).rpartition(os.sep)[0] + os.sep  # noqa: RUF071
    recordings, names = [], {}
    for path, own in by_file.items():
        turns = []
        for at in own:
            start, end = clips[at].start or 0, clips[at].end or clips[at].seconds
            turns.append([at, round(start, 3), round(end, 3), people[speakers[at]], *map(int, values[at])])
            names[speakers[at]] = _short_name(speakers[at], path)
        recordings.append(
            {
                "name": plain_text(path.removeprefix(folder)),
                "seconds": (clips[own[0]].file or clips[own[0]]).seconds,
                "turns": sorted(turns, key=lambda turn: turn[1]),
            }
        )
    return {
        "attributes": attributes,
        "classes": classes,
        "speakers": [names[name] for name in people],
        "recordings": recordings,
    }


def _short_name(speaker: str | None, path: str) -> str | None:
    """Without the recording that it may start with, since that heads its lane."""
    if speaker is None:
        return None
    recording, _, name = speaker.rpartition(": ")
    is_own = without_suffix(Path(recording).name) == without_suffix(Path(path).name)
    return plain_text(name if is_own else speaker)


def _sounds(clips: Sequence[Clip], bit_rate: int) -> Iterator[str]:
    """Each turn is a file of its own, so a click can play nothing but that turn and its channel."""
    with bar("Writing the timeline") as advance:
        for done, clip in enumerate(clips, 1):
            yield b64encode(ogg_opus(read_start(clip, math.inf), bit_rate)).decode()
            advance(done / len(clips))
