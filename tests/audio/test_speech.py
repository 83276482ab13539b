import numpy as np
import pytest
import soundfile
import torch
from benchmark.export.signal import has_signal
from scipy.signal import fftconvolve, lfilter

from benchmark.audio.decode import to_mono_16k
from benchmark.audio.voice import utterance

NOISE = np.random.default_rng(0).standard_normal(32_000)
SPEECH = utterance(np.random.default_rng(0), 2, 0.3, 0.5, 0.5, 0)
ECHOING = fftconvolve(SPEECH, NOISE[:8_000] * np.exp(-np.arange(8_000) / 1_600))[:32_000]


def at(decibels, wave):
    return wave / wave.std() * 10 ** (decibels / 20)


WITHOUT = {
    "zeros": np.zeros(16_000),
    "one sample": np.ones(1),
    "short offset": np.full(100, 0.5),
    "resampled offset": to_mono_16k(np.full(8_000, 0.9), 8_000),
    "dither": NOISE.round().clip(-1, 1) / 32768,
    "room tone": at(-53, NOISE),
    "room tone on an offset": at(-60, NOISE) + 0.1,
    "rumble": at(-58, lfilter([1], [1, -0.995], NOISE)),
    "click": np.pad([0.9, -0.9], 8_000),
    "gated hiss": np.pad(at(-73, NOISE), 16_000),
}
WITH = {
    "speech": SPEECH,
    "faint speech": at(-66, SPEECH),
    "a far microphone in a noisy room": at(-57, ECHOING) + at(-62, NOISE[::-1]),
    "a word in a long pause": np.pad(at(-55, SPEECH[:4_000]), 200_000),
    "10 ms of sound": at(-30, NOISE[:160]),
    "audible noise": at(-47, NOISE),
}


@pytest.mark.parametrize("name", [*WITHOUT, *WITH])
def test_what_has_signal(name):
    assert has_signal(torch.tensor((WITHOUT | WITH)[name]).float()) == (name in WITH)


def test_the_softest_real_speech_has_signal_and_its_opening_pause_has_none(real_corpus):
    sad_at_normal_strength = sorted(real_corpus("ravdess").rglob("03-01-04-01-01-01-*.wav"))
    waves = [torch.tensor(to_mono_16k(*soundfile.read(file))) for file in sad_at_normal_strength]
    assert len(waves) == 24
    assert all(has_signal(wave) for wave in waves)
    assert sum(bool(has_signal(wave[:6_400])) for wave in waves) <= 1
