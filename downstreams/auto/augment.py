"""Random degradations of the source for `auto`. None resamples or quantises."""

import numpy as np

from benchmark import SAMPLE_RATE


def coloured_noise(wave: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Noise whose power goes as a power of frequency, from bluish to brown, at 0 to 25 dB SNR."""
    size = 1 << len(wave).bit_length()
    hertz = np.fft.rfftfreq(size, 1 / SAMPLE_RATE).clip(min=50)
    spectrum = np.fft.rfft(rng.standard_normal(size)) * hertz ** (rng.uniform(-2, 0.5) / 2)
    noise = np.fft.irfft(spectrum)[: len(wave)]
    gain = np.linalg.norm(wave) / np.linalg.norm(noise) * 10 ** (-rng.uniform(0, 25) / 20)
    return (wave + gain * noise).astype(np.float32)


def random_room(wave: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Reverberation with an RT60 of 0.1 to 1 s, and a direct-to-reverberant ratio of -6 to 12 dB."""
    from scipy.signal import fftconvolve

    taps = int(rng.uniform(0.1, 1) * SAMPLE_RATE)
    tail = rng.standard_normal(taps) * np.logspace(0, -3, taps)
    tail *= 10 ** (-rng.uniform(-6, 12) / 20) / np.linalg.norm(tail)
    response = np.r_[1, tail]
    return fftconvolve(wave, response / np.linalg.norm(response))[: len(wave)].astype(np.float32)


def random_band(wave: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """A pass band that starts at 50 to 500 Hz, and ends at 2.5 to 6 kHz."""
    size = 1 << len(wave).bit_length()
    hertz = np.fft.rfftfreq(size, 1 / SAMPLE_RATE).clip(min=1)
    low, high = rng.uniform(50, 500), rng.uniform(2500, 6000)
    gains = ((1 + (low / hertz) ** 8) * (1 + (hertz / high) ** 24)) ** -0.5
    return np.fft.irfft(np.fft.rfft(wave, size) * gains)[: len(wave)].astype(np.float32)
