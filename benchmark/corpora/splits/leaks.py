"""Finds the audio and the people that lie on both sides of a line."""

from bisect import bisect_left
from collections.abc import Iterable, Iterator
from itertools import accumulate

from benchmark.audio.copies import originals
from benchmark.corpora.rows import Corpus, Row
from benchmark.corpora.tables.names import by_value
from benchmark.support.grouping import grouped
from benchmark.support.wording import counted

_TOUCHING_SECONDS = 0.0005  # segments that only meet, give or take rounding, don't overlap


def unite_copies(rows: list[Row]) -> None:
    """Gives one `sound` to the rows whose files hold one recording, in whatever form."""
    original_of = originals((row.path, row.facts) for row in rows if row.facts)
    for row in rows:
        if row.facts:
            row.sound = original_of.get(row.facts.digest, row.facts.digest)


def same_audio(rows: list[Row], others: list[Row]) -> dict[Row, Row]:
    """Each of `rows` that repeats or overlaps one of `others`, with that one."""
    shared = {row.sound for row in rows} & {row.sound for row in others}
    index = {}
    for sound, cuts in _by_sound(row for row in others if row.sound in shared).items():
        index[sound] = [_start(cut) for cut in cuts], list(accumulate(cuts, _later_ending))
    found = {}
    for row in rows:
        if row.sound in index:
            starts, reaches = index[row.sound]
            if (begun := bisect_left(starts, _end(row))) and _end(reaches[begun - 1]) > _start(row):
                found[row] = reaches[begun - 1]
    return found


def overlapping(rows: list[Row]) -> Iterator[tuple[Row, Row]]:
    """Enough pairs to link all the rows that share audio."""
    for cuts in _by_sound(rows).values():
        for reach, cut in zip(accumulate(cuts, _later_ending), cuts[1:], strict=False):
            if _start(cut) < _end(reach):
                yield reach, cut


def speaker_key(name: str) -> str:
    return by_value(name.casefold())


def same_speakers(rows: list[Row], others: list[Row]) -> list[str]:
    """Each with the other side's spelling, where only the value of its number is the same."""
    theirs = {speaker_key(name): name for name in sorted({row.speaker for row in others})}
    shared = []
    for name in sorted({row.speaker for row in rows}):
        if name and (other := theirs.get(speaker_key(name))):
            shared.append(name if name.casefold() == other.casefold() else f"{name} (also written {other})")
    return shared


def keep_apart(corpus: Corpus, seen: list[Row], held_out: list[Row], sides: tuple[str, str]) -> list[Row]:
    """`seen`, checked against `held_out`. An official release loses its repeats in `seen` only."""
    both = f"both {sides[0]} and {sides[1]}"
    repeats = same_audio(seen, held_out)
    people = same_speakers([row for row in seen if row not in repeats], held_out)
    if repeats and corpus.reader.official:
        corpus.notes.append(
            f"Left out of {sides[0]}: {counted(len(repeats), 'clip')} whose audio is in {sides[1]}."
        )
    elif repeats:
        corpus.complain(f"the same audio is in {both}. Keep it on one side:", pairs(repeats))
    if people and (corpus.reader.official or sides[1] == "dev"):
        corpus.notes.append(f"In {both}: {counted(len(people), 'speaker')}, such as {people[0]}.")
    elif people:
        corpus.complain(f"the same speaker is in {both}. Keep each speaker on one side:", people)
    if tapes := _without_speaker(seen) & _without_speaker(held_out):
        corpus.notes.append(
            f"In {both}: parts of {counted(len(tapes), 'recording')} whose speakers are unknown."
        )
    return [row for row in seen if row not in repeats] if corpus.reader.official else seen


def pairs(repeats: dict[Row, Row]) -> list[str]:
    return [
        f"{row} and {other}{'' if _digest(row) == _digest(other) else ', one recording saved in two ways'}"
        for row, other in repeats.items()
    ]


def _digest(row: Row) -> str:
    return row.facts.digest if row.facts else ""


def _without_speaker(rows: list[Row]) -> set[str]:
    return {row.recording for row in rows if row.recording and not row.speaker}


def _by_sound(rows: Iterable[Row]) -> dict[str, list[Row]]:
    return grouped((row for row in sorted(rows, key=_start) if row.sound), lambda row: row.sound)


def _start(row: Row) -> float:
    return row.clip.start or 0


def _end(row: Row) -> float:
    return _start(row) + max(row.clip.seconds - _TOUCHING_SECONDS, row.clip.seconds / 2)


def _later_ending(first: Row, second: Row) -> Row:
    return max(first, second, key=_end)
