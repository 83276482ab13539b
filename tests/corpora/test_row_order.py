import random
import shutil

import pytest

from benchmark.corpora.spec import CorpusSpec
from tests.corpora import trees
from tests.corpora.helpers import as_source, as_target, manifest, rows


def outcome(spec):
    """All that the corpus is as a source and as a target, but for the order within each split."""
    study, (folds, summary) = as_source(spec), as_target(spec)
    splits = [study.train, study.dev, *(fold.test for fold in folds)]
    audio = [dict(zip(split.table.id, split.clips, strict=True)) for split in splits]
    adapt = [sorted(clip.digest for clip in fold.adapt) for fold in folds]
    return [rows(split) for split in splits], audio, adapt, study.summaries, summary


@pytest.mark.parametrize("seed", range(5))
def test_shuffling_a_manifest_changes_nothing(tmp_path, seed):
    rng = random.Random(seed)
    people = [f"ann {letter}" for letter in "abcdefgh"] + ["", "unknown"]
    spellings = str.lower, str.upper, str.title, lambda name: name.replace(" ", "  ")
    lines = []
    for number in range(40):
        start = rng.choice([0, 0.2, 0.5])
        cut = f"{start},{start + 0.3 + number / 1000}" if number >= 30 else ","
        speaker, tape = rng.choice(spellings)(rng.choice(people)), rng.choice(["", "", "x", "y"])
        lines.append(
            f"{number if number < 30 else 30 + number % 5}.wav,{speaker},{tape},{cut},{1 + number / 10}"
        )
    header = "path,speaker,recording,start,end,arousal"
    spec = manifest(tmp_path, header, *lines)
    shutil.copy(tmp_path / "0.wav", tmp_path / "1.wav")
    expected = outcome(spec)
    for _ in range(3):
        rng.shuffle(lines)
        assert outcome(manifest(tmp_path, header, *lines)) == expected


def test_shuffling_a_published_table_drops_the_same_repeats(tmp_path):
    spec = CorpusSpec(corpus="msp_podcast", path=trees.write_podcast(tmp_path))
    table = spec.path / "Labels/labels_consensus.csv"
    header, *lines = table.read_text().splitlines()
    expected = outcome(spec)
    for seed in range(3):
        trees.write_lines(table, [header, *random.Random(seed).sample(lines, len(lines))])
        assert outcome(spec) == expected
