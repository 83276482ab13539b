import copy

import pytest
import torch

from benchmark.features.extract import mean_of_last_layer
from benchmark_upstreams._packed import attention as packed_attention
from benchmark_upstreams._packed import cnn as packed_cnn
from benchmark_upstreams._packed import encoder as packed
from benchmark_upstreams._packed import kernels as packed_kernels
from tests.tiny import BF16_SAFE, FAMILIES, tiny_checkpoint
from tests.upstreams.reference import BASE, NO_NOISE, Stock, error, needs_cuda, noise, tensors, upstream

# One frame; just under and at two frames; longer than a chunk of the CNN; longer than the positional kernel.
WAVES = noise(9_000, 400, 719, 720, 45_003, 8_000)
VARIANTS = {
    **{family: (family, {}) for family in FAMILIES},
    **{f"{family}-base": (family, BASE) for family in ("wavlm", "wav2vec2", "hubert")},
    "hubert-batch-norm": ("hubert", {"conv_pos_batch_norm": True, "feat_proj_layer_norm": False}),
    "attention-adapters": ("wav2vec2", {"adapter_attn_dim": 8}),
    "odd-kernel-relu": ("wav2vec2", {"num_conv_pos_embeddings": 15, "hidden_act": "relu"}),
    "other-strides": (
        "hubert",
        {"conv_stride": (5, 2, 2, 2, 2, 2, 1), "conv_kernel": (10, 3, 3, 3, 3, 2, 2)},
    ),
    "data2vec-even-kernel": ("data2vec", {"conv_pos_kernel_size": 6, "do_stable_layer_norm": True}),
}


def assert_matches_transformers(family, folder, device="cpu", tolerance=1e-4):
    model, stock = upstream(family, folder).to(device), Stock(folder)
    with torch.no_grad():
        layers, frames = model.forward_batch(tensors(WAVES, device))
        for ours, wave in zip(torch.stack(list(layers)).split(frames, 1), WAVES, strict=True):
            with torch.autocast("cpu", enabled=False):
                theirs = stock(wave)
            assert ours.shape == theirs.shape
            assert max(map(error, ours, theirs)) < tolerance


def assert_gradients_match(family, folder, device="cpu", frozen=True):
    model, stock = upstream(family, folder).to(device).train(), Stock(folder)
    if frozen:
        model.prepare_finetuning(None)
    direction = torch.randn(len(WAVES), 32, generator=torch.Generator().manual_seed(0))
    (mean_of_last_layer(model, tensors(WAVES, device)).cpu() * direction).sum().backward()
    (torch.stack([stock(wave)[-1].mean(0) for wave in WAVES]) * direction).sum().backward()
    for name, theirs in stock.model.named_parameters():
        ours = model.model.get_parameter(name).grad
        if theirs.grad is None or (frozen and name.startswith("feature_extractor")):
            assert ours is None, name
        else:  # a key's bias has no true gradient, only rounding
            assert (ours.cpu() - theirs.grad).norm() < 1e-3 * theirs.grad.norm() + 1e-5, name


@pytest.mark.parametrize("variant", VARIANTS)
def test_every_layer_matches_transformers_in_a_mixed_batch(variant, tmp_path):
    family, config = VARIANTS[variant]
    assert_matches_transformers(family, tiny_checkpoint(family, tmp_path, **config))


@pytest.mark.parametrize("variant", [*FAMILIES, "wavlm-base"])
def test_gradients_match_transformers(variant, tmp_path):
    family, config = VARIANTS[variant]
    folder = tiny_checkpoint(family, tmp_path, **config, **NO_NOISE)
    assert_gradients_match(family, folder, frozen=variant not in ("hubert", "wavlm-base"))


@pytest.mark.parametrize("family", ["wavlm", "data2vec"])
def test_bf16_is_near_but_not_equal(family, tmp_path):
    folder = tiny_checkpoint(family, tmp_path, **BF16_SAFE)
    with torch.autocast("cpu", torch.bfloat16):
        assert_matches_transformers(family, folder, tolerance=0.06)
        with pytest.raises(AssertionError):
            assert_matches_transformers(family, folder)


def test_public_operators_give_the_same(tmp_path, monkeypatch):
    monkeypatch.setattr(packed_kernels, "has_onednn", lambda dtype: False)
    folder = tiny_checkpoint("wavlm", tmp_path, **NO_NOISE)
    assert_matches_transformers("wavlm", folder)
    assert_gradients_match("wavlm", folder)


@pytest.mark.parametrize("family", ["wavlm", "hubert"])
def test_the_gpus_grouped_attention_on_the_cpu(family, tmp_path, monkeypatch):
    monkeypatch.setattr(packed_attention, "for_device", lambda device: packed_attention.Batched)
    folder = tiny_checkpoint(family, tmp_path, **NO_NOISE)
    assert_matches_transformers(family, folder)
    assert_gradients_match(family, folder)


@pytest.mark.parametrize("variant", VARIANTS)
def test_the_gpus_float16_on_the_cpu(variant, tmp_path, monkeypatch):
    monkeypatch.setattr(packed_attention, "for_device", lambda device: packed_attention.Batched)
    monkeypatch.setattr(packed_kernels, "has_onednn", lambda dtype: False)
    monkeypatch.setattr(packed, "standardise", packed_cnn.standardise_together)
    family, config = VARIANTS[variant]
    folder = tiny_checkpoint(family, tmp_path, **config)
    with torch.autocast("cpu", torch.float16):
        assert_matches_transformers(family, folder, tolerance=0.01)


@pytest.mark.parametrize("chunk", [8, 300])
def test_the_gpus_group_norm_on_the_cpu(chunk, tmp_path, monkeypatch):
    monkeypatch.setattr(packed_cnn, "_group_normed", packed_cnn._group_normed_together)
    monkeypatch.setattr(packed_cnn, "_GPU_CHUNK", chunk)
    folder = tiny_checkpoint("wavlm", tmp_path, **BASE, **NO_NOISE)
    assert_matches_transformers("wavlm", folder)
    assert_gradients_match("wavlm", folder, frozen=False)


def test_the_gpus_convolution_gradients_on_the_cpu():
    image, weight = (torch.randn(*shape, requires_grad=True) for shape in [(1, 6, 1, 20), (6, 3, 1, 4)])
    out = torch.nn.functional.conv2d(image, weight, groups=2)
    grad = torch.randn_like(out)
    torch.testing.assert_close(
        packed_kernels._gradients_by_convolution(image, weight, grad, 2),
        torch.autograd.grad(out, (image, weight), grad),
    )


@needs_cuda
@pytest.mark.parametrize("family", FAMILIES)
def test_bf16_gradients_on_cuda_are_near_those_of_fp32(family, tmp_path):
    model, found = upstream(family, tiny_checkpoint(family, tmp_path, **NO_NOISE)).cuda().train(), []
    model.prepare_finetuning(None)
    direction = torch.randn(len(WAVES), 32, generator=torch.Generator().manual_seed(0)).cuda()
    for bf16 in True, False:
        model.zero_grad()
        with torch.autocast("cuda", torch.bfloat16, enabled=bf16):
            pooled = mean_of_last_layer(model, tensors(WAVES, "cuda"))
        (pooled * direction).sum().backward()
        found.append(torch.cat([w.grad.flatten() for w in model.parameters() if w.grad is not None]).cpu())
    assert 0 < error(*found) < 0.06


@needs_cuda
@pytest.mark.parametrize("drop", [0.0, 0.5])
def test_flash_attention_and_its_gradient(drop):
    """One-hot values show each weight that dropout kept."""
    device, frames = torch.device("cuda"), [50, 1, 13]
    assert packed_attention.has_flash(device, torch.float16, 64)
    torch.manual_seed(0)
    qkv = torch.randn(64, 3, 2, 64, device=device)
    qkv[:, 2] = torch.eye(64, device=device)[:, None]
    half = qkv.half().requires_grad_()
    ours = packed_attention.Batched(frames, None, device)(half, None, drop)
    exact = half.detach().float().requires_grad_()
    q, k, v = exact.permute(1, 2, 0, 3)
    same_clip = torch.block_diag(*(torch.ones(n, n, device=device) for n in frames))
    kept = ours.transpose(0, 1) > 0
    theirs = (((q @ k.mT / 8 + same_clip.log()).softmax(-1) * kept / (1 - drop)) @ v).transpose(0, 1)
    assert (kept.sum() / 2 / same_clip.sum()).item() == pytest.approx(1 - drop, abs=0.03)
    grad = torch.randn_like(ours)
    ours.backward(grad)
    theirs.backward(grad.float())
    assert error(ours.float(), theirs.cpu()) < 0.005
    assert error(half.grad.float(), exact.grad.cpu()) < 0.005


@needs_cuda
@pytest.mark.parametrize("variant", VARIANTS)
def test_cuda_matches_transformers(variant, tmp_path):
    from benchmark.support.kernels import true_float32

    family, config = VARIANTS[variant]
    folder = tiny_checkpoint(family, tmp_path, **config, **NO_NOISE)
    with true_float32():
        assert_matches_transformers(family, folder, "cuda")
        assert_gradients_match(family, folder, "cuda")
    for dtype, tolerance in ((torch.bfloat16, 0.06), (torch.float16, 0.01)):
        with torch.autocast("cuda", dtype):
            assert_matches_transformers(family, folder, "cuda", tolerance)


@pytest.mark.parametrize("device", ["cpu", pytest.param("cuda", marks=needs_cuda)])
def test_converted_weights_are_never_stale(device, tmp_path):
    model = upstream("wavlm", tiny_checkpoint("wavlm", tmp_path)).to(device)
    names = set(model.state_dict())

    @torch.no_grad()
    def features(model):
        return mean_of_last_layer(model, tensors(WAVES[:2], device))

    def assert_changed_as_a_fresh_copy_does(before):
        assert not torch.equal(features(model), before)
        assert torch.equal(features(model), features(copy.deepcopy(model)))

    mean_of_last_layer(model, tensors(WAVES[:2], device)).square().sum().backward()
    before = features(model)
    torch.optim.Adam(model.parameters(), fused=True).step()
    assert_changed_as_a_fresh_copy_does(before)
    before = features(model)
    with torch.no_grad():
        model.model.encoder.layers[0].attention.v_proj.weight[-1, -1] += 1
    assert_changed_as_a_fresh_copy_does(before)
    assert set(model.state_dict()) == names


def test_training_asks_the_hub_for_no_kernels(tmp_path):
    assert not upstream("wavlm", tiny_checkpoint("wavlm", tmp_path)).train().model.use_kernels
