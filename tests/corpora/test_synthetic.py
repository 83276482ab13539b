from pathlib import Path

import numpy as np
import soundfile
import torch

from benchmark import ATTRIBUTES
from benchmark.audio.voice import utterance
from benchmark.corpora.readers import synthetic
from benchmark.corpora.readers.synthetic import Synthetic
from benchmark_upstreams.fbank import Fbank


def test_speakers_belong_to_one_split_of_one_corpus(tmp_path):
    source, target = (Synthetic(domain, 20).read(tmp_path) for domain in ("source", "target"))
    assert set(source.split) == {"train", "dev", "test"} and set(target.split) == {"adapt", "test"}
    assert all((table.groupby("speaker").split.nunique() == 1).all() for table in (source, target))
    assert not set(source.speaker) & set(target.speaker)


def test_lost_and_truncated_files_come_back_the_same(tmp_path):
    first = Synthetic("target", 20).read(tmp_path)
    files = [Path(path) for path in first.path]
    contents, written = [file.read_bytes() for file in files], files[2].stat().st_mtime_ns
    files[0].unlink()
    files[1].write_bytes(contents[1][:500])
    assert Synthetic("target", 20).read(tmp_path).equals(first)
    assert [file.read_bytes() for file in files] == contents
    assert files[2].stat().st_mtime_ns == written


def test_another_seed_or_generator_shares_no_file(tmp_path, monkeypatch):
    paths = [*Synthetic(clips=20).read(tmp_path).path, *Synthetic(clips=20, seed=1).read(tmp_path).path]
    monkeypatch.setattr(synthetic.voice, "__file__", __file__)
    assert len({*paths, *Synthetic(clips=20).read(tmp_path).path}) == 60


def test_the_audio_carries_all_three_labels(tmp_path):
    table = Synthetic(clips=300).read(tmp_path)
    x = np.stack([Fbank(24)(torch.tensor(soundfile.read(p, dtype="float32")[0])).mean(0) for p in table.path])
    x, y, train = (x - x.mean(0)) / x.std(0), table[list(ATTRIBUTES)].to_numpy() - 0.5, table.split == "train"
    predicted = x[~train] @ np.linalg.solve(x[train].T @ x[train] + 3 * np.eye(72), x[train].T @ y[train])
    assert min(np.corrcoef(p, true)[0, 1] for p, true in zip(predicted.T, y[~train].T, strict=True)) > 0.5


def test_any_utterance_has_its_length_and_does_not_clip():
    rng = np.random.default_rng(0)
    for samples in 1, 159, 160, *rng.integers(1, 20_000, 20):
        wave = utterance(rng, samples / 16_000, *rng.integers(0, 2, 3), speaker=samples)
        assert wave.shape == (samples,) and wave.dtype == np.float32 and 0 < np.abs(wave).max() < 1
