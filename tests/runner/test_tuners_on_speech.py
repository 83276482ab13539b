"""The built-in tuners on a few clips of EmoTale, for classes and attributes at once."""

import numpy as np
import pandas as pd
import pytest
import soundfile

import benchmark
from benchmark.corpora.readers.emotale import EmoTale
from tests.tiny import tiny_checkpoint

TUNERS = "lora", "pooling", "adversarial"
CLASSES = ["anger", "sadness"]
SPLITS = {
    "EN": {"001": "train", "003": "train", "010": "dev"},
    "DK": {"004": "adapt", "012": "test", "013": "test"},
}


def excerpt(clips, language):
    """The first second of two clips of each class and speaker."""
    own = clips[clips["id"].str.match(f"{language}_..._[AS]_[12]")]
    own = own.assign(split=own["speaker"].map(SPLITS[language])).dropna(subset="split")
    arousal = [np.mean([float(rating) for rating in ratings]) for ratings in own["arousal"]]
    return own[["id", "path", "speaker", "split", "emotion"]].assign(arousal=arousal, start=0, end=1)


@pytest.mark.usefixtures("no_figures")
def test_each_tuner_trains_exports_and_ignores_the_targets_labels(emotale, tmp_path, monkeypatch):
    monkeypatch.setattr("benchmark.training.upstream.temporary_head.WARM_STEPS", 2)
    clips = EmoTale().read(emotale)
    files = {file.stem: file for file in emotale.rglob("wav/*")}  # which may have been converted
    clips["path"] = clips["id"].map(files)
    english, danish = excerpt(clips, "EN"), excerpt(clips, "DK")
    english.to_csv("english.csv", index=False)
    table = {"corpus": "manifest", "scale": [1, 5]}
    tuned = [{"name": name, "downstream": "ridge", "finetune": {"tuner": name}} for name in TUNERS]
    recipe = {
        "source": table | {"path": "english.csv"},
        "targets": {"danish": table | {"path": "danish.csv"}},
        "attributes": ["arousal"],
        "classes": CLASSES,
        "upstreams": [
            {"upstream": "wav2vec2", "checkpoint": str(tiny_checkpoint("wav2vec2", tmp_path / "tiny"))}
        ],
        "strategies": ["ridge", *tuned],
        "finetune": {"epochs": 1, "batch_size": 4},
        "precision": "fp32",
        "seeds": [0],
    }

    def predictions(target, out):
        target.to_csv("danish.csv", index=False)
        run = benchmark.run(recipe, out=out, device="cpu")
        assert not run.failures
        return run, run.predictions.set_index(["strategy", "id"])[["arousal_pred", "p_anger"]].sort_index()

    run, first = predictions(danish, "first")
    row = danish.iloc[-1]
    samples, rate = soundfile.read(row["path"])
    for name in TUNERS:
        assert not np.array_equal(first.loc[name], first.loc["ridge"])
        model = benchmark.load_model(benchmark.export_model(run, name, upstream="wav2vec2", strategy=name))
        scores = pd.Series(model.predict(samples[:rate], rate))
        assert list(scores[["arousal", "p_anger"]]) == pytest.approx(
            list(first.loc[name, row["id"]]), abs=1e-3
        )

    monkeypatch.setenv("BENCHMARK_CACHE", str(tmp_path / "empty"))
    shuffled = danish.assign(**{column: np.roll(danish[column], 3) for column in ("arousal", "emotion")})
    pd.testing.assert_frame_equal(predictions(shuffled, "shuffled")[1], first, check_exact=True)
