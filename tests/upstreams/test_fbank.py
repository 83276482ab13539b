import math

import torch

from benchmark_upstreams.fbank import Fbank
from tests.upstreams.checkpoints import speech


def test_a_tone_peaks_in_its_mel_band():
    for hertz in 500, 2000, 6000:
        level = Fbank()(torch.sin(2 * math.pi * hertz * torch.arange(8000) / 16_000)).mean(0)[:64]
        assert level.argmax() == round(65 * math.log(1 + hertz / 700) / math.log(1 + 8000 / 700)) - 1


def test_gain_moves_the_level_alone():
    (wave,) = speech(1)
    change = (Fbank()(20 * wave) - Fbank()(10 * wave)).mean(0)
    torch.testing.assert_close(change, torch.tensor([math.log(4)] * 64 + [0] * 128), atol=1e-3, rtol=0)
