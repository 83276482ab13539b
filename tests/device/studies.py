"""Tiny studies on the simulated device, for a process of their own: `pytest tests/device/studies.py`."""

import sys

import numpy as np
import pytest
import torch

import benchmark
from benchmark.plan.steps import upstream
from benchmark.plugins.registry import installed
from benchmark.runner import estimate
from benchmark.support import device
from tests.device.simulated import NAME, install
from tests.tiny import FAMILIES, tiny_checkpoint
from tests.toy import edit_table, write_corpus
from tests.upstreams import checkpoints

pytestmark = pytest.mark.usefixtures("no_figures")
DEVICE = install()
LABELS = {"attributes": ["arousal", "valence"], "classes": ["anger", "sadness"]}
COMPARED = ["arousal_pred", "p_anger"]
BRIEF = {"seeds": [0], "finetune": {"epochs": 1, "batch_size": 16}, "precision": "fp32"}


@pytest.fixture(autouse=True, scope="module")
def chosen_like_a_gpu():
    def choose(name="auto", or_cpu=False):
        return torch.device("cpu") if name == "cpu" else DEVICE

    real = device.choose_device
    with pytest.MonkeyPatch.context() as patch:
        for module in list(sys.modules.values()):
            if vars(module).get("choose_device") is real:
                patch.setattr(module, "choose_device", choose)
        for by_device in upstream._SHARD_CLIPS, estimate.LONG_HOURS:
            patch.setitem(by_device, NAME, by_device["cuda"])
        patch.setattr("benchmark.training.upstream.temporary_head.WARM_STEPS", 2)
        patch.setattr("gc.collect", lambda: 0)  # or freeing each tiny model would take a third of the time
        yield


@pytest.fixture
def study(tmp_path):
    source = write_corpus(tmp_path / "home", {"train": 12, "dev": 4}, 0)
    target = write_corpus(tmp_path / "away", {"adapt": 8, "test": 4}, 1)
    for corpus in source, target:
        edit_table(corpus, lambda table: table.assign(emotion=LABELS["classes"] * (len(table) // 2)))
    return {"source": source, "targets": {"away": target}, **LABELS, **BRIEF}


def run(recipe, out="run"):
    done = benchmark.run(recipe, out=out)
    assert done.failures == {}
    assert NAME in (done.folder / "run.json").read_text()
    return done


def run_and_export(recipe):
    """Each strategy's predictions, which its export, in a folder of that name, must repeat."""
    done = run(recipe)
    by_strategy = dict(list(done.predictions.groupby("strategy")))
    assert len(by_strategy) == len(recipe["strategies"])
    for strategy, rows in by_strategy.items():
        benchmark.export_model(done, strategy, upstream=rows["upstream"].iloc[0], strategy=strategy)
        model = benchmark.load_model(strategy, precision="fp32", trust_code=True)
        found = model.predict_files([f"away/{name}" for name in rows["id"]])
        np.testing.assert_allclose(found[["arousal", "p_anger"]], rows[COMPARED], atol=1e-4)
    return by_strategy


@pytest.mark.parametrize(
    "mistake",
    [
        lambda here: here + torch.ones(2),
        lambda here: here.where(torch.tensor([True, False]), 0),
        lambda here: torch.cat([here, torch.ones(2)]),
        lambda here: torch.ones(2)[here.long()],
        lambda here: torch.randn(2, device=DEVICE, generator=torch.Generator()),
        lambda here: here.numpy(),
        np.asarray,
    ],
)
def test_the_device_refuses_what_a_gpu_does(mistake):
    here = torch.ones(2, device=DEVICE)
    assert (here[torch.tensor([0])] + torch.tensor(1)).cpu().numpy() == [2]
    with pytest.raises(RuntimeError, match=r"two devices|generator|numpy"):
        mistake(here)


def test_every_downstream_and_its_export_under_models(study, tmp_path):
    with_layers = [
        {"name": "chosen", "downstream": "ridge", "layer": "auto", "shots": 2},
        {"name": "mixed", "downstream": "ada", "layer": "weighted", "align": "measured", "shots": 2},
        {"name": "AUTO", "shots": 2},
    ]
    strategies = [
        {"name": name, "downstream": name, "upstreams": ["fbank"]} for name in installed("downstream")
    ]
    strategies += [strategy | {"upstreams": ["hubert"]} for strategy in with_layers]
    upstreams = ["fbank", {"name": "hubert", "checkpoint": str(tiny_checkpoint("hubert", tmp_path / "tiny"))}]
    heads = {"epochs": 1, "units": 8}
    expected = run_and_export(study | {"upstreams": upstreams, "strategies": strategies, "heads": heads})
    models = [{"name": name, "checkpoint": name} for name in expected]
    scored = run({"targets": study["targets"], "models": models, **LABELS, "precision": "fp32"}, "scored")
    for name, rows in expected.items():
        found = scored.predictions[scored.predictions["upstream"] == name]
        np.testing.assert_allclose(found[COMPARED], rows[COMPARED], atol=1e-4)


def test_every_tuner(study, tmp_path):
    strategies = [
        {"name": name, "downstream": "ridge", "finetune": {"tuner": name}} for name in installed("tuner")
    ]
    upstream = {"name": "hubert", "checkpoint": str(tiny_checkpoint("hubert", tmp_path / "hubert"))}
    run_and_export(study | {"upstreams": [upstream], "strategies": strategies})


@pytest.mark.parametrize("name", sorted(installed("upstream").keys() - {"classifier", "exported"}))
def test_an_upstream(name, study, tmp_path, monkeypatch):
    folder = tmp_path / "checkpoint"
    options = {
        **dict.fromkeys(FAMILIES, lambda: {"checkpoint": str(tiny_checkpoint(name, folder))}),
        "fbank": dict,
        "egemaps": lambda: checkpoints.optional("opensmile") and {},
        "whisper": lambda: {"checkpoint": checkpoints.tiny_whisper(folder, seconds=1)},
        "hf": lambda: {"checkpoint": checkpoints.tiny_transformers("UniSpeechSat", folder)},
        "s3prl": lambda: {"checkpoint": checkpoints.tiny_s3prl_wavlm(f"{folder}.pt"), "entry": "wavlm_local"},
        "torchaudio": lambda: {"checkpoint": checkpoints.tiny_pipeline("HUBERT_LARGE", monkeypatch)},
    }[name]()
    strategies = [{"name": "one", "downstream": "ridge", "finetune": "checkpoint" in options}]
    if name == "whisper":  # which has a forward pass of its own
        strategies.append({"name": "lora", "downstream": "ridge", "finetune": {"tuner": "lora"}})
    run_and_export(study | {"upstreams": [{"name": name, **options}], "strategies": strategies})


@pytest.mark.parametrize("family", ["Hubert", "UniSpeech"])  # on our forward pass, and on transformers'
def test_a_ready_made_classifier(family, study, tmp_path):
    model = {
        "name": "m",
        "checkpoint": checkpoints.tiny_classifier(family, tmp_path / "m", use_weighted_layer_sum=True),
    }
    recipe = {"targets": study["targets"], "models": [model], **LABELS, "precision": "fp32"}
    expected = benchmark.run(recipe, out="cpu", device="cpu")
    np.testing.assert_allclose(run(recipe).predictions["p_anger"], expected.predictions["p_anger"], atol=1e-4)
