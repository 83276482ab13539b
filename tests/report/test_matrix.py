import re

import numpy as np
import pandas as pd
import pytest
from sklearn import metrics

from benchmark import UserError
from benchmark.report.build import build_report
from benchmark.report.numbers import decimal
from tests.report.made_up import CLASSES, made_up_matrix
from tests.report.tables import (
    matrix_run,
    remarks,
    saved,
    trained,
    values,
)
from tests.report.test_figures import draw

CORPORA, SYSTEMS = ["a", "b", "c"], [("u", "ADA"), ("u", "LR")]


@pytest.fixture
def table():
    return made_up_matrix(CORPORA, SYSTEMS)


@pytest.fixture
def classes(table):
    return table.drop(columns=["naturalness", "naturalness_pred"])


def test_every_form_is_a_matrix_with_a_ranking_on_unseen_corpora(classes, tmp_path):
    report = build_report([saved(classes, tmp_path / "p.parquet")])
    rows = report.results.groupby(["strategy", "source"], sort=False)["uar"]
    expected = [(source, *map(decimal, own)) for (_, source), own in rows]
    assert [row[0] for row in expected] == [*CORPORA, "others"] * 2
    for form in ("terminal", "markdown", "latex"):
        text = report.render(form).replace(r"\textbf", "")
        assert re.findall(r"(?m)^\W+([a-z]+)" + r"[^\w\n]+(\.\d+)" * 3, text) == expected
    assert max(map(len, report.render(width=40).splitlines())) <= 40
    means = report.results.query("source != corpus").groupby("strategy")["uar"].mean()
    ranking = report.ranking.set_index("strategy")
    assert ranking["mean_uar"].to_dict() == pytest.approx(means.to_dict())
    assert values(report, "best", "system", "metric") == [("u / ADA", "UAR")] and set(ranking["cells"]) == {9}


def test_more_sources_with_the_same_errors_do_not_narrow_the_interval(classes, tmp_path):
    one = classes.query("source == 'others'")
    many = pd.concat([one.assign(source=name) for name in "wxyz"])
    a, b = (build_report([saved(each, tmp_path / "p.parquet")]).ranking for each in (one, many))
    assert (a["ci_low"] < a["mean_uar"]).all()
    pd.testing.assert_frame_equal(a.drop(columns="cells"), b.drop(columns="cells"))


def test_adaptation_is_judged_for_each_source_and_never_within_a_corpus(tmp_path):
    classes = made_up_matrix(CORPORA, SYSTEMS, seeds=3).drop(columns=["naturalness", "naturalness_pred"])
    classes.loc[classes.eval("strategy == 'ADA' and source == 'a'"), "emotion_pred"] = "anger"
    report = build_report([saved(classes, tmp_path / "p.parquet")])
    tests = report.comparisons.query("kind == 'adaptation'")
    assert len(tests) == 9 and list(tests["difference"] < 0) == list(tests["source"] == "a")
    assert set(*values(report, "adaptation_hurt", "pairings")) in (
        {"b from a"},
        {"c from a"},
        {"b from a", "c from a"},
    )


def test_layers_that_differ_for_one_source_are_a_cause(table, tmp_path):
    rows = [r | {"layers_read": [int(r["source"] == "ab"[r["strategy"] == "LR"])]} for r in trained(table)]
    report = build_report([matrix_run(tmp_path / "run", table, trained=rows)])
    assert values(report, "mixed_gain", "includes") == [["the choice of layers"]]


def test_only_the_corpus_at_fault_is_named_although_it_is_a_source_too(tmp_path):
    table, swap = (
        made_up_matrix(list("abcd"), SYSTEMS[:1], clips=240),
        {"anger": "sadness", "sadness": "anger"},
    )
    for column, side in ("", "corpus"), ("_pred", "source"):
        own = table[side] == "b"
        table.loc[own, f"emotion{column}"] = table.loc[own, f"emotion{column}"].replace(swap)
        table.loc[own, f"naturalness{column}"] = 1 - table.loc[own, f"naturalness{column}"]
    report = build_report([saved(table, tmp_path / "p.parquet")])
    [reversal] = remarks(report, "reversed_scale")
    assert {(cell.corpus, cell.attribute) for cell in reversal.cells} == {("b", "naturalness")}
    assert values(report, "swapped_classes", "first", "second", "suspects") == [("anger", "sadness", "b")]


def test_runs_join_by_pairing(tmp_path):
    table = made_up_matrix(CORPORA, SYSTEMS[:1], clips=20)

    def run(name, corpora, sources, **options):
        own = table[table["corpus"].isin(list(corpora)) & table["source"].isin(sources)]
        return matrix_run(tmp_path / name, own, **options)

    first = run("first", "ab", ["a", "b", "others"])
    assert len(build_report([first, run("pairs", "ac", ["a", "c"])]).results) == 2 * (6 + 3)
    with pytest.raises(UserError, match="different sources for a from others"):
        build_report([first, run("pooled", "ac", ["others"])])
    with pytest.raises(UserError, match="different sources for b from a"):
        build_report([first, run("cut", "c", ["a"], data={"a": "cut"})])
    with pytest.raises(UserError, match=r"'a' means different things.*test_audio"):
        build_report([first, run("noisy", "ac", ["c"], data={"a": "noisy"})])


def test_a_synthetic_source_is_named(table, tmp_path):
    report = build_report([matrix_run(tmp_path / "run", table, corpora={"a": {"synthetic": True}})])
    assert (
        values(report, "synthetic_target", "corpora")
        == values(report, "synthetic_source", "corpora")
        == [["a"]]
    )


def test_the_page_draws_the_matrix_and_the_confusions(classes, tmp_path):
    figures = draw([saved(classes.query("corpus != 'c'"), tmp_path / "p.parquet")], tmp_path)
    scores = pd.read_csv(tmp_path / "results.csv").query("strategy == 'ADA'")["uar"]
    assert list(figures["matrix-emotion"].axes[0].collections[0].get_array().flat) == pytest.approx(
        list(scores)
    )
    cell = "strategy == 'ADA' and source == 'others' and corpus == 'b'"
    own = classes.query(cell)
    counts = metrics.confusion_matrix(own["emotion"], own["emotion_pred"], labels=CLASSES)
    drawn = figures["confusions-b from others"].axes[0].collections[0].get_array()
    np.testing.assert_allclose(drawn, counts / 60)
    assert list(pd.read_csv(tmp_path / "confusions.csv").query(cell)["clips"]) == list(counts.ravel() / 2)
    f1 = [metrics.f1_score(p["emotion"], p["emotion_pred"], average="macro") for _, p in own.groupby("seed")]
    assert pd.read_csv(tmp_path / "diagnostics.csv").query(cell)["macro_f1"].item() == pytest.approx(
        np.mean(f1)
    )
    page = (tmp_path / "report.html").read_text("utf-8")
    predicted = own["emotion_pred"].value_counts(normalize=True)
    shares = "".join(f'<td class="n">{predicted[name]:.0%}</td>' for name in CLASSES)
    assert f">{decimal(np.mean(f1))}<" in page and shares in page
