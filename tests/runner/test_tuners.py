"""Tuners in whole studies."""

import json
from itertools import product
from pathlib import Path

import numpy as np
import pytest
import soundfile
import torch
from safetensors.torch import load_file

import benchmark
from benchmark import UserError
from benchmark.corpora.study import load_study
from benchmark.plan.build import build_plan
from benchmark.plan.steps.finetuning import Finetune
from benchmark.plan.steps.step import Machine
from benchmark.plan.systems import resolve_systems
from benchmark.recipe.load import load_recipe
from benchmark.store.entries import Store
from benchmark.store.usage import differing
from tests.toy import PREDICTED, edit_table, toy_recipe

# It can't be merged, so an export must take it along. Its option names a file, which is part of it.
ADAPTER = """
from pathlib import Path

import torch

from benchmark import Tuner


class Adapter(Tuner):
    version = 1
    learning_rate = 0.02

    def __init__(self, gain: Path = Path(__file__).with_name("gain.txt")):
        super().__init__()
        self.gain = gain

    def build(self, layers, width):
        self.extra = torch.nn.Linear(width, width)

    def prepare(self, upstream):
        upstream.requires_grad_(False)
        gain = float(self.gain.read_text())
        upstream.project.register_forward_hook(lambda module, _, out: out + gain * self.extra(out))
"""


def tuned(name, downstream="ridge", **finetune):
    return {"name": name, "downstream": downstream, "finetune": finetune}


def with_tuners(folder):
    recipe = toy_recipe(folder)
    (folder / "adapter.py").write_text(ADAPTER)
    (folder / "gain.txt").write_text("0.5")
    strategies = [
        {"name": "L", "upstreams": ["toy"], "units": 8, "epochs": 2},
        {"name": "LR", "upstreams": ["toy"], "units": 8, "epochs": 2},
        tuned("pooled", tuner="pooling", units=4),
        {**tuned("reversed", "regressor", tuner="adversarial"), "upstreams": "toy", "units": 8, "epochs": 2},
        {**tuned("adapter", tuner=f"{folder}/adapter.py:Adapter"), "upstreams": ["toy"]},
    ]
    upstreams = [*recipe["upstreams"], {"upstream": "fbank", "bands": 4}]
    return recipe | {"upstreams": upstreams, "strategies": strategies, "seeds": [0]}


@pytest.fixture(scope="module")
def study(tmp_path_factory):
    folder = tmp_path_factory.mktemp("tuners")
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("BENCHMARK_CACHE", str(folder / "cache"))
        patch.setattr("benchmark.report.formats.page.page", lambda *arguments: {})
        patch.setattr("benchmark.training.upstream.temporary_head.WARM_STEPS", 2)
        recipe = with_tuners(folder)
        yield recipe, benchmark.run(recipe, out=folder / "out", device="cpu")


@pytest.fixture
def run(study, monkeypatch):
    monkeypatch.setenv("BENCHMARK_CACHE", str(study[1].folder.with_name("cache")))
    assert not study[1].failures
    return study[1]


def plan_of(given):
    recipe, store = load_recipe(given), Store.open()
    systems = resolve_systems(recipe, store, load_weights=True)
    return build_plan(recipe, load_study(recipe.design, Path()), systems, Machine.here(store, "cpu", "fp32"))


def finetunings(recipe):
    return [step for step in plan_of(recipe).steps.values() if isinstance(step, Finetune)]


def test_several_tuners_stand_in_one_sparse_study(run):
    cells = set(run.predictions.groupby(["upstream", "strategy", "corpus"], observed=True).groups)
    everywhere = [("toy", "L"), ("toy", "LR"), ("toy", "pooled"), ("toy", "adapter"), ("fbank", "pooled")]
    assert cells == {(*each, corpus) for each in everywhere for corpus in ("source", "away")} | {
        ("toy", "reversed", "away")
    }
    record = json.loads((run.folder / "run.json").read_text())
    assert record["missing"] == []
    assert [row["strategy"] for row in record["trained"] if row["adapted"]] == ["reversed"]
    losses = run.training.query("metric == 'domain_loss'")
    assert set(zip(losses["strategy"], losses["corpus"], strict=True)) == {
        ("fine-tuning for reversed", "away")
    }


def test_a_tuner_stores_only_what_it_trained(run):
    files = run.folder.with_name("cache").rglob("tuned.safetensors")
    stored = {tuple(sorted({name.split(".")[1] for name in load_file(file)})) for file in files}
    assert stored == {("hidden", "mix", "query"), ("classifier", "project"), ("extra",), ("project",)}


@pytest.mark.parametrize("strategy", ["pooled", "reversed", "adapter"])
def test_an_export_predicts_as_the_run_did(strategy, study, run, tmp_path, monkeypatch):
    benchmark.export_model(run.folder, upstream="toy", strategy=strategy, out=tmp_path / "model")
    monkeypatch.setenv("BENCHMARK_CACHE", str(tmp_path / "empty"))
    model = benchmark.load_model(tmp_path / "model", device="cpu", trust_code=True)
    row = run.predictions.query("upstream == 'toy' and strategy == @strategy and corpus == 'away'").iloc[0]
    file = Path(study[0]["targets"]["away"]["path"]).with_name(row["id"]).with_suffix(".wav")
    assert list(model.predict(*soundfile.read(file)).values()) == pytest.approx(
        list(row[PREDICTED]), abs=1e-4
    )
    assert (tmp_path / "model/tuned.safetensors").exists() == (strategy != "reversed")


def test_the_weights_of_a_hook_go_wherever_the_model_goes(study, run):
    [step] = [step for step in finetunings(study[0]) if step.tuning.strategy == "adapter"]
    model = step.result.build(Store.open()).double()  # as a move to a GPU would
    assert model(torch.randn(4_000).double())[0].dtype == torch.float64


def test_a_number_written_in_another_way_is_named_as_the_difference():
    assert differing({"alpha": 16, "rank": 8}, {"alpha": 16.0, "rank": 8}) == ["alpha"]


def test_the_run_is_replayed_from_its_record_with_nothing_to_compute(run):
    replayed = json.loads((run.folder / "run.json").read_text())["recipe"]
    assert all(step.done(Store.open()) for step in finetunings(replayed))


def test_only_adaptation_audio_reaches_a_tuner_and_no_target_label(tmp_path):
    recipe = with_tuners(tmp_path)
    away, before = recipe["targets"]["away"], finetunings(recipe)
    [adapting] = [step for step in before if step.target]
    assert sorted(Path(clip.path).name for clip in adapting.target.clips) == sorted(
        f"adapt{number}.wav" for number in range(12)
    )
    labels = ["arousal", "valence", "dominance"]
    edit_table(away, lambda table: table.assign(**{name: np.roll(table[name], 5) for name in labels}))
    assert [step.id for step in finetunings(recipe)] == [step.id for step in before]
    edit_table(away, lambda table: table[table["path"] != "adapt0.wav"])
    changed = {step.id for step in before} - {step.id for step in finetunings(recipe)}
    assert changed == {adapting.id}


def test_in_a_matrix_each_fold_is_tuned_on_the_other_and_within_has_no_cell(tmp_path):
    toy = toy_recipe(tmp_path)
    corpora = {"home": toy["source"], "away": toy["targets"]["away"]}
    plan = plan_of(
        {"corpora": corpora, "upstreams": toy["upstreams"], "strategies": [tuned("S", tuner="adversarial")]}
    )
    cells = [(part.experiment.pairing, part.experiment.fold, *part.train.seeds) for part in plan.parts]
    assert sorted(cells) == list(product([("away", "home"), ("home", "away")], (0, 1), (0, 1, 2)))
    for part in plan.parts:
        step = plan.steps[part.train.extraction.model.weights_entry]
        heard = {clip.path for rows in (step.train, step.dev, step.target) for clip in rows.clips}
        assert step.target.clips and heard.isdisjoint(clip.path for clip in part.predict.test.clips)


def test_a_class_serves_as_a_tuner(tmp_path):
    class Peak(benchmark.Tuner):
        trains_upstream = False

        def pool(self, layers):
            return layers[0].amax(0)

    recipe = toy_recipe(tmp_path) | {"strategies": [tuned("peak", tuner=Peak)], "seeds": [0]}
    [step], store = finetunings(recipe), Store.open()
    step.run(Machine.here(store, "cpu", "fp32"), lambda done: None)
    wave = torch.randn(4_000)
    assert torch.equal(step.result.build(store)(wave)[0][0], step.model.build(store)(wave)[0].amax(0))
    assert store.read(step.id) == []  # nothing was there to train


def test_a_file_that_a_tuners_option_names_is_part_of_it(tmp_path):
    recipe = with_tuners(tmp_path)
    before = {step.id: step.label for step in finetunings(recipe)}
    (tmp_path / "gain.txt").write_text("0.25")
    after = {step.id for step in finetunings(recipe)}
    assert "fine-tune toy for adapter" in [label for key, label in before.items() if key not in after]


def test_the_strategy_wins_then_the_tuners_rate_then_the_upstream_then_the_recipe(tmp_path):
    recipe = toy_recipe(tmp_path)
    recipe["finetune"] = {"epochs": 2, "learning_rate": 0.2, "decay": 0.2, "seed": 0}
    recipe["upstreams"][0]["finetune"] = {"epochs": 3, "learning_rate": 0.3}
    recipe["strategies"] = [
        "LR",
        tuned("same", tuner="full", epochs=3),
        tuned("longer", epochs=4),
        tuned("default", tuner="pooling"),
        tuned("shared", "auto", tuner="pooling", units=128),
        tuned("own", tuner="pooling", learning_rate=0.4),
    ]
    settings = {step.label: step.tuning.settings for step in finetunings(recipe)}
    assert {label: (s.epochs, s.learning_rate, s.decay) for label, s in settings.items()} == {
        "fine-tune toy": (3, 0.3, 0.2),
        "fine-tune toy for longer": (4, 0.3, 0.2),
        "fine-tune toy for default": (3, 1e-3, 0.2),
        "fine-tune toy for own": (3, 0.4, 0.2),
    }


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (
            {"finetune": {"tuner": "poling"}},
            "strategies.S.finetune: Unknown tuner 'poling'. Did you mean 'pooling'",
        ),
        ({"finetune": "pooling"}, r"write true, false or a tuner, as in \{tuner: lora\}"),
        ({"finetune": {"tuner": "pooling", "epoch": 2}}, "'epoch'. Did you mean 'epochs'"),
        ({"finetune": {"tuner": "pooling", "epoch": None}}, "'strategies.S.finetune.epoch'. Did you mean"),
        ({"finetune": {"tuner": "pooling", "units": 0}}, "strategies.S.finetune.units: 0 is not allowed"),
        ({"finetune": {"epochs": 0}}, "finetune.epochs: 0 is not allowed"),
        ({"finetune": {"tuner": "pooling"}, "layer": 1}, "as pooled into one layer: layer: 1 is past"),
        ({"upstreams": ["tyo"]}, "no upstream named 'tyo'. Did you mean 'toy'"),
        ({"upstreams": ["toy"]}, "upstreams.fbank: no strategy runs on it"),
    ],
)
def test_a_mistake_is_named_before_any_compute(change, message, study, monkeypatch):
    monkeypatch.setattr("benchmark.runner.run.build_plan", None)
    with pytest.raises(UserError, match=message):
        benchmark.run(study[0] | {"strategies": [{"name": "S", "downstream": "ridge", **change}]})
