"""A source and its targets, read, checked and split."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from math import fsum
from pathlib import Path
from typing import Any

import numpy as np
from pandas import DataFrame

from benchmark.audio.clip import Clip
from benchmark.contracts import ATTRIBUTES
from benchmark.contracts.channel import Channel
from benchmark.contracts.corpus import SOURCE
from benchmark.corpora.leaks import unite_copies
from benchmark.corpora.load import load_corpus
from benchmark.corpora.locate import locate_all, recipe_key
from benchmark.corpora.rows import Corpus, Row
from benchmark.corpora.spec import CorpusSpec
from benchmark.corpora.splits import (
    Folds,
    as_source,
    as_target,
    check_across,
    check_adaptation,
    check_attributes,
)
from benchmark.support.escape import plain_text
from benchmark.support.problems import Problems
from benchmark.support.wording import counted


@dataclass(frozen=True)
class Split:
    clips: list[Clip]
    table: DataFrame  # a row per clip: id, speaker, and the attributes on 0..1, NaN where unrated


@dataclass(frozen=True)
class Fold:
    adapt: list[Clip]  # may be empty
    test: Split


@dataclass(frozen=True)
class Study:
    train: Split
    dev: Split
    test: Split | None
    targets: dict[str, list[Fold]]
    summaries: dict[str, dict[str, Any]]  # by 'source' or a target's key


def load_study(source: CorpusSpec, targets: Mapping[str, CorpusSpec], data: Path) -> Study:
    """Raises one `UserError` with every problem found."""
    locate_all({SOURCE: source, **targets}, data)
    problems = Problems()
    origin = load_corpus(source, SOURCE, data, problems)
    parts = as_source(origin) if origin.rows else {"train": [], "dev": [], "test": []}
    corpora, row_folds, everything = {}, {}, list(origin.rows)
    for key, spec in targets.items():
        corpora[key] = load_corpus(spec, recipe_key(key), data, problems)
        row_folds[key] = target_folds(spec, corpora[key], data)
        everything += corpora[key].rows + [row for adapt, _ in row_folds[key] for row in adapt]
    if targets:  # only now, so that no corpus's splits depend on the others
        unite_copies(everything)
    learnt = parts["train"] + parts["dev"]
    summaries, folds_of = {SOURCE: _summary(source, origin, parts)}, {}
    for key, spec in targets.items():
        corpus, folds = corpora[key], row_folds[key]
        adapt = list(dict.fromkeys(row for rows, _ in folds for row in rows))
        test = [row for _, rows in folds for row in rows]
        check_across(origin, learnt, corpus, test)
        check_adaptation(learnt, corpus, adapt)
        check_attributes(origin, parts["train"], corpus, test)
        summaries[key] = _summary(spec, corpus, {"adapt": adapt, "test": test}) | {"folds": len(folds)}
        folds_of[key] = [Fold(_clips(spec, seen), _split(spec, held_out)) for seen, held_out in folds]
    problems.refuse()
    within = _split(source, parts["test"]) if parts["test"] else None
    return Study(_split(source, parts["train"]), _split(source, parts["dev"]), within, folds_of, summaries)


def target_folds(spec: CorpusSpec, corpus: Corpus, data: Path) -> Folds:
    unlabelled = None
    if spec.adapt:
        separate = CorpusSpec(corpus="manifest", path=spec.adapt)
        extra = load_corpus(separate, f"{corpus.key}.adapt", data, corpus.problems, labelled=False)
        unite_copies(corpus.rows + extra.rows)
        unlabelled = [row for row in extra.rows if row.split != "test"]
        corpus.notes += [f"`adapt`: {note}" for note in extra.notes]
        if skipped := len(extra.rows) - len(unlabelled):
            corpus.notes.append(f"`adapt`: Left out {counted(skipped, 'clip')} marked test.")
    return as_target(corpus, unlabelled) if corpus.rows else []


def _clips(spec: CorpusSpec, rows: list[Row]) -> list[Clip]:
    if spec.channel is None:
        return [row.clip for row in rows]
    channels = (Channel(spec.channel, spec.channel_seed),)
    return [replace(row.clip, channels=channels) for row in rows]


def _split(spec: CorpusSpec, rows: list[Row]) -> Split:
    speakers = [row.speaker or (f"recording:{row.recording}" if row.recording else None) for row in rows]
    labels = np.array([row.labels for row in rows], dtype=float).reshape(-1, len(ATTRIBUTES))
    columns = {"id": [row.id for row in rows], "speaker": speakers}
    return Split(_clips(spec, rows), DataFrame(columns | dict(zip(ATTRIBUTES, labels.T, strict=True))))


def _summary(spec: CorpusSpec, corpus: Corpus, parts: dict[str, list[Row]]) -> dict[str, Any]:
    return {
        "corpus": spec.corpus,
        "path": str(corpus.path),
        "synthetic": corpus.reader.synthetic,
        "channel": spec.channel,
        "clips": {name: len(rows) for name, rows in parts.items()},
        "hours": {
            name: round(fsum(row.clip.seconds for row in rows) / 3600, 4) for name, rows in parts.items()
        },
        "notes": [plain_text(note) for note in dict.fromkeys(corpus.notes)],
        "warnings": [plain_text(warning) for warning in corpus.warnings],
    }
