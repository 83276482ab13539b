"""Clips to 16 kHz mono float32."""

import math
from collections.abc import Iterator
from itertools import pairwise

import numpy as np
import soxr
from xxhash import xxh3_128_intdigest

from benchmark.audio.clip import Clip
from benchmark.audio.degradations import DEGRADATIONS
from benchmark.audio.stream import Stream, channel_products, channel_to_keep, opened
from benchmark.contracts import SAMPLE_RATE
from benchmark.support.errors import UserError
from benchmark.support.importing import import_reference


def to_mono_16k(samples: np.ndarray, rate: int) -> np.ndarray:
    """From (samples,) or (samples, channels)."""
    if samples.ndim == 2 and (kept := channel_to_keep(channel_products(samples))) is not None:
        samples = samples[:, kept]
    return _mixed_at_16k(samples, rate)


def _mixed_at_16k(samples: np.ndarray, rate: int) -> np.ndarray:
    mono = (samples.mean(axis=1) if samples.ndim == 2 else samples).astype(np.float32, copy=False)
    if rate == SAMPLE_RATE:
        return mono
    wave = soxr.resample(mono, rate, SAMPLE_RATE)
    return wave if len(wave) else mono[:1]


def window_bounds(frames: int, max_seconds: float, rate: int) -> list[tuple[int, int]]:
    """The start and end of the fewest equal windows of at most `max_seconds`: one at least."""
    count = max(1, math.ceil(frames / _at_most(frames, max_seconds, rate)))
    return list(pairwise(frames * index // count for index in range(count + 1)))


def windows_of(wave: np.ndarray, max_seconds: float) -> list[np.ndarray]:
    """Of 16 kHz mono samples."""
    wave = np.asarray(wave, np.float32)
    return [wave[start:end] for start, end in window_bounds(len(wave), max_seconds, SAMPLE_RATE)]


def windows(clip: Clip, max_seconds: float) -> Iterator[np.ndarray]:
    """The whole clip, with one window in memory at a time."""
    with opened(clip.path, clip.file_channel, clip.start or 0, clip.landmarks) as stream:
        for start, end in window_bounds(_frames_of(clip, stream.rate), max_seconds, stream.rate):
            wave = _next_wave(stream, clip, end - start)
            yield from windows_of(wave, max_seconds) if _is_lengthened(clip) else [wave]


def read_start(clip: Clip, max_seconds: float) -> np.ndarray:
    """The clip, cropped at `max_seconds`."""
    with opened(clip.path, clip.file_channel, clip.start or 0, clip.landmarks) as stream:
        wave = _next_wave(stream, clip, _at_most(_frames_of(clip, stream.rate), max_seconds, stream.rate))
    return wave[: _at_most(len(wave), max_seconds, SAMPLE_RATE)] if _is_lengthened(clip) else wave


def _is_lengthened(clip: Clip) -> bool:
    return any(name == "pauses" for name, _ in clip.degradations)


def _frames_of(clip: Clip, rate: int) -> int:
    if clip.end is None:
        return round(clip.seconds * rate)
    return round(clip.end * rate) - round((clip.start or 0) * rate)


def _at_most(frames: int, seconds: float, rate: int) -> int:
    return max(1, int(min(frames, seconds * rate)))


def _next_wave(stream: Stream, clip: Clip, frames: int) -> np.ndarray:
    samples = stream.take(frames)
    if len(samples) < frames or clip.file_has_changed():  # asked after the read, which it then covers
        raise UserError(
            f"{clip.path} has changed since it was checked. Run again once it has stopped changing."
        )
    wave = _mixed_at_16k(samples, stream.rate)
    for position, (name, seed) in enumerate(clip.degradations):
        # Every window of a clip gets the same seed, and so the same room.
        generator = np.random.default_rng(xxh3_128_intdigest(f"{clip.digest} {position} {seed}".encode()))
        changed = np.asarray((DEGRADATIONS.get(name) or import_reference(name))(wave, generator), np.float32)
        if (changed.shape != wave.shape and name != "pauses") or not np.isfinite(changed).all():
            raise UserError(
                f"The channel '{name}' must return finite samples, as many as it gets ({clip.path})."
            )
        wave = changed
    return wave
