"""A study as the plan sees it. Whichever way a recipe lists them, there are only experiments."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cache, cached_property, partial
from typing import NamedTuple

from pandas import DataFrame, Series

from benchmark.contracts import EMOTION
from benchmark.contracts.channel import Channel
from benchmark.contracts.corpus import OTHERS, SOURCE, CorpusSummary
from benchmark.contracts.labels import LabelSpace, Mix
from benchmark.corpora.coverage import labels_in, learnable, taught_by, why_untestable
from benchmark.corpora.design import Design
from benchmark.corpora.mix import stated_mix
from benchmark.corpora.rows import Corpus, Row, other_columns
from benchmark.corpora.splits.clip_sets import (
    Clips,
    LabelledClips,
    by_content,
    by_content_and_labels,
    speaker_of,
)
from benchmark.corpora.splits.roles import Roles
from benchmark.corpora.tables.columns import output_names
from benchmark.support.errors import Problems
from benchmark.support.wording import listing


class Domain(NamedTuple):
    """What one corpus gives to learn from."""

    corpus: str
    train: LabelledClips
    dev: LabelledClips
    taught: LabelSpace  # the labels that `train` has


@dataclass(frozen=True, eq=False)
class Source:
    """Some domains, pooled. A study of ready-made models alone has none."""

    name: str  # as the output has it: 'source', a corpus's key, or 'others'
    suffix: str  # for the steps' labels, where a study has several sources
    domains: tuple[Domain, ...]
    space: LabelSpace
    _augmented: dict[tuple[Channel, int], LabelledClips] = field(default_factory=dict)

    @cached_property
    def train(self) -> LabelledClips:
        return LabelledClips.pooled([domain.train for domain in self._by_content], self.space)

    @cached_property
    def dev(self) -> LabelledClips:
        return LabelledClips.pooled([domain.dev for domain in self._by_content], self.space)

    @property
    def _by_content(self) -> list[Domain]:
        return sorted(self.domains, key=lambda domain: domain.train.key)

    def augmented(self, degradation: Channel, count: int) -> LabelledClips:
        if (degradation, count) not in self._augmented:
            self._augmented[degradation, count] = self.train.sampled(count).degraded(degradation)
        return self._augmented[degradation, count]


@dataclass(frozen=True, eq=False)
class Experiment:
    """Steps are given its sets of clips, and never the experiment itself, which knows the target's labels."""

    source: Source
    corpus: str  # the one that is tested
    fold: int
    mix: Mix | None  # as stated
    test: Clips
    truth: DataFrame  # of `test`, for the scorer
    adapt: Clips | None = None  # None if `corpus` is among the domains. It may be empty
    shot_pool: LabelledClips | None = None  # `adapt` with its labels, unless that is a separate set

    @property
    def pairing(self) -> tuple[str, str]:
        return self.source.name, self.corpus


@dataclass(frozen=True)
class Study:
    space: LabelSpace
    experiments: list[Experiment]
    summaries: dict[str, CorpusSummary]  # by each corpus's key; a lone `source` has the key 'source'


def study_of(design: Design, roles: Mapping[str, Roles]) -> Study:
    """Each fold of each corpus, from each source that `design` gives it."""
    domains = [_domain(key, own.corpus, own.train, own.dev) for key, own in roles.items() if own.train]
    problems, experiments = Problems(), []
    for key, sources in _sources(design, domains).items():
        corpus = roles[key].corpus
        faults = _untestable(roles[key], sources)
        if faults and design.corpora:  # a matrix goes on without these cells
            names = listing(source.name for source in faults)
            corpus.warn(f"It is not tested from {names}: nothing learnt there could be scored on it.")
        else:
            for fault in faults.values():
                problems.add(corpus.prefix + fault)
        experiments += _experiments(key, roles[key], [each for each in sources if each not in faults])
    if design.corpora and not experiments:
        reasons = [f"{own.corpus.key}: {text}" for own in roles.values() for text in own.corpus.warnings]
        problems.add("corpora: the matrix has no cell that can be trained and tested.", reasons)
    problems.refuse()
    return Study(design.space, experiments, {key: own.summary() for key, own in roles.items()})


def _sources(design: Design, domains: list[Domain]) -> dict[str, list[Source]]:
    """Those that each corpus is tested from, apart from its own folds under `within`."""
    space, pairs = design.space, "pairs" in design.protocols
    if not design.corpora:
        pooled = Source(SOURCE, "", tuple(domains), space)
        return {key: [pooled] for key in design.specs}
    alone = [Source(each.corpus, f" on {each.corpus}", (each,), space) for each in domains if pairs]
    sources = {key: [source for source in alone if source.name != key] for key in design.corpora}
    # With two corpora, leaving one out is the same as the pairs.
    if "leave-one-out" in design.protocols and not (pairs and len(design.corpora) == 2):
        for key, own in sources.items():
            if others := tuple(each for each in domains if each.corpus != key):
                own.append(Source(OTHERS, f" on all but {key}", others, space))
    return sources


def _untestable(target: Roles, sources: list[Source]) -> dict[Source, str]:
    """With the reason for each."""
    tested = labels_in(target.test, target.corpus.space)
    learnt = {each: learnable([d.taught for d in each.domains]) for each in sources if each.domains}
    return {each: why for each in learnt if target.folds and (why := why_untestable(learnt[each], tested))}


def _experiments(key: str, roles: Roles, sources: list[Source]) -> list[Experiment]:
    """Those that test one corpus. They share its sets of clips, whose order no label decides."""
    corpus, space = roles.corpus, roles.corpus.space
    mix = None if corpus.spec.mix is None else stated_mix(corpus.spec.mix, space.classes) or None

    @cache
    def tested(test: tuple[Row, ...]) -> tuple[Clips, DataFrame]:
        rows = sorted(test, key=by_content)
        return Clips.of(corpus, rows, tested=True), truth_of(corpus, rows)

    def adapted(adapt: list[Row]) -> tuple[Clips, LabelledClips | None]:
        rows = sorted(adapt, key=by_content)
        return Clips.of(corpus, rows), None if corpus.spec.adapt else LabelledClips.of(corpus, rows)

    experiments = []
    for fold, (train, dev, test) in enumerate(roles.within):
        rest = Source(key, f" on {key} without fold {fold}", (_domain(key, corpus, train, dev),), space)
        experiments.append(Experiment(rest, key, fold, mix, *tested(tuple(test))))
    folds = [(tested(tuple(test)), adapted(adapt)) for adapt, test in roles.folds]
    for source in sources:
        if roles.test and not folds:  # a source, on its own test split
            experiments.append(Experiment(source, key, 0, mix, *tested(tuple(roles.test))))
        for fold, (scored, heard) in enumerate(folds):
            experiments.append(Experiment(source, key, fold, mix, *scored, *heard))
    return experiments


def _domain(key: str, corpus: Corpus, train: list[Row], dev: list[Row]) -> Domain:
    def labelled(rows: list[Row]) -> LabelledClips:
        return LabelledClips.of(corpus, sorted(rows, key=partial(by_content_and_labels, space=corpus.space)))

    return Domain(key, labelled(train), labelled(dev), taught_by(train, corpus.space))


def truth_of(corpus: Corpus, rows: list[Row]) -> DataFrame:
    """Id, speaker, attributes on 0..1, `emotion` if the study has classes, and the other columns.

    A label that is not given, or is of a class outside the study, is missing.
    """
    space = corpus.space
    columns = {"id": Series([row.id for row in rows]), "speaker": Series([*map(speaker_of, rows)])}
    for place, name in enumerate(space.attributes):
        columns[name] = Series([row.labels[place] for row in rows], dtype=float)
    if space.classes:
        columns[EMOTION] = Series(
            [r.emotion if r.emotion in space.classes else None for r in rows], dtype=object
        )
    for column, name in output_names(other_columns(corpus.rows), space).items():
        columns[name] = Series([row.others.get(column) for row in rows], dtype=object)
    return DataFrame(columns)
