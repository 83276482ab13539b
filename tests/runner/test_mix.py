"""A stated or measured mix of classes, from the recipe to the export."""

import io
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import torch

import benchmark
from benchmark import UserError
from benchmark.corpora.mix import stated_mix
from benchmark.plan.steps import heads
from benchmark.recipe.load import load_recipe
from tests.report.tables import kinds, values
from tests.toy import edit_table, write_corpus

pytestmark = pytest.mark.usefixtures("no_figures")
CLASSES = ["anger", "neutral", "sadness"]
P = [f"p_{name}" for name in CLASSES]


@pytest.fixture
def recipe(recipe, tmp_path):
    recipe["targets"]["away"] = write_corpus(tmp_path / "far", {"adapt": 40, "test": 16}, 2)
    for corpus in recipe["source"], recipe["targets"]["away"]:
        edit_table(corpus, lambda t: t.assign(emotion=np.array(CLASSES)[(3 * t["arousal"]).astype(int)]))
    return {**recipe, "classes": CLASSES, "upstreams": ["fbank"], "strategies": ["ridge"], "seeds": [0]}


def stating(recipe, mix, name="stated", **changes):
    return benchmark.run({**recipe, "name": name, **changes}, overrides={"targets.away.mix": mix})


def away(run):
    return run.predictions.query("corpus == 'away'")


def bayes(even, mix):
    weighed = np.asarray(even, float) * mix
    return weighed / weighed.sum(1, keepdims=True)


@pytest.mark.parametrize(
    ("statement", "shares"),
    [
        ("Even", [1 / 3] * 3),
        ({"neutral": 0.8}, [0.1, 0.8, 0.1]),
        ("NEU=0.5, angry = 0.5", [0.5, 0.5, 0]),
        (dict.fromkeys(CLASSES, 0.33), [1 / 3] * 3),
    ],
)
def test_the_classes_that_are_not_named_share_the_rest(statement, shares):
    assert stated_mix(statement, CLASSES) == pytest.approx(shares)


@pytest.mark.parametrize(
    "statement",
    [
        "mostly neutral",
        0.8,
        {},
        {"joy": 0.5},
        {"neutral": 80},
        {"neutral": -0.1},
        "neutral=nan",
        "neutral=0.8,anger=0.5",
        "neutral=0.4,neu=0.4",
        dict.fromkeys(CLASSES, 0.2),
    ],
)
def test_a_wrong_mix_is_refused_with_its_place(statement, recipe):
    recipe["targets"]["away"]["mix"] = statement
    with pytest.raises(UserError, match=r"targets\.away\.mix"):
        load_recipe(recipe)


def test_probabilities_follow_the_mix_in_the_run_the_export_and_predict(recipe, cli):
    plain, run = benchmark.run(recipe), stating(recipe, {"neutral": 0.98})
    assert not run.computed
    expected = bayes(away(plain)[P], [0.01, 0.98, 0.01])
    np.testing.assert_allclose(away(run)[P], expected, atol=1e-6)
    assert list(away(run)["emotion_pred"]) == list(away(plain)["emotion_pred"])
    assert run.results.set_index("corpus")["mix"].to_dict() == {
        "source": "",
        "away": "neutral 98%, anger 1%, sadness 1%",
    }
    assert values(run.report, "stated_mix", "mix") == ["neutral 98%, anger 1%, sadness 1%"]
    assert "stated_mix" not in kinds(plain.report)

    benchmark.export_model(run.folder, "model", upstream="fbank", strategy="ridge")
    assert "neutral 98%" in Path("model/README.md").read_text()
    files = [f"far/{name}" for name in away(run)["id"]]
    table = benchmark.load_model("model").predict_files(files)
    np.testing.assert_allclose(table[P], expected, atol=1e-4)
    assert (
        list(table["emotion"])
        == list(np.array(CLASSES)[expected.argmax(1)])
        != list(away(run)["emotion_pred"])
    )
    other = pd.read_csv(io.StringIO(cli("predict", "model", *files, "--mix", "anger=0.6,neutral=0")[1]))
    np.testing.assert_allclose(other[P], bayes(away(plain)[P], [0.6, 0, 0.4]), atol=1e-4)
    assert cli("predict", "model", *files, "--mix", "joy=1")[0] != 0


def test_a_class_with_no_share_is_never_the_answer(recipe):
    rows = away(stating(recipe, {"sadness": 0}))
    assert set(rows["emotion_pred"]) == {"anger", "neutral"} and not rows["p_sadness"].any()


def test_targets_with_different_mixes_are_exported_apart(recipe):
    recipe["targets"]["other"] = {**recipe["targets"]["away"], "channel": "noise"}
    run = stating(recipe, "neutral=0.8")
    with pytest.raises(UserError, match="--target"):
        benchmark.export_model(run.folder, "model", upstream="fbank", strategy="ridge")


def test_shots_are_labelled_clips_and_measure_an_unstated_mix(recipe, monkeypatch):
    tasks, fit = [], heads.Train._fit
    monkeypatch.setattr(heads.Train, "_fit", lambda *given: tasks.append(given[2]) or fit(*given))
    unlabelled = range(0, 40, 2)
    edit_table(
        recipe["targets"]["away"], lambda t: t.assign(emotion=t["emotion"].mask(t.index.isin(unlabelled)))
    )
    counts = pd.read_csv(recipe["targets"]["away"]["path"])[:40]["emotion"].value_counts()[CLASSES].to_numpy()

    run = stating(recipe, None, strategies=[{"name": "AUTO", "shots": [9, "all"]}])
    few, every = tasks
    assert len(few.shots.labels) == 9 and few.mix is None
    assert every.shots.labels.sum(0).tolist() == counts.tolist()
    np.testing.assert_allclose(every.mix, (counts + 1) / 23, atol=1e-6)
    assert run.results.set_index("strategy")["shots"].to_dict() == {"AUTO-9shot": 9, "AUTO-all-shots": 20}
    few_row, every_row = run.results["mix"]
    assert not few_row and f"anger {100 * every.mix[0]:.3g}%" in every_row
    model = benchmark.export_model(run.folder, "model", upstream="fbank", strategy="AUTO-all-shots")
    np.testing.assert_allclose(benchmark.load_model(model).mix, every.mix, atol=1e-6)

    stating(recipe, {"neutral": 0.8}, strategies=[{"name": "AUTO", "shots": [0, "all"]}])
    stated, with_shots = tasks[-2:]
    np.testing.assert_allclose(stated.mix, [0.1, 0.8, 0.1], atol=1e-6)
    assert torch.equal(with_shots.mix, stated.mix)
    with pytest.raises(UserError, match="20 labelled clips"):
        stating(recipe, None, strategies=[{"name": "AUTO", "shots": 21}])


def test_a_run_says_when_auto_lacked_a_mix_and_a_join_says_who_had_one(recipe):
    unstated = stating(recipe, None, "unstated", strategies=["AUTO"])
    stated = stating(recipe, "even", strategies=[{"name": "told", "downstream": "auto"}])
    assert values(unstated.report, "no_mix", "corpora", "strategies") == [(["away"], ["AUTO"])]
    assert "no_mix" not in kinds(stated.report)
    joined = benchmark.compare([unstated, stated]).results.query("corpus == 'away'")
    assert joined.set_index("strategy")["mix"].to_dict() == {"AUTO": "", "told": "even"}


def test_joined_runs_keep_each_targets_mix_and_one_system_has_one(recipe):
    systems = {"strategies": ["ridge", {"name": "ridge", "shots": "all"}]}
    first = stating(recipe, "even", "first", **systems)
    near = {**write_corpus(Path("near").absolute(), {"adapt": 12, "test": 16}, 3), "mix": "anger=1"}
    edit_table(near, lambda t: t.assign(emotion=np.array(CLASSES)[(3 * t["arousal"]).astype(int)]))
    second = benchmark.run({**recipe, **systems, "targets": {"near": near}})
    mixes = benchmark.compare([first, second]).results.groupby("corpus")["mix"].agg(set).to_dict()
    assert mixes == {"source": {""}, "away": {"even"}, "near": {"anger 100%, neutral 0%, sadness 0%"}}
    with pytest.raises(UserError, match="`mix`"):
        benchmark.compare([first, stating(recipe, "neutral=0.8", seeds=[1])])


def test_an_export_under_models_follows_the_studys_mix_and_not_its_own(recipe):
    benchmark.export_model(
        stating(recipe, "neutral=0.98").folder, "model", upstream="fbank", strategy="ridge"
    )
    run = stating(recipe, "anger=0.9", models=[{"name": "ours", "checkpoint": "model"}])
    trained, exported = (away(run).query(f"upstream == {name!r}") for name in ("fbank", "ours"))
    np.testing.assert_allclose(exported[P], trained[P], atol=1e-4)
    assert list(exported["emotion_pred"]) == list(trained["emotion_pred"])


def test_per_speaker_scores_each_against_their_own_clips_and_says_so(recipe):
    strategies = ["ridge", {"name": "ridge", "per_speaker": True}]
    run = stating(recipe, {"neutral": 0.5}, strategies=strategies, attributes=["arousal"])
    plain, own = (away(run).query("strategy == @name") for name in ("ridge", "ridge+per-speaker"))
    assert values(run.report, "per_speaker", "strategies") == [["ridge+per-speaker"]]
    ratings = plain["arousal_pred"]
    offsets = ratings.groupby(plain["speaker"]).transform("mean") - ratings.mean()
    np.testing.assert_allclose(own["arousal_pred"], (ratings - 4 / 9 * offsets).clip(0, 1), atol=1e-5)
    assert np.abs(own[P].to_numpy() - plain[P].to_numpy()).max() > 0.01

    edit_table(recipe["targets"]["away"], lambda table: table.rename(columns={"speaker": "recording"}))
    with pytest.raises(UserError, match="needs speakers"):
        stating(recipe, None, "nameless", strategies=[{"name": "ridge", "per_speaker": True}])
