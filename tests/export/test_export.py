import io
import json
import os
import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import soundfile
import torch

import benchmark
from benchmark import ATTRIBUTES, UserError
from benchmark.plugins.registry import installed
from benchmark.recipe.strategies import STRATEGIES
from tests.tiny import tiny_checkpoint
from tests.toy import PREDICTED, edit_table

pytestmark = pytest.mark.usefixtures("no_figures")


def files_and_predictions(run, strategy, seed):
    rows = run.predictions.query("strategy == @strategy and seed == @seed and corpus == 'away'")
    return [f"toy/away/{Path(id).stem}.wav" for id in rows["id"]], rows[PREDICTED].to_numpy()


@pytest.fixture
def exported(recipe):
    run = benchmark.run(recipe)
    benchmark.export_model(run.folder, "model", upstream="toy", strategy="tuned", seed=1)
    return run


def test_every_built_in_strategy_predicts_the_same_from_its_export(recipe, tmp_path, store_folder):
    from transformers import AutoModel

    others = set(installed("downstream")) - {strategy["downstream"] for strategy in STRATEGIES.values()}
    strategies = [*STRATEGIES, *sorted(others)]
    upstream = {"upstream": "wavlm", "checkpoint": str(tiny_checkpoint("wavlm", tmp_path / "checkpoint"))}
    changes = {"upstreams": [upstream], "strategies": strategies, "heads": {"epochs": 1}, "precision": "auto"}
    run = benchmark.run({**recipe, **changes, "seeds": [3]})
    for strategy in strategies:
        benchmark.export_model(run.folder, f"models/{strategy}", upstream="wavlm", strategy=strategy)
    for folder in store_folder, run.folder, "checkpoint":
        shutil.rmtree(folder)
    shutil.move("models", "elsewhere")
    tolerance = 1e-3  # a run stores features of reduced precision in 16 bits

    for strategy in strategies:
        files, expected = files_and_predictions(run, strategy, 3)
        table = benchmark.load_model(f"elsewhere/{strategy}").predict_files(files)
        np.testing.assert_allclose(table[list(ATTRIBUTES)], expected, atol=tolerance, err_msg=strategy)
    assert not any(AutoModel.from_pretrained("elsewhere/LR/encoder", output_loading_info=True)[1].values())
    for name in "README.md", "model.json":
        assert str(tmp_path) not in Path("elsewhere/LR", name).read_text()


def test_a_local_plugin_travels_with_its_export_and_runs_only_on_trust(exported, cli):
    Path("toy/plugins.py").unlink()
    files, expected = files_and_predictions(exported, "tuned", 1)
    status, _, stderr = cli("predict", "model", *files)
    assert status == 2 and "--trust-code" in stderr
    table = pd.read_csv(io.StringIO(cli("predict", "model", *files, "--trust-code")[1]))
    assert list(table) == ["path", *ATTRIBUTES] and list(table["path"]) == files
    np.testing.assert_allclose(table[list(ATTRIBUTES)], expected, atol=1e-5)
    Path("ratings.csv").write_text("my ratings")
    for _ in range(2):
        assert cli("predict", "model", files[0], "--trust-code", "--out", "ratings.csv")[0] == 0
    assert [path.read_text() for path in Path().glob("ratings.before-*")] == ["my ratings"]
    score = exported.results.query("strategy == 'tuned'")["ccc"].iloc[0]
    assert f"{score:.3f}" in Path("model/README.md").read_text()


def test_arrays_and_windows_score_like_the_same_audio_in_a_file(exported):
    model = benchmark.load_model("model", trust_code=True)
    samples, rate = soundfile.read("toy/away/test0.wav", dtype="int16")
    whole = model.predict_files("toy/away/test0.wav").iloc[0]
    for array in samples, samples / 32768, np.stack([samples, samples]), np.stack([samples, samples], 1):
        assert model.predict(array, rate) == pytest.approx(whole[list(ATTRIBUTES)].to_dict(), abs=1e-5)

    windows = model.predict_files("toy/away/test0.wav", window=0.2, hop=0.02)
    assert list(windows["start"][:3]) == [0, 0.02, 0.04]
    assert windows["end"].iloc[-1] == pytest.approx(len(samples) / rate, abs=1e-5)
    assert model.predict(samples[320:3520], rate)["valence"] == pytest.approx(windows["valence"][1], abs=1e-5)
    with pytest.raises(UserError, match="--hop"):
        model.predict_files("toy/away/test0.wav", window=1, hop=2)
    with pytest.raises(UserError, match="NaN"):
        model.predict(np.full(800, np.nan), rate)


def test_each_fold_has_its_own_model(recipe):
    edit_table(recipe["targets"]["away"], lambda table: table.drop(columns="split"))
    run = benchmark.run(recipe)
    files, expected = files_and_predictions(run, "tuned", 0)
    matches = []
    for fold in 0, 1:
        benchmark.export_model(run.folder, f"fold{fold}", upstream="toy", strategy="tuned", fold=fold)
        table = benchmark.load_model(f"fold{fold}", trust_code=True).predict_files(files)
        matches.append(np.isclose(table[list(ATTRIBUTES)], expected, atol=1e-5).all(axis=1))
    assert (matches[0] ^ matches[1]).all()


def test_export_mistakes_are_explained(exported, store_folder):
    def export(out="new", **changes):
        benchmark.export_model(exported.folder, out, **{"upstream": "toy", "strategy": "plain", **changes})

    for changes, message in [
        ({"out": "model"}, "not empty"),
        ({"strategy": "plan"}, "Did you mean 'plain'"),
        ({"target": "awy"}, "Did you mean 'away'"),
        ({"seed": 9}, "no seed '9'"),
    ]:
        with pytest.raises(UserError, match=message):
            export(**changes)
    shutil.rmtree(store_folder)
    with pytest.raises(UserError, match="no longer has"):
        export()
    description = Path("model/model.json")
    description.write_text(json.dumps({**json.loads(description.read_text()), "format": 99}))
    with pytest.raises(UserError, match="Upgrade"):
        benchmark.load_model("model")


def test_extract_gives_transformers_features_in_the_order_given(recipe, cli, tmp_path):
    from transformers import AutoFeatureExtractor, AutoModel

    checkpoint = tiny_checkpoint("wav2vec2", tmp_path / "checkpoint")
    files = [f"toy/away/test{number}.wav" for number in (5, 0, 5, 2)]
    options = "--checkpoint", "checkpoint", "--keep-layers", 1, "--precision", "fp32"
    assert cli("extract", "wav2vec2", *files, "--out", "features.npz", *options)[0] == 0
    saved = np.load("features.npz")
    assert list(saved["ids"]) == files
    model = AutoModel.from_pretrained(checkpoint, num_hidden_layers=1)
    prepare = AutoFeatureExtractor.from_pretrained(checkpoint)
    for file, features in zip(files, saved["features"], strict=True):
        with torch.no_grad():
            states = model(**prepare(soundfile.read(file)[0], sampling_rate=16_000, return_tensors="pt"))
        np.testing.assert_allclose(features, states.last_hidden_state[0].mean(0), atol=1e-4)

    assert cli("extract", "wav2vec2", "absent.wav", "--out", "features.npz", *options)[0] == 2
    assert cli("extract", "wav2vec2", files[0], "--out", files[1], *options)[0] == 2
    assert list(np.load("features.npz")["ids"]) == files


@pytest.mark.parametrize("umask", [0o002, 0o077])
def test_the_umask_decides_who_can_read_an_export_a_run_and_the_store(umask, recipe, store_folder, request):
    before = os.umask(umask)
    request.addfinalizer(lambda: os.umask(before))
    Path("toy/plugins.py").chmod(0o640)
    run = benchmark.run({**recipe, "seeds": [0]})
    benchmark.export_model(run.folder, "model", upstream="toy", strategy="tuned")
    for folder in Path("model"), run.folder, store_folder / "store":
        for path in folder, *folder.rglob("*"):
            if (
                path.name != "lock" and path.parent.name != "locks"
            ):  # older releases of filelock set a mode of their own
                assert path.stat().st_mode & 0o777 == (0o777 if path.is_dir() else 0o666) & ~umask, path
