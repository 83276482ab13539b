from pathlib import Path
from types import SimpleNamespace

import pytest

from benchmark import ATTRIBUTES, LabelSpace, UserError
from benchmark.corpora.design import Design
from benchmark.corpora.load import load_corpus
from benchmark.corpora.spec import CorpusSpec
from benchmark.corpora.study import load_study
from benchmark.support.problems import Problems
from tests.corpora.trees import write_audio, write_lines

SYNTHETIC = CorpusSpec(corpus="synthetic", clips=20)
SPARE = CorpusSpec(corpus="synthetic", clips=20, seed=9)


def manifest(folder, *lines, name="clips.csv", scale=(1, 5), **keys):
    """Writes the table, and a second of audio for each .wav in its first column that has none."""
    for line in lines:
        first = line.partition(",")[0]
        if first.endswith(".wav") and not (folder / first).exists():
            write_audio(folder / first, seconds=1)
    return CorpusSpec(corpus="manifest", path=write_lines(folder / name, lines), scale=scale, **keys)


def one_source(source, targets, data):
    """The study by role. It always has a target, since only an experiment shows the source's splits."""
    study = load_study(Design(sources={"source": source}, targets=targets or {"": SPARE}), data)
    (domain,) = study.experiments[0].domains
    tested = {key: [e for e in study.experiments if e.corpus == key] for key in ("source", *targets)}
    return SimpleNamespace(
        train=domain.train,
        dev=domain.dev,
        test=next((experiment.test for experiment in tested.pop("source")), None),
        targets={
            key: [SimpleNamespace(adapt=e.adapt.clips, test=e.test) for e in folds]
            for key, folds in tested.items()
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
