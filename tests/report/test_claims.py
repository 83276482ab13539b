"""Claims that would be false, on made-up tables of classes."""

import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import f1_score

import benchmark
from tests.report.tables import run_folder, trained

CLASSES = np.array(["anger", "happiness", "neutral"])
pytestmark = pytest.mark.usefixtures("no_figures")


def table(upstream, recall, corpus="a", speakers=True):
    rng, clips = np.random.default_rng(0), np.arange(600)
    truth = clips % 3
    predicted = np.where(rng.random(600) < recall, truth, (truth + rng.integers(1, 3, 600)) % 3)
    columns = {"id": clips.astype(str), "speaker": (clips // 60).astype(str) if speakers else None}
    columns |= {"emotion": CLASSES[truth], "emotion_pred": CLASSES[predicted]}
    return pd.DataFrame(columns).assign(upstream=upstream, strategy="L", corpus=corpus)


def kinds(report):
    return {each.kind for each in report.remarks}


@pytest.mark.parametrize(("elsewhere", "outcome"), [(0.4, "untested"), (1, "worse")])
def test_the_leader_is_never_ruled_out_by_leaving_a_corpus_out(elsewhere, outcome):
    parts = [
        table("x", 0.7),
        table("y", 0.85),
        table("x", 0.95, "b", False),
        table("y", elsewhere, "b", False),
    ]
    report = benchmark.compare(pd.concat(parts))
    assert report.ranking["against_best"].tolist() == ["best", outcome] and report.ranking["gap"][0] == 0
    assert ("gaps_leave_out" in kinds(report)) == (outcome == "worse")


@pytest.mark.parametrize("metric", ["uar", "macro_f1"])
def test_a_stray_class_is_named_where_it_costs_more_than_an_error(metric):
    stray = table("x", 0.8)
    stray.loc[0, "emotion_pred"] = "fear"
    assert ("stray_classes" in kinds(benchmark.compare(stray, metric=metric))) == (metric == "macro_f1")
    assert "stray_classes" not in kinds(benchmark.compare(table("x", 0.8), metric=metric))


def test_a_group_s_macro_f1_is_over_its_own_classes():
    given = table("x", 0.8).assign(room=lambda t: np.where(t["emotion"] == "anger", "hall", "booth"))
    scores = benchmark.compare(given, metric="macro_f1", by="room").groups.set_index("group")["score"]
    for room, own in given.groupby("room"):
        expected = f1_score(
            own["emotion"], own["emotion_pred"], labels=own["emotion"].unique(), average="macro"
        )
        assert scores[room] == pytest.approx(expected)


def test_a_report_s_predictions_keep_its_metric(tmp_path):
    predictions = benchmark.compare(table("x", 0.8), metric="accuracy").predictions
    predictions.to_parquet(tmp_path / "saved.parquet")
    for given in predictions, tmp_path / "saved.parquet":
        assert benchmark.compare(given).results["metric"].tolist() == ["accuracy"]


@pytest.mark.parametrize(("baseline_is_told", "includes"), [(True, ""), (False, "a stated mix of classes")])
def test_a_stated_mix_is_named_as_a_cause(tmp_path, baseline_is_told, includes):
    runs = []
    for strategy, recall, told in ("LR", 0.5, baseline_is_told), ("ADA", 0.9, True):
        rows = table("x", recall).assign(strategy=strategy, source="source", seed=0)
        corpora = {"a": {"mix": dict.fromkeys(CLASSES.tolist(), 1 / 3) if told else {}}}
        about = {"attributes": [], "classes": CLASSES.tolist(), "corpora": corpora, "trained": trained(rows)}
        runs.append(run_folder(tmp_path / strategy, rows, format=2, pairings=[{"corpus": "a"}], **about))
    tests = benchmark.compare(runs).comparisons.query("kind == 'adaptation'")
    assert tests["includes"].tolist() == [includes]
