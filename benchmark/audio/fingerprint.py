"""Bits that change little when a recording is resampled, mixed down, amplified or compressed.

They sketch the fine ripple of the whole file's spectrum. A codec's delay and padding leave that spectrum
as it is, and every take of a sentence has a ripple of its own. Exports store them, so they must stay
as they are.
"""

from functools import cache, lru_cache
from hashlib import shake_128

import numpy as np

BYTES = 32  # that are searched. The sign of the ripple in each band follows them
_MOST_OTHER_SIGNS = 0.3  # distinct recordings differ in 0.4 or more, and most copies in under 0.2
_SHORTEST_SECONDS = 0.2  # a shorter sound has too little detail to be told from others
_LOWEST_RATE = 4000
_WORKING_RATE = 5000  # at least, where the file has as much
_LOWEST_HERTZ, _BAND_HERTZ = 100, 2  # the bands end at 1.1 kHz, within the part that every codec keeps best
_BANDS = 16 * BYTES + 2
_SCRAMBLE = np.where(np.frombuffer(shake_128().digest(_BANDS - 2), np.int8) < 0, -1.0, 1.0)


def has_detail(frames: int, rate: int) -> bool:
    return rate >= _LOWEST_RATE and frames >= _SHORTEST_SECONDS * rate


def spectrum(samples: np.ndarray, rate: int) -> np.ndarray:
    """The energy in each band, from (frames, channels)."""
    import scipy.fft  # slow to import, but up to three times as fast as NumPy's

    step = max(1, rate // _WORKING_RATE)
    count, channels = len(samples) // step, samples.shape[1]
    # A triangular filter mixes the channels and lowers the rate, far faster than a resampler would.
    falling, rising = _triangle(step, channels) @ samples[: count * step].reshape(count, step * channels).T
    padding = min(count, rate // step // _BAND_HERTZ)  # for bins that are finer than the ripple or the bands
    wave = np.zeros(1 << (count + padding).bit_length(), np.float32)
    wave[:count] = falling
    wave[1 : count + 1] += rising
    bins, shares = _edges(len(wave) * step / rate)
    power = np.square(np.abs(scipy.fft.rfft(wave, overwrite_x=True)[: bins[-1] + 1]), dtype=float)
    whole_bins = np.add.reduceat(power, bins)[:-1] * (bins[1:] > bins[:-1])
    below = shares * power[bins]
    return (whole_bins + below[1:] - below[:-1]) / len(wave)


def fingerprint_of(spectra: list[np.ndarray]) -> str:
    """In hexadecimal, from the spectra of a file's blocks. Empty if they are silent."""
    energies = sum(spectra[1:], spectra[0])
    ripple = np.convolve(np.sqrt(np.abs(energies)), (-1.0, 2.0, -1.0), "valid")
    # Signs of random projections: the more alike two ripples are, the fewer of these bits differ.
    bits = np.fft.rfft(ripple * _SCRAMBLE)[1:].real > 0
    return np.packbits(np.concatenate([bits, ripple > 0])).tobytes().hex() if bits.any() else ""


def same_ripple(fingerprint: str, other: str) -> bool:
    """Every band counts the same, so that a shared hum or pitch does not make two recordings one."""
    differing = int(fingerprint[2 * BYTES :], 16) ^ int(other[2 * BYTES :], 16)
    return differing.bit_count() <= _MOST_OTHER_SIGNS * (_BANDS - 2)


@cache
def _triangle(step: int, channels: int) -> np.ndarray:
    """Its falling and its rising half, as rows."""
    rising = np.arange(step, dtype=np.float32).repeat(channels) / step
    return np.stack([1 - rising, rising])


@lru_cache
def _edges(bins_per_hertz: float) -> tuple[np.ndarray, np.ndarray]:
    """The bin in which each edge of a band lies, and the share of that bin below the edge."""
    places = (_LOWEST_HERTZ + _BAND_HERTZ * np.arange(_BANDS + 1)) * bins_per_hertz + 0.5
    return places.astype(int), places % 1
