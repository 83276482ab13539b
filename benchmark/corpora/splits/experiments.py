"""A study as the plan sees it. Whichever way a recipe lists them, there are only experiments."""

from collections.abc import Iterator, Mapping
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
from benchmark.corpora.tables.others import output_names
from benchmark.support.problems import Problems
from benchmark.support.wording import listing


class Domain(NamedTuple):
    """What one corpus gives to learn from."""

    corpus: str
    train: LabelledClips
    dev: LabelledClips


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
    space, problems, experiments = design.space, Problems(), []
    domains = {key: _domain(key, own.corpus, own.train, own.dev) for key, own in roles.items() if own.train}
    labels = {key: taught_by(roles[key].train, space) for key in domains}

    @cache
    def source(name: str, suffix: str, keys: tuple[str, ...]) -> Source:
        return Source(name, suffix, tuple(domains[key] for key in keys), space)

    for key, own in roles.items():
        corpus, left_out, experiment = own.corpus, [], _Maker(key, own.corpus)
        for fold, (train, dev, test) in enumerate(own.within):
            rest = Source(key, f" on {key} without fold {fold}", (_domain(key, corpus, train, dev),), space)
            experiments.append(experiment(rest, fold, test))
        tested = labels_in(own.test, space)
        for name, suffix, keys in _sources_for(key, design, tuple(domains)):
            if not own.folds:  # a source, on its own test split
                experiments += [experiment(source(name, suffix, keys), 0, own.test)] if own.test else []
            elif not (keys and (why := why_untestable(learnable([labels[each] for each in keys]), tested))):
                for fold, (adapt, test) in enumerate(own.folds):
                    experiments.append(experiment(source(name, suffix, keys), fold, test, adapt))
            elif design.corpora:  # a matrix goes on without these cells
                left_out.append(name)
            else:
                problems.add(corpus.prefix + why)
        if left_out:
            corpus.warn(
                f"It is not tested from {listing(left_out)}: nothing learnt there could be scored on it."
            )
    if design.corpora and not experiments:
        reasons = [f"{own.corpus.key}: {text}" for own in roles.values() for text in own.corpus.warnings]
        problems.add("corpora: the matrix has no cell that can be trained and tested.", reasons)
    problems.refuse()
    return Study(space, experiments, {key: own.summary() for key, own in roles.items()})


def _sources_for(
    tested: str, design: Design, trainable: tuple[str, ...]
) -> Iterator[tuple[str, str, tuple[str, ...]]]:
    """The name, the suffix and the corpora of each."""
    if not design.corpora:
        yield SOURCE, "", trainable
        return
    others, pairs = tuple(key for key in trainable if key != tested), "pairs" in design.protocols
    if pairs:
        yield from ((key, f" on {key}", (key,)) for key in others)
    # With two corpora, leaving one out is the same as the pairs.
    if others and "leave-one-out" in design.protocols and not (pairs and len(design.corpora) == 2):
        yield OTHERS, f" on all but {tested}", others


def _domain(key: str, corpus: Corpus, train: list[Row], dev: list[Row]) -> Domain:
    order = partial(by_content_and_labels, space=corpus.space)
    return Domain(key, *(LabelledClips.of(corpus, sorted(rows, key=order)) for rows in (train, dev)))


class _Maker:
    """Makes one corpus's experiments, which share their sets of clips. No label decides their order."""

    def __init__(self, key: str, corpus: Corpus) -> None:
        self.key, self.corpus = key, corpus
        self.mix = None if corpus.spec.mix is None else stated_mix(corpus.spec.mix, corpus.space.classes)
        self.tested, self.adapted = cache(self._tested), cache(self._adapted)

    def __call__(
        self, source: Source, fold: int, test: list[Row], adapt: list[Row] | None = None
    ) -> Experiment:
        target = (None, None) if adapt is None else self.adapted(tuple(adapt))
        return Experiment(source, self.key, fold, self.mix or None, *self.tested(tuple(test)), *target)

    def _tested(self, test: tuple[Row, ...]) -> tuple[Clips, DataFrame]:
        rows = sorted(test, key=by_content)
        return Clips.of(self.corpus, rows), truth_of(self.corpus, rows)

    def _adapted(self, adapt: tuple[Row, ...]) -> tuple[Clips, LabelledClips | None]:
        corpus, rows = self.corpus, sorted(adapt, key=by_content)
        return Clips.of(corpus, rows), None if corpus.spec.adapt else LabelledClips.of(corpus, rows)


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
