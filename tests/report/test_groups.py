"""Scores by group, and the gaps between groups."""

import json

import numpy as np
import pandas as pd
import pytest
from scipy import stats
from sklearn.metrics import balanced_accuracy_score

import benchmark
from benchmark import UserError
from tests.report.made_up import made_up_matrix
from tests.report.tables import (
    WORDED_FORMS,
    kinds,
    predictions,
    run_folder,
    saved,
    values,
)
from tests.scoring.simulation import Scenario, simulate_gap
from tests.scoring.test_ccc import lin

pytestmark = pytest.mark.filterwarnings("error::RuntimeWarning")


@pytest.fixture
def table():
    """One fixed system's arousal, for ten speakers."""
    table = predictions(["u"], ["L"], seeds=1, danish=(400, 10))
    number = table["id"].str.removeprefix("danish_").astype(int)
    columns = ["upstream", "strategy", "corpus", "id", "speaker", "arousal", "arousal_pred"]
    return table[columns].assign(gender=np.where(number % 2, "F", "M"), sentence=number // 10 % 2, n=number)


def score(rows):
    return lin(rows["arousal"].to_numpy(), rows["arousal_pred"].to_numpy())


def pseudovalues(rows):
    """Tukey's, moved to the whole set's score."""
    names = np.unique(rows["speaker"])
    values = -(len(names) - 1) * np.array([score(rows[rows["speaker"] != name]) for name in names])
    return values - values.mean() + score(rows)


@pytest.mark.parametrize(
    ("column", "reference"), [("gender", stats.ttest_ind), ("sentence", stats.ttest_rel)]
)
def test_a_gap_is_paired_only_where_the_groups_share_their_speakers(table, column, reference):
    report = benchmark.compare(table, by=column)
    parts = [rows for _, rows in table.groupby(column)]
    assert list(report.groups["ccc"]) == pytest.approx([score(rows) for rows in parts])
    alone = pd.concat(benchmark.compare(rows).results for rows in parts)
    np.testing.assert_allclose(*(each[["ci_low", "ci_high", "n"]] for each in (report.groups, alone)))
    (p,) = report.comparisons.query("kind == 'groups'")["p"]
    assert p == pytest.approx(reference(*map(pseudovalues, parts)).pvalue)


@pytest.mark.parametrize("in_first", [4, None])
def test_equally_served_groups_are_seldom_told_apart(in_first):
    false, found = simulate_gap(Scenario(16), in_first, 200)
    assert false < 0.08 and found > 2 * false


def test_a_speaker_called_nan_is_a_group(table):
    first, second, *_ = table["speaker"].unique()
    table["speaker"] = table["speaker"].replace({first: "Nan", second: "unknown"})
    assert set(benchmark.compare(table, by="speaker").groups["group"]) == set(table["speaker"]) - {"unknown"}


def test_a_real_gap_is_in_every_form(table, tmp_path, no_figures):
    women = table["gender"] == "F"
    table.loc[women, "arousal_pred"] = table.loc[women, "arousal_pred"].sample(frac=1, random_state=0).values
    report = benchmark.compare(table.replace({"gender": {"F": "=f&"}}), by="Gender", out=tmp_path)
    assert values(report, "group_gaps", "significant", "tests") == [(1, 1)]
    assert all("=f" in report.render(form) for form in WORDED_FORMS)
    written = pd.read_csv(tmp_path / "groups.csv")
    assert list(written)[:7] == [*list(report.results)[:6], "group"] and list(written["group"]) == [
        "'=f&",
        "male",
    ]
    assert json.loads(report.render("json"))["groups"][0]["p_adjusted"] < 0.001


def test_a_class_that_one_group_lacks_makes_no_gap():
    table = made_up_matrix(["a", "b"], [("u", "L")], clips=200).drop(columns="naturalness_pred")
    table["side"] = np.where(table["speaker"].str[-1] < "2", "left", "right")
    table = table.query("side == 'left' or emotion != 'anger'")
    table = table.assign(emotion_pred=table["emotion"].replace("anger", "sadness"))
    report = benchmark.compare(table, by="side")
    for row in report.groups.query("source == 'others'").itertuples():
        own = table.query(f"source == 'others' and corpus == {row.corpus!r} and side == {row.group!r}")
        assert row.uar == pytest.approx(balanced_accuracy_score(own["emotion"], own["emotion_pred"]))
    gaps = report.comparisons.dropna(subset="group")
    assert set(gaps["kind"]) == {"groups", "groups mean"} and set(gaps["difference"]) == {0}
    assert values(report, "group_lacks_classes", "corpus", "group", "classes") == [
        (c, "right", ["anger"]) for c in "ab"
    ]
    assert "groups_untested" in kinds(benchmark.compare(table, by="emotion"))


def test_what_cannot_be_grouped_or_tested_is_said(table):
    accent = table["speaker"].map({"s0": "rare", "s1": " Common", "s2": "common", "s3": "N/A"})
    corpora = [
        table.assign(accent=accent),
        table.assign(corpus="bare"),
        table.assign(corpus="x", accent=table["id"]),
    ]
    report = benchmark.compare(pd.concat(corpora), by="accent")
    assert report.groups.set_index("group")["ci_low"].notna().to_dict() == {"Common": True, "rare": False}
    assert values(report, "ungrouped_corpora", "corpora") == [["bare", "x"]]
    assert values(report, "ungrouped_clips", "corpus", "clips") == [("danish", 280)]
    assert values(report, "small_groups", "corpus", "groups") == [("danish", ["rare"])]


def test_a_measure_is_cut_into_ranges(table):
    groups = benchmark.compare(table, by="n").groups
    assert list(groups["group"]) == ["0 to 99", "100 to 199", "200 to 299", "300 to 399"]
    assert groups["ccc"][1] == pytest.approx(score(table.query("100 <= n < 200")))


@pytest.mark.parametrize(
    ("column", "said"),
    [
        ("gendre", "Did you mean 'gender'"),
        ("name", "400 in danish"),
        ("blank", "is empty"),
        ("own", "a and b"),
    ],
)
def test_a_column_that_makes_no_groups_is_refused(table, column, said):
    table = table.assign(name=table["id"], blank=None, own="a")
    with pytest.raises(UserError, match=said):
        benchmark.compare([table, table.assign(upstream="v", own="b")], by=column)


def test_an_outside_system_is_grouped_by_the_run_s_column(table, tmp_path):
    outside = table[["strategy", "corpus", "id", "arousal_pred"]].assign(upstream="mine")[::-1]
    inputs = [saved(outside, tmp_path / "mine.csv"), run_folder(tmp_path / "run", table)]
    scores = benchmark.compare(inputs, by="gender").groups.groupby("upstream")["ccc"].agg(list)
    assert scores["mine"] == pytest.approx(scores["u"])
