"""`audio: speech` through a whole study, its fine-tuning and its export."""

import numpy as np
import pandas as pd
import pytest
import soundfile

import benchmark
from benchmark import ATTRIBUTES, UserError
from benchmark.audio.voice import utterance
from benchmark.recipe.load import load_recipe
from tests.toy import PREDICTED

pytestmark = pytest.mark.usefixtures("no_figures")


def recut(corpus, seed):
    """Each clip gets pauses and a level of its own."""
    rng, table = np.random.default_rng(seed), pd.read_csv(corpus["path"])
    for number, row in enumerate(table.itertuples()):
        own = np.random.default_rng([number, len(table)])
        wave = utterance(own, 0.5, row.arousal, row.valence, row.dominance, number)
        wave = np.pad(wave, 160 * rng.integers(10, 60, 2)) * rng.uniform(0.05, 1)
        soundfile.write(corpus["path"].replace("clips.csv", row.path), wave, 16_000, "FLOAT")


def predictions(recipe, seed, **changes):
    for corpus in recipe["source"], recipe["targets"]["away"]:
        recut(corpus, seed)
    run = benchmark.run({**recipe, "seeds": [0], **changes})
    return run, run.predictions[PREDICTED].to_numpy()


@pytest.fixture
def recipe(recipe):
    """One batch, so that the order of the clips' hashes decides nothing."""
    del recipe["audio"]
    return {**recipe, "finetune": {"epochs": 1, "batch_size": 64}}


def test_pauses_and_level_decide_nothing_unless_the_audio_is_raw(recipe):
    (_, first), (run, second) = predictions(recipe, 0), predictions(recipe, 1)
    np.testing.assert_allclose(first, second, atol=0.01)
    raw = [predictions(recipe, seed, audio="raw", name="raw")[1] for seed in (0, 1)]
    assert np.abs(raw[0] - raw[1]).mean() > 0.03
    with pytest.raises(UserError, match="`audio` is speech in one and raw in the other"):
        benchmark.compare([run.folder, "runs/raw"])


def test_an_export_hears_as_its_run_did_and_skips_a_long_pause(recipe):
    run, _ = predictions(recipe, 0)
    model = benchmark.load_model(
        benchmark.export_model(run.folder, "model", upstream="toy", strategy="tuned"), trust_code=True
    )
    rows = run.predictions.query("strategy == 'tuned' and corpus == 'away'")
    files = [f"toy/away/{name}" for name in rows["id"]]
    np.testing.assert_allclose(model.predict_files(files)[list(ATTRIBUTES)], rows[PREDICTED], atol=1e-4)

    wave, hiss = soundfile.read(files[0])[0], np.random.default_rng(0).normal(0, 1e-4, 16_000 * 80)
    soundfile.write("long.wav", np.r_[wave, hiss], 16_000, "FLOAT")
    soundfile.write("hiss.wav", 1_000 * hiss, 16_000)
    long, noise = model.predict_files(["long.wav", "hiss.wav"])[list(ATTRIBUTES)].to_numpy()
    from_array = list(model.predict(np.r_[wave, hiss], 16_000).values())
    np.testing.assert_allclose([long, from_array], [rows[PREDICTED].iloc[0]] * 2, atol=1e-3)
    assert np.isnan(noise).all()


def test_the_papers_recipes_hear_the_whole_clip():
    assert [load_recipe(name).audio for name in ("paper", "open")] == ["raw", "speech"]
