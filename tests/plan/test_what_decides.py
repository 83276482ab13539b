"""All that should decide a result reaches it, through a warm store too, and a target's labels never do."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import soundfile
from scipy.spatial.distance import cdist, pdist
from scipy.stats import zscore

import benchmark
from benchmark import ATTRIBUTES
from benchmark.plugins import registry
from benchmark_downstreams.auto.method import Auto
from benchmark_downstreams.ridge import Ridge
from tests.toy import PREDICTED, edit_table

pytestmark = pytest.mark.usefixtures("no_figures")

FINETUNE, PLAIN, TUNED = "fine-tune toy", "train toy plain", "train toy tuned for away"


def run(recipe, overrides=None):
    result = benchmark.run(recipe, overrides=overrides)
    assert not result.failures
    return result


def predicted(result, strategy, corpus="away"):
    rows = result.predictions.query("strategy == @strategy and corpus == @corpus")
    return rows.sort_values(["seed", "id"])[PREDICTED].to_numpy()


def rows_of(corpus, split):
    table = pd.read_csv(corpus["path"]).query("split == @split")
    return table.assign(path=[Path(corpus["path"]).with_name(name) for name in table["path"]])


def features_of(recipe, paths):
    return benchmark.extract(recipe["upstreams"][0]["upstream"], list(paths), precision="fp32").features


def change_split(corpus, split, **columns):
    edit_table(corpus, lambda table: table.mask(table["split"] == split, table.assign(**columns)))


def tasks_given_to(downstream, monkeypatch):
    tasks, fit_seeds = [], downstream.fit_seeds

    def watching(self, task, seeds):
        if getattr(self, "layer", None) != "auto":  # which is how the harness scores the layers
            tasks.append(task)
        return fit_seeds(self, task, seeds)

    monkeypatch.setattr(downstream, "fit_seeds", watching)
    return tasks


def assert_holds(part, features, rows):
    """In any order, each clip's features lie beside its own labels and speaker."""
    order = cdist(features, part.features.mean()).argmin(axis=1)
    assert sorted(order) == list(range(len(part.labels)))
    np.testing.assert_allclose(part.features.mean()[order], features, atol=1e-4)
    np.testing.assert_allclose(part.labels[order], rows[list(ATTRIBUTES)], atol=1e-6)
    assert list(pd.factorize(part.speakers[order].numpy())[0]) == list(pd.factorize(rows["speaker"])[0])


def test_precision_decides_features_and_fine_tuning(recipe, monkeypatch):
    monkeypatch.setattr("benchmark.features.precision.fast_bf16", lambda device: True)
    run(recipe, {"precision": "auto"})
    assert {"extract toy", PLAIN, FINETUNE, TUNED} <= set(run(recipe, {"precision": "fp32"}).computed)


def test_the_sources_speakers_and_labels_decide_the_heads(recipe):
    run(recipe)
    for split in "train", "dev":
        change_split(
            recipe["source"], split, speaker=lambda table: table["split"] + (table.index % 3).astype(str)
        )
        assert {PLAIN, TUNED} <= set(run(recipe).computed), f"{split} speakers"
        change_split(recipe["source"], split, valence=lambda table: 1 - table["valence"])
        assert {FINETUNE, PLAIN, TUNED} <= set(run(recipe).computed), f"{split} labels"


def test_each_setting_of_fine_tuning_decides_the_tuned_predictions(recipe):
    recipe["finetune"] |= {"learning_rate": 0.01, "batch_size": 8}
    recipe["strategies"] = recipe["strategies"][1:]
    before = predicted(run(recipe), "tuned")
    for change in (
        {"finetune.seed": 1},
        {"finetune.batch_size": 4},
        {"upstreams.toy.finetune.learning_rate": 0.02},
    ):
        assert not np.allclose(predicted(run(recipe, change), "tuned"), before, atol=1e-5), change
    for change in {"finetune.decay": 0.5}, {"finetune.crop_seconds": 1}:
        assert FINETUNE in run(recipe, change).computed, change


def test_adaptation_clips_decide_only_the_methods_that_adapt(recipe):
    before = run(recipe)
    edit_table(recipe["targets"]["away"], lambda table: table.drop(index=range(4)))
    after = run(recipe)
    assert not np.allclose(predicted(before, "tuned"), predicted(after, "tuned"), atol=1e-4)
    assert np.array_equal(predicted(before, "plain"), predicted(after, "plain"))


def test_a_method_adapts_to_the_adaptation_clips_and_to_no_others(recipe):
    """`Centred` maps the mean of what it adapted on to the mean of the training labels."""
    result = run(recipe, {"strategies.tuned.finetune": False})
    target = recipe["targets"]["away"]
    train, adapt = rows_of(recipe["source"], "train"), rows_of(target, "adapt")
    x, y = features_of(recipe, train["path"]).astype(float), train[list(ATTRIBUTES)].to_numpy()
    x -= x.mean(0)
    slope = np.linalg.solve(x.T @ x + 0.01 * np.eye(x.shape[1]), x.T @ y)
    test = features_of(recipe, sorted(rows_of(target, "test")["path"]))
    expected = ((test - features_of(recipe, adapt["path"]).mean(0)) @ slope + y.mean(0)).clip(0, 1)
    first, second = np.split(predicted(result, "tuned"), 2)
    np.testing.assert_allclose(first, expected, atol=0.03)  # each seed adds a little noise
    assert not np.allclose(first, second, atol=1e-3)


@pytest.mark.parametrize("corpus", ["source", "targets.away"])
def test_a_channel_and_its_seed_decide_the_predictions(recipe, corpus):
    recipe["strategies"] = recipe["strategies"][:1]
    heard = [
        predicted(run(recipe, {f"{corpus}.channel": channel, f"{corpus}.channel_seed": seed}), "plain")
        for channel, seed in [(None, 0), ("noise", 0), ("noise", 1), ("reverb", 0)]
    ]
    assert pdist([each.ravel() for each in heard], "chebyshev").min() > 1e-3


def test_a_downstream_is_given_each_split_and_augmentation_as_it_is(recipe, monkeypatch, tmp_path):
    def write_channels(gain):
        code = f"def softer(wave, rng): return wave * {gain}\ndef softest(wave, rng): return wave / 16"
        (tmp_path / "gains.py").write_text(f"{code}\nsofter.version = softest.version = 1")

    def scaled(path, gain):
        samples, rate = soundfile.read(path)
        soundfile.write(copy := tmp_path / f"{gain}-{path.name}", samples * gain, rate, "FLOAT")
        return copy

    channels = tuple(benchmark.Channel(f"{tmp_path}/gains.py:{name}") for name in ("softer", "softest"))
    monkeypatch.setattr(Ridge, "augmentations", channels)
    tasks = tasks_given_to(Ridge, monkeypatch)
    train, dev = rows_of(recipe["source"], "train"), rows_of(recipe["source"], "dev")
    for softer in 0.5, 0.25:  # the second run finds the first one's store
        write_channels(softer)
        run(recipe, {"strategies": ["ridge"]})
        assert_holds(tasks[-1].train, features_of(recipe, train["path"]), train)
        assert_holds(tasks[-1].dev, features_of(recipe, dev["path"]), dev)
        for part, gain in zip(tasks[-1].augmented, (softer, 1 / 16), strict=True):
            assert_holds(part, features_of(recipe, [scaled(path, gain) for path in train["path"]]), train)


def test_auto_hears_every_training_clip_again_in_three_other_ways(recipe, monkeypatch):
    tasks = tasks_given_to(Auto, monkeypatch)
    run(recipe, {"strategies": ["AUTO"]})
    heard = np.concatenate([part.features.mean() for part in (tasks[-1].train, *tasks[-1].augmented)])
    assert len(heard) == 4 * 32
    assert pdist(heard).min() > 1e-3


def test_the_distance_is_the_energy_distance_from_source_dev_to_the_targets_test_clips(recipe):
    source, target = recipe["source"], recipe["targets"]["away"]
    recipe["strategies"] = recipe["strategies"][:1]
    for path in rows_of(target, "test")["path"]:
        samples, rate = soundfile.read(path)
        soundfile.write(path, samples / 3, rate)
    for corpus, dropped in (source, ""), (source, "dev0.wav"), (target, "test0.wav"):
        edit_table(corpus, lambda table, dropped=dropped: table[table["path"] != dropped])
        dev, test = (
            features_of(recipe, rows_of(*part)["path"]) for part in [(source, "dev"), (target, "test")]
        )
        dev, test = np.split(zscore(np.concatenate([dev, test]).astype(float)), [len(dev)])
        expected = 1 - (pdist(dev).mean() + pdist(test).mean()) / 2 / cdist(dev, test).mean()
        assert 0.05 < expected < 0.95
        distances = pd.read_csv(run(recipe).folder / "distances.csv")
        assert distances["distance"].item() == pytest.approx(expected, abs=1e-4)


def test_target_labels_change_no_prediction(recipe, monkeypatch, tmp_path):
    frozen = [{"name": f"frozen {name}", "downstream": name} for name in registry.installed("downstream")]
    recipe |= {"strategies": [*frozen, "ADA"], "heads": {"epochs": 1}, "seeds": [0]}
    target, columns = recipe["targets"]["away"], ["strategy", "corpus", "id", *PREDICTED]
    edit_table(target, lambda table: table.drop(columns="split"))
    before = run(recipe).predictions
    assert before["strategy"].nunique() == len(frozen) + 1
    changes = {
        "reversed": lambda table: table.assign(**{a: table[a].to_numpy()[::-1] for a in ATTRIBUTES}),
        "deleted": lambda table: table.drop(columns=list(ATTRIBUTES)),
    }
    for name, change in changes.items():
        edit_table(target, change)
        monkeypatch.setenv("BENCHMARK_CACHE", str(tmp_path / name))
        after = run(recipe)
        assert FINETUNE in after.computed
        assert not before["arousal"].equals(after.predictions["arousal"])
        pd.testing.assert_frame_equal(before[columns], after.predictions[columns], check_exact=True)


def test_a_schedule_for_the_heads_does_not_stop_strategies_that_have_none(recipe):
    overrides = {"strategies": ["ridge"], "heads": {"epochs": 100, "anneal": False}}
    assert "ridge" in benchmark.dry_run(recipe, overrides=overrides)
