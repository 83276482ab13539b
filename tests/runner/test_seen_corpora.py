"""An export under `models:` knows the audio that it has heard."""

import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import soundfile

import benchmark
from benchmark.audio.facts import examine
from benchmark.audio.fingerprint import near_pairs
from tests.corpora.test_copies import KINDS, convert, speak
from tests.report.tables import values

pytestmark = pytest.mark.usefixtures("no_figures")
TRAIN = [f"home/{number}.wav" for number in range(24)]


def corpus(name, paths, **columns):
    table = pd.DataFrame({"path": paths, "speaker": name, "split": "test", **columns})
    table.assign(arousal=np.linspace(0, 1, len(table))).to_csv(f"{name}.csv", index=False)
    return {"corpus": "manifest", "path": f"{name}.csv", "scale": [0, 1]}


def study():
    for seed, path in enumerate([*TRAIN, *(f"away/{number}.wav" for number in range(8))]):
        speak(Path(path), seed, seconds=1)
    speak(Path("tape.wav"), 99, seconds=4)
    splits = ["train"] * 20 + ["dev"] * 4 + ["train"]
    source = corpus("home", [*TRAIN, "tape.wav"], split=splits, speaker=splits, start=0, end=[1] * 24 + [2])
    halves = ["adapt"] * 4 + ["test"] * 4
    away = corpus("away", [f"away/{number}.wav" for number in range(8)], split=halves, speaker=halves)
    return {
        "source": source,
        "targets": {"away": away},
        "attributes": ["arousal"],
        "upstreams": ["fbank"],
        "strategies": ["ridge"],
        "seeds": [0],
    }


def scored(targets, *exports, **keys):
    """For each export, the corpora that it is said to have seen. And those whose training is unknown."""
    models = [{"name": name, "checkpoint": name, **keys} for name in exports]
    run = benchmark.run({"targets": targets, "models": models, "attributes": ["arousal"]}, out="scored")
    assert not run.failures
    seen = run.results.query("trained_on") if "trained_on" in run.results else run.results[:0]
    unknown = values(run.report, "unknown_training", "models")
    return [set(seen.query("upstream == @name")["corpus"]) for name in exports], unknown


def with_one_of(name, path, **columns):
    return corpus(name, [str(path), "away/7.wav"], **columns)


def test_any_clip_that_it_learnt_from_or_adapted_on_is_recognised_in_any_form():
    strategies = ["ridge", {"name": "shots", "downstream": "ridge", "shots": 2}]
    first = benchmark.run(study() | {"strategies": strategies})
    benchmark.export_model(first, "ridge", upstream="fbank", strategy="ridge")
    benchmark.export_model(first, "shots", upstream="fbank", strategy="shots-2shot")
    last = max(TRAIN, key=lambda path: examine(path).digest)
    seen = {"same": with_one_of("same", last)}
    for name, kind in {"narrow": "8k.wav", "mp3": "44k.mp3", "opus": "opus.ogg"}.items():
        seen[name] = with_one_of(name, convert(last, Path(kind), **KINDS[kind]))
    convert("tape.wav", Path("tape.mp3"))
    seen["overlap"] = with_one_of("overlap", "tape.mp3", start=[1.5, 0], end=[3, 1])
    unseen = {"later": with_one_of("later", "tape.mp3", start=[2, 0], end=[3, 1])}
    unseen["adapted"] = with_one_of("adapted", "away/0.wav")
    flagged, unknown = scored(seen | unseen, "ridge", "shots")
    assert flagged == [{*seen}, {*seen, "adapted"}] and unknown == []


def test_a_shared_hum_does_not_make_a_corpus_seen():
    recipe, time = study(), np.arange(16_000) / 16_000
    for late, path in enumerate(sorted(Path().glob("*/*.wav"))):
        hum = sum(np.sin(2 * np.pi * 50 * harmonic * time + late) / harmonic for harmonic in range(1, 4))
        soundfile.write(path, 0.2 * hum + 0.1 * soundfile.read(path)[0], 16_000)
    pair = [examine(path, fingerprint=True).fingerprint for path in (TRAIN[0], "away/7.wav")]
    assert near_pairs(pair, [1, 1])
    benchmark.export_model(benchmark.run(recipe), "ridge", upstream="fbank", strategy="ridge")
    assert scored(recipe["targets"], "ridge")[0] == [set()]


def test_the_few_hashes_of_an_earlier_release_count_but_prove_no_corpus_unseen():
    recipe = study()
    file = benchmark.run(recipe).folder / "run.json"
    record = json.loads(file.read_text())
    record["corpora"]["source"]["sample"] = [examine(TRAIN[0]).digest]
    for row in record["trained"]:
        row.pop("fingerprints", None)
    file.write_text(json.dumps(record))
    benchmark.export_model(file.parent, "old", upstream="fbank", strategy="ridge")
    targets = {"hashed": with_one_of("hashed", TRAIN[0]), "other": with_one_of("other", TRAIN[1])}
    flagged, unknown = scored(targets, "old")
    assert flagged == [{"hashed"}] and unknown == [["old"]]
    assert scored(targets, "old", trained_on=["other"]) == ([{"hashed", "other"}], [])
