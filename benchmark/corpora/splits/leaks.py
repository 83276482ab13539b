"""Finds the audio and the people that lie on both sides of a line."""

from bisect import bisect_left
from collections.abc import Iterable, Iterator, Mapping
from itertools import accumulate

from benchmark.audio.copies import originals
from benchmark.corpora.rows import Corpus, Row
from benchmark.corpora.tables.names import by_value
from benchmark.support.grouping import grouped
from benchmark.support.wording import counted, listing

_TOUCHING_SECONDS = 0.0005  # segments that only meet, give or take rounding, don't overlap

Splits = dict[str, list[Row]]  # by name: train, dev, adapt and test, or some of them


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


def keep_apart(corpus: Corpus, seen: list[Row], held_out: list[Row], sides: tuple[str, str]) -> list[Row]:
    """`seen`, checked against `held_out`. An official release loses its repeats in `seen` only."""
    both = f"both {sides[0]} and {sides[1]}"
    repeats = same_audio(seen, held_out)
    people = _in_both(_speakers(row for row in seen if row not in repeats), _speakers(held_out))
    if repeats and corpus.reader.official:
        corpus.notes.append(
            f"Left out of {sides[0]}: {counted(len(repeats), 'clip')} whose audio is in {sides[1]}."
        )
    elif repeats:
        corpus.complain(f"the same audio is in {both}. Keep it on one side:", _pairs(repeats))
    if people and (corpus.reader.official or sides[1] == "dev"):
        corpus.notes.append(f"In {both}: {counted(len(people), 'speaker')}, such as {people[0]}.")
    elif people:
        corpus.complain(f"the same speaker is in {both}. Keep each speaker on one side:", people)
    if tapes := _without_speaker(seen) & _without_speaker(held_out):
        corpus.notes.append(
            f"In {both}: parts of {counted(len(tapes), 'recording')} whose speakers are unknown."
        )
    return [row for row in seen if row not in repeats] if corpus.reader.official else seen


def check_across(corpora: Mapping[Corpus, Splits]) -> None:
    """Checks each corpus against what the others are learnt from."""
    learnt = {each: own["train"] + own["dev"] for each, own in corpora.items() if own.get("train")}
    if not learnt or len(corpora) == 1:
        return
    # Only now, so that no corpus's splits depend on the others.
    unite_copies([row for each, own in corpora.items() for row in each.rows + own.get("adapt", [])])
    sounds = {each: {row.sound for row in each.rows if row.sound} for each in corpora}
    people = {source: _speakers(rows) for source, rows in learnt.items()}
    namesakes: dict[Corpus, list[str]] = {}
    for corpus, own in corpora.items():
        tested, others = _speakers(own["test"]), [source for source in learnt if source is not corpus]
        for source in others:
            where = f"in its test split and in the train or dev of {source.key}"
            if related := not sounds[corpus].isdisjoint(sounds[source]):
                _refuse_repeats(corpus, own["test"], learnt[source], where)
                if "adapt" not in own:  # otherwise its dev is tested too
                    in_dev = f"in its dev split and in the train split of {source.key}"
                    _refuse_repeats(corpus, own["dev"], corpora[source]["train"], in_dev)
            if source.reader.synthetic or not (shared := _in_both(tested, people[source])):
                continue
            # A name is only known to mean one person within one corpus.
            published = source.reader.official and corpus.reader.official
            one_release = published and type(source.reader) is type(corpus.reader)
            if related or one_release or source.path.resolve() == corpus.path.resolve():
                corpus.complain(f"the same speaker is {where}. Keep each in one:", shared)
            elif not published:
                namesakes.setdefault(corpus, []).extend(shared)
        heard = {row.sound for row in own.get("adapt", []) if row.sound}
        holders = {source: learnt[source] for source in others if not heard.isdisjoint(sounds[source])}
        _warn_of_labelled(corpus, own.get("adapt", []), holders)
    for corpus in namesakes:  # in the same words, so that a report says it once
        corpus.warn(
            f"Some speaker names, such as {min(map(min, namesakes.values()))}, are in more than one corpus. "
            "They are taken to be different people; if they are not, scores will be too high."
        )


def _refuse_repeats(corpus: Corpus, rows: list[Row], others: list[Row], where: str) -> None:
    if repeats := same_audio(rows, others):
        corpus.complain(f"the same audio is {where}. Remove it from one:", _pairs(repeats))


def _warn_of_labelled(corpus: Corpus, adapt: list[Row], learnt: Mapping[Corpus, list[Row]]) -> None:
    """No test clip leaks this way, and one table may serve as source and target, so it is not refused."""
    found = {source.key: repeats for source, rows in learnt.items() if (repeats := same_audio(adapt, rows))}
    if labelled := {row.id for repeats in found.values() for row in repeats}:
        corpus.warn(
            f"The train or dev of {listing(sorted(found))} holds, with labels, the audio of "
            f"{len(labelled):,} of its {counted(len(adapt), 'adaptation clip')}, such as {min(labelled)}. "
            "Its scores do not show adaptation to a corpus without labels."
        )


def _speakers(rows: Iterable[Row]) -> dict[str, str]:
    """Their names, under a key that ignores case and how a number is written."""
    return {by_value(name.casefold()): name for name in sorted({row.speaker for row in rows}) if name}


def _in_both(ours: dict[str, str], theirs: dict[str, str]) -> list[str]:
    both = [(name, theirs[key]) for key, name in ours.items() if key in theirs]
    return [a if a.casefold() == b.casefold() else f"{a} (also written {b})" for a, b in both]


def _pairs(repeats: dict[Row, Row]) -> list[str]:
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
