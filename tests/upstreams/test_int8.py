"""The int8 products, against float64 and against the same models in fp32."""

import numpy as np
import pytest
import soundfile
import torch

from benchmark.features.arithmetic import Precision
from benchmark.features.extract import pool_waves
from benchmark.features.precision import BOUND, as_stored, calibrate, relative_error
from benchmark_upstreams._packed import int8
from tests.tiny import BF16_SAFE, tiny_checkpoint
from tests.upstreams.checkpoints import tiny_whisper
from tests.upstreams.reference import CPU, noise, upstream

pytestmark = pytest.mark.skipif(not int8.is_available(), reason="no int8 products")


@pytest.mark.parametrize("width", [24, 256, 768])
@torch.no_grad()
def test_a_product_bears_large_channels_and_a_large_mean(width):
    generator = torch.Generator().manual_seed(width)
    weight, bias, x = (torch.randn(size, generator=generator) for size in [(64, width), 64, (150, width)])
    x[:, 3] *= 20
    x[:100] += 30 * torch.randn(width, generator=generator)
    exact = x.double() @ weight.double().T + bias
    out = int8.Linear(weight, bias)(x, [100, 50])
    for ours, theirs in zip(out.split(100), exact.split(100), strict=True):
        assert (ours - theirs).norm() < 0.02 * (theirs - theirs.mean(0)).norm()


@pytest.mark.usefixtures("two_threads")
@pytest.mark.parametrize("family", ["wavlm", "wav2vec2", "whisper"])
def test_a_clip_is_the_same_in_any_batch_and_near_fp32(family, tmp_path):
    if family == "whisper":
        model = upstream(family, tiny_whisper(tmp_path, seconds=10), pad=False)
    else:
        model = upstream(family, tiny_checkpoint(family, tmp_path))
    plan = Precision(plan=" ".join(["fp32"] + ["int8"] * (model.stages() - 1)))
    waves = noise(400, 9_000, 150_000, 4_000, 140_000)  # more than one batch
    together, exact = (pool_waves(model, waves, each, CPU) for each in (plan, Precision()))
    torch.set_num_threads(1)  # as each of the two streams had
    np.testing.assert_array_equal(together, [pool_waves(model, [wave], plan, CPU)[0] for wave in waves])
    errors = relative_error(together, exact).max(0)
    assert errors[0] == 0 and errors[1:].min() > 0 and errors.max() < BOUND


@pytest.mark.parametrize(
    ("products", "policy", "kept"),
    [
        ("fp32", "int8-cpu", True),
        ("bf16", "int8-cpu", False),
        ("bf16", "auto-cpu", True),
        ("fp32", "fp32", False),
    ],
)
def test_an_export_keeps_its_precision_where_that_is_fast(products, policy, kept):
    stored = Precision(products, plan=f"{products} int8")
    assert as_stored(stored, policy) == (stored if kept else Precision())


def test_a_plan_that_is_not_followed_is_not_chosen(tmp_path, monkeypatch):
    model = upstream("hubert", tiny_checkpoint("hubert", tmp_path, **BF16_SAFE))
    monkeypatch.setattr("benchmark.features.precision._PROBE_BOUND", 1)
    monkeypatch.setattr("benchmark.features.precision._INT8_PROBE_BOUND", 1)
    assert calibrate(model, "auto-cpu", CPU).plan
    monkeypatch.setattr(int8, "is_available", lambda: False)
    assert not calibrate(model, "auto-cpu", CPU).plan


def test_the_choice_holds_on_real_speech(emotale):
    model = upstream("whisper", "openai/whisper-base", pad=False)
    waves = [soundfile.read(path, dtype="float32")[0] for path in sorted((emotale / "wav").iterdir())[::50]]
    chosen = calibrate(model, "int8-cpu", CPU, "speech")
    assert "int8" in chosen.plan
    features, exact = (pool_waves(model, waves, each, CPU) for each in (chosen, Precision()))
    assert relative_error(features, exact).max() <= BOUND
