import json
import socket

import pytest
import torch
from safetensors.torch import load_file, save_file

from benchmark import UserError
from benchmark.plugins import registry
from tests.tiny import FAMILIES, tiny_checkpoint
from tests.upstreams.reference import Stock, error, noise, tensors, upstream

(WAVE,) = noise(4_000)
COMMIT = "0123456789abcdef0123456789abcdef01234567"


@pytest.fixture
def folder(tmp_path):
    return tiny_checkpoint("wav2vec2", tmp_path / "tiny")


@torch.no_grad()
def layers(model):
    return torch.stack(model(*tensors([WAVE])))


def edit_json(path, **changes):
    path.write_text(json.dumps(json.loads(path.read_text()) | changes))


def drop_weight(folder, name):
    weights = load_file(folder / "model.safetensors")
    save_file({key: w.clone() for key, w in weights.items() if key != name}, folder / "less.safetensors")
    (folder / "less.safetensors").replace(folder / "model.safetensors")


@pytest.mark.parametrize("family", FAMILIES)
def test_a_pruned_model_is_saved_as_transformers_loads_it(family, tmp_path, capfd):
    source = tiny_checkpoint(family, tmp_path / "tiny", num_hidden_layers=3)
    model = upstream(family, source, keep_layers=2)
    loaded = layers(model)
    model.prepare_finetuning(1)
    model.save(tmp_path / "saved")
    restored = type(model).load(tmp_path / "saved", checkpoint="gone", keep_layers=2)
    assert capfd.readouterr() == ("", "")
    assert error(loaded, Stock(source, num_hidden_layers=2)(WAVE)) < 1e-4
    assert torch.equal(layers(restored), layers(model))
    assert error(layers(model), Stock(tmp_path / "saved")(WAVE)) < 1e-4


@pytest.mark.parametrize(
    ("family", "depth", "kept"), [("wav2vec2", 13, 12), ("wav2vec2", 2, 2), ("hubert", 13, 13)]
)
def test_only_wav2vec2_is_pruned_by_default(family, depth, kept, tmp_path):
    model = upstream(family, tiny_checkpoint(family, tmp_path, num_hidden_layers=depth))
    model.prepare_finetuning(None)
    assert len(layers(model)) == kept + 1


def test_the_preprocessor_decides_on_normalising(folder):
    normalised = layers(upstream("wav2vec2", folder))
    edit_json(folder / "preprocessor_config.json", do_normalize=False)
    raw = layers(upstream("wav2vec2", folder))
    assert error(raw, Stock(folder)(WAVE)) < 1e-4 < error(raw, normalised)
    (folder / "preprocessor_config.json").unlink()
    assert torch.equal(layers(upstream("wav2vec2", folder)), normalised)


@pytest.mark.parametrize(
    ("damage", "message"),
    [
        (lambda f: drop_weight(f, "encoder.layers.1.attention.q_proj.weight"), "lacks 1 of.*q_proj.weight"),
        (lambda f: edit_json(f / "config.json", intermediate_size=48), "another shape"),
        (lambda f: edit_json(f / "config.json", model_type="hubert"), "is a hubert model"),
        (lambda f: edit_json(f / "preprocessor_config.json", sampling_rate=8000), "16 kHz"),
        (lambda f: tiny_checkpoint("wav2vec2", f, add_adapter=True), "adapter"),
        (lambda f: (f / "model.safetensors").write_bytes(b"cut short"), "can't be loaded"),
        (lambda f: (f / "model.safetensors").unlink(), "can't be loaded"),
        (lambda f: (f / "config.json").write_text("{"), "can't be loaded"),
        (lambda f: f.rename(f.with_name("moved")), "is not a folder"),
    ],
)
def test_a_bad_checkpoint_is_refused_by_name(folder, damage, message):
    damage(folder)
    with pytest.raises(UserError, match=message) as refusal:
        upstream("wav2vec2", folder)
    assert str(folder) in str(refusal.value)


@pytest.mark.parametrize("keep", [-1, 0, 3])
def test_keep_layers_must_be_in_range(folder, keep):
    with pytest.raises(UserError, match="from 1 to 2"):
        upstream("wav2vec2", folder, keep_layers=keep)
    with pytest.raises(UserError, match="from 1 to 2"):
        upstream("wav2vec2", folder).prepare_finetuning(keep)


def test_a_missing_mask_vector_is_zero_not_random(folder):
    drop_weight(folder, "masked_spec_embed")
    assert not upstream("wav2vec2", folder).model.masked_spec_embed.any()


def test_a_cached_hub_checkpoint_needs_no_network(folder, tmp_path, monkeypatch):
    """In the form of the paper's four: .bin weights, with the old names for weight norm."""
    expected = layers(upstream("wav2vec2", folder))
    repository = tmp_path / "hub" / "models--lab--tiny"
    (repository / "snapshots").mkdir(parents=True)
    (repository / "refs").mkdir()
    (repository / "refs" / "main").write_text(COMMIT)
    snapshot = folder.rename(repository / "snapshots" / COMMIT)
    weights = load_file(snapshot / "model.safetensors")
    for new, old in (("original0", "weight_g"), ("original1", "weight_v")):
        weights = {key.replace(f"parametrizations.weight.{new}", old): w for key, w in weights.items()}
    torch.save({f"wav2vec2.{key}": w for key, w in weights.items()}, snapshot / "pytorch_model.bin")
    (snapshot / "model.safetensors").unlink()
    monkeypatch.setattr("huggingface_hub.constants.HF_HUB_CACHE", str(repository.parent))
    monkeypatch.setattr(socket, "getaddrinfo", lambda *_, **__: pytest.fail("used the network"))
    monkeypatch.setattr(socket.socket, "connect", lambda *_: pytest.fail("used the network"))
    assert registry.load("upstream", "wav2vec2").revision("lab/tiny") == COMMIT
    assert torch.equal(layers(upstream("wav2vec2", "lab/tiny")), expected)
