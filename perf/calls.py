"""`adapt` and `predict` on two-person calls, assembled from corpora that the model has not seen.

python -m perf.calls MODEL [CORPUS...]

Each speaker says all of their neutral clips, and a quarter as many others. The calls have pauses, white noise
and, on two channels, crosstalk and overlaps. A turn that is not kept counts as wrong.
"""

import sys
from itertools import cycle, islice
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import pandas as pd
import soundfile
from sklearn.metrics import accuracy_score, f1_score

from benchmark import SAMPLE_RATE
from benchmark.audio.arguments import clips_of
from benchmark.audio.decode import read_start
from benchmark.cli import app
from perf.real_speech import CLASSES, corpus_table
from perf.segment_recall import Truth, call, covered, kept

TURNS = 600
SNR = CROSSTALK = 20  # dB under the speech
OTHERS = [name for name in CLASSES if name != "neutral"]
Call = tuple[list[np.ndarray], Truth, list[str]]  # each turn's samples, place and class


def scripts(corpus: str, generator: np.random.Generator) -> list[pd.DataFrame]:
    """For each call, its clips in the order in which the two sides take turns."""
    table, others, sides = corpus_table(corpus).sample(frac=1, random_state=generator), cycle(OTHERS), []
    for _, own in table.groupby("speaker", sort=False):
        if (neutral := int((own["emotion"] == "neutral").sum()) // 4 * 4) and set(OTHERS) <= {
            *own["emotion"]
        }:
            wanted = pd.Series(["neutral"] * neutral + list(islice(others, neutral // 4))).value_counts()
            own = own[own.groupby("emotion").cumcount() < own["emotion"].map(wanted)]
            sides.append(own.sample(frac=1, random_state=generator).reset_index(drop=True))
    pairs = [pd.concat(pair).sort_index(kind="stable") for pair in zip(sides[::2], sides[1::2], strict=False)]
    pairs = [
        pair[pair.index.duplicated(keep=False)] for pair in pairs
    ]  # as long as both have something to say
    return pairs[: np.searchsorted(np.cumsum(list(map(len, pairs))), TURNS) + 1]


def spoken(path: str, generator: np.random.Generator) -> np.ndarray:
    """Without its silent ends, at a level within 6 dB of 0.03."""
    wave = read_start(clips_of([Path(path)])[0], 10)
    loud = np.flatnonzero(np.abs(wave) > 0.1 * np.abs(wave).max())
    wave = wave[loud[0] : loud[-1]]
    return 0.03 * 2 ** generator.uniform(-1, 1) * wave / wave.std()


def write_calls(corpus: str, folder: Path, sided: bool) -> dict[str, Call]:
    generator, calls = np.random.default_rng(0), {}
    folder.mkdir()
    for number, script in enumerate(scripts(corpus, generator)):
        waves = [spoken(path, generator) for path in script["path"]]
        samples, truth = call(waves, SNR, CROSSTALK if sided else None, generator)
        soundfile.write(folder / f"{number}.wav", samples, SAMPLE_RATE)
        calls[f"{number}.wav"] = waves, truth, script["emotion"].tolist()
    return calls


def scores(calls: dict[str, Call], predicted: pd.DataFrame, sided: bool) -> dict[str, float]:
    """A turn's answer is that of the row which covers most of it."""
    true, answers = [], []
    for name, (waves, truth, classes) in calls.items():
        rows = predicted[predicted["path"].map(lambda path: Path(path).name) == name].dropna(subset="emotion")
        found = list(
            zip(rows["channel"] if sided else [0] * len(rows), rows["start"], rows["end"], strict=True)
        )
        true += classes
        for wave, turn in zip(waves, truth, strict=True):
            overlaps = [covered(turn, [row], sided) for row in found]
            is_kept = kept([wave], [turn], found, sided)
            answers.append(rows["emotion"].iloc[np.argmax(overlaps)] if is_kept else "lost")
    return {
        "turns": len(true),
        "neutral": true.count("neutral") / len(true),
        "kept": 1 - answers.count("lost") / len(true),
        "accuracy": accuracy_score(true, answers),
        "macro-F1": f1_score(true, answers, labels=CLASSES, average="macro"),
    }


def command(*arguments: object) -> None:
    app(list(map(str, arguments)), standalone_mode=False)


def measure(model: str, corpus: str, sided: bool, scratch: Path) -> list[dict[str, object]]:
    audio, mine, channels = scratch / "calls", scratch / "mine", ["--per-channel"] * sided
    calls, found = write_calls(corpus, audio, sided), []
    command("adapt", model, audio, "--mix", "neutral=0.8", "--out", mine, *channels)
    for number, options in enumerate([channels, [*channels, "--per-speaker"]][: 1 + sided]):
        table, page = scratch / f"{number}.csv", scratch / f"{number}.html"
        command("predict", mine, audio, "--timeline", page, "--out", table, *options)
        about = {"corpus": corpus, "options": " ".join(options) or "(mono)"}
        found.append(about | scores(calls, pd.read_csv(table), sided))
    return found


def main(model: str, *corpora: str) -> None:
    found = []
    for corpus in corpora or ("crema_d", "ased"):
        for sided in False, True:
            with TemporaryDirectory() as scratch:
                found += measure(model, corpus, sided, Path(scratch))
    print(pd.DataFrame(found).round(3).to_string(index=False))


if __name__ == "__main__":
    main(*sys.argv[1:])
