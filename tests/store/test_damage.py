"""Damage that keeps a file's length never reaches a score."""

from pathlib import Path

import pandas as pd
import pytest

import benchmark
from benchmark import UserError
from benchmark.store.entries import Store, again_if_damaged
from benchmark.support.errors import Damaged
from tests.toy import write_corpus

pytestmark = pytest.mark.usefixtures("no_figures")


def damage(files):
    """Changes one of the last numbers, so that the file still opens."""
    files = list(files)
    assert files
    for file in files:
        content = bytearray(file.read_bytes())
        digits = [at for at, byte in enumerate(content) if chr(byte) in "2345"]
        content[digits[-1] if file.suffix == ".json" and digits else -2] ^= (
            1 if file.suffix == ".json" else 64
        )
        file.write_bytes(content)


@pytest.mark.parametrize(
    "name",
    ["pooled.npy", "keys.npy", "head.safetensors", "predictions.npy", "tuned.safetensors", "value.json"],
)
def test_a_damaged_file_in_the_store_is_computed_again(
    recipe, store_folder, tmp_path, monkeypatch, capsys, name
):
    benchmark.run(recipe)
    damage(store_folder.rglob(name))
    # A further target makes the run read features, heads and weights.
    recipe["targets"]["further"] = write_corpus(tmp_path / "further", {"adapt": 8, "test": 8}, 2)
    mended = benchmark.run(recipe)
    assert "are damaged" in capsys.readouterr().err
    monkeypatch.setenv("BENCHMARK_CACHE", str(tmp_path / "empty"))
    sound = benchmark.run(recipe, out="sound")
    pd.testing.assert_frame_equal(mended.predictions, sound.predictions, check_exact=True)
    pd.testing.assert_frame_equal(mended.training, sound.training, check_exact=True)


def test_damaged_features_are_extracted_again(recipe, store_folder):
    before = benchmark.extract("fbank", "toy/away").features
    damage(store_folder.rglob("pooled.npy"))
    assert (benchmark.extract("fbank", "toy/away").features == before).all()


@pytest.mark.parametrize(("stored", "name"), [("head", "head"), ("tuned", "weights")])
def test_damaged_weights_are_neither_exported_nor_loaded(recipe, store_folder, stored, name):
    run = benchmark.run(recipe)
    benchmark.export_model(run.folder, "model", upstream="toy", strategy="tuned")
    damage([*store_folder.rglob(f"{stored}.safetensors"), *Path("model").rglob(f"{name}.safetensors")])
    with pytest.raises(UserError, match=f"damaged: .*{name}"):
        benchmark.load_model("model", trust_code=True)
    with pytest.raises(UserError, match=r"damaged\. Run the recipe again"):
        benchmark.export_model(run.folder, "other", upstream="toy", strategy="tuned")
    assert not Path("other").exists() and benchmark.run(recipe).computed
    benchmark.export_model(run.folder, "other", upstream="toy", strategy="tuned")


def test_a_run_mends_its_own_damaged_predictions(recipe):
    first = benchmark.run(recipe)
    file = first.folder / "predictions.parquet"
    content = bytearray(file.read_bytes())
    content[
        content.index(first.predictions["arousal_pred"].astype("float32").to_numpy()[:1].tobytes()) + 2
    ] ^= 64
    file.write_bytes(content)
    with pytest.raises(UserError, match=r"predictions\.parquet"):
        benchmark.compare(first.folder)
    pd.testing.assert_frame_equal(benchmark.run(recipe).results, first.results)


def test_a_disk_that_keeps_damaging_files_stops_the_run(store_folder):
    store = Store.open()

    def attempt():
        store.write("model/entry", 2)
        damage(store_folder.rglob("value.json"))
        return store.read("model/entry")

    with pytest.raises(UserError, match="Check that disk") as caught:
        again_if_damaged(attempt)
    assert not isinstance(caught.value, Damaged)
