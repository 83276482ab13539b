"""Gives a corpus's rows their roles as a source or as a target."""

import math
from collections import defaultdict
from hashlib import sha256

from benchmark.contracts import ATTRIBUTES
from benchmark.corpora.leaks import keep_apart, overlapping, pairs, same_audio, same_speakers
from benchmark.corpora.rows import Corpus, Row
from benchmark.support.wording import counted, listing

_DEV_SHARE = 0.15

Folds = list[tuple[list[Row], list[Row]]]  # adapt and test


def as_source(corpus: Corpus) -> dict[str, list[Row]]:
    """The rows of train, dev and test."""
    rows = corpus.rows
    if corpus.sound_labels:
        rows = [row for row in rows if row.split == "adapt" or not all(map(math.isnan, row.labels))]
        if not rows:
            corpus.complain("a source needs labels. Add a column for arousal, valence or dominance.")
            return {"train": [], "dev": [], "test": []}
        _left_out(corpus, len(corpus.rows) - len(rows), "with no rating")
    train, dev, test, adapt = (_marked(rows, split) for split in ("train", "dev", "test", "adapt"))
    if not any(row.split for row in corpus.rows) or (corpus.reader.official and not train):
        train, dev = _hold_out(corpus, adapt or _marked(rows, ""))
    else:
        _left_out(corpus, len(adapt), "marked adapt, which a source does not use")
        if train and not _marked(corpus.rows, "dev"):
            train, dev = _hold_out(corpus, train)
            corpus.notes.append(
                f"No rows are marked dev: held out {counted(len(dev), 'clip')} of train for it."
            )
        elif not (train and dev):
            name = "dev" if train else "train"
            remedy = f"Rate some rows marked '{name}', or remove the split column to have it chosen"
            corpus.complain(f"the {name} split has no rated clips. {remedy}.")
    train = keep_apart(corpus, train, test, ("train", "test"))
    dev = keep_apart(corpus, dev, test, ("dev", "test"))
    train = keep_apart(corpus, train, dev, ("train", "dev"))
    trained = _check_labels(corpus, train, "train")
    if dev and (unrated := sorted(set(trained) - set(_check_labels(corpus, dev, "dev")))):
        corpus.complain(
            f"dev has no ratings of {' or '.join(unrated)}, which train has. Rate some dev clips."
        )
    _check_labels(corpus, test, "test")
    return {"train": train, "dev": dev, "test": test}


def as_target(corpus: Corpus, unlabelled: list[Row] | None = None) -> Folds:
    """Never looks at a label to decide where a row goes."""
    rows = corpus.rows
    split = any(row.split for row in rows)
    test = _marked(rows, "test") if split else rows
    if not test:
        corpus.complain("the test split has no clips. Mark some rows 'test', or remove the split column.")
    if unlabelled is not None:
        _left_out(corpus, len(rows) - len(test), "outside test, since `adapt` is given")
        folds = [(unlabelled, test)]
    elif split:
        adapt = _marked(rows, "adapt") or _marked(rows, "train", "dev")
        _left_out(corpus, len(_marked(rows, "train", "dev", "adapt")) - len(adapt), "marked train or dev")
        folds = [(adapt, test)]
    else:
        parts = _given_folds(rows) if any(row.fold for row in rows) else _halves(corpus)
        folds = [([row for other in parts if other is not part for row in other], part) for part in parts]
    if not _check_labels(corpus, test, "test") and test and corpus.sound_labels:
        corpus.notes.append("No ratings: its clips are predicted, but can't be scored.")
    return [(keep_apart(corpus, adapt, part, ("adapt", "test")), part) for adapt, part in folds]


def check_across(source: Corpus, learnt: list[Row], target: Corpus, test: list[Row]) -> None:
    """The source's train and dev against a target's test."""
    if repeats := same_audio(test, learnt):
        summary = "the same audio is in its test split and in the source's train or dev. Remove it from one:"
        target.complain(summary, pairs(repeats))
    if source.reader.synthetic or not (people := same_speakers(test, learnt)):
        return
    # A name is only known to mean one person within one corpus.
    one_release = type(source.reader) is type(target.reader) and source.reader.official
    shared_audio = {row.sound for row in source.rows if row.sound} & {row.sound for row in target.rows}
    if one_release or shared_audio or source.path.resolve() == target.path.resolve():
        summary = "the same speaker is in its test split and in the source's train or dev. Keep each in one:"
        target.complain(summary, people)
    else:
        target.warn(
            f"Test and the source's train or dev share {counted(len(people), 'speaker name')}, such as "
            f"{people[0]}. They are taken to be different people; if they are not, scores will be too high."
        )


def check_adaptation(learnt: list[Row], target: Corpus, adapt: list[Row]) -> None:
    """No test clip leaks this way, and one table may serve as source and target, so it only warns."""
    if labelled := same_audio(adapt, learnt):
        target.warn(
            f"The source's train or dev holds, with labels, the audio of {len(labelled):,} of its "
            f"{counted(len(adapt), 'adaptation clip')}, such as {min(row.id for row in labelled)}. "
            "Its scores do not show adaptation to a corpus without labels."
        )


def check_attributes(source: Corpus, train: list[Row], target: Corpus, test: list[Row]) -> None:
    """A rated target must have something to score."""
    learnt, rated = attributes_of(train), attributes_of(test)
    if source.sound_labels and target.sound_labels and learnt and rated and not set(learnt) & set(rated):
        target.complain(
            f"it is rated for {listing(rated)} only, and the source for {listing(learnt)} only, so nothing "
            "could be scored. Choose another source, or remove these ratings to get predictions alone."
        )


def attributes_of(rows: list[Row]) -> list[str]:
    return [name for i, name in enumerate(ATTRIBUTES) if not all(math.isnan(row.labels[i]) for row in rows)]


def _marked(rows: list[Row], *splits: str) -> list[Row]:
    return [row for row in rows if row.split in splits]


def _left_out(corpus: Corpus, clips: int, why: str) -> None:
    if clips:
        corpus.notes.append(f"Left out {counted(clips, 'clip')} {why}.")


def _check_labels(corpus: Corpus, rows: list[Row], split: str) -> list[str]:
    """The attributes that are rated."""
    rated = []
    for index, name in enumerate(ATTRIBUTES if corpus.sound_labels else ()):
        values = {row.labels[index] for row in rows if not math.isnan(row.labels[index])}
        if len(values) == 1:
            remedy = "Add clips with other ratings, or empty the column"
            corpus.complain(f"{name} has no variance in {split}, so CCC is undefined. {remedy}.")
        if values:
            rated.append(name)
    return rated


def _given_folds(rows: list[Row]) -> list[list[Row]]:
    folds = defaultdict(list)
    for row in rows:
        folds[row.fold].append(row)
    return [folds[name] for name in sorted(folds)]


def _hold_out(corpus: Corpus, rows: list[Row]) -> tuple[list[Row], list[Row]]:
    groups = _groups(corpus, rows)
    if len(groups) < 2:
        corpus.complain(
            "dev can't be held out from a single speaker or recording. Mark some rows 'dev' in `split`."
        )
        return rows, []
    wanted, dev = max(2, _DEV_SHARE * len(rows)), set[Row]()
    for group in groups:
        if abs(len(dev) + len(group) - wanted) < abs(len(dev) - wanted):
            dev.update(group)
    if not dev:  # every group is far too large
        smallest = min(groups, key=len)
        dev.update(smallest)
    return [row for row in rows if row not in dev], [row for row in rows if row in dev]


def _halves(corpus: Corpus) -> list[list[Row]]:
    halves: tuple[set[Row], ...] = set(), set()
    for group in sorted(_groups(corpus, corpus.rows), key=len, reverse=True):
        min(halves, key=len).update(group)
    if not halves[1]:
        corpus.notes.append(
            "A single speaker or recording: all of it is tested, and none is left to adapt on."
        )
    return [[row for row in corpus.rows if row in half] for half in halves if half]


def _groups(corpus: Corpus, rows: list[Row]) -> list[list[Row]]:
    """Rows that must stay together, in an order that is shuffled by their names alone."""
    if unknown := sum(not row.speaker for row in rows):
        corpus.notes.append(
            f"No speaker for {counted(unknown, 'clip')}: one person may be on both sides of a split."
        )
    names = {row: row.speaker or f"\0{row.recording or row.id}" for row in rows}
    leaders = {name: name for name in names.values()}

    def leader(name: str) -> str:
        while leaders[name] != name:
            leaders[name] = leaders[leaders[name]]
            name = leaders[name]
        return name

    for pair in overlapping(rows):
        first, second = sorted(leader(names[row]) for row in pair)
        leaders[second] = first
    groups = defaultdict(list)
    for row, name in names.items():
        groups[leader(name)].append(row)
    return [groups[name] for name in sorted(groups, key=lambda name: sha256(ascii(name).encode()).digest())]
