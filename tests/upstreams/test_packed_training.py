import numpy as np
import pytest
import torch
from torch.utils.checkpoint import checkpoint
from transformers.models.wav2vec2.modeling_wav2vec2 import _compute_mask_indices

from benchmark.features.extract import mean_of_last_layer
from benchmark_upstreams._packed.kernels import dropout
from benchmark_upstreams._packed.spec_augment import spans
from tests.tiny import tiny_checkpoint
from tests.upstreams.reference import NO_NOISE, noise, tensors, upstream

WAVES = tensors(noise(12_000, 10, 3_000))


@pytest.mark.parametrize(
    "setting",
    [
        *({name: 0.5} for name in NO_NOISE if name != "apply_spec_augment"),
        {"apply_spec_augment": True},
        {"apply_spec_augment": True, "mask_time_prob": 0.0, "mask_feature_prob": 0.5},
        {},
    ],
    ids=str,
)
def test_each_kind_of_noise_follows_the_checkpoint_and_torchs_seed(setting, tmp_path):
    model = upstream("wav2vec2", tiny_checkpoint("wav2vec2", tmp_path, **NO_NOISE | setting)).train()

    def features(seed):
        torch.manual_seed(seed)
        np.random.seed()
        return mean_of_last_layer(model, WAVES)

    assert torch.equal(features(0), features(0))
    assert any(not torch.equal(features(0), features(seed)) for seed in range(1, 4)) == bool(setting)
    model.eval()
    assert torch.equal(features(0), features(1))


@pytest.mark.parametrize("bf16", [False, True])
def test_recomputing_gives_the_same_gradients(bf16, tmp_path):
    model = upstream("wavlm", tiny_checkpoint("wavlm", tmp_path)).train()
    model.prepare_finetuning(None)

    def gradients(call):
        torch.manual_seed(0)
        model.zero_grad()
        with torch.autocast("cpu", enabled=bf16):
            features = call(model, WAVES)
        features.square().sum().backward()
        return torch.cat([w.grad.flatten() for w in model.parameters() if w.grad is not None])

    recomputed = gradients(lambda *arguments: checkpoint(mean_of_last_layer, *arguments, use_reentrant=False))
    assert recomputed.any()
    assert torch.equal(recomputed, gradients(mean_of_last_layer))


def test_layerdrop_spares_the_block_with_wavlms_position_table(tmp_path):
    model = upstream("wavlm", tiny_checkpoint("wavlm", tmp_path, num_hidden_layers=3, layerdrop=1.0)).train()
    layers = model(WAVES[0])
    assert len(layers) == 4
    assert not torch.equal(layers[0], layers[1])
    assert torch.equal(layers[1], layers[2])


@pytest.mark.parametrize("dtype", [torch.float32, torch.bfloat16])
def test_dropout_drops_its_share_and_keeps_the_mean(dtype):
    torch.manual_seed(0)
    out = dropout(torch.ones(999, 201, dtype=dtype), 0.1).float()
    assert out.unique().tolist() == pytest.approx([0, 1 / 0.9], abs=0.002)
    assert (out == 0).float().mean() == pytest.approx(0.1, abs=0.003)


@pytest.mark.parametrize("frames", [10, 25, 140, 600])
def test_spans_mask_as_much_as_transformers(frames):
    torch.manual_seed(0)
    np.random.seed(0)
    ours = np.mean([spans(frames, 0.075, 10, 2).float().mean() for _ in range(400)])
    theirs = np.mean([_compute_mask_indices((1, frames), 0.075, 10, min_masks=2) for _ in range(400)])
    assert ours == pytest.approx(theirs, rel=0.04)
