"""Tiny random models, in the forms that transformers, s3prl and torchaudio load."""

from dataclasses import replace

import numpy as np
import pytest
import torch
import transformers

from benchmark import UserError
from benchmark.audio.voice import utterance
from benchmark_upstreams._shared.optional import import_extra
from tests.tiny import TINY


def speech(*seconds):
    rng = np.random.default_rng(0)
    return [torch.from_numpy(utterance(rng, length, *rng.random(3), speaker=0)) for length in seconds]


def optional(module):
    try:
        return import_extra(module, "s3prl")
    except UserError:
        pytest.skip(f"{module} can't be imported")


def tiny_whisper(folder, seconds=2):
    """Its window lasts `seconds`, not 30."""
    sizes = {"attention_heads": 2, "ffn_dim": 32, "layers": 2}
    config = transformers.WhisperConfig(
        d_model=16,
        init_std=0.2,
        max_source_positions=50 * seconds,
        **{f"{side}_{key}": size for side in ("encoder", "decoder") for key, size in sizes.items()},
    )
    torch.manual_seed(0)
    transformers.WhisperForConditionalGeneration(config).save_pretrained(folder)
    transformers.WhisperFeatureExtractor(chunk_length=seconds).save_pretrained(folder)
    return str(folder)


def tiny_transformers(architecture, folder):
    torch.manual_seed(0)
    config = getattr(transformers, f"{architecture}Config")(**TINY, do_stable_layer_norm=True, layerdrop=0.3)
    transformers.AutoModel.from_config(config).save_pretrained(folder)
    front_end = "SeamlessM4T" if architecture == "Wav2Vec2Bert" else "Wav2Vec2"
    getattr(transformers, f"{front_end}FeatureExtractor")().save_pretrained(folder)
    return str(folder)


def tiny_s3prl_wavlm(file):
    optional("torchaudio")
    source = optional("s3prl.upstream.wavlm.WavLM")
    config = {
        "encoder_layers": 2,
        "encoder_embed_dim": 32,
        "encoder_ffn_embed_dim": 32,
        "encoder_attention_heads": 2,
        "conv_feature_layers": "[(16,10,5)] + [(16,3,2)] * 4 + [(16,2,2)] * 2",
    }
    torch.manual_seed(0)
    torch.save({"cfg": config, "model": source.WavLM(source.WavLMConfig(config)).state_dict()}, file)
    return str(file)


def tiny_pipeline(name, monkeypatch):
    """Shrinks one of torchaudio's pipelines, and stands in for its download."""
    pipelines = optional("torchaudio").pipelines
    bundle = getattr(pipelines, name)
    small = {
        "extractor_conv_layer_config": [
            (16, *shape) for _, *shape in bundle._params["extractor_conv_layer_config"]
        ],
        "encoder_embed_dim": 32,
        "encoder_num_layers": 2,
        "encoder_num_heads": 2,
        "encoder_ff_interm_features": 32,
    }
    bundle = replace(bundle, _params=bundle._params | small)
    torch.manual_seed(0)
    weights = pipelines._wav2vec2.utils._get_model(bundle._model_type, bundle._params).state_dict()
    bundle._get_state_dict = lambda options: weights
    monkeypatch.setattr(pipelines, name, bundle)
    return name


def assert_same_layers(actual, expected, tolerance=1e-4):
    for ours, theirs in zip(actual, expected, strict=True):
        assert ours.shape == theirs.shape
        assert (ours - theirs).norm() <= tolerance * theirs.norm()
