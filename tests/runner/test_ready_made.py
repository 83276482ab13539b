import json
from pathlib import Path

import numpy as np
import pytest
import soundfile

import benchmark
from benchmark import LabelSpace, UserError
from benchmark.contracts.corpus import CorpusSummary
from benchmark.corpora.seen import is_named, with_aliases
from benchmark.plan.ready_made import Readout
from benchmark.recipe.load import load_recipe
from benchmark.recipe.schema import ModelSpec
from tests.report.tables import values
from tests.toy import PREDICTED, edit_table
from tests.upstreams.checkpoints import tiny_classifier, tiny_dimensional
from tests.upstreams.mock_hub import REPOSITORY, serving

pytestmark = pytest.mark.usefixtures("no_figures")
TWO = LabelSpace((), ("anger", "happiness"))


def read(outputs, space, values, **keys):
    return Readout.of(outputs, ModelSpec(name="m", checkpoint="c", **keys), space).predictions(
        np.array([values])
    )[0]


def with_classes(*corpora):
    for corpus in corpora:
        edit_table(
            corpus, lambda table: table.assign(emotion=np.where(table["arousal"] > 0.5, "anger", "sad"))
        )


def test_classes_are_matched_by_name_and_the_rest_are_left_out():
    outputs, logits = LabelSpace((), ("Happy", "neu", "LABEL_2", "exc")), np.log([0.1, 0.5, 0.2, 0.2])
    assert read(outputs, TWO, logits, rename={"LABEL_2": "ang"}) == pytest.approx([2 / 3, 1 / 3])
    merged = {"LABEL_2": "ang", "excited": "happiness"}
    assert read(outputs, TWO, logits, rename=merged) == pytest.approx([0.4, 0.6])


@pytest.mark.parametrize("outputs", [LabelSpace(("Valence", "act")), LabelSpace((), ("Valence", "act"))])
def test_attributes_are_matched_by_name_and_put_on_the_studys_scale(outputs):
    space = LabelSpace(classes=TWO.classes)
    values = read(outputs, space, [-0.5, 1.2], rename={"act": "arousal"}, scale={"valence": [-1, 1]})
    np.testing.assert_array_equal(values, [1, 0.25, np.nan, np.nan, np.nan])


@pytest.mark.parametrize(
    ("outputs", "space", "keys", "message"),
    [
        (LabelSpace((), ("ang", "sad")), TWO, {}, "lacks the study's happiness. Its outputs are ang and sad"),
        (LabelSpace((), ("LABEL_0", "LABEL_1")), TWO, {}, "rename: {LABEL_0: NAME}"),
        (TWO, LabelSpace(), {}, "predicts none of arousal, valence and dominance"),
        (LabelSpace(), TWO, {}, "predicts none of anger and happiness"),
        (TWO, TWO, {"rename": {"hapiness": "joy"}}, "Did you mean 'happiness'"),
        (LabelSpace(), LabelSpace(), {"scale": {"valance": [1, 7]}}, "Did you mean 'valence'"),
        (LabelSpace(), LabelSpace(), {"rename": {"valence": "arousal"}}, "Several of its outputs"),
    ],
)
def test_outputs_that_do_not_fit_are_refused(outputs, space, keys, message):
    with pytest.raises(UserError, match=message):
        read(outputs, space, [0.0] * outputs.width, **keys)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (
            {"models.m.trained_on": ["emdob"]},
            "models.m.trained_on: unknown corpus 'emdob'. Did you mean 'emodb'",
        ),
        ({"upstreams.toy.trained_on": "awy"}, "Did you mean 'away'"),
        ({"models.m.trained_on": ["manifest"]}, "reads many corpora"),
        ({"models.m.trainedon": ["vam"]}, "Did you mean 'trained_on'"),
        ({"models.m.name": "toy"}, "'toy' appears twice"),
        ({"strategies.plain.name": "ready-made"}, "stands for `models`"),
        ({"source": None}, "'source' is required"),
    ],
)
def test_mistakes_in_a_recipe(recipe, change, message):
    recipe["models"] = [{"name": "m", "checkpoint": "c", "trained_on": ["MSP-Podcast", "EMOVO", "away"]}]
    load_recipe(recipe)
    with pytest.raises(UserError, match=message):
        load_recipe(recipe, change)


def test_models_alone_need_no_source_and_are_cached(recipe, tmp_path, extracted):
    _, forward = tiny_dimensional(tmp_path / "dimensional")
    alone = {
        "targets": recipe["targets"],
        "models": [{"name": "m", "checkpoint": "dimensional"}],
        "precision": "fp32",
    }
    assert "2 of 2 steps to do" in benchmark.dry_run(alone)
    run = benchmark.run(alone, out="alone")
    assert len(extracted) == len(run.predictions) == 16
    for row in run.predictions.itertuples():
        arousal, dominance, valence = forward(soundfile.read(Path("toy/away", row.id).with_suffix(".wav"))[0])
        given = row.arousal_pred, row.valence_pred, row.dominance_pred
        assert given == pytest.approx(np.clip([arousal, valence, dominance], 0, 1), abs=1e-5)
    assert run.results["ci_low"].notna().all()  # it needs no second seed
    assert values(run.report, "unknown_training", "models") == [["m"]]

    replayed = json.loads((run.folder / "run.json").read_text())["recipe"]
    rescaled = benchmark.run(replayed, overrides={"models.m.scale": [1, 7]}, out="rescaled")
    assert rescaled.computed == ["read out m"]
    clipped = [values(each.report, "clipped", "attribute", "high", "share") for each in (run, rescaled)]
    assert ("arousal", 7, 1) in clipped[1] and ("arousal", 7, 1) not in clipped[0]
    with pytest.raises(UserError, match="means different things"):
        benchmark.compare([run.folder, rescaled.folder])

    trained = benchmark.run(recipe | {"strategies": recipe["strategies"][:1]}, out="trained")
    for order in (run.folder, trained.folder), (trained.folder, run.folder):
        assert set(benchmark.compare(order).ranking["upstream"]) == {"toy", "m"}


def test_in_a_matrix_a_model_meets_every_system_on_its_clips(recipe, tmp_path, extracted):
    corpora = {"home": recipe.pop("source"), **recipe.pop("targets")}
    with_classes(*corpora.values())
    model = {"name": "m", "checkpoint": tiny_classifier("Hubert", tmp_path / "classifier")}
    recipe |= {
        "corpora": corpora,
        "classes": ["sadness", "anger"],
        "models": [model],
        "strategies": ["ridge"],
    }
    run = benchmark.run(recipe)
    assert len(extracted) == 2 * (56 + 28)
    clips = run.predictions.groupby(["upstream", "source", "corpus"])["id"].agg(frozenset)
    assert clips["m"].to_dict() == clips["toy"].to_dict() and len(clips["m"]) == 4
    assert set(run.report.ranking["upstream"]) == {"toy", "m"}
    assert values(run.report, "ignored_classes", "classes") == [["neutral", "happiness"]]

    alone = {"targets": corpora, "classes": recipe["classes"], "models": [model | {"name": "again"}]}
    for corpus in corpora.values():
        edit_table(corpus, lambda table: table.drop(columns="split"))
    joined = benchmark.compare([run.folder, benchmark.run(alone | {"precision": "fp32"}, out="alone").folder])
    means = joined.ranking.set_index("upstream")["mean_uar"]
    assert means["again"] == means["m"] and len(extracted) == 2 * (56 + 28)


def test_an_export_is_scored_as_it_predicts_and_knows_its_training(recipe, tmp_path):
    with_classes(recipe["source"], recipe["targets"]["away"])
    edit_table(recipe["source"], lambda table: table.drop(columns="valence"))
    soundfile.write("toy/away/test0.wav", np.zeros(4_000), 16_000)
    labels = {"attributes": ["arousal", "valence", "dominance"], "classes": ["anger", "sadness"]}
    first = benchmark.run(recipe | labels | {"strategies": ["ridge"], "seeds": [0]}, out="first")
    benchmark.export_model(first.folder, "model", upstream="toy", strategy="ridge")
    targets = {"renamed": recipe["source"], "away": recipe["targets"]["away"]}
    again = {"targets": targets, "models": [{"name": "ours", "checkpoint": "model"}]}
    again |= {key: names[::-1] for key, names in labels.items()}
    with pytest.raises(UserError, match=r"models.ours: .*add `trust_code: true`"):
        benchmark.dry_run(again)
    second = benchmark.run(again, overrides={"models.ours.trust_code": True}, out="second")
    columns = [*PREDICTED, "p_anger", "p_sadness"]
    ours, theirs = (run.predictions.query("corpus == 'away'")[columns] for run in (second, first))
    np.testing.assert_allclose(ours, theirs, atol=1e-5)
    assert set(second.results.query("trained_on")["corpus"]) == {"renamed"}
    with pytest.raises(UserError, match="trained nothing of it"):
        benchmark.export_model(second.folder, "other", upstream="ours", strategy="ready-made")


def test_the_recipe_overrules_an_exports_names_but_not_its_clips(recipe):
    recipe["upstreams"][0]["trained_on"] = ["vam"]
    first = benchmark.run(recipe | {"strategies": ["ridge"], "seeds": [0]}, out="first")
    benchmark.export_model(first.folder, "model", upstream="toy", strategy="ridge")
    model = {"name": "ours", "checkpoint": "model", "trust_code": True}
    study = {"targets": {"home": recipe["source"], "VAM": recipe["targets"]["away"]}, "precision": "fp32"}
    for declared, flagged in ({}, {"home", "VAM"}), ({"trained_on": []}, {"home"}):
        run = benchmark.run(study | {"models": [model | declared]}, out=f"with {len(declared)}")
        assert set(run.results.query("trained_on")["corpus"]) == flagged
        assert values(run.report, "undeclared_training", "corpora") == [["vam"]] * len(declared)


def test_a_hub_checkpoint_is_checked_before_its_weights_are_fetched(recipe, tmp_path, monkeypatch):
    study = {"targets": recipe["targets"], "models": [{"name": "m", "checkpoint": REPOSITORY}]}
    with serving(tmp_path / "hub", monkeypatch) as hub:
        commit = hub.push(Path(tiny_dimensional(tmp_path / "dimensional")[0]))
        benchmark.dry_run(study)
        with pytest.raises(UserError, match=r"models\.m: It predicts none of arousal\."):
            benchmark.run(study, overrides={"attributes": ["arousal"], "models.m.rename": {"arousal": "act"}})
        assert hub.sent == ["config.json"]
        benchmark.download(study)
        monkeypatch.setattr("huggingface_hub.constants.HF_HUB_OFFLINE", True)
        run = benchmark.run(study, overrides={"precision": "fp32"})
    assert not run.failures
    assert json.loads((run.folder / "run.json").read_text())["recipe"]["models"][0]["revision"] == commit


def test_a_key_covers_the_other_keys_of_its_reader_or_path():
    places = {"clean": ("emodb", "a"), "copy": ("emodb", "b"), "calls": ("manifest", "c")}
    places |= {"noisy": ("manifest", "c"), "films": ("manifest", "d")}
    corpora = {key: CorpusSummary(corpus=reader, path=path) for key, (reader, path) in places.items()}
    for given, covered in ("clean", ["clean", "copy"]), ("calls", ["calls", "noisy"]):
        names = with_aliases([given], corpora)
        assert [key for key in corpora if is_named(names, key, corpora[key])] == covered
