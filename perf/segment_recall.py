"""Measures `segment` on a recording assembled from EmoTale, with white noise mixed into each utterance.

python -m perf.segment_recall EMOTALE_FOLDER
"""

import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import pandas as pd
import soundfile

from benchmark import SAMPLE_RATE
from benchmark.audio.arguments import clips_of
from benchmark.audio.decode import read_start
from benchmark.corpora.segment.cut import segment

_SNRS = (40, 15, 10, 5, 0, -5)
_EACH = 30


def utterances(emotale: Path, generator: np.random.Generator) -> list[np.ndarray]:
    """Clips with their silent ends cut off, joined until they last 3.5 s."""
    files = sorted((emotale / "wav").iterdir())
    joined, wave = [], np.empty(0)
    for index in generator.permutation(len(files)):
        clip = read_start(clips_of([files[index]])[0], 7)
        loud = np.flatnonzero(np.abs(clip) > 0.1 * np.abs(clip).max())
        wave = np.r_[wave, 0.03 * clip[loud[0] : loud[-1]] / clip[loud[0] : loud[-1]].std()]
        if len(wave) > 3.5 * SAMPLE_RATE:
            joined.append(wave)
            wave = np.empty(0)
    return joined


def main() -> None:
    generator, parts, truth, now = np.random.default_rng(0), [], [], 0.0
    for snr, wave in zip(_SNRS * _EACH, utterances(Path(sys.argv[1]), generator), strict=False):
        parts += [generator.normal(0, 3e-4, SAMPLE_RATE), generator.normal(wave, 0.03 / 10 ** (snr / 20))]
        truth.append((snr, now + 1, now := now + 1 + len(wave) / SAMPLE_RATE))
    with tempfile.TemporaryDirectory() as folder:
        soundfile.write(tape := Path(folder, "tape.wav"), np.concatenate(parts), SAMPLE_RATE)
        started = time.process_time()
        print(segment([tape], out := Path(folder, "out.csv")))
        print(f"{now / (time.process_time() - started):.0f} s of audio per second of CPU")
        found = pd.read_csv(out)
    for level in _SNRS:
        spans = [(start, end) for snr, start, end in truth if snr == level]
        kept = sum(((found.start < end) & (found.end > start)).any() for start, end in spans)
        exact = sum(((found.start - s).abs().lt(0.3) & (found.end - e).abs().lt(0.3)).any() for s, e in spans)
        print(f"{level:3} dB: {kept} of {len(spans)} kept, {exact} with both ends within 0.3 s")


if __name__ == "__main__":
    main()
