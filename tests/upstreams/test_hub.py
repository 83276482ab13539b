"""Checkpoints come from a mock hub, and are then used with no network."""

import json
import re
import shutil
from pathlib import Path

import pytest
import torch
import yaml
from safetensors.torch import load_file, save_file
from transformers import AutoModel

import benchmark
from benchmark import UserError
from benchmark.runner.estimate import LONG_HOURS
from benchmark_upstreams.wav2vec2 import Wav2Vec2
from tests.tiny import tiny_checkpoint
from tests.upstreams.mock_hub import REPOSITORY, serving

SETTINGS = ["config.json", "preprocessor_config.json"]
NOT_DOWNLOADED = "not fully downloaded.*`benchmark download RECIPE`"


@pytest.fixture
def hub(tmp_path, monkeypatch):
    with serving(tmp_path / "hub", monkeypatch) as hub:
        yield hub


@pytest.fixture
def go_offline(monkeypatch):
    return lambda: monkeypatch.setattr("huggingface_hub.constants.HF_HUB_OFFLINE", True)


@pytest.fixture
def folder(tmp_path):
    return tiny_checkpoint("wav2vec2", tmp_path / "tiny")


@pytest.fixture
def study(recipe, no_figures):
    entry = {"name": "tiny", "upstream": "wav2vec2", "checkpoint": REPOSITORY}
    return recipe | {"upstreams": [entry], "strategies": [{"name": "ridge", "downstream": "ridge"}]}


def retrained(folder):
    other = shutil.copytree(folder, folder.with_name("retrained"))
    weights = load_file(folder / "model.safetensors")
    save_file({key: 1.5 * weight for key, weight in weights.items()}, other / "model.safetensors")
    return other


def same_weights(model, folder):
    stock = AutoModel.from_pretrained(folder).state_dict()
    return all(torch.equal(weight, stock[key]) for key, weight in model.model.state_dict().items())


@pytest.mark.parametrize("form", ["safetensors", "pickle", "shards"])
def test_only_what_loading_needs_is_downloaded(form, hub, folder, go_offline):
    model = AutoModel.from_pretrained(folder)
    torch.save(model.state_dict(), folder / "pytorch_model.bin")
    if form != "safetensors":
        (folder / "model.safetensors").unlink()
    if form == "shards":
        model.save_pretrained(folder, max_shard_size="50KB")
    weights = [file.name for file in folder.glob("pytorch_model*" if form == "pickle" else "model*")]
    assert len(weights) > 2 if form == "shards" else len(weights) == 1
    (folder / "tf_model.h5").write_text("unused")
    hub.push(folder)
    for _ in range(2):
        Wav2Vec2.download(checkpoint=REPOSITORY, keep_layers=1)
    assert sorted(hub.sent) == sorted(SETTINGS + weights)
    go_offline()
    assert same_weights(Wav2Vec2(REPOSITORY), folder)


def test_a_revision_is_a_commit_or_a_branch(hub, folder, go_offline):
    first = hub.push(folder)
    hub.push(other := retrained(folder), "next")
    hub.push(other)
    for revision in first, "next":
        Wav2Vec2.download(checkpoint=REPOSITORY, revision=revision)
    go_offline()
    assert same_weights(Wav2Vec2(REPOSITORY, revision=first), folder)
    assert same_weights(Wav2Vec2(REPOSITORY, revision="next"), other)


def test_the_hubs_refusals_say_what_to_do(hub, folder):
    hub.push(folder)
    with pytest.raises(UserError, match="has no revision 'v9'"):
        Wav2Vec2.download(checkpoint=REPOSITORY, revision="v9")
    with pytest.raises(UserError, match=r"'facebook/wav2vec2-large-robust' is neither.*private, log in"):
        Wav2Vec2.download()
    (folder / "model.safetensors").unlink()
    with pytest.raises(UserError, match=r"has no model\.safetensors or"):
        Wav2Vec2.download(checkpoint=REPOSITORY)
    hub.gated = True
    with pytest.raises(UserError, match=r"is gated.*huggingface.co/lab/tiny.*hf auth login"):
        Wav2Vec2.download(checkpoint=REPOSITORY)


@pytest.mark.parametrize("dry_run_first", [False, True])
def test_an_offline_run_names_the_download_command(dry_run_first, hub, folder, study, go_offline):
    hub.push(folder)
    if dry_run_first:
        benchmark.dry_run(study)
        assert hub.sent == ["config.json"]
    go_offline()
    with pytest.raises(UserError, match=NOT_DOWNLOADED):
        benchmark.run(study)


def test_a_dry_run_times_a_model_only_once_it_is_downloaded(hub, folder, study, monkeypatch):
    monkeypatch.setitem(LONG_HOURS, "cpu", 0)
    hub.push(folder)
    assert "`benchmark download RECIPE` has got tiny" in benchmark.dry_run(study, device="cpu")
    assert hub.sent == ["config.json"]
    Wav2Vec2.download(checkpoint=REPOSITORY)
    assert re.search(r"\(tiny [\d.]+ s\)", benchmark.dry_run(study, device="cpu"))


def test_a_downloaded_recipe_runs_offline_until_it_needs_weights_that_have_gone(
    cli, hub, folder, study, go_offline, tmp_path
):
    study["upstreams"][0]["revision"] = "older"
    hub.push(folder, "older")
    Path("study.yaml").write_text(yaml.safe_dump(study))
    assert cli("download", "study.yaml")[0] == 0
    go_offline()
    assert not benchmark.run(study).failures
    next((tmp_path / "hub").rglob("model.safetensors")).unlink()
    assert not benchmark.run(study).computed
    with pytest.raises(UserError, match=NOT_DOWNLOADED):
        benchmark.run(study, overrides={"targets.noisy": {**study["source"], "channel": "telephone"}})


def test_a_record_replays_its_commit_after_the_hub_moves_on(hub, folder, study, tmp_path):
    commit = hub.push(folder)
    first = benchmark.run(study, out="first")
    hub.push(retrained(folder))
    shutil.rmtree(tmp_path / "hub")
    assert not benchmark.run(study, out="newer").predictions.equals(first.predictions)

    recorded = json.loads((first.folder / "run.json").read_text())["recipe"]
    assert recorded["upstreams"][0]["revision"] == commit
    replayed = benchmark.run(recorded, out="replayed")
    assert not replayed.computed and replayed.predictions.equals(first.predictions)
    benchmark.compare(["first", "replayed"])
    exported = benchmark.export_model("first", "model", upstream="tiny", strategy="ridge")
    assert same_weights(Wav2Vec2(str(exported / "encoder")), folder)


def test_a_folder_has_no_revision(folder, study):
    study["upstreams"][0] |= {"checkpoint": str(folder), "revision": "main"}
    with pytest.raises(UserError, match="no `revision`"):
        benchmark.run(study)
