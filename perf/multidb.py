"""Every pair of the five open corpora as a whole process: AUTO against nkululeko's multidb."""

import re
from collections.abc import Iterator
from itertools import permutations
from pathlib import Path
from statistics import fmean
from typing import Any

import numpy as np
import pandas as pd
import soundfile

from benchmark import LabelSpace, UserError
from benchmark.audio.decode import to_mono_16k
from benchmark.corpora.design import Design
from benchmark.corpora.spec import CorpusSpec
from benchmark.corpora.study import load_study
from benchmark.support.home import data_folder
from perf.measure import Row, Timed
from perf.rivals import run_ours, run_theirs

CORPORA = ("emodb", "ravdess", "nemo", "tess", "emotale")
CLASSES = ["anger", "happiness", "neutral", "sadness"]
CLIPS_PER_CLASS = 15
SPEAKERS = 6
# Our upstream and nkululeko's features. Of Whisper it can read only the last layer, padded to 30 s.
MODELS: dict[str, tuple[dict[str, Any], dict[str, Any]]] = {
    **{
        name: ({"upstream": "whisper", "checkpoint": f"openai/{name}", "pad": False}, {})
        for name in ("whisper-tiny", "whisper-base", "whisper-small")
    },
    "wav2vec2-base-960h": (
        {"upstream": "wav2vec2", "checkpoint": "facebook/wav2vec2-base-960h", "keep_layers": 4},
        {"wav2vec2.layer": 8},  # counted from the top
    ),
}


def rows(nkululeko: Path, model: str, folder: Path, scale: float) -> Iterator[Row]:
    samples = {name: _sample(name, folder, max(3, round(CLIPS_PER_CLASS * scale))) for name in CORPORA}
    ours, theirs = _ours(samples, model, folder), _theirs(nkululeko, samples, model, folder)
    work = f"Cold matrix, {sum(map(len, samples.values()))} clips of {len(samples)} corpora, {model}"
    agreement = f"mean UAR {ours.result:.3f} (baseline: {theirs.result:.3f})"
    yield Row(work, "nkululeko multidb", theirs, ours, agreement, ours.result >= theirs.result - 0.1)


def _sample(corpus: str, folder: Path, per_class: int) -> pd.Series:
    """Each clip's class, by its file. Both sides get 16 kHz files, since nkululeko doesn't resample."""
    design = Design(LabelSpace((), tuple(CLASSES)), corpora={corpus: CorpusSpec(corpus=corpus)})
    tested = load_study(design, data_folder()).experiments
    clips = pd.concat(each.truth.assign(path=[clip.path for clip in each.test.clips]) for each in tested)
    clips = clips.dropna(subset="emotion").sort_values("id", ignore_index=True)
    speakers = clips["speaker"].drop_duplicates().sample(frac=1, random_state=0)[:SPEAKERS]
    clips = clips[clips["speaker"].isin(speakers)].groupby("emotion").sample(per_class, random_state=0)
    (folder / corpus).mkdir()
    files = [str(folder / corpus / f"{Path(path).stem}.wav") for path in clips["path"]]
    for path, file in zip(clips["path"], files, strict=True):
        soundfile.write(file, to_mono_16k(*soundfile.read(path, dtype="float32")), 16_000, "FLOAT")
    table = clips.assign(file=files, speaker=corpus + clips["speaker"])[["file", "speaker", "emotion"]]
    table.to_csv(folder / f"{corpus}.csv", index=False)
    return table.set_index(table["file"].map(_name))["emotion"]


def _name(file: str) -> str:
    return Path(file).stem


def _uar(classes: pd.Series, predictions: pd.DataFrame, who: str) -> float:
    """From the columns `file` and `predicted`, which must hold each test clip once and no other."""
    predicted = predictions.set_index(predictions["file"].map(_name))["predicted"]
    if sorted(predicted.index) != sorted(classes.index):
        raise UserError(f"{who} did not predict just the test corpus's clips.")
    return float((predicted[classes.index] == classes).groupby(classes).mean().mean())


def _ours(samples: dict[str, pd.Series], model: str, folder: Path) -> Timed[float]:
    recipe = {
        "corpora": {name: {"corpus": "manifest", "path": f"{name}.csv"} for name in samples},
        "protocols": ["pairs"],
        "classes": CLASSES,
        "upstreams": [MODELS[model][0]],
        "strategies": ["AUTO"],
        "seeds": [0],
    }
    run = run_ours(recipe, folder)
    table = pd.read_parquet(run.result / "predictions.parquet")
    table = table.assign(file=table["id"].astype(str), predicted=table["emotion_pred"].astype(str))
    scores = [
        _uar(samples[test], table[(table["source"] == train) & (table["corpus"] == test)], "AUTO")
        for train, test in permutations(samples, 2)
    ]
    return Timed(fmean(scores), run.seconds, run.peak_bytes)


def _theirs(python: Path, samples: dict[str, pd.Series], model: str, folder: Path) -> Timed[float]:
    """`reuse_train` is left off: it would score unscaled test features."""
    data: dict[str, Any] = {"target": "emotion", "labels": CLASSES}
    for name in samples:
        data |= {name: folder / f"{name}.csv", f"{name}.type": "csv"}
        data[f"{name}.test_size"] = 50  # for its unscored cell within the corpus: 20% of TESS is no speaker
    config: dict[str, dict[str, Any]] = {
        "EXP": {"root": "./theirs/", "databases": list(samples), "save": False},
        "DATA": data,
        "FEATS": {"type": [model], "scale": "speaker", **MODELS[model][1]},
        "MODEL": {"type": "svm", "kernel": "linear", "C_val": 1, "device": "cpu"},
    }
    run = run_theirs(python, "multidb", config, folder)
    printed = (folder / "theirs" / "results.txt").read_text().partition("all results")[2]
    reported = np.array(re.findall(r"nan|\d\.\d*", printed), float).reshape(len(samples), -1)
    scores = []
    for (row, train), (column, test) in permutations(enumerate(samples), 2):
        [file] = (folder / "theirs" / f"{train}_vs_{test}").rglob("pred_*.csv")
        scores.append(_uar(samples[test], pd.read_csv(file), f"nkululeko, from {train} to {test},"))
        if not abs(scores[-1] - reported[row, column]) < 1e-3:
            raise UserError(
                f"From {train} to {test}, nkululeko reports {reported[row, column]:.3f}, but its "
                f"predictions for the test clips score {scores[-1]:.3f}."
            )
    return Timed(fmean(scores), run.seconds, run.peak_bytes)
