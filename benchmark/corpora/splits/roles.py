"""Gives a corpus's rows their roles as a source, as a target, or as both in a matrix."""

from dataclasses import dataclass, field
from math import fsum
from pathlib import Path
from typing import NamedTuple

from benchmark.contracts import EMOTION
from benchmark.contracts.corpus import CorpusSummary
from benchmark.contracts.labels import LabelSpace
from benchmark.corpora.coverage import (
    check_train_and_dev,
    check_variance,
    class_counts,
    forgotten_classes,
    labelled,
    labels_in,
    lacking_classes,
    learnable,
    note_lacking_classes,
    taught_by,
)
from benchmark.corpora.design import Design
from benchmark.corpora.load import load_corpus
from benchmark.corpora.rows import Corpus, Row
from benchmark.corpora.spec import CorpusSpec
from benchmark.corpora.splits.dev import hold_out
from benchmark.corpora.splits.folds import each_with_the_rest, given_folds, speaker_halves
from benchmark.corpora.splits.leaks import Splits, keep_apart, unite_copies
from benchmark.support.escape import plain_text
from benchmark.support.wording import counted, listing, unique

_TOO_FEW = "it has too few clips with different labels for both train and dev"

Folds = list[tuple[list[Row], list[Row]]]  # adapt and test


class SourceSplits(NamedTuple):
    train: list[Row]
    dev: list[Row]
    test: list[Row]


@dataclass
class Roles:
    """Those of one corpus. None depends on the other corpora."""

    corpus: Corpus
    train: list[Row] = field(default_factory=list)
    dev: list[Row] = field(default_factory=list)
    test: list[Row] = field(default_factory=list)  # of all its folds
    folds: Folds = field(default_factory=list)  # as a target
    within: list[SourceSplits] = field(default_factory=list)  # in a matrix, for each fold

    @property
    def splits(self) -> Splits:
        splits = {"train": self.train, "dev": self.dev} if self.train or not self.folds else {}
        if self.folds:
            splits["adapt"] = list(dict.fromkeys(row for rows, _ in self.folds for row in rows))
        return splits | {"test": self.test}

    def summary(self) -> CorpusSummary:
        corpus, spec, splits = self.corpus, self.corpus.spec, self.splits.items()
        return CorpusSummary(
            corpus=spec.corpus,
            citation=corpus.reader.citation,
            terms=corpus.reader.terms,
            path=str(corpus.path),
            synthetic=corpus.reader.synthetic,
            channel=spec.channel,
            channel_seed=spec.channel_seed if spec.channel else None,
            clips={name: len(rows) for name, rows in splits},
            hours={name: round(fsum(row.clip.seconds for row in rows) / 3600, 4) for name, rows in splits},
            folds=len(self.folds) or None,
            classes=class_counts(corpus.rows) if corpus.space.classes else {},
            notes=[plain_text(note) for note in unique(corpus.notes)],
            warnings=[plain_text(warning) for warning in unique(corpus.warnings)],
        )


def roles_of(key: str, corpus: Corpus, design: Design, data: Path) -> Roles:
    if key in design.sources:
        return Roles(corpus, *as_source(corpus))
    folds = as_target(corpus, data, own_folds=key in design.targets)
    roles = Roles(corpus, test=[row for _, rows in folds for row in rows], folds=folds)
    if key in design.targets or not (corpus.rows and corpus.labels_ok):
        return roles
    if not labelled(corpus.rows):
        corpus.warn("It has none of the study's labels, so it is only predicted.")
        return roles
    if "within" in design.protocols:
        roles.within = _within(corpus)
    if len(design.corpora) > 1 and design.protocols != ("within",):
        roles.train, roles.dev = _train_and_dev(corpus, corpus.rows, corpus.notes)
        note_lacking_classes(corpus, roles.train, "training")
        if not roles.train:
            corpus.warn(f"It is no source for the other corpora, since {_TOO_FEW}.")
    return roles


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


def _within(corpus: Corpus) -> list[SourceSplits]:
    """Every fold or none, so that the cell is scored on the same clips as the rest of its column."""
    given, folds, notes = given_folds(corpus.rows), [], []
    if len(parts := given or speaker_halves(corpus.rows)) < 2:
        corpus.warn(
            f"It has no `within` cell, since it has a single {'fold' if given else 'speaker or recording'}."
        )
        return []
    for number, (rest, test) in enumerate(each_with_the_rest(parts), 1):
        name, own = f"fold '{test[0].fold}'" if given else f"fold {number}", list[str]()
        train, dev = _train_and_dev(corpus, keep_apart(corpus, rest, test, ("the other folds", name)), own)
        if not learnable([taught := taught_by(train, corpus.space)]).width:
            corpus.warn(f"It has no `within` cell, since without {name} {_TOO_FEW}.")
            return []
        if taught.classes != taught_by(corpus.rows, corpus.space).classes:
            own.append(f"Its training clips lack {lacking_classes(corpus, taught)}.")
        notes += [f"`within`, {name}: {note}" for note in own]
        folds.append(SourceSplits(train, dev, test))
    corpus.notes += notes
    if unknown := sum(not row.speaker for row in corpus.rows):
        corpus.warn(
            f"No speaker is known for {counted(unknown, 'clip')}, so under `within` one person may be both "
            "trained and tested on, and scores may be too high."
        )
    return folds


def _train_and_dev(corpus: Corpus, rows: list[Row], notes: list[str]) -> tuple[list[Row], list[Row]]:
    """In a matrix, which goes on without the rows that can't be learnt from. Both are then empty."""
    trial = corpus.on_trial()
    train, dev = hold_out(trial, labelled(rows), only_speakers=False)
    check_train_and_dev(trial, train, dev)
    if trial.problems:
        return [], []
    notes += trial.notes
    return train, dev


def _usable_in_a_source(corpus: Corpus) -> list[Row]:
    if not (corpus.rows and corpus.labels_ok):
        return corpus.rows
    space = corpus.space
    whole_split = "test" if space.classes else "adapt"  # clips of other classes are predicted too
    usable = {*labelled(corpus.rows), *_marked(corpus.rows, whole_split)}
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
    return hold_out(corpus, rows, only_speakers=not corpus.space.classes)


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
