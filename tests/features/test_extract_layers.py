import numpy as np
import pytest
import soundfile
import torch
from transformers import AutoModel

import benchmark
from tests.tiny import tiny_checkpoint

WAVE = np.random.default_rng(0).uniform(-0.5, 0.5, 16_000).astype(np.float32)


def test_any_layer_or_all_with_deviations_are_transformers_hidden_states(tmp_path, cli):
    checkpoint = tiny_checkpoint("hubert", tmp_path / "tiny")
    wave = torch.tensor((WAVE - WAVE.mean()) / WAVE.std())[None]
    with torch.no_grad():
        states = torch.cat(
            AutoModel.from_pretrained(checkpoint)(wave, output_hidden_states=True).hidden_states
        )
    expected = torch.cat([states.mean(1), states.std(1, correction=0)], 1).numpy()

    def extract(**options):
        given = {"checkpoint": checkpoint, "precision": "fp32", **options}
        return benchmark.extract("hubert", (WAVE, 16_000), **given).features[0]

    np.testing.assert_allclose(extract(layer=1), expected[1, :32], atol=1e-4)
    np.testing.assert_allclose(extract(layer=0, std=True), expected[0], atol=1e-4)
    np.testing.assert_allclose(extract(layer="all", std=True)[:2], expected[:2], atol=1e-4)
    np.testing.assert_allclose(extract(layer="all")[2], extract(), atol=1e-6)
    with pytest.raises(benchmark.UserError, match="0 to 2"):
        extract(layer=3)
    soundfile.write("a.wav", WAVE, 16_000, "FLOAT")
    options = "--checkpoint", checkpoint, "--precision", "fp32", "--layer", 1, "--std", "--out", "a.npz"
    assert cli("extract", "hubert", "a.wav", *options)[0] == 0
    np.testing.assert_allclose(np.load("a.npz")["features"], expected[[1]], atol=1e-4)


def test_an_upstream_s_own_option_named_layer_is_its_own():
    class Picks(benchmark.Upstream):
        def __init__(self, layer: int = 0):
            super().__init__()
            self.layer = layer

        def forward(self, wave):
            return torch.full((3, 2), float(self.layer))

    assert benchmark.extract(Picks, (WAVE, 16_000), layer=7).features.tolist() == [[7, 7]]
