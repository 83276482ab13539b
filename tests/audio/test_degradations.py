from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
import soundfile
from scipy import signal

from benchmark import Channel
from benchmark.audio.arguments import clips_of
from benchmark.audio.decode import read_start, windows
from benchmark.audio.degradations import DEGRADATIONS
from benchmark.corpora.spec import DEGRADATION_NAMES

WAVE = np.random.default_rng(0).normal(0, 0.1, 32_000).astype(np.float32)


def through(name, wave=WAVE):
    return DEGRADATIONS[name](wave, np.random.default_rng(1))


def decibels(wave, reference):
    return 10 * np.log10(np.mean(wave**2) / np.mean(reference**2))


def test_recipes_know_every_channel():
    assert tuple(DEGRADATIONS) == DEGRADATION_NAMES


@pytest.mark.parametrize("name", DEGRADATIONS)
@pytest.mark.parametrize("length", [1, 2, 3, 161, 4001])
def test_length_type_and_input_are_kept(name, length):
    wave = WAVE[:length].copy()
    heard = through(name, wave)
    assert (heard.shape, heard.dtype) == ((length + 32_000 * (name == "pauses"),), np.float32)
    assert np.array_equal(wave, WAVE[:length]) and np.array_equal(heard, through(name, wave))


def test_tape_is_a_room_then_a_band_then_hiss():
    room = np.r_[1, np.random.default_rng(1).normal(size=6000) * 0.05 * np.exp(-np.arange(6000) / 1000)]
    band = signal.butter(4, [300 / 8000, 3000 / 8000], "band")
    clean = signal.lfilter(*band, np.convolve(WAVE, room)[: len(WAVE)])
    assert decibels(clean, through("tape") - clean) == pytest.approx(10, abs=0.1)


@pytest.mark.parametrize(("name", "snr"), [("noise", 5), ("hiss", 20)])
def test_noise_is_so_many_decibels_down(name, snr):
    assert decibels(WAVE, through(name) - WAVE) == pytest.approx(snr, abs=0.1)


def test_pauses_hold_the_room_tone_that_lies_under_the_wave():
    before, during, after = np.split(through("pauses"), [16_000, -16_000])
    assert [decibels(WAVE, part) for part in (before, during - WAVE, after)] == pytest.approx(
        [35] * 3, abs=0.2
    )


def test_reverb_falls_60_decibels_in_800_milliseconds():
    response = through("reverb", signal.unit_impulse(16_000))
    remaining = 10 * np.log10(np.cumsum(response[::-1] ** 2)[::-1][100:6400])  # Schroeder's integral
    assert -60 / np.polyfit(np.arange(6300) / 16_000, remaining, 1)[0] == pytest.approx(0.8, abs=0.03)


def test_telephone_keeps_its_band_and_adds_mu_law_noise():
    tones = {
        hertz: 0.3 * np.sin(2 * np.pi * hertz * np.arange(16_000) / 16_000) for hertz in (100, 1013, 5000)
    }
    gains = {hertz: decibels(through("telephone", tone)[999:-999], tone) for hertz, tone in tones.items()}
    assert abs(gains[1013]) < 0.2 and gains[100] < -30 and gains[5000] < -50
    power = np.abs(np.fft.rfft(through("telephone", np.tile(tones[1013], 3))[16_000:32_000])) ** 2
    assert 35 < 10 * np.log10(power[1013] / (power.sum() - power[1013])) < 42  # G.711 gives about 38


def test_a_clip_with_pauses_still_fits_a_models_window():
    soundfile.write("clip.wav", WAVE, 16_000)
    clip = replace(clips_of([Path("clip.wav")])[0], degradations=(Channel("pauses"),))
    assert [*map(len, windows(clip, 3))] == [32_000, 32_000] and len(read_start(clip, 3)) == 48_000
