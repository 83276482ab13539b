from pathlib import Path
from types import SimpleNamespace

import pytest

from benchmark import ATTRIBUTES, LabelSpace, UserError
from benchmark.corpora.design import Design
from benchmark.corpora.load import load_corpus
from benchmark.corpora.spec import CorpusSpec
from benchmark.corpora.splits.clip_sets import Clips
from benchmark.corpora.splits.experiments import study_of, truth_of
from benchmark.corpora.study import split_corpora
from benchmark.support.errors import Problems
from tests.corpora.trees import write_audio, write_lines

SYNTHETIC = CorpusSpec(corpus="synthetic", clips=20)


def manifest(folder, *lines, name="clips.csv", scale=(1, 5), **keys):
    """Writes the table, and a second of audio for each .wav in its first column that has none."""
    for line in lines:
        first = line.partition(",")[0]
        if first.endswith(".wav") and not (folder / first).exists():
            write_audio(folder / first, seconds=1)
    return CorpusSpec(corpus="manifest", path=write_lines(folder / name, lines), scale=scale, **keys)


def one_source(source, targets, data):
    """The study by role, with each split in the order of its table."""
    design = Design(sources={"source": source}, targets=targets)
    roles = split_corpora(design, data)
    study, own = study_of(design, roles), roles["source"]

    def split(key, rows):
        corpus = roles[key].corpus
        table = truth_of(corpus, rows)[["id", "speaker", *ATTRIBUTES]]
        return SimpleNamespace(clips=Clips.of(corpus, rows).clips, table=table)

    return SimpleNamespace(
        train=split("source", own.train),
        dev=split("source", own.dev),
        test=split("source", own.test) if own.test else None,
        targets={
            key: [
                SimpleNamespace(adapt=Clips.of(roles[key].corpus, adapt).clips, test=split(key, test))
                for adapt, test in roles[key].folds
            ]
            for key in targets
        },
        summaries={key: study.summaries[key].model_dump() for key in ("source", *targets)},
    )


def as_source(spec):
    return one_source(spec, {}, Path())


def as_target(spec, source=SYNTHETIC):
    """Its folds and its summary."""
    study = one_source(source, {"target": spec}, Path())
    return study.targets["target"], study.summaries["target"]


def loaded(space=None, /, **entry):
    """One corpus, before it is split."""
    problems = Problems()
    corpus = load_corpus(CorpusSpec(**entry), "corpus", Path(), problems, space or LabelSpace())
    problems.refuse()
    return corpus


def clips_of(corpus):
    return {row.id: (row.speaker, row.others.get("gender", ""), row.emotion) for row in corpus.rows}


def refusal(action, *arguments, **options):
    with pytest.raises(UserError) as caught:
        action(*arguments, **options)
    return str(caught.value)


def rows(*splits):
    """By id: the speaker and the three labels, with None for what is missing."""
    return {
        row["id"]: (
            row["speaker"] if isinstance(row["speaker"], str) else None,
            *(None if row[name] != row[name] else round(row[name], 4) for name in ATTRIBUTES),
        )
        for split in splits
        for row in split.table.to_dict("records")
    }


def stems(clips):
    return [Path(clip.path).stem for clip in clips]
