import json
from dataclasses import asdict

import numpy as np
import pytest
import soundfile
import torch

from benchmark import Upstream, UserError
from benchmark.features import precision
from benchmark.features.arithmetic import Precision
from benchmark.features.extract import pool_waves
from benchmark.features.precision import BOUND, calibrate, policy, relative_error
from benchmark.support.device import choose_device, fast_bf16
from tests.tiny import tiny_checkpoint
from tests.upstreams.reference import CPU, needs_cuda, noise, upstream

needs_bf16 = pytest.mark.skipif(not fast_bf16(CPU), reason="no fast bf16")


class Plugin(Upstream):
    def __init__(self, finish):
        super().__init__()
        self.finish = finish
        self.weight = torch.randn(160, 16, generator=torch.Generator().manual_seed(0))

    def forward(self, wave):
        frames = wave.unfold(0, 160, 160)
        return [frames[:, :16].abs(), self.finish(frames @ self.weight), frames[:, 16:32].abs()]


@pytest.mark.parametrize(
    ("finish", "expected"),
    [
        (torch.abs, "bf16"),
        (lambda x: (x.abs() + 300) - 300, "fp32"),
        (lambda x: torch.from_numpy(x.numpy()), "fp32"),
        (lambda x: x.abs() / (x.dtype == torch.float32), "fp32"),
        (torch.ones_like, "fp32"),
    ],
    ids=["harmless", "loses a middle layer", "raises", "overflows", "unaffected"],
)
def test_a_plugin_gets_bf16_only_if_it_is_harmless(finish, expected):
    assert calibrate(Plugin(finish), "auto-cpu", CPU) == Precision(expected)


def test_hardware_without_fast_bf16_leaves_a_plugin_in_fp32(monkeypatch):
    monkeypatch.setattr(precision, "fast_bf16", lambda device: False)
    assert calibrate(Plugin(torch.abs), policy("auto", CPU), CPU) == Precision()
    monkeypatch.setattr(precision, "fast_bf16", lambda device: True)
    assert policy("fp32", CPU) == "fp32" != policy("auto", CPU)
    assert calibrate(Upstream(), "fp32", CPU) == Precision()


def test_precision_survives_json():
    chosen = Precision("bf16", 1, 2)
    assert Precision(**json.loads(json.dumps(asdict(chosen)))) == chosen
    assert (str(Precision()), str(chosen)) == ("fp32", "bf16 with fp32 in the first 1 and last 2 stages")


def test_the_error_is_a_share_of_the_spread():
    exact = np.broadcast_to(np.array([8.0, 12.0])[:, None, None, None], (2, 2, 3, 4))
    np.testing.assert_allclose(relative_error(exact + 0.1, exact), np.full((2, 3), 0.05))


def test_stages_in_fp32_are_exact(tmp_path):
    model, waves = upstream("hubert", tiny_checkpoint("hubert", tmp_path)), noise(4_000)
    exact, mixed = (pool_waves(model, waves, p, CPU) for p in (Precision(), Precision("bf16", first=2)))
    assert (exact == mixed).all((0, 1, 3)).tolist() == [True, True, False]


def test_tf32_is_off_while_pooling_and_then_restored():
    def switches():
        newer = getattr(torch.backends.cudnn, "conv", None)  # since torch 2.9
        return newer.fp32_precision if newer else "ieee", torch.backends.cudnn.allow_tf32

    seen, before = [], switches()
    pool_waves(Plugin(lambda x: seen.append(switches()) or x), noise(500), Precision(), CPU)
    assert (seen, switches()) == ([("ieee", False)], before)


@pytest.mark.parametrize(
    "name", [pytest.param("cpu", marks=needs_bf16), pytest.param("cuda", marks=needs_cuda)]
)
def test_the_choice_holds_on_real_speech(name, emotale):
    device, model = choose_device(name), upstream("wav2vec2", "facebook/wav2vec2-base-960h")
    waves = [soundfile.read(path, dtype="float32")[0] for path in sorted((emotale / "wav").iterdir())[::67]]
    exact = pool_waves(model, waves, Precision(), device)
    chosen = calibrate(model, policy("auto", device), device)
    assert chosen != Precision()
    assert relative_error(pool_waves(model, waves, chosen, device), exact).max() <= BOUND
    assert relative_error(pool_waves(model, waves, Precision("bf16"), device), exact).max() > BOUND


@pytest.mark.parametrize("name", ["gpu", "cuda:x", "cuda:-1", "", "cuda:999"])
def test_a_bad_device_is_named(name):
    with pytest.raises(UserError, match=f"device '{name}'"):
        choose_device(name)


def test_auto_prefers_a_gpu():
    assert choose_device().type == ("cuda" if torch.cuda.is_available() else "cpu")
    assert choose_device("CPU") == CPU
