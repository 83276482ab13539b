"""Measures how many converted copies of real speech are recognised, and how near other clips come.

python -m perf.copy_recall FOLDER... [--sample 40] [--among 150000]

Every clip under the folders is searched, with copies of a sample from each. Random fingerprints fill the
search up to `--among` files, since a copy is harder to find among many.
"""

import argparse
import tempfile
from pathlib import Path
from typing import Any

import numpy as np
import soundfile
import soxr

from benchmark.audio.copies import SAME_COHERENCE, File, coherence, match
from benchmark.audio.facts import Facts, examine
from benchmark.audio.finder import audio_under
from benchmark.audio.fingerprint import BYTES, near_pairs

_LOWEST_MP3 = {"format": "MP3", "bitrate_mode": "CONSTANT", "compression_level": 0.99}
KINDS: dict[str, tuple[int, dict[str, Any]]] = {
    "WAV, 8 kHz": (8000, {"format": "WAV"}),
    "WAV, 11 kHz, 8 bits": (11_025, {"format": "WAV", "subtype": "PCM_U8"}),
    "WAV, 8 kHz, mu-law": (8000, {"format": "WAV", "subtype": "ULAW"}),
    "FLAC, 48 kHz, 24 bits": (48_000, {"format": "FLAC", "subtype": "PCM_24"}),
    "MP3, 44 kHz, default": (44_100, {"format": "MP3"}),
    "MP3, 44 kHz, 32 kbit/s": (44_100, _LOWEST_MP3),
    "MP3, 16 kHz, 8 kbit/s": (16_000, _LOWEST_MP3),
    "Vorbis, lowest quality": (16_000, {"format": "OGG", "compression_level": 1}),
    "Opus, 16 kbit/s": (16_000, {"format": "OGG", "subtype": "OPUS", "compression_level": 0.96}),
    "Opus, 6 kbit/s": (16_000, {"format": "OGG", "subtype": "OPUS", "compression_level": 1}),
}


def convert(path: str, copy: str, rate: int, options: dict[str, Any]) -> Facts:
    """Also changes the gain, and makes stereo at the higher rates."""
    samples, own_rate = soundfile.read(path, always_2d=True)
    wave = soxr.resample(samples.mean(axis=1), own_rate, rate)
    wave *= 0.5 / np.abs(wave).max()
    soundfile.write(copy, np.stack([wave, wave], axis=1) if rate > 16_000 else wave, rate, **options)
    return examine(copy, fingerprint=True)


def as_in_an_export(files: list[File]) -> list[File]:
    return [("", facts) for _, facts in files]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folders", nargs="+")
    parser.add_argument("--sample", type=int, default=40)
    parser.add_argument("--among", type=int, default=150_000)
    options = parser.parse_args()
    rng, listings = np.random.default_rng(0), [audio_under(folder) for folder in options.folders]
    facts = {path: examine(path, fingerprint=True) for paths in listings for path in paths}
    files = list({found.digest: (path, found) for path, found in facts.items()}.values())
    near = near_pairs([found.fingerprint for _, found in files], [found.seconds for _, found in files])
    scores = sorted(((coherence(files[i], files[j])[0], files[i][0], files[j][0]) for i, j in near))
    print(f"{len(files):,} distinct files, {len(near)} pairs compared; copies start at {SAME_COHERENCE}:")
    for score, path, other in scores[-8:]:
        print(f"  {score:.2f} {Path(path).name} {Path(other).name}")
    mistaken = match(as_in_an_export(files)).keys() - match(files).keys()
    print(f"By fingerprints alone, {len(mistaken)} more files are taken for copies.")

    sample = [str(path) for paths in listings for path in rng.choice(paths, options.sample, replace=False)]
    filler = [
        ("", Facts(str(i), 100 + i, 1, False, rng.bytes(3 * BYTES).hex()))
        for i in range(options.among - len(files))
    ]
    with tempfile.TemporaryDirectory() as folder:
        for kind, (rate, settings) in KINDS.items():
            names = {path: f"{folder}/{number}" for number, path in enumerate(sample)}
            copies = {path: (copy, convert(path, copy, rate, settings)) for path, copy in names.items()}
            everything = files + list(copies.values()) + filler
            hits, unheard = (
                sum(
                    united.get(facts[path].digest, "") == united.get(f.digest)
                    for path, (_, f) in copies.items()
                )
                for united in (match(everything), match(as_in_an_export(everything)))
            )
            lowest = min(coherence((path, facts[path]), copy)[0] for path, copy in copies.items())
            print(
                f"{kind}: {hits} of {len(sample)} recognised, {unheard} by fingerprints alone, "
                f"lowest coherence {lowest:.2f}",
                flush=True,
            )


if __name__ == "__main__":
    main()
