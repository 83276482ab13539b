"""How many of an exported AUTO's answers survive pauses, another level, noise and a telephone.

python -m perf.stability [OUT]
"""

import sys
from collections.abc import Callable
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np
import pandas as pd

import benchmark
from benchmark import ATTRIBUTES, SAMPLE_RATE
from benchmark.audio.arguments import clips_of
from benchmark.audio.decode import read_start
from benchmark.audio.degradations import telephone
from perf.real_speech import (
    FIVE,
    NEW,
    WHISPER,
    corpus_table,
    manifest_target,
    run_from_the_others,
    speaker_folds,
)

CLIPS, MOST_ADAPTED = 100, 400
UNCHANGED = 0.05  # of an attribute


def with_noise(wave: np.ndarray, rng: np.random.Generator, decibels: float, seconds: int = 0) -> np.ndarray:
    """White noise throughout the clip, and for so many seconds on each side."""
    padded = np.pad(wave, seconds * SAMPLE_RATE)
    return padded + wave.std() * 10 ** (-decibels / 20) * rng.standard_normal(len(padded))


def room_tone(wave: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    return wave.std() * 10 ** (-35 / 20) * rng.standard_normal(SAMPLE_RATE)


def as_saved(wave: np.ndarray) -> np.ndarray:
    return (wave * 32767).round().clip(-32768, 32767) / 32768


CHANGES: dict[str, Callable[[np.ndarray, np.random.Generator], np.ndarray]] = {
    "room tone around": lambda wave, rng: np.r_[room_tone(wave, rng), wave, room_tone(wave, rng)],
    "room tone throughout": lambda wave, rng: with_noise(wave, rng, 35, seconds=1),
    "20 dB quieter": lambda wave, rng: as_saved(wave / 10),
    "peak-normalised": lambda wave, rng: as_saved(wave / np.abs(wave).max()),
    "white noise": lambda wave, rng: with_noise(wave, rng, 20),
    "telephone": telephone,
}


def unchanged(run: Any, paths: pd.Series) -> dict[str, float]:
    with TemporaryDirectory() as folder:
        benchmark.export_model(run.folder, folder, upstream="whisper-small", strategy="AUTO")
        model, rng = benchmark.load_model(folder), np.random.default_rng(0)
    waves = [read_start(clip, 30) for clip in clips_of(list(map(Path, paths.sample(CLIPS, random_state=0))))]
    before, shares = pd.DataFrame(model.predict(wave, SAMPLE_RATE) for wave in waves), {}
    for name, change in CHANGES.items():
        after = pd.DataFrame(model.predict(change(wave, rng), SAMPLE_RATE) for wave in waves)
        if model.space.classes:
            shares[name] = (after["emotion"] == before["emotion"]).mean()
        else:
            shares[name] = ((after - before)[list(ATTRIBUTES)].abs() <= UNCHANGED).to_numpy().mean()
    return shares


def main(out: Path) -> None:
    found = {}
    for corpus in *FIVE, *NEW:
        adapt, test = speaker_folds(corpus)
        target = manifest_target(adapt.sample(frac=1, random_state=0)[:MOST_ADAPTED], test, out, mix="even")
        found[corpus] = unchanged(run_from_the_others(corpus, {corpus: target}, ["AUTO"], out), test["path"])
    table = pd.DataFrame(found).T
    table.loc["mean of the eight"] = table.mean()
    danish = {"upstreams": [WHISPER], "strategies": ["AUTO"]}
    run = benchmark.run("emotale_en_to_da", out=out / "danish", overrides=danish)
    table.loc["Danish attributes"] = unchanged(
        run, corpus_table("emotale", language="da").query("split == 'test'")["path"]
    )
    print(table.round(3).to_string())


if __name__ == "__main__":
    main(Path(sys.argv[1] if len(sys.argv) > 1 else "runs/stability"))
