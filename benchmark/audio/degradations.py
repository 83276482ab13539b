"""Simulated recording conditions. Each takes a 16 kHz wave and a generator. Only `pauses` lengthens it."""

from collections.abc import Callable
from functools import cache

import numpy as np
import soxr

from benchmark.contracts import SAMPLE_RATE
from benchmark.contracts.channel import Channel
from benchmark.support.importing import import_reference, this_run
from benchmark.support.source import code_digest, is_ours, source_file

VERSION = 1  # of these and of the built-in downstreams' own. Raise it when their output changes
_MU = 255


def tape(wave: np.ndarray, generator: np.random.Generator) -> np.ndarray:
    """A small room, a 300-3,000 Hz band, then hiss at 10 dB SNR."""
    tail = 0.05 * generator.standard_normal(6000) * np.exp(-np.arange(6000) / 1000)
    return _add_noise(_band_pass(_reverberate(wave, tail), 300, 3000), generator, snr=10)


def telephone(wave: np.ndarray, generator: np.random.Generator) -> np.ndarray:
    """A 300-3,400 Hz band, sent at 8 kHz as 8-bit mu-law."""
    # Padded so that the two changes of rate give back at least as many samples.
    narrow = soxr.resample(np.pad(_band_pass(wave, 300, 3400), (0, 2)), SAMPLE_RATE, 8000).clip(-1, 1)
    codes = np.round(127 * np.log1p(_MU * np.abs(narrow)) / np.log1p(_MU))
    decoded = np.sign(narrow) * np.expm1(codes / 127 * np.log1p(_MU)) / _MU
    return soxr.resample(decoded, 8000, SAMPLE_RATE)[: len(wave)].astype(np.float32)


def noise(wave: np.ndarray, generator: np.random.Generator) -> np.ndarray:
    """White noise at 5 dB SNR."""
    return _add_noise(wave, generator, snr=5)


def hiss(wave: np.ndarray, generator: np.random.Generator) -> np.ndarray:
    """White noise at 20 dB SNR."""
    return _add_noise(wave, generator, snr=20)


def pauses(wave: np.ndarray, generator: np.random.Generator) -> np.ndarray:
    """A second's pause on each side, and room tone throughout, 35 dB under the wave."""
    padded = np.pad(wave, SAMPLE_RATE)
    return _add_noise(padded, generator, snr=35 - 10 * np.log10(len(padded) / len(wave)))


def reverb(wave: np.ndarray, generator: np.random.Generator) -> np.ndarray:
    """A room with an RT60 of 0.8 s, whose echoes carry as much energy as the direct sound."""
    taps = round(0.8 * SAMPLE_RATE)
    tail = generator.standard_normal(taps) * 10 ** (-3 * np.arange(taps) / taps)
    return (_reverberate(wave, tail / np.linalg.norm(tail)) / np.sqrt(2)).astype(np.float32)


DEGRADATIONS: dict[str, Callable[[np.ndarray, np.random.Generator], np.ndarray]] = {
    "tape": tape,
    "telephone": telephone,
    "noise": noise,
    "reverb": reverb,
    "hiss": hiss,
    "pauses": pauses,
}


def identity(degradation: Channel) -> tuple[object, ...]:
    """All that it says of what it does to a clip."""
    name, seed = degradation
    if _is_built_in(name):
        return name.rpartition(":")[2], VERSION, seed
    return _version(name), code_digest(name), seed


def afresh(degradation: Channel) -> tuple[str, ...]:
    """What keeps this run's clips apart from all others, unless it is ours or declares a `version`."""
    name = degradation.name
    return (this_run(), name) if not _is_built_in(name) and _version(name) is None else ()


def _is_built_in(name: str) -> bool:
    return ":" not in name or bool((file := source_file(name)) and is_ours(file))


def _version(name: str) -> object:
    return getattr(import_reference(name), "version", None)


def _reverberate(wave: np.ndarray, tail: np.ndarray) -> np.ndarray:
    from scipy.signal import fftconvolve

    return fftconvolve(wave, np.concatenate([[1.0], tail]))[: len(wave)]


def _band_pass(wave: np.ndarray, low: int, high: int) -> np.ndarray:
    from scipy.signal import sosfilt

    return sosfilt(_butterworth(low, high), wave)


@cache
def _butterworth(low: int, high: int) -> np.ndarray:
    from scipy.signal import butter

    return butter(4, (low, high), "bandpass", fs=SAMPLE_RATE, output="sos")


def _add_noise(wave: np.ndarray, generator: np.random.Generator, snr: float) -> np.ndarray:
    level = np.sqrt(np.mean(np.square(wave, dtype=np.float64)) / 10 ** (snr / 10))
    return (wave + level * generator.standard_normal(len(wave))).astype(np.float32)
