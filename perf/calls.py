"""`adapt` and `predict` on two-person calls, assembled from corpora that the model has not seen.

python -m perf.calls timeline|labels|run MODEL [CORPUS...]

Each speaker says all of their neutral clips, and a quarter as many others. The calls have pauses, white noise
and, on two channels, crosstalk and overlaps. A turn that is not kept counts as wrong.
"""

import sys
import time
from collections.abc import Callable, Iterator
from dataclasses import replace
from itertools import cycle, islice
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any
from unittest.mock import patch

import numpy as np
import pandas as pd
import soundfile
from safetensors.torch import load_file
from sklearn.metrics import balanced_accuracy_score, f1_score

import benchmark
from benchmark import SAMPLE_RATE
from benchmark.audio.arguments import clips_of
from benchmark.audio.decode import read_start
from benchmark.cli import app
from benchmark.corpora.mix import stated_mix
from benchmark.export import adapt
from benchmark.export.target import Target
from benchmark.export.to_label import worth_labelling
from benchmark.export.turns import turns_of
from benchmark.features.predict import SUMMARY, predict
from perf.real_speech import CLASSES, corpus_table, manifest_target, speaker_folds
from perf.segment_recall import Truth, call, covered, kept

TURNS = 600
SNR = CROSSTALK = 20  # dB under the speech
OTHERS = [name for name in CLASSES if name != "neutral"]
Call = tuple[list[np.ndarray], Truth, list[str]]  # each turn's samples, place and class


def scripts(corpus: str, generator: np.random.Generator) -> list[pd.DataFrame]:
    """For each call, its clips in the order in which the two sides take turns."""
    table, others, sides = corpus_table(corpus).sample(frac=1, random_state=generator), cycle(OTHERS), []
    for _, own in table.groupby("speaker", sort=False):
        neutral = int((own["emotion"] == "neutral").sum()) // 4 * 4
        if neutral and set(OTHERS) <= set(own["emotion"]):
            wanted = pd.Series(["neutral"] * neutral + list(islice(others, neutral // 4))).value_counts()
            own = own[own.groupby("emotion").cumcount() < own["emotion"].map(wanted)]
            sides.append(own.sample(frac=1, random_state=generator).reset_index(drop=True))
    pairs = [pd.concat(pair).sort_index(kind="stable") for pair in zip(sides[::2], sides[1::2], strict=False)]
    pairs = [pair[pair.index.duplicated(keep=False)] for pair in pairs]  # while both have something to say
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


def rows_of_turns(calls: dict[str, Call], rows: pd.DataFrame, sided: bool) -> np.ndarray:
    """For each turn, the row that covers most of it, or -1 if it is not kept."""
    places, names = [], rows["path"].map(lambda path: Path(path).name)
    for name, (waves, truth, _) in calls.items():
        own = rows[names == name]
        found = list(zip(own["channel"] if sided else [0] * len(own), own["start"], own["end"], strict=True))
        for wave, turn in zip(waves, truth, strict=True):
            best = own.index[np.argmax([covered(turn, [row], sided) for row in found])]
            places.append(best if kept([wave], [turn], found, sided) else -1)
    return np.array(places)


def classes_of(calls: dict[str, Call]) -> np.ndarray:
    return np.concatenate([classes for *_, classes in calls.values()])


def scores(true: np.ndarray, answers: np.ndarray) -> dict[str, float]:
    each = f1_score(true, answers, labels=CLASSES, average=None)
    return {"accuracy": np.mean(true == answers), "macro-F1": each.mean(), "sadness F1": each[-1]}


def command(*arguments: object) -> None:
    app(list(map(str, arguments)), standalone_mode=False)


def seconds_of(step: Callable[..., Any], spent: list[float]) -> Callable[..., Any]:
    def timed(*arguments: Any, **options: Any) -> Any:
        started = time.process_time()
        result = step(*arguments, **options)
        spent.append(time.process_time() - started)
        return result

    return timed


def timeline(model: str, corpus: str, scratch: Path) -> Iterator[dict[str, Any]]:
    """The commands' own scores, and the CPU seconds of `adapt` and of two of its steps."""
    for sided in False, True:
        audio, mine, channels = scratch / f"calls-{sided}", scratch / "mine", ["--per-channel"] * sided
        calls, spent = write_calls(corpus, audio, sided), list[float]()
        with (
            patch.object(adapt, "turns_of", seconds_of(turns_of, spent)),
            patch.object(Target, "heard_by", seconds_of(Target.heard_by, spent)),
        ):
            seconds_of(command, spent)("adapt", model, audio, "--mix=neutral=0.8", "--out", mine, *channels)
        for options in [channels, [*channels, "--per-speaker"]][: 1 + sided]:
            table, page = scratch / "turns.csv", scratch / "calls.html"
            command("predict", mine, audio, "--timeline", page, "--out", table, *options)
            rows, true = pd.read_csv(table).dropna(subset="emotion"), classes_of(calls)
            answers = rows["emotion"].reindex(rows_of_turns(calls, rows, sided)).fillna("lost").to_numpy(str)
            about = {"options": " ".join(options), "turns": len(true), "kept": np.mean(answers != "lost")}
            yield about | scores(true, answers) | dict(zip(("cut", "extract", "adapt"), spent, strict=True))


def labels(model: str, corpus: str, scratch: Path) -> Iterator[dict[str, Any]]:
    """Adapts on half of the speakers, with 40 of their clips labelled, and scores the others. Ten draws."""
    loaded, calls = benchmark.load_model(model, device="cpu"), write_calls(corpus, scratch / "calls", True)
    space, summary = loaded.space, load_file(loaded.folder / SUMMARY)
    target = Target.heard_by(loaded, turns_of(scratch / "calls", per_channel=True, space=space), scratch)
    rows = [(clip.path, clip.file_channel, clip.start, clip.end) for clip in target.rows.clips]
    places = rows_of_turns(calls, pd.DataFrame(rows, columns=["path", "channel", "start", "end"]), True)
    true, mix = np.full(len(rows), "", object), stated_mix("neutral=0.8", CLASSES)
    true[places[places >= 0]] = classes_of(calls)[places >= 0]

    def guesses(pool: np.ndarray, shots: np.ndarray) -> np.ndarray:
        known, shots = target.rows.labels.copy(), shots[true[shots] != ""]
        known[shots, space.class_columns] = true[shots, None] == CLASSES
        part = replace(target, rows=replace(target.rows, labels=known)).take(pool)
        weights = loaded.downstream.fit(part.task(summary, mix, loaded.device), 0)
        even = predict(loaded.downstream, weights, target.features, loaded.rated, space)
        return np.array(CLASSES, object)[(even[:, space.class_columns] * mix).argmax(1)]

    draws, speakers = [], target.rows.speakers
    for seed in range(10):
        adapts = np.random.default_rng(seed).permutation(speakers.max() + 1)[speakers] % 2 == 0
        pool, test = np.flatnonzero(adapts), ~adapts & (true != "")
        answers = {"none": guesses(pool, pool[:0])}
        for name, by in ("random", None), ("listed", answers["none"][pool]):
            answers[name] = guesses(pool, pool[worth_labelling(target.take(pool), by, seed)])
        draws.append({name: scores(true[test], each[test])["macro-F1"] for name, each in answers.items()})
    table = pd.DataFrame(draws)
    yield {**table.mean(), "error of listed - random": (table["listed"] - table["random"]).sem()}


def run(model: str, corpus: str, scratch: Path) -> Iterator[dict[str, Any]]:
    """The UAR on 300 clips after adapting on 300 of other speakers: in a run of `starter`, and by `adapt`."""
    pool, test = (fold.sample(300, random_state=0) for fold in speaker_folds(corpus))
    target = manifest_target(pool, test, scratch, mix="even")
    overrides = {"targets.urdu": None, "targets.new": target, "strategies": ["AUTO"], "export": False}
    table = benchmark.run("starter", out=scratch / "run", overrides=overrides).predictions
    table = table[table["corpus"] == "new"]
    benchmark.adapt(model, pool[["path", "speaker"]], out=scratch / "mine", mix="even")
    answers = benchmark.load_model(scratch / "mine").predict_files(test[["path"]])["emotion"]
    yield {
        "run": balanced_accuracy_score(table["emotion"], table["emotion_pred"]),
        "adapt": balanced_accuracy_score(test["emotion"], answers),
    }


def main(what: str, model: str, *corpora: str) -> None:
    measure, found = {"timeline": timeline, "labels": labels, "run": run}[what], []
    for corpus in corpora or ("crema_d", "ased", "nemo"):
        with TemporaryDirectory() as scratch:
            found += [{"corpus": corpus} | row for row in measure(model, corpus, Path(scratch))]
    print(pd.DataFrame(found).round(3).to_string(index=False))


if __name__ == "__main__":
    main(*sys.argv[1:])
