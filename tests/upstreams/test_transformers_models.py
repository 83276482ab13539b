import shutil

import pytest
import torch
import transformers
from huggingface_hub import try_to_load_from_cache

from benchmark import UserError
from benchmark_upstreams.hf import TransformersEncoder
from benchmark_upstreams.whisper import Whisper
from tests.upstreams.checkpoints import assert_same_layers, speech, tiny_transformers, tiny_whisper


@torch.no_grad()
def whisper_reference(checkpoint, wave, pad):
    """Unpadded, the stock encoder is given a window exactly as long as the clip."""
    encoder = transformers.WhisperModel.from_pretrained(checkpoint).encoder
    padding = "max_length" if pad else "longest"
    front_end = transformers.AutoFeatureExtractor.from_pretrained(checkpoint)
    inputs = front_end(wave.numpy(), sampling_rate=16_000, padding=padding, return_tensors="pt")
    frames = len(wave) // 320
    if not pad:
        encoder.config.max_source_positions = encoder.embed_positions.num_embeddings = frames
    output = encoder(inputs.input_features, output_hidden_states=True)
    return [state[0, :frames] for state in (*output.hidden_states[:-1], output.last_hidden_state)]


@pytest.mark.parametrize("pad", [True, False])
def test_whisper_equals_transformers_in_a_mixed_batch(pad, tmp_path):
    checkpoint, waves = tiny_whisper(tmp_path), speech(0.3, 2, 1.1)
    layers, frames = Whisper(checkpoint, pad=pad).forward_batch(waves)
    for wave, states in zip(waves, torch.stack(list(layers)).split(frames, dim=1), strict=True):
        assert_same_layers(states, whisper_reference(checkpoint, wave, pad))


def test_real_whisper_equals_transformers():
    config = try_to_load_from_cache("openai/whisper-tiny", "config.json")
    if not isinstance(config, str):
        pytest.skip("openai/whisper-tiny is not downloaded")
    (wave,) = speech(1.5)
    with torch.no_grad():
        states = Whisper("openai/whisper-tiny")(wave)
    assert_same_layers(states, whisper_reference(config.removesuffix("config.json"), wave, pad=True))


@pytest.mark.parametrize("architecture", ["UniSpeechSat", "Wav2Vec2Bert"])
def test_hf_equals_transformers(architecture, tmp_path):
    checkpoint, (wave,) = tiny_transformers(architecture, tmp_path), speech(1.02)
    front_end = transformers.AutoFeatureExtractor.from_pretrained(checkpoint)
    inputs = front_end(wave.numpy(), sampling_rate=16_000, return_tensors="pt")
    output = transformers.AutoModel.from_pretrained(checkpoint)(**inputs, output_hidden_states=True)
    expected = [state[0] for state in (*output.hidden_states[:-1], output.last_hidden_state)]
    assert_same_layers(TransformersEncoder(checkpoint)(wave), expected)


def test_hf_leaves_out_the_frame_that_w2v_bert_pads(tmp_path):
    model = TransformersEncoder(tiny_transformers("Wav2Vec2Bert", tmp_path))
    assert len(model(speech(1.01)[0])[-1]) == 49  # 99 windows, stacked in pairs


@pytest.mark.parametrize(
    ("plugin", "write"),
    [(Whisper, tiny_whisper), (TransformersEncoder, lambda f: tiny_transformers("Hubert", f))],
)
def test_a_pruned_model_loads_without_its_original(plugin, write, tmp_path):
    original, (wave,) = write(tmp_path / "original"), speech(0.5)
    model, expected = plugin(original), plugin(original, keep_layers=1)(wave)
    model.prepare_finetuning(1)
    assert not any(
        p.requires_grad for name, p in model.named_parameters() if "conv1" in name or "conv_layers" in name
    )
    model.save(tmp_path)
    shutil.rmtree(original)
    assert len(expected) == 2
    assert_same_layers(plugin.load(tmp_path, checkpoint=original)(wave), expected)


def test_transformers_loads_a_saved_whisper_encoder(tmp_path):
    model = Whisper(tiny_whisper(tmp_path / "original"))
    model.save(tmp_path)
    loaded = transformers.AutoModel.from_pretrained(tmp_path).encoder
    torch.testing.assert_close(loaded.state_dict(), model.model.encoder.state_dict())


def test_hf_sends_whisper_to_its_own_upstream(tmp_path):
    with pytest.raises(UserError, match="upstream 'whisper'"):
        TransformersEncoder(tiny_whisper(tmp_path))
