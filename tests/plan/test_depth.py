"""A model stops at the deepest layer that any strategy reads."""

from pathlib import Path

import numpy as np
import pytest

import benchmark
from benchmark.features.arithmetic import Precision
from benchmark.features.extract import pool_waves
from benchmark.features.probes import probe_clip
from benchmark_downstreams.ridge import Ridge
from tests.tiny import tiny_checkpoint
from tests.toy import PREDICTED
from tests.upstreams.checkpoints import tiny_whisper
from tests.upstreams.reference import CPU, noise, upstream

pytestmark = pytest.mark.usefixtures("no_figures")


def reading(layer):
    return {"strategies": [{"name": "probe", "downstream": "ridge", "layer": layer}]}


@pytest.mark.parametrize("family", ["hubert", "whisper"])
def test_the_upper_blocks_never_run(family, tmp_path, monkeypatch):
    folder = tiny_whisper(tmp_path) if family == "whisper" else tiny_checkpoint(family, tmp_path)
    model, waves, calls = upstream(family, folder), noise(4_000, 9_000), []
    run = model._block
    monkeypatch.setattr(model, "_block", lambda block, *others: calls.append(block) or run(block, *others))
    shallow = pool_waves(model, waves, Precision(), CPU, layers=1)
    assert set(calls) == {model.model.encoder.layers[0]}
    assert np.array_equal(shallow, pool_waves(model, waves, Precision(), CPU)[:, :, :2])
    assert set(calls) == set(model.model.encoder.layers)


def test_a_store_serves_any_need_that_is_no_deeper(recipe, extracted, store_folder):
    def predictions(layer):
        extracted.clear()
        return benchmark.run(recipe, overrides=reading(layer)).predictions[PREDICTED], bool(extracted)

    shallow, _ = predictions(0)
    assert {np.load(shard).shape[1] for shard in store_folder.rglob("pooled.npy")} == {1}
    deeper, computed = predictions(1)
    assert computed and not np.allclose(deeper, shallow)
    assert np.array_equal(predictions("last")[0], deeper)
    for kept in "all-*", "1-*":  # each alone, once the shallow shards and the heads are gone
        aside = [path for path in store_folder.glob("*/derived/*/features/*") if not path.match(kept)]
        for index, path in enumerate([*aside, *store_folder.glob("*/derived/*/heads")]):
            path.rename(f"aside-{kept[0]}-{index}")
        again, computed = predictions(0)
        assert not computed and np.array_equal(again, shallow)
        for index, path in enumerate(aside):
            Path(f"aside-{kept[0]}-{index}").rename(path)


def test_an_export_stops_there_too(recipe, monkeypatch):
    run = benchmark.run(recipe, overrides=reading(0))
    folder = benchmark.export_model(run.folder, "exported", upstream="toy", strategy="probe")
    stopping = benchmark.load_model(folder, trust_code=True)
    monkeypatch.setattr(Ridge, "deepest_layer", None)
    whole, wave = benchmark.load_model(folder, trust_code=True), probe_clip()
    assert stopping.predict(wave, 16_000) == whole.predict(wave, 16_000)


def test_an_export_reads_the_layer_that_the_run_read(recipe, monkeypatch):
    """Beside a deeper strategy, nothing in the run stops a method that breaks its promise."""
    monkeypatch.setattr(Ridge, "deepest_layer", 0)
    strategies = [*reading("last")["strategies"], recipe["strategies"][0]]
    run = benchmark.run(recipe, overrides={"strategies": strategies})
    folder = benchmark.export_model(run.folder, "exported", upstream="toy", strategy="probe")
    row = run.predictions.query("corpus == 'away' and strategy == 'probe'").iloc[0]
    clip = Path(recipe["targets"]["away"]["path"]).with_name(row["id"])
    scores = benchmark.load_model(folder, trust_code=True).predict_files([clip])
    assert scores["arousal"][0] == pytest.approx(row["arousal_pred"], abs=1e-4)


def test_a_promise_may_lie_above_the_last_layer(recipe, monkeypatch):
    monkeypatch.setattr(Ridge, "deepest_layer", 6)
    assert not benchmark.run(recipe, overrides=reading("last")).failures


def test_a_method_that_reads_past_its_promise_is_stopped(recipe, monkeypatch):
    monkeypatch.setattr(Ridge, "deepest_layer", 0)
    (failure,) = benchmark.run(recipe, overrides=reading("last")).failures.values()
    assert "above the deepest_layer" in failure
