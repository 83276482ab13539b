"""Blind SNR from the distribution of a wave's amplitudes: WADA (Kim and Stern, Interspeech 2008)."""

from functools import cache

import numpy as np
from scipy import special

_SHAPE = 0.4  # of the gamma distribution that clean speech amplitudes follow
_DECIBELS = np.arange(-20.0, 101)


def estimate_snr(wave: np.ndarray) -> float:
    """In dB, within -20..100, assuming Gaussian noise."""
    samples = wave[wave != 0].astype(np.float64)  # digital silence would pass for a very low noise floor
    if not len(samples) or not (amplitudes := np.abs(samples - samples.mean())).any():
        return float(_DECIBELS[0])
    amplitudes = amplitudes[amplitudes > 0]
    return float(np.interp(np.log(amplitudes.mean()) - np.log(amplitudes).mean(), _expected(), _DECIBELS))


@cache
def _expected() -> np.ndarray:
    """log E|z| - E log|z| at each SNR, where z is speech plus unit noise, by integrating over the speech."""
    quantiles = special.gammaincinv(_SHAPE, (np.arange(4000) + 0.5) / 4000)
    speech = np.outer(10 ** (_DECIBELS / 20), quantiles / np.sqrt(_SHAPE * (_SHAPE + 1)))
    mean = np.sqrt(2 / np.pi) * np.exp(-(speech**2) / 2) + speech * special.erf(speech / np.sqrt(2))
    # E log|x + noise| starts at -(Euler's constant + log 2) / 2, and its slope in x is Dawson's integral.
    edges = np.geomspace(1e-4, speech.max(), 4000)
    rises = np.sqrt(2) * special.dawsn((edges[1:] + edges[:-1]) / np.sqrt(8)) * np.diff(edges)
    mean_log = np.interp(speech, edges[1:], np.cumsum(rises)) - (np.euler_gamma + np.log(2)) / 2
    return np.log(mean.mean(axis=1)) - mean_log.mean(axis=1)
