"""Gives a corpus's rows their roles as a source or as a target."""

from pathlib import Path
from typing import NamedTuple

from benchmark.contracts import EMOTION
from benchmark.contracts.labels import LabelSpace
from benchmark.corpora.coverage import (
    check_train_and_dev,
    check_variance,
    forgotten_classes,
    labelled,
    labels_in,
    note_lacking_classes,
)
from benchmark.corpora.load import load_corpus
from benchmark.corpora.rows import Corpus, Row
from benchmark.corpora.spec import CorpusSpec
from benchmark.corpora.splits.groups import each_with_the_rest, given_folds, speaker_halves
from benchmark.corpora.splits.holdout import hold_out_sample, hold_out_speakers
from benchmark.corpora.splits.leaks import keep_apart, unite_copies
from benchmark.support.wording import counted, listing

Folds = list[tuple[list[Row], list[Row]]]  # adapt and test


class SourceSplits(NamedTuple):
    train: list[Row]
    dev: list[Row]
    test: list[Row]


def as_source(corpus: Corpus) -> SourceSplits:
    if not (rows := _usable_in_a_source(corpus)):
        return SourceSplits([], [], [])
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
            corpus.complain(f"the {name} split has no rated clips{_of_the_classes(corpus)}. {remedy}.")
    train = keep_apart(corpus, train, test, ("train", "test"))
    dev = keep_apart(corpus, dev, test, ("dev", "test"))
    train = keep_apart(corpus, train, dev, ("train", "dev"))
    check_train_and_dev(corpus, train, dev)
    check_variance(corpus, test, "test")
    note_lacking_classes(corpus, train, "training")
    note_lacking_classes(corpus, test, "test")
    return SourceSplits(train, dev, test)


def as_target(corpus: Corpus, data: Path, *, own_folds: bool = True) -> Folds:
    """Never looks at a label to decide where a row goes. Without `own_folds`, `fold` is not used."""
    rows, unlabelled = corpus.rows, _unlabelled_set(corpus, data)
    if not rows:
        return []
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
        folds = each_with_the_rest((own_folds and given_folds(rows)) or _halves(corpus))
    check_variance(corpus, test, "test")
    if test and corpus.labels_ok and not labels_in(test, corpus.space).width:
        absent = "No labels of the study" if corpus.space.classes else "No ratings"
        corpus.notes.append(f"{absent}: its clips are predicted, but can't be scored.")
    note_lacking_classes(corpus, test, "test")
    return [(keep_apart(corpus, adapt, part, ("adapt", "test")), part) for adapt, part in folds]


def adapted_and_tested(folds: Folds) -> tuple[list[Row], list[Row]]:
    """Each row once."""
    adapt = dict.fromkeys(row for rows, _ in folds for row in rows)
    return list(adapt), [row for _, rows in folds for row in rows]


def _usable_in_a_source(corpus: Corpus) -> list[Row]:
    if not (corpus.rows and corpus.labels_ok):
        return corpus.rows
    space = corpus.space
    whole_split = "test" if space.classes else "adapt"  # clips of other classes are predicted too
    usable = {*labelled(corpus.rows, space), *_marked(corpus.rows, whole_split)}
    if not usable:
        if space.classes and (own := sorted({row.emotion for row in corpus.rows} - {""})):
            remedy = f"Its classes, {listing(own)}, are not in `classes`."
        elif line := forgotten_classes(corpus.rows, space):
            remedy = f"It has only classes. Add {line}, or some of them."
        else:
            remedy = f"Add a column for {' or '.join(space.scored)}."
        corpus.complain(f"a source needs labels. {remedy}", corpus.advice)
        return []
    why = "with none of the study's labels" if space.classes else "with no rating"
    _left_out(corpus, len(corpus.rows) - len(usable), why)
    return [row for row in corpus.rows if row in usable]


def _of_the_classes(corpus: Corpus) -> str:
    return f", and none whose {EMOTION} is in `classes`" if corpus.space.classes else ""


def _unlabelled_set(corpus: Corpus, data: Path) -> list[Row] | None:
    if not corpus.spec.adapt:
        return None
    spec = CorpusSpec(corpus="manifest", path=corpus.spec.adapt)
    extra = load_corpus(spec, f"{corpus.key}.adapt", data, corpus.problems, LabelSpace(attributes=()))
    unite_copies(corpus.rows + extra.rows)
    unlabelled = [row for row in extra.rows if row.split != "test"]
    corpus.notes += [f"`adapt`: {note}" for note in extra.notes]
    if skipped := len(extra.rows) - len(unlabelled):
        corpus.notes.append(f"`adapt`: Left out {counted(skipped, 'clip')} marked test.")
    return unlabelled


def _marked(rows: list[Row], *splits: str) -> list[Row]:
    return [row for row in rows if row.split in splits]


def _left_out(corpus: Corpus, clips: int, why: str) -> None:
    if clips:
        corpus.notes.append(f"Left out {counted(clips, 'clip')} {why}.")


def _hold_out(corpus: Corpus, rows: list[Row]) -> tuple[list[Row], list[Row]]:
    _note_unknown_speakers(corpus, rows)
    return hold_out_sample(corpus, rows) if corpus.space.classes else hold_out_speakers(corpus, rows)


def _halves(corpus: Corpus) -> list[list[Row]]:
    _note_unknown_speakers(corpus, corpus.rows)
    halves = speaker_halves(corpus.rows)
    if len(halves) == 1:
        corpus.notes.append(
            "A single speaker or recording: all of it is tested, and none is left to adapt on."
        )
    return halves


def _note_unknown_speakers(corpus: Corpus, rows: list[Row]) -> None:
    if unknown := sum(not row.speaker for row in rows):
        corpus.notes.append(
            f"No speaker for {counted(unknown, 'clip')}: one person may be on both sides of a split."
        )
