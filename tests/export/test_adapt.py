"""`benchmark adapt`, against the run that it must equal."""

import json
import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import soundfile
from sklearn.metrics import f1_score

import benchmark
from benchmark import LabelSpace, UserError
from benchmark.export.trust import halves, measure
from benchmark.recipe.load import load_recipe
from tests.toy import edit_table, write_corpus

CLASSES = ["anger", "neutral", "sadness"]
ATTRIBUTES = ["arousal", "valence"]
P = [f"p_{name}" for name in CLASSES]
MIX = {"neutral": 0.5}


@pytest.fixture(scope="module")
def study(tmp_path_factory):
    """A general model, and a run's predictions when it adapts. The source and the store are then removed."""
    folder = tmp_path_factory.mktemp("adapt")
    source = write_corpus(folder / "home", {"train": 32, "dev": 12}, 0)
    target = write_corpus(folder / "away", {"adapt": 48, "test": 12}, 1)
    for corpus in source, target:
        edit_table(corpus, lambda t: t.assign(emotion=np.array(CLASSES)[(3 * t["valence"]).astype(int)]))
    recipe = {"source": source, "targets": {"away": target}, "attributes": ATTRIBUTES, "classes": CLASSES}
    recipe |= {"upstreams": ["fbank"], "seeds": [0], "precision": "fp32"}
    general = {"strategies": [{"name": "AUTO", "adapt": "later"}], "export": True}
    adapting = {"strategies": [{"name": "AUTO", "shots": [0, "all"]}, "ridge"]}
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("BENCHMARK_CACHE", str(folder / "store"))
        patch.setattr("benchmark.report.formats.page.page", lambda *arguments: {})
        model = benchmark.run(recipe | general, out=folder / "general").model
        run = benchmark.run(recipe | adapting, out=folder / "run", overrides={"targets.away.mix": MIX})
        benchmark.export_model(run, folder / "ridge", upstream="fbank", strategy="ridge")
    shutil.rmtree(folder / "home")
    shutil.rmtree(folder / "store")
    clips = pd.read_csv(target["path"]).set_index("split")
    return model, run.predictions, clips.assign(path=[str(folder / "away" / name) for name in clips["path"]])


def scores(model, clips):
    table = benchmark.load_model(model).predict_files(clips.loc["test", ["path"]].sort_values("path"))
    return table[[*ATTRIBUTES, *P]].to_numpy()


def in_the_run(predictions, strategy):
    own = predictions[predictions["strategy"] == strategy].sort_values("id")
    return own[[*(f"{name}_pred" for name in ATTRIBUTES), *P]].to_numpy()


def test_it_gives_what_a_run_gives_however_often_it_is_adapted(study):
    model, predictions, clips = study
    first = benchmark.adapt(model, clips.loc["adapt"], out="shots", mix=MIX, scale=(0, 1))
    np.testing.assert_allclose(scores("shots", clips), in_the_run(predictions, "AUTO-all-shots"), atol=1e-3)
    assert first.to_label is None

    soundfile.write("silence.wav", np.zeros(8000), 16_000)
    benchmark.adapt("shots", [clips.loc["adapt", ["path", "speaker"]], "silence.wav"], out="again", mix=MIX)
    np.testing.assert_allclose(scores("again", clips), in_the_run(predictions, "AUTO"), atol=1e-3)
    assert np.abs(scores("again", clips) - scores(model, clips)).max() > 0.05


def test_the_clips_to_label_go_back_in_and_are_kept(study, cli):
    model, _, clips = study
    pool = clips.loc["adapt"]
    assert cli("adapt", model, *pool["path"], "--out", "mine")[0] == 0
    asked = pd.read_csv("mine-to-label.csv")
    truth = dict(zip(pool["path"], pool["emotion"], strict=True))
    asked["emotion"] = [truth[str(Path(path).resolve())] for path in asked["path"]]
    asked.to_csv("mine-to-label.csv", index=False)

    adapted = benchmark.adapt(model, [*pool["path"], "mine-to-label.csv"], out="mine")
    assert adapted.mix == pytest.approx((asked["emotion"].value_counts()[CLASSES] + 1) / 43)
    assert benchmark.load_model("mine").mix == adapted.mix
    assert pd.read_csv("mine-to-label.csv").equals(asked)
    assert len({*asked["path"], *pd.read_csv(adapted.to_label)["path"]}) == 48
    assert "48 clips" in Path("mine/README.md").read_text()


def test_under_a_stated_mix_the_rare_classes_get_as_many_clips_to_label(study, monkeypatch):
    model, _, clips = study
    monkeypatch.setattr("benchmark.export.to_label.CLIPS", 9)
    adapted = benchmark.adapt(model, clips[["path"]], out="mine", mix={"neutral": 0.6})
    guesses = benchmark.load_model("mine").predict_files(adapted.to_label)["emotion"]
    assert guesses.value_counts().to_dict() == dict.fromkeys(CLASSES, 3)


def test_it_overwrites_only_its_own_work(study):
    model, _, clips = study
    audio = clips["path"].iloc[0]
    benchmark.adapt(model, audio, out="mine")
    shutil.copytree(model, "exported")
    Path("notes").mkdir()
    for file in "notes/notes.txt", "mine/labels.csv":
        Path(file).write_text("kept")
    before = {file: file.read_bytes() for file in Path().rglob("*") if file.is_file()}
    for source, out in [
        ("mine", "mine"),
        ("mine", "mine/inner"),
        *((model, o) for o in ("exported", "notes", "mine")),
    ]:
        with pytest.raises(UserError, match="hoose another --out"):
            benchmark.adapt(source, audio, out=out)
    assert {file: file.read_bytes() for file in Path().rglob("*") if file.is_file()} == before


def test_what_it_cannot_start_from_or_learn_from_is_refused(study):
    model, _, clips = study
    with pytest.raises(UserError, match="AUTO"):
        benchmark.adapt(model.parents[1] / "ridge", clips["path"].iloc[0], out="mine")
    old = json.loads((shutil.copytree(model, Path("old")) / "model.json").read_text())
    Path("old/model.json").write_text(json.dumps(old | {"format": 3, "checksums": {}}))
    with pytest.raises(UserError, match="earlier release"):
        benchmark.adapt("old", clips["path"].iloc[0], out="mine")
    guesses = benchmark.load_model(model).predict_files(clips["path"].iloc[0])
    with pytest.raises(UserError, match="p_anger"):
        benchmark.adapt(model, guesses, out="mine", scale=(0, 1))
    assert [file.name for file in Path().iterdir()] == ["old"]


def test_a_recipe_exports_only_if_it_has_one_model():
    assert load_recipe("starter").export
    with pytest.raises(UserError, match="one strategy"):
        load_recipe("starter", {"strategies": ["AUTO", "L"]})


def test_the_halves_agree_as_far_as_one_predicts_the_other():
    before, after, *two = np.random.default_rng(0).dirichlet([1, 3, 1], (4, 200))
    trust = measure(LabelSpace((), CLASSES), None, before, after, two)
    first, second = (each.argmax(1) for each in two)
    np.testing.assert_allclose(trust.classes["halves"], f1_score(first, second, average=None))
    np.testing.assert_allclose(trust.classes["after"], np.bincount(after.argmax(1)) / 200)
    assert trust.agreement == pytest.approx((first == second).mean())
    speakers = np.array(list("abcd") * 5)
    assert sorted(len(set(speakers[half])) for half in halves(speakers.tolist())) == [2, 2]
