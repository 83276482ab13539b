"""Cuts recordings into turns, for `segment`, `adapt` and a timeline alike, and says what it left out."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import lru_cache, partial
from typing import NamedTuple

import numpy as np

from benchmark.audio.clip import Clip
from benchmark.audio.facts import examine
from benchmark.audio.stream import opened
from benchmark.corpora.segment.sides import are_sides, own_chances
from benchmark.corpora.segment.spans import SURE, spans_of
from benchmark.corpora.segment.vad import FRAME_SECONDS, Detector, Frames
from benchmark.support.progress import bar
from benchmark.support.wording import counted, listing

LONGEST_TURN = 11.0


class Tape(NamedTuple):
    clip: Clip
    per_channel: bool = False


class Turn(NamedTuple):
    clip: Clip
    side: int | None  # its channel, if its tape was taken apart


class _Track(NamedTuple):
    clip: Clip
    frames: Frames
    crosstalk: float = 0.0  # the seconds of speech that were taken out of them


def cut_turns(
    tapes: Sequence[Tape], min_seconds: float, max_seconds: float = LONGEST_TURN
) -> tuple[list[list[Turn]], list[str]]:
    """Each tape's turns in the order of time, and the lines that account for the rest."""
    found, unsided, crosstalk, other = [], [], 0.0, 0.0
    for (tape, per_channel), (tracks, has_sides) in zip(tapes, _tracks(tapes), strict=True):
        turns = []
        for track in tracks:
            spans = spans_of(track.frames.chances, min_seconds, max_seconds)
            side = track.clip.file_channel if per_channel and has_sides else None
            turns += [Turn(_part(track.clip, *span), side) for span in spans]
            crosstalk += track.crosstalk
            other += _loud_outside(spans, track.frames)
        found.append(sorted(turns, key=lambda turn: turn.clip.start or 0))
        unsided += [tape.path] if per_channel and not has_sides else []
    kept = [[turn for turn in own if turn.clip.seconds >= min_seconds] for own in found]
    every, paths = [turn.clip for own in found for turn in own], {tape.clip.path for tape in tapes}
    lines = [
        f"Found {counted(len(every), 'turn')} ({length(every)}) in {counted(len(paths), 'recording')} "
        f"({length(tape.clip for tape in tapes)})."
    ]
    if short := [clip for clip in every if clip.seconds < min_seconds]:
        lines.append(f"Left out {counted(len(short), 'turn')} under {min_seconds:g} s: {length(short)}.")
    if other >= 1:
        lines.append(f"Left out {_time(other)} of loud sound that was not recognised as speech.")
    if crosstalk >= 1:
        lines.append(f"Left out {_time(crosstalk)} of crosstalk, where a channel only echoes another.")
    if empty := paths - {turn.clip.path for own in kept for turn in own}:
        lines.append(f"No turn is left of {listing(sorted(empty))}.")
    if unsided:
        lines.append(f"Speakers are not told apart, for want of separate channels, in {listing(unsided)}.")
    return kept, lines


def side_name(path: str, channel: int) -> str:
    """A speaker. The left of one call is not the left of another."""
    return f"{path}: {('left', 'right')[channel] if channel < 2 else f'channel {channel}'}"


def length(clips: Iterable[Clip]) -> str:
    return _time(sum(clip.seconds for clip in clips))


def _time(seconds: float) -> str:
    if seconds < 120:
        return f"{seconds:.1f} s"
    return f"{seconds / 3600:,.1f} hours" if seconds >= 3600 else f"{seconds / 60:.1f} minutes"


def _loud_outside(spans: list[tuple[float, float]], frames: Frames) -> float:
    """The seconds that are louder than most of the speech: music or noise, but perhaps a scream."""
    if not spans:
        return 0.0
    loud = frames.powers > np.median(frames.powers[frames.chances >= SURE])
    for start, end in spans:
        loud[round(start / FRAME_SECONDS) : round(end / FRAME_SECONDS)] = False
    return FRAME_SECONDS * int(loud.sum())


def _tracks(tapes: Sequence[Tape]) -> Iterator[tuple[list[_Track], bool]]:
    """What to cut of each tape, and whether those are sides of a call."""
    detector, total, done = Detector(), sum(tape.clip.seconds for tape in tapes), 0.0
    with bar("Finding speech") as advance:

        def heard(seconds: float) -> None:
            nonlocal done
            done += seconds
            advance(done / total)

        sides_of = lru_cache(1)(partial(_sides, detector, heard))
        for tape, per_channel in tapes:
            # A channel that a manifest picks is rid of crosstalk too.
            apart = per_channel or (tape.file_channel is not None and tape.start is None)
            sides = sides_of(tape.path, tape.stamp) if apart else []
            sides = [side for side in sides if per_channel or side.clip.file_channel == tape.file_channel]
            yield sides or [_Track(tape, detector.listen(tape, heard))], bool(sides)


def _sides(detector: Detector, heard: Callable[[float], None], path: str, stamp: str | None) -> list[_Track]:
    """A track for each channel, or none if the file has no separate sides."""
    with opened(path) as stream:
        count = stream.channels
    clips = [examine(path, channel).clip(path, stamp=stamp) for channel in range(count) if count > 1]
    if len({clip.digest for clip in clips}) < 2:
        return []
    channels = [detector.listen(clip, lambda seconds: heard(seconds / count)) for clip in clips]
    if not are_sides(channels):
        return []
    own = [own_chances(channels[at], channels[:at] + channels[at + 1 :]) for at in range(count)]
    return [
        _Track(
            clip, Frames(chances, channel.powers), FRAME_SECONDS * np.sum(channel.chances - chances >= SURE)
        )
        for clip, channel, chances in zip(clips, channels, own, strict=True)
    ]


def _part(tape: Clip, start: float, end: float) -> Clip:
    """The very clip that a manifest with these times gives."""
    assert tape.file
    offset = tape.start or 0
    end = min(round(offset + end, 3), tape.end or tape.seconds)
    return tape.file.clip(tape.path, round(offset + start, 3), end, tape.stamp)
