"""Exactly what depends on a change is recomputed."""

import re
import shutil
import subprocess
import sys
from importlib.resources import files
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import soundfile

import benchmark
from benchmark import UserError
from benchmark.audio import degradations
from benchmark.plugins import registry
from benchmark.support.files import read_json
from benchmark.support.source import code_digest
from tests.tiny import tiny_checkpoint
from tests.toy import PREDICTED, edit_table, replace_in, write_corpus

pytestmark = pytest.mark.usefixtures("no_figures")

TUNED = {
    "fine-tune toy",
    "extract toy (fine-tuned)",
    "train toy tuned for away",
    "distances of toy (fine-tuned)",
}
EVERYTHING = {"extract toy", "train toy plain", "distances of toy", "layers of toy", *TUNED}


@pytest.fixture
def first(recipe, extracted):
    run = benchmark.run(recipe)
    assert set(run.computed) == EVERYTHING
    assert len(extracted) == (32 + 12 + 12 + 16) + (32 + 12 + 12 + 16)  # each needed clip, once per model
    extracted.clear()
    return run


def test_a_second_run_computes_nothing(recipe, first):
    second = benchmark.run(recipe)
    assert second.computed == []
    pd.testing.assert_frame_equal(first.predictions, second.predictions)
    benchmark.run(recipe, out="elsewhere")
    steps = [read_json(Path(folder, "run.json"))["steps"] for folder in (first.folder, "elsewhere")]
    assert [{**step, "cached": True} for step in steps[0]] == steps[1]
    assert "0 of 8 steps to do" in benchmark.dry_run(recipe)


def test_a_dry_run_computes_nothing(recipe, extracted):
    assert "8 of 8 steps to do" in benchmark.dry_run(recipe)
    assert not extracted and not Path("runs").exists()


def test_moving_renaming_commenting_and_relabelling_a_target_reuse_everything(recipe, first):
    shutil.move("toy", "moved")
    replace_in("moved/plugins.py", "import torch", "import torch  # a remark")
    replace_in("moved/plugins.py", "Plugins small enough", "Plugins so small")
    replace_in("moved/plugins.py", "no luck", "another message")
    edit_table({"path": "moved/away/clips.csv"}, lambda table: table.assign(arousal=1 - table["arousal"]))
    recipe["targets"]["abroad"] = recipe["targets"].pop("away")
    overrides = {
        "source.path": "moved/home/clips.csv",
        "targets.abroad.path": "moved/away/clips.csv",
        "upstreams.toy": {"name": "renamed", "upstream": "moved/plugins.py:Toy", "width": 8},
        "strategies.plain.downstream": "moved/plugins.py:Linear",
        "strategies.tuned.downstream": "moved/plugins.py:Centred",
        "strategies.plain.name": "simple",
    }
    second = benchmark.run(recipe, overrides=overrides)
    assert second.computed == []
    assert not np.allclose(first.results["ccc"], second.results["ccc"])


def test_the_order_of_rows_and_the_names_of_files_decide_nothing(recipe, first, monkeypatch, tmp_path):
    for corpus in recipe["source"], recipe["targets"]["away"]:
        edit_table(corpus, lambda table: table.sample(frac=1, random_state=0))
    for file in Path("toy/home").glob("*1*.wav"):
        file.rename(file.with_name(f"a-{file.name}"))
    renamed = lambda name: f"a-{name}" if "1" in name else name  # noqa: E731
    edit_table(recipe["source"], lambda table: table.assign(path=table["path"].map(renamed)))
    assert benchmark.run(recipe).computed == []
    monkeypatch.setenv("BENCHMARK_CACHE", str(tmp_path / "empty"))
    afresh = benchmark.run(recipe)
    assert set(afresh.computed) == EVERYTHING
    away = [run.predictions.query("corpus == 'away'") for run in (first, afresh)]
    pd.testing.assert_frame_equal(*away, check_exact=True)
    pd.testing.assert_frame_equal(first.results, afresh.results)


def test_rewording_our_own_source_recomputes_nothing(recipe, tmp_path):
    checkpoint = str(tiny_checkpoint("wavlm", tmp_path / "checkpoint"))
    recipe |= {"upstreams": [{"upstream": "wavlm", "checkpoint": checkpoint}], "strategies": ["LR", "AUTO"]}
    recipe |= {"heads": {"epochs": 1}, "seeds": [0]}
    benchmark.run(recipe)
    for package in "benchmark", "benchmark_upstreams", "benchmark_downstreams":
        shutil.copytree(str(files(package)), f"edited/{package}")
    for file in Path("edited").rglob("*.py"):
        file.write_text(file.read_text("utf-8") + "\n_WORDING = 'new'\n", "utf-8")
    script = f"import benchmark; assert benchmark._WORDING; print(benchmark.dry_run({recipe!r}))"
    assert "\n0 of " in subprocess.check_output([sys.executable, "-c", script], cwd="edited", text=True)


@pytest.mark.parametrize(
    ("version", "recomputed"),
    [
        ("benchmark.plan.versions.FINETUNING", TUNED),
        ("benchmark.plan.versions.EXTRACTION", EVERYTHING - {"fine-tune toy"}),
        ("benchmark.plan.versions.TRAINING", {"train toy plain", "train toy tuned for away"}),
        ("benchmark.plan.versions.PREDICTION", {"train toy plain", "train toy tuned for away"}),
        ("benchmark.plan.versions.DISTANCE", {"distances of toy", "distances of toy (fine-tuned)"}),
        ("benchmark.plan.versions.LAYER_SCORES", {"layers of toy"}),
    ],
)
def test_a_new_version_of_a_step_recomputes_it(recipe, first, monkeypatch, version, recomputed):
    monkeypatch.setattr(version, 999)
    assert set(benchmark.run(recipe).computed) == recomputed


def test_a_new_version_of_a_built_in_plugin_or_channel_recomputes_it(recipe, monkeypatch):
    recipe |= {"upstreams": ["fbank"], "strategies": ["ridge"]}
    recipe["targets"]["away"]["channel"] = "noise"
    benchmark.run(recipe)
    monkeypatch.setattr(registry.load("downstream", "ridge"), "version", 999)
    assert benchmark.run(recipe).computed == ["train fbank ridge"]
    for owner, name in (registry.load("upstream", "fbank"), "version"), (degradations, "VERSION"):
        monkeypatch.setattr(owner, name, 999)
        assert "extract fbank" in benchmark.run(recipe).computed


def test_a_run_says_why_it_fine_tunes_again_and_the_cache_tells_the_models_apart(recipe, first, cli, capsys):
    assert "again" not in capsys.readouterr().err
    longer = {"finetune.epochs": 2}
    assert "differs in finetune.epochs (was 1, is 2)." in benchmark.dry_run(recipe, overrides=longer)
    benchmark.run(recipe, overrides=longer)
    said = capsys.readouterr().err
    assert said.index("differs in finetune.epochs (was 1, is 2).") < said.index("fine-tune toy:")
    stored = re.search(r"\((\w{8}) in `benchmark cache`", said)[1]
    listing = cli("cache")[1]
    assert f"{stored}  finetune.epochs 1\n" in listing and "  finetune.epochs 2\n" in listing
    edit_table(recipe["source"], lambda table: table.assign(valence=table["valence"] / 2))
    assert re.search(
        r"differs in the train labels \([^)]*\), the dev labels \([^)]*\)\.", benchmark.dry_run(recipe)
    )


def test_a_new_seed_or_strategy_trains_only_its_heads(recipe, first):
    second = benchmark.run(recipe, overrides={"seeds": [0, 1, 2]})
    assert set(second.computed) == {"train toy plain", "train toy tuned for away"}
    assert np.array_equal(second.predictions.query("seed < 2")[PREDICTED], first.predictions[PREDICTED])
    recipe["strategies"].append({"name": "deep", "downstream": "ridge", "layer": 0})
    assert benchmark.run(recipe).computed == ["train toy deep"]


def test_a_new_target_extracts_only_its_clips(recipe, first, extracted, tmp_path):
    recipe["targets"]["further"] = write_corpus(tmp_path / "further", {"adapt": 8, "test": 8}, 2)
    assert "fine-tune toy" not in benchmark.run(recipe).computed
    assert {Path(path).parent.name for path in extracted} == {"further"}


def test_changed_audio_recomputes_that_clip_alone(recipe, first, extracted):
    samples, rate = soundfile.read("toy/away/test3.wav")
    soundfile.write("toy/away/test3.wav", samples / 4, rate)
    second = benchmark.run(recipe)
    assert [Path(path).name for path in extracted] == ["test3.wav"] * 2
    changed = ~np.isclose(first.predictions[PREDICTED], second.predictions[PREDICTED], atol=1e-5).all(axis=1)
    assert {Path(id).stem for id in second.predictions["id"][changed]} == {"test3"}


def test_changed_settings_and_source_labels_reach_what_depends_on_them(recipe, first):
    assert benchmark.run(recipe, overrides={"strategies.plain.penalty": 1}).computed == ["train toy plain"]
    assert set(benchmark.run(recipe, overrides={"finetune.epochs": 2}).computed) == TUNED
    assert set(benchmark.run(recipe, overrides={"upstreams.toy.width": 4}).computed) == EVERYTHING
    edit_table(recipe["source"], lambda table: table.assign(valence=1 - table["valence"]))
    assert set(benchmark.run(recipe).computed) == {"train toy plain", "layers of toy", *TUNED}


def test_edited_plugin_code_is_run_again(recipe, first):
    replace_in("toy/plugins.py", "div(4)", "div(5)")
    second = benchmark.run(recipe)
    assert set(second.computed) == EVERYTHING
    assert not np.array_equal(first.predictions[PREDICTED], second.predictions[PREDICTED])


def test_a_file_that_a_plugin_imports_counts_as_its_code(tmp_path):
    for name, gain in ("one", 1), ("same", 1), ("other", 2):
        (tmp_path / name).mkdir()
        (tmp_path / name / "model.py").write_text("from gains import GAIN")
        (tmp_path / name / "gains.py").write_text(f"GAIN = {gain}")
    one, same, other = (code_digest(f"{tmp_path / name}/model.py:Model") for name in ("one", "same", "other"))
    assert one == same != other


def test_two_plugins_never_share_a_helper_of_one_name(recipe, tmp_path):
    for name, width in ("narrow", 2), ("wide", 6):
        (tmp_path / name).mkdir()
        (tmp_path / name / "widths.py").write_text(f"WIDTH = {width}")
        code = Path("toy/plugins.py").read_text().replace("width: int = 8", "width: int = WIDTH")
        (tmp_path / name / "model.py").write_text(f"from widths import WIDTH\n{code}")
    recipe["upstreams"] = [{"name": name, "upstream": f"{name}/model.py:Toy"} for name in ("narrow", "wide")]
    run = benchmark.run(recipe)
    assert "Rename that file" in run.failures["upstreams.wide"]
    assert set(run.predictions["upstream"]) == {"narrow"}


def test_a_checkpoint_counts_by_its_content(recipe, extracted, tmp_path):
    def features(folder):
        return benchmark.extract("hubert", "toy/away/test0.wav", checkpoint=folder, precision="fp32").features

    before = features(tiny_checkpoint("hubert", tmp_path / "a"))
    assert np.array_equal(features(shutil.move("a", "b")), before) and len(extracted) == 1
    assert not np.allclose(features(tiny_checkpoint("hubert", tmp_path / "b", initializer_range=0.2)), before)


@pytest.mark.parametrize(
    "name", ["pooled.npy", "keys.npy", "head.safetensors", "predictions.npy", "tuned.safetensors", "*.json"]
)
def test_a_truncated_file_is_recomputed(recipe, first, store_folder, name):
    files = list((store_folder / "store").rglob(name))
    for file in files:
        file.write_bytes(file.read_bytes()[: file.stat().st_size // 2])
    second = benchmark.run(recipe)
    assert files and second.computed and not second.failures
    pd.testing.assert_frame_equal(first.predictions, second.predictions, check_exact=True)


def test_a_full_disk_is_a_clear_error_and_leaves_nothing_half_written(recipe, monkeypatch):
    def full(path, array):
        Path(path).write_bytes(b"half")
        raise OSError(28, "No space left on device")

    with monkeypatch.context() as patch:
        patch.setattr(np, "save", full)
        with pytest.raises(UserError, match=r"No space left.*BENCHMARK_CACHE"):
            benchmark.run(recipe)
    assert not benchmark.run(recipe).failures


def test_a_large_study_keeps_one_layer_until_a_strategy_wants_more(
    recipe, extracted, monkeypatch, store_folder
):
    monkeypatch.setattr("benchmark.plan.build.KEEP_ALL_LAYERS_UP_TO_CLIPS", 10)
    last = benchmark.run(recipe, overrides={"strategies": ["ridge"]})
    assert {np.load(shard).shape[1] for shard in store_folder.rglob("pooled.npy")} == {1}
    extracted.clear()
    both = benchmark.run(
        recipe, overrides={"strategies": ["ridge", {"name": "same", "downstream": "ridge", "layer": 1}]}
    )
    assert extracted
    assert np.allclose(both.predictions.query("strategy == 'same'")[PREDICTED], last.predictions[PREDICTED])


def test_adaptation_clips_count_towards_a_large_study(recipe, monkeypatch, store_folder):
    monkeypatch.setattr("benchmark.plan.build.KEEP_ALL_LAYERS_UP_TO_CLIPS", 32 + 12 + 12 + 16)
    adapting = {"strategies": ["L", "standardise"], "heads": {"epochs": 1, "units": 4}}
    large = benchmark.run(recipe, overrides=adapting)
    assert {np.load(shard).shape[1] for shard in store_folder.rglob("pooled.npy")} == {1}
    monkeypatch.setenv("BENCHMARK_CACHE", str(store_folder / "other"))
    small = benchmark.run(recipe, out="small", overrides={"strategies": ["ridge"]})
    assert {np.load(shard).shape[1] for shard in store_folder.glob("other/**/pooled.npy")} == {2}
    by_layer = [
        read_json(run.folder / "run.json")["upstreams"]["toy"]["dev_scores_by_layer"]["source"]
        for run in (large, small)
    ]
    assert by_layer[0] == pytest.approx(by_layer[1], abs=2e-4) and len(by_layer[0]) == 2


def test_pruning_spares_fine_tuned_weights_unless_they_are_named(recipe, first, cli):
    assert "toy (fine-tuned)" in cli("cache")[1]
    assert cli("cache", "prune", "--unused-days", 1)[0] == 0
    assert benchmark.run(recipe).computed == []
    assert cli("cache", "prune")[0] == 0
    assert set(benchmark.run(recipe).computed) == EVERYTHING - {"fine-tune toy"}
    assert cli("cache", "prune", "--finetuned", "other")[0] == 2
    assert cli("cache", "prune", "--finetuned", "toy")[0] == 0
    assert set(benchmark.run(recipe).computed) == TUNED


def test_pruning_waits_for_runs_and_a_newer_store_is_refused(cli):
    from benchmark.store.entries import Store

    store = Store.open()
    with store.in_use():
        assert "A run is using" in cli("cache", "prune")[2]
    (store.root / "format.json").write_text('{"format": 99}')
    assert "Upgrade" in cli("cache")[2]
