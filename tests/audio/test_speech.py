import numpy as np
import pytest
import soundfile
import torch
from scipy.signal import fftconvolve, lfilter, sawtooth

from benchmark.audio.decode import to_mono_16k
from benchmark.audio.speech import hear, speech_of
from benchmark.audio.voice import utterance

NOISE = np.random.default_rng(0).standard_normal(32_000)
PHASE = 2 * np.pi * np.arange(32_000) / 16_000
SPEECH = utterance(np.random.default_rng(0), 2, 0.3, 0.5, 0.5, 0)
ECHOING = fftconvolve(SPEECH, NOISE[:8_000] * np.exp(-np.arange(8_000) / 1_600))[:32_000]


def at(decibels, wave):
    return wave / wave.std() * 10 ** (decibels / 20)


def speech(wave):
    return speech_of(torch.tensor(wave).float())[0].numpy()


def has_speech(wave):
    return bool(speech_of(torch.tensor(wave).float())[1].isfinite())


STEADY = {
    "hiss": NOISE,
    "rumble": lfilter([1], [1, -0.995], NOISE),
    "hum": np.sin(50 * PHASE + 1),
    "buzz": sawtooth(60 * PHASE),
    "a tone": np.sin(440 * PHASE),
    "a whistle": np.sin(6_000 * PHASE),
    "a tone in hiss": np.sin(1_000 * PHASE) + 0.1 * NOISE,
    "a tone in silence": np.pad(np.sin(1_000 * PHASE), 16_000),
    "a beep over hiss": np.pad(np.sin(1_400 * PHASE), 16_000) + 0.1 * np.r_[NOISE, NOISE[::-1]],
    "hiss that steps up": np.r_[NOISE, 2 * NOISE[::-1]],
    "gated hiss": np.pad(NOISE, 16_000),
}
WITHOUT = {
    "zeros": np.zeros(16_000),
    "one sample": np.ones(1),
    "short offset": np.full(100, 0.5),
    "resampled offset": to_mono_16k(np.full(8_000, 0.9), 8_000),
    "dither": NOISE.round().clip(-1, 1) / 32768,
    "room tone on an offset": at(-60, NOISE) + 0.1,
    "click": np.pad([0.9, -0.9], 8_000),
    **{f"{name} at {level}": at(level, wave) for name, wave in STEADY.items() for level in (-70, -45, -12)},
}
WITH = {
    "speech": SPEECH,
    "faint speech": at(-80, SPEECH),
    "a far microphone in a noisy room": at(-57, ECHOING) + at(-62, NOISE[::-1]),
    "speech under hum": at(-30, SPEECH) + at(-20, STEADY["hum"]),
    "a sentence in a noisy half minute": np.pad(at(-20, SPEECH), 224_000) + at(-28, np.tile(NOISE, 15)),
    "a word in a long pause": np.pad(at(-55, SPEECH[:4_000]), 200_000),
}


@pytest.mark.parametrize("name", [*WITHOUT, *WITH])
def test_what_has_speech(name):
    wave = (WITHOUT | WITH)[name]
    assert has_speech(wave) == (name in WITH)
    assert 0 < len(speech(wave)) <= len(wave) and np.abs(speech(wave)).max() <= 1


@pytest.mark.parametrize("seed", range(8))
def test_neither_the_cut_nor_the_level_changes_what_is_heard(seed):
    rng = np.random.default_rng(seed)
    wave = np.pad(utterance(rng, rng.uniform(0.5, 3), *rng.random(3), seed), 1_600)
    before, after = (wave.std() * 0.01 * rng.standard_normal(160 * rng.integers(300)) for _ in range(2))
    before[len(before) // 3 : len(before) // 3 + 2] = 0.9  # a click
    loose = np.r_[before if len(before) > 8_000 else [], wave, after] * 10 ** rng.uniform(-2, 0.5)
    np.testing.assert_allclose(speech(loose), speech(wave), atol=1e-3)
    assert 20 * np.log10(speech(wave).std()) == pytest.approx(-26, abs=4)


def test_a_sudden_start_and_end_take_none_of_the_hiss_beside_them():
    tight = np.sin(700 * PHASE[:8_000]) * (0.3 + 0.2 * np.sin(4 * PHASE[:8_000]))
    loose = np.r_[at(-50, NOISE[:8_000]), tight, at(-50, NOISE[-8_000:])]
    assert len(speech(tight)) == len(tight)
    np.testing.assert_allclose(speech(loose), speech(tight), atol=1e-3)


@pytest.mark.parametrize("noise", [-60, -12], ids=["faint", "loud"])
def test_a_pause_within_a_clip_is_shortened_however_noisy(noise):
    def talk(pause):
        wave = np.r_[at(0, SPEECH), np.zeros(pause), at(0, SPEECH[::-1])]
        return 0.05 * (wave + at(noise, np.random.default_rng(0).standard_normal(len(wave))))

    short, long = (len(speech(talk(pause))) / 16_000 for pause in (8_000, 160_000))
    assert 3.5 < long < 4.5 and long == pytest.approx(short, abs=0.2)


def test_a_window_without_speech_or_far_fainter_is_a_pause_unless_there_is_no_other():
    hiss, hum = np.float32(at(-30, NOISE)), np.float32(at(-30, STEADY["hum"]))
    (kept,) = hear(lambda: [hiss, SPEECH / 30, SPEECH, hum], "speech")
    assert kept.has_speech and np.array_equal(kept.wave, speech(SPEECH))
    assert [each.has_speech for each in hear(lambda: [hiss, hum], "speech")] == [False]
    raw = list(hear(lambda: [hiss, SPEECH], "raw"))
    assert [each.has_speech for each in raw] == [False, True] and raw[0].wave is hiss


def test_the_softest_real_speech_is_speech_and_its_opening_pause_is_cut(real_corpus):
    sad_at_normal_strength = sorted(real_corpus("ravdess").rglob("03-01-04-01-01-01-*.wav"))
    waves = [to_mono_16k(*soundfile.read(file)) for file in sad_at_normal_strength]
    assert len(waves) == 24 and all(map(has_speech, waves))
    assert all(0.3 < len(speech(wave)) / len(wave) < 0.65 for wave in waves)
