"""Turns checked rows into the parts of a study."""

from dataclasses import replace
from math import fsum
from typing import NamedTuple

from pandas import DataFrame, Series

from benchmark.contracts import EMOTION
from benchmark.contracts.channel import Channel
from benchmark.contracts.corpus import CorpusSummary
from benchmark.corpora.coverage import class_counts
from benchmark.corpora.rows import Corpus, Row, other_columns
from benchmark.corpora.splits.experiments import Domain, Split
from benchmark.corpora.splits.roles import Folds
from benchmark.corpora.tables.names import RECORDING
from benchmark.corpora.tables.others import output_names
from benchmark.support.escape import plain_text
from benchmark.support.wording import unique


def labelled_split(corpus: Corpus, rows: list[Row]) -> Split:
    split, space = _unlabelled_split(corpus, rows), corpus.space
    for place, name in enumerate(space.attributes):
        split.table[name] = Series([row.labels[place] for row in rows], dtype=float)
    if space.classes:
        emotions = [row.emotion if row.emotion in space.classes else None for row in rows]
        split.table[EMOTION] = Series(emotions, dtype=object)
    return split


def tested_split(corpus: Corpus, rows: list[Row]) -> Split:
    names = output_names(other_columns(corpus.rows), corpus.space)
    cells = {name: [row.others.get(column) for row in rows] for column, name in names.items()}
    others = DataFrame(cells, index=[row.id for row in rows], dtype=object)
    return replace(labelled_split(corpus, rows), others=others)


def domain_of(key: str, corpus: Corpus, train: list[Row], dev: list[Row]) -> Domain:
    return Domain(key, labelled_split(corpus, train), labelled_split(corpus, dev))


class FoldSplits(NamedTuple):
    """As an `Experiment` names them."""

    adapt: Split
    test: Split
    shot_pool: Split | None


def fold_splits(corpus: Corpus, folds: Folds) -> list[FoldSplits]:
    return [
        FoldSplits(
            _unlabelled_split(corpus, adapt),
            tested_split(corpus, test),
            None if corpus.spec.adapt else labelled_split(corpus, adapt),
        )
        for adapt, test in folds
    ]


def summary_of(corpus: Corpus, parts: dict[str, list[Row]], folds: int | None = None) -> CorpusSummary:
    spec = corpus.spec
    return CorpusSummary(
        corpus=spec.corpus,
        citation=corpus.reader.citation,
        path=str(corpus.path),
        synthetic=corpus.reader.synthetic,
        channel=spec.channel,
        channel_seed=spec.channel_seed if spec.channel else None,
        clips={name: len(rows) for name, rows in parts.items()},
        hours={name: round(fsum(r.clip.seconds for r in rows) / 3600, 4) for name, rows in parts.items()},
        folds=folds,
        classes=class_counts(corpus.rows) if corpus.space.classes else {},
        notes=[plain_text(note) for note in unique(corpus.notes)],
        warnings=[plain_text(warning) for warning in unique(corpus.warnings)],
    )


def _unlabelled_split(corpus: Corpus, rows: list[Row]) -> Split:
    clips = [row.clip for row in rows]
    if corpus.spec.channel:
        channels = (Channel(corpus.spec.channel, corpus.spec.channel_seed),)
        clips = [replace(clip, channels=channels) for clip in clips]
    speakers = [row.speaker or (RECORDING + row.recording if row.recording else None) for row in rows]
    return Split(clips, DataFrame({"id": [row.id for row in rows], "speaker": speakers}))
