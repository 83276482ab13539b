"""Whole studies with classes, other attributes, pooled sources and matrices."""

import io
import json
from collections import Counter
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import recall_score

import benchmark
from benchmark import UserError
from benchmark.features.probes import probe_clip
from benchmark.plugins.registry import installed
from tests.report.tables import values
from tests.toy import edit_table, write_corpus

pytestmark = pytest.mark.usefixtures("no_figures")

CLASSES = ["anger", "neutral", "sadness"]
PROBABILITIES = [f"p_{name}" for name in CLASSES]
CELL = ["strategy", "source", "corpus"]


def corpus(name, seed, clips=36):
    """Its class follows the pitch, and a sixth of its clips are of a class outside the study."""
    spec = write_corpus(Path(name).absolute(), {"clip": clips}, seed)

    def relabel(table):
        classes = pd.qcut(table["valence"], 3, labels=["ANG", "Neutral", "sad"]).astype(str)
        table = table.assign(emotion=classes.mask(table.index % 6 == 5, "fear"), noisiness=table["dominance"])
        return table.drop(columns="split")

    edit_table(spec, relabel)
    return spec


@pytest.fixture
def matrix(recipe):
    return {
        "corpora": {name: corpus(name, seed) for seed, name in enumerate("abc", 10)},
        "classes": CLASSES,
        "upstreams": recipe["upstreams"],
        "strategies": ["ridge", {**recipe["strategies"][1], "name": "centred", "downstream": "standardise"}],
        "heads": {"epochs": 1, "units": 8},
        "finetune": recipe["finetune"],
        "seeds": [0],
        "precision": "fp32",
    }


def frozen(matrix):
    matrix["strategies"][1]["finetune"] = False
    return matrix


def test_a_matrix_has_every_cell_on_the_same_clips_and_extracts_each_once(matrix, extracted):
    run = benchmark.run(frozen(matrix))
    assert set(Counter(extracted).values()) == {1} and len(extracted) == 3 * 36
    cells = dict(list(run.predictions.groupby(CELL, observed=True)))
    across = {(source, tested) for tested in "abc" for source in {*"abc", "others"} - {tested}}
    assert {cell[1:] for cell in cells if cell[0] == "centred"} == across
    assert {cell[1:] for cell in cells if cell[0] == "ridge"} == across | {(name, name) for name in "abc"}
    assert len(run.results) == len(cells)
    for row in run.results.itertuples():
        clips = cells[row.strategy, row.source, row.corpus]
        assert sorted(clips["id"]) == sorted(f"clip{number}.wav" for number in range(36))
        assert list(clips["emotion_pred"]) == [
            CLASSES[at] for at in clips[PROBABILITIES].to_numpy().argmax(1)
        ]
        scored = clips.dropna(subset="emotion")
        recall = recall_score(list(scored["emotion"]), list(scored["emotion_pred"]), average="macro")
        assert (row.attribute, row.n, row.uar) == ("emotion", 30, pytest.approx(recall))
    assert run.results.query("strategy == 'ridge' and source == 'others'")["uar"].min() > 0.55


def test_adding_a_corpus_reuses_every_cell_that_does_not_involve_it(matrix, extracted, store_folder):
    first = benchmark.run(frozen(matrix))
    before = {file: file.stat().st_mtime_ns for file in store_folder.rglob("head.safetensors")}
    extracted.clear()
    matrix["corpora"] = {"d": corpus("d", 20), **matrix["corpora"]}
    second = benchmark.run(matrix)
    assert {Path(path).parent.name for path in extracted} == {"d"}
    assert all(file.stat().st_mtime_ns == written for file, written in before.items())
    heads = [
        {
            (*(row[name] for name in CELL), row["fold"]): row["system"]
            for row in json.loads(file.read_text())["trained"]
            if "d" not in (row["source"], row["corpus"]) and row["source"] != "others"
        }
        for file in (*Path(first.folder).glob("earlier/*/run.json"), second.folder / "run.json")
    ]
    assert heads[0] == heads[1] and len(heads[0]) == 2 * (9 + 6)


@pytest.mark.parametrize(
    "change",
    [
        lambda table: table.assign(emotion=table["emotion"].sample(frac=1, random_state=0).to_numpy()),
        lambda table: table.drop(columns="emotion"),
    ],
    ids=["shuffled", "deleted"],
)
def test_a_corpus_labels_change_no_prediction_made_for_it_from_others(matrix, change, monkeypatch, tmp_path):
    def for_a():
        rows = benchmark.run(matrix).predictions.query("corpus == 'a' and source != 'a'")
        return rows[[*CELL, "id", *PROBABILITIES]].astype(dict.fromkeys(CELL, str)).reset_index(drop=True)

    matrix["protocols"] = ["pairs", "leave-one-out"]
    before = for_a()
    edit_table(matrix["corpora"]["a"], change)
    monkeypatch.setenv("BENCHMARK_CACHE", str(tmp_path / "empty"))
    assert len(before) == 2 * 3 * 36
    pd.testing.assert_frame_equal(before, for_a(), check_exact=True)


def test_a_corpus_of_one_speaker_costs_a_matrix_only_its_adapted_cells(matrix):
    edit_table(matrix["corpora"]["c"], lambda table: table.assign(speaker="alone"))
    run = benchmark.run({**frozen(matrix), "protocols": ["leave-one-out"]})
    tested = run.results.groupby("strategy", observed=True)["corpus"].agg(set).to_dict()
    assert tested == {"ridge": {*"abc"}, "centred": {*"ab"}} and not run.failures
    assert values(run.report, "no_adaptation_clips", "corpora") == [["c"]]


def test_runs_that_list_their_classes_in_another_order_join(matrix):
    matrix |= {"protocols": ["leave-one-out"], "heads": {}}
    benchmark.run({**matrix, "strategies": [named("ridge")]}, out="one")
    benchmark.run({**matrix, "strategies": ["ridge"], "classes": CLASSES[::-1]}, out="other")
    scores = benchmark.compare(["one", "other"]).results.set_index(["strategy", "corpus"])["uar"]
    pd.testing.assert_series_equal(scores["my-ridge"], scores["ridge"])


def test_each_model_of_a_matrix_is_exported_by_its_source(matrix, cli):
    run = benchmark.run({**matrix, "strategies": ["ridge"], "heads": {}})
    names = {"upstream": "toy", "strategy": "ridge"}
    with pytest.raises(UserError, match="Give --source"):
        benchmark.export_model(run.folder, "none", **names)
    with pytest.raises(UserError, match="Give --target"):
        benchmark.export_model(run.folder, "none", **names, source="others")
    for source, target in ("a", None), ("others", "b"):
        benchmark.export_model(run.folder, f"from-{source}", **names, source=source, target=target)
        rows = run.predictions.query("source == @source and corpus == 'b'")
        printed = cli("predict", f"from-{source}", *(f"b/{name}" for name in rows["id"]), "--trust-code")[1]
        table = pd.read_csv(io.StringIO(printed))
        assert list(table) == ["path", "emotion", *PROBABILITIES]
        assert list(table["emotion"]) == list(rows["emotion_pred"])
        np.testing.assert_allclose(table[PROBABILITIES], rows[PROBABILITIES], atol=1e-4)
        score = run.results.query("source == @source and corpus == 'b'")["uar"].item()
        assert f"{score:.3f}" in Path(f"from-{source}/README.md").read_text()


def test_every_downstream_learns_both_kinds_from_pooled_sources_and_exports(matrix):
    a, b, c = matrix.pop("corpora").values()
    edit_table(a, lambda table: table.drop(columns="noisiness"))
    edit_table(b, lambda table: table.drop(columns="emotion"))
    strategies = [
        {"name": "tuned", "downstream": "ridge", "finetune": True},
        *map(named, installed("downstream")),
    ]
    matrix |= {"sources": {"a": a, "b": b}, "targets": {"c": c}, "attributes": ["noisiness"]}
    run = benchmark.run({**matrix, "strategies": strategies, "audio": "raw"})  # noisiness is a level
    assert not run.failures and set(run.results["source"]) == {"source"}
    ridge = run.results.query("strategy == 'my-ridge'").set_index("attribute")
    assert ridge.loc["noisiness", "ccc"] > 0.5 and ridge.loc["emotion", "uar"] > 0.45
    for name, rows in run.predictions.groupby("strategy", observed=True):
        model = benchmark.load_model(
            benchmark.export_model(run.folder, name, upstream="toy", strategy=name), trust_code=True
        )
        table = model.predict_files([f"c/{file}" for file in rows["id"]])
        gaps = np.abs(
            table[["noisiness", *PROBABILITIES]] - rows[["noisiness_pred", *PROBABILITIES]].to_numpy()
        )
        assert (gaps.max(axis=1) < 1e-4).sum() >= 18, name  # a model that adapts is one fold's
    scores = model.predict(probe_clip(), 16_000)
    assert list(scores) == ["noisiness", "emotion", *PROBABILITIES]
    assert scores[f"p_{scores['emotion']}"] == max(scores[name] for name in PROBABILITIES)


def named(downstream):
    return {"name": f"my-{downstream}", "downstream": downstream}


def test_methods_can_tell_pooled_sources_apart_whatever_their_order(matrix):
    Path("spy.py").write_text(SPY)
    a, b, c = matrix.pop("corpora").values()
    matrix |= {"targets": {"c": c}, "strategies": ["spy.py:Spy"], "heads": {}}
    run = benchmark.run({**matrix, "sources": {"a": a, "b": b}})
    seen = run.training.set_index("metric")["value"]
    assert (seen["domains"], seen["pairs"]) == (2, seen["speakers"])
    assert benchmark.run({**matrix, "sources": {"first": b, "second": a}}).computed == []


SPY = """
import torch

from benchmark import Downstream


class Spy(Downstream):
    version = 1

    def fit(self, task, seed):
        domains, speakers = task.train.domains.tolist(), task.train.speakers.tolist()
        counts = {"domains": domains, "speakers": speakers, "pairs": zip(domains, speakers)}
        task.record(seed, "emotion", epoch=1, **{name: len(set(each)) for name, each in counts.items()})
        return {"prior": task.train.labels.nanmean(0)}

    def predict(self, weights, features):
        return weights["prior"].expand(len(features), -1)
"""
