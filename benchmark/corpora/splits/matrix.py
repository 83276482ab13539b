"""The experiments of corpora that each serve as a source and as a target."""

from dataclasses import dataclass, field
from pathlib import Path

from benchmark.contracts.corpus import OTHERS
from benchmark.contracts.labels import LabelSpace
from benchmark.corpora.coverage import (
    check_train_and_dev,
    labelled,
    labels_in,
    lacking_classes,
    learnable,
    note_lacking_classes,
    nothing_to_score,
)
from benchmark.corpora.design import Design
from benchmark.corpora.rows import Corpus, Row
from benchmark.corpora.splits.across import LearntRows, warn_of_namesakes_in_matrix
from benchmark.corpora.splits.assemble import FoldSplits, domain_of, fold_splits, summary_of, tested_split
from benchmark.corpora.splits.experiments import Domain, Experiment, Study
from benchmark.corpora.splits.groups import each_with_the_rest, given_folds, speaker_halves
from benchmark.corpora.splits.holdout import hold_out_sample
from benchmark.corpora.splits.leaks import keep_apart, unite_copies
from benchmark.corpora.splits.roles import Folds, adapted_and_tested, as_target
from benchmark.support.problems import Problems
from benchmark.support.wording import counted, listing


class _Untrainable(Exception):
    """Says why some rows can't be learnt from. Their cells are left out, and the study goes on."""


@dataclass
class _Member:
    """One corpus in its roles, none of which depends on the other corpora."""

    key: str
    corpus: Corpus
    folds: Folds
    splits: list[FoldSplits]  # of `folds`
    within: list[Experiment] = field(default_factory=list)
    train: list[Row] = field(default_factory=list)
    dev: list[Row] = field(default_factory=list)


@dataclass(frozen=True)
class _Source:
    domain: Domain
    labels: LabelSpace  # of its train split


def matrix_study(design: Design, corpora: dict[str, Corpus], data: Path, problems: Problems) -> Study:
    crossed = len(corpora) > 1 and design.protocols != ("within",)
    members = [_member(key, corpus, data) for key, corpus in corpora.items()]
    for member in members:
        if not (member.corpus.rows and member.corpus.labels_ok):
            continue
        if not labelled(member.corpus.rows, design.space):
            member.corpus.warn("It has none of the study's labels, so it is only predicted.")
            continue
        if "within" in design.protocols:
            _add_within(member)
        if crossed:
            _add_train_and_dev(member)
    if crossed:
        _check_across(members)
    problems.refuse()
    sources = [
        _Source(domain_of(m.key, m.corpus, m.train, m.dev), labels_in(m.train, design.space))
        for m in members
        if m.train
    ]
    experiments = []
    for member in members:
        experiments += member.within + (_from_others(member, sources, design) if crossed else [])
    if not experiments:
        reasons = [f"{corpus.key}: {text}" for corpus in corpora.values() for text in corpus.warnings]
        problems.add("corpora: the matrix has no cell that can be trained and tested.", reasons)
        problems.refuse()
    summaries = {m.key: summary_of(m.corpus, _parts(m), len(m.folds)) for m in members}
    return Study(design.space, experiments, summaries)


def _member(key: str, corpus: Corpus, data: Path) -> _Member:
    folds = as_target(corpus, data, own_folds=False)
    return _Member(key, corpus, folds, fold_splits(corpus, folds))


def _parts(member: _Member) -> dict[str, list[Row]]:
    adapt, test = adapted_and_tested(member.folds)
    learnt = {"train": member.train, "dev": member.dev} if member.train else {}
    return {**learnt, "adapt": adapt, "test": test}


def _train_and_dev(corpus: Corpus, rows: list[Row]) -> tuple[list[Row], list[Row], list[str]]:
    """With the notes on how they were chosen."""
    if not (rows := labelled(rows, corpus.space)):
        raise _Untrainable("it has none of the study's labels")
    trial = corpus.on_trial()
    train, dev = hold_out_sample(trial, rows)
    check_train_and_dev(trial, train, dev)
    if trial.problems or not dev:
        raise _Untrainable("it has too few clips with different labels for both train and dev")
    return train, dev, trial.notes


def _add_train_and_dev(member: _Member) -> None:
    corpus = member.corpus
    try:
        member.train, member.dev, notes = _train_and_dev(corpus, corpus.rows)
    except _Untrainable as reason:
        corpus.warn(f"It is no source for the other corpora, since {reason}.")
        return
    corpus.notes += notes
    note_lacking_classes(corpus, member.train, "training")


def _add_within(member: _Member) -> None:
    """Every fold or none, so that the cell is scored on the same clips as the rest of its column."""
    corpus, experiments, notes = member.corpus, [], []
    given = given_folds(corpus.rows)
    parts = given or speaker_halves(corpus.rows)
    if len(parts) < 2:
        corpus.warn(
            f"It has no `within` cell, since it has a single {'fold' if given else 'speaker or recording'}."
        )
        return
    shared = {tuple(rows): each.test for (_, rows), each in zip(member.folds, member.splits, strict=True)}
    lacking_anyway = lacking_classes(corpus, corpus.rows)
    for fold, (rest, test) in enumerate(each_with_the_rest(parts)):
        name = f"fold '{test[0].fold}'" if given else f"fold {fold + 1}"
        try:
            train, dev, remarks = _train_and_dev(
                corpus, keep_apart(corpus, rest, test, ("the other folds", name))
            )
            if not learnable([labels_in(train, corpus.space)]).width:
                raise _Untrainable("it has only one of the classes")
        except _Untrainable as reason:
            corpus.warn(f"It has no `within` cell, since without {name} {reason}.")
            return
        notes += [f"`within`, {name}: {remark}" for remark in remarks]
        if (lacking := lacking_classes(corpus, train)) != lacking_anyway:
            notes.append(f"Under `within`, the training clips for {name} lack {lacking}.")
        domain, split = domain_of(member.key, corpus, train, dev), shared.get(tuple(test))
        experiments.append(
            Experiment(member.key, member.key, fold, (domain,), None, split or tested_split(corpus, test))
        )
    member.within = experiments
    corpus.notes += notes
    if unknown := sum(not row.speaker for row in corpus.rows):
        corpus.warn(
            f"No speaker is known for {counted(unknown, 'clip')}, so under `within` one person may be both "
            "trained and tested on, and scores may be too high."
        )


def _check_across(members: list[_Member]) -> None:
    # Only now, so that no corpus's splits depend on the others.
    unite_copies([row for member in members for fold in member.folds for rows in fold for row in rows])
    learnt = LearntRows({member.corpus: member.train + member.dev for member in members})
    namesakes = {}
    for member in members:
        adapt, test = adapted_and_tested(member.folds)
        namesakes[member.corpus] = learnt.check_test(member.corpus, test)
        learnt.check_adaptation(member.corpus, adapt)
    warn_of_namesakes_in_matrix(namesakes)


def _from_others(member: _Member, sources: list[_Source], design: Design) -> list[Experiment]:
    corpus = member.corpus
    others = [source for source in sources if source.domain.corpus != member.key]
    pools = {source.domain.corpus: [source] for source in others} if "pairs" in design.protocols else {}
    if "leave-one-out" in design.protocols:
        if "pairs" in design.protocols and len(design.corpora) == 2:
            corpus.notes.append("With two corpora, `leave-one-out` is the same as `pairs`, and is left out.")
        elif others:
            pools[OTHERS] = others
    tested, experiments, left_out = labels_in(corpus.rows, design.space), [], []
    for name, pool in pools.items():
        learnt = learnable([source.labels for source in pool])
        if not learnt.width or nothing_to_score(learnt, tested):
            left_out.append(name)
            continue
        domains = tuple(source.domain for source in pool)
        for fold, splits in enumerate(member.splits):
            experiments.append(Experiment(name, member.key, fold, domains, *splits))
    if left_out:
        corpus.warn(f"It is not tested from {listing(left_out)}: nothing learnt there could be scored on it.")
    return experiments
