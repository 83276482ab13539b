"""Measures the cutting into turns, on two-person calls assembled from a folder's clips with pauses and noise.

python -m perf.segment_recall FOLDER...
"""

import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import soundfile
from scipy.signal import butter, sosfilt

from benchmark import SAMPLE_RATE
from benchmark.audio.arguments import clips_of
from benchmark.audio.decode import read_start
from benchmark.audio.finder import audio_under
from benchmark.export.turns import turns_of

_TURNS = 100
# The white noise and the crosstalk, in dB under the speech. A mono call has no crosstalk.
_CALLS = {"mono, 20 dB": (20, None), "mono, 5 dB": (5, None), "sides, 30 dB": (30, 15)}
Truth = list[tuple[int, float, float]]  # each turn's side, start and end


def utterances(folder: str, generator: np.random.Generator) -> list[np.ndarray]:
    """Clips with their silent ends cut off, at levels within 6 dB of 0.03. Every fourth lasts only 1 s."""
    files, waves = generator.permutation(audio_under(folder))[:_TURNS], []
    for number, clip in enumerate(clips_of(list(files))):
        wave = read_start(clip, 10)
        loud = np.flatnonzero(np.abs(wave) > 0.1 * np.abs(wave).max())
        wave = wave[loud[0] : loud[-1]][: None if number % 4 else SAMPLE_RATE]
        waves.append(0.03 * 2 ** generator.uniform(-1, 1) * wave / wave.std())
    return waves


def call(
    waves: list[np.ndarray], snr: float, crosstalk: float | None, generator: np.random.Generator
) -> tuple[np.ndarray, Truth]:
    """The sides take turns. On separate channels they may overlap, and each echoes in the other."""
    sides, truth, now = np.zeros((sum(map(len, waves)) + 2 * SAMPLE_RATE * len(waves), 2)), [], SAMPLE_RATE
    for number, wave in enumerate(waves):
        sides[now : now + len(wave), number % 2] += wave
        truth.append((number % 2, now / SAMPLE_RATE, (now + len(wave)) / SAMPLE_RATE))
        now += len(wave) + int(generator.uniform(-0.3 if crosstalk else 0.3, 1.5) * SAMPLE_RATE)
    sides = sides[: now + SAMPLE_RATE]
    mixed = sides + np.roll(sides[:, ::-1], 640, 0) / 10 ** (crosstalk / 20) if crosstalk else sides.sum(1)
    return generator.normal(mixed, 0.03 / 10 ** (snr / 20)), truth


def covered(span: tuple[int, float, float], others: Truth, sided: bool) -> float:
    side, start, end = span
    own = [(first, last) for other, first, last in others if other == side or not sided]
    return sum(max(0, min(end, last) - max(start, first)) for first, last in own) / (end - start)


def kept(waves: list[np.ndarray], truth: Truth, found: Truth, sided: bool) -> int:
    """The turns with 80% of their energy in the telephone band found. By time, pauses would count."""
    count, band = 0, butter(4, (200, 3400), "bandpass", fs=SAMPLE_RATE, output="sos")
    for wave, (side, start, _) in zip(waves, truth, strict=True):
        energy, times = sosfilt(band, wave) ** 2, start + np.arange(len(wave)) / SAMPLE_RATE
        own = [(first, last) for other, first, last in found if other == side or not sided]
        count += sum(energy[slice(*times.searchsorted(span))].sum() for span in own) >= 0.8 * energy.sum()
    return count


def main() -> None:
    for folder in sys.argv[1:]:
        waves = utterances(folder, generator := np.random.default_rng(0))
        for name, (snr, crosstalk) in _CALLS.items():
            samples, truth = call(waves, snr, crosstalk, generator)
            with tempfile.TemporaryDirectory() as scratch:
                soundfile.write(tape := Path(scratch, "call.wav"), samples, SAMPLE_RATE)
                sided, started = bool(crosstalk), time.process_time()
                clips = turns_of(tape, per_channel=sided).clips
                speed = len(samples) / SAMPLE_RATE / (time.process_time() - started)
            found = [(clip.file_channel or 0, clip.start or 0, clip.end or 0) for clip in clips]
            long = [turn for turn in found if turn[2] - turn[1] >= 1]
            false = sum(covered(turn, truth, sided) < 0.25 for turn in found)
            print(
                f"{Path(folder).name}, {name}: {kept(waves, truth, found, sided)} of {len(truth)} kept, "
                f"{kept(waves, truth, long, sided)} from 1 s, in {len(found)} pieces, {false} false, "
                f"at {speed:.0f}x real time"
            )


if __name__ == "__main__":
    main()
