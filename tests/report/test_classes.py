import json
from functools import partial

import numpy as np
import pytest
from sklearn.metrics import accuracy_score, f1_score

from benchmark import UserError
from benchmark.report.build import build_report
from tests.report.made_up import made_up_matrix
from tests.report.tables import (
    WORDED_FORMS,
    kinds,
    matrix_run,
    named,
    remarks,
    saved,
    values,
)

SYSTEMS = [("big", "L"), ("small", "L")]


@pytest.fixture
def table():
    return made_up_matrix(["a", "b"], SYSTEMS, clips=240).query("source == 'others'").drop(columns="source")


@pytest.fixture
def report_of(tmp_path):
    return lambda table, name="p.parquet": build_report([saved(table, tmp_path / name)])


def test_an_outside_table_may_have_any_labels_and_spell_classes_in_any_way(table, report_of):
    spelt = table.replace({"emotion_pred": {"anger": "ANG", "sadness": " Sad"}})
    results = report_of(spelt.rename(columns={"naturalness_pred": "Predicted naturalness"}), "p.csv").results
    assert set(results["source"]) == {"source"} and list(results["attribute"][:2]) == [
        "naturalness",
        "emotion",
    ]
    assert (
        list(results["uar"].notna()) == list(results["ccc"].isna()) == list(results["attribute"] == "emotion")
    )
    own = table.query("upstream == 'big' and corpus == 'a'")
    assert results["uar"][1] == pytest.approx(
        (own["emotion"] == own["emotion_pred"]).groupby(own["emotion"]).mean().mean()
    )


def test_a_mean_is_named_for_what_it_holds(table, report_of):
    for labels, name in ("naturalness", "UAR"), ("emotion", "CCC"), ("nothing", "score"):
        report = report_of(table.drop(columns=list(table.filter(like=labels))))
        assert f"mean_{name.lower()}" in json.loads(report.render("json"))["ranking"][0]


def test_what_a_corpus_lacks_takes_no_rows_and_is_stated(table, report_of):
    in_b = table["corpus"] == "b"
    table.loc[in_b, "naturalness"] = np.nan
    table.loc[in_b & (table["emotion"] == "sadness"), "emotion"] = None
    report = report_of(table)
    assert report.results.query("corpus == 'b'")[["attribute", "n"]].values.tolist() == [["emotion", 180]] * 2
    assert values(report, "unlabelled", "attribute", "corpora") == [("naturalness", ["b"])]
    [remark] = remarks(report, "untested_classes")
    assert remark.values == {"classes": ["sadness"]} and {cell.corpus for cell in remark.cells} == {"b"}


def test_what_a_source_lacks_is_stated(tmp_path):
    table = made_up_matrix(["a", "b"], SYSTEMS[:1], clips=20)
    report = build_report(
        [matrix_run(tmp_path / "run", table, unlearnt={"a": ["anger"], "b": ["naturalness"]})]
    )
    [remark] = remarks(report, "untrained_classes")
    assert remark.values == {"classes": ["anger"]} and {cell.source for cell in remark.cells} == {"a"}
    assert set(report.results.query("source == 'b'")["attribute"]) == {"emotion"}
    assert values(report, "unlearnt", "attribute", "pairings") == [
        ("naturalness", ["a from b", "b from itself"])
    ]


def test_a_table_of_classes_alone_joins_one_whose_other_clips_have_only_ratings(table, tmp_path):
    table["emotion"] = table["emotion"].mask(table["id"] == "7")
    mine = table.query("upstream == 'big'").dropna().drop(columns=["naturalness", "naturalness_pred"])
    paths = [
        saved(table, tmp_path / "a.parquet"),
        saved(mine.assign(upstream="mine"), tmp_path / "b.parquet"),
    ]
    scores = build_report(paths).results.dropna(subset="uar").groupby("upstream")["uar"].agg(list)
    assert scores["mine"] == scores["big"]
    saved(mine.assign(upstream="mine").replace({"emotion": {"anger": "fear"}}), paths[1])
    with pytest.raises(UserError, match=r"different emotion labels.*anger against fear"):
        build_report(paths)


def test_a_pooled_source_s_own_test_split_is_not_ranked(table, tmp_path):
    run = matrix_run(tmp_path / "run", table.assign(source="source"))
    record = json.loads((run / "run.json").read_text())
    for pairing in record["pairings"]:
        pairing["trained_on"] = ["a", "z"]
    (run / "run.json").write_text(json.dumps(record))
    report = build_report([run])
    assert set(report.comparisons.query("kind == 'ranking'")["corpus"]) == {"b"}
    assert named(report, "held_out", "corpus") == {"a"}


def test_predictions_in_other_words_than_the_labels_are_refused(table, report_of):
    with pytest.raises(UserError, match=r"no class in emotion_pred \(0 and 1"):
        report_of(table.assign(emotion_pred=table["seed"]))


def test_swapped_classes_are_named_and_confused_ones_are_not(table, report_of):
    swap, in_b = {"anger": "happiness", "happiness": "anger"}, table["corpus"] == "b"
    report = report_of(table.assign(emotion=table["emotion"].mask(in_b, table["emotion"].replace(swap))))
    assert values(report, "swapped_classes", "first", "second", "suspects") == [(*swap, "b or in the source")]
    coin = np.random.default_rng(0).choice(list(swap), len(table))
    for guess in coin, "anger":
        confused = table["emotion_pred"].mask(table["emotion"].isin(swap), guess)
        assert not kinds(report_of(table.assign(emotion_pred=confused)), "mistake")


@pytest.mark.parametrize(
    ("metric", "key", "reference"),
    [("macro-F1", "macro_f1", partial(f1_score, average="macro")), ("accuracy", "accuracy", accuracy_score)],
)
def test_a_table_is_ranked_and_labelled_by_the_metric_that_is_asked_for(
    table, tmp_path, metric, key, reference
):
    table = table.drop(columns=["naturalness", "naturalness_pred"])
    table = table[(table["emotion"] != "anger") | (table["id"].astype(int) < 60)]
    report = build_report([table], tmp_path, metric=metric, by="speaker", baseline="small/L")
    by_seed = table.groupby(["upstream", "corpus", "seed"])[["emotion", "emotion_pred"]]
    expected = (
        by_seed.apply(lambda own: reference(own["emotion"], own["emotion_pred"])).groupby("upstream").mean()
    )
    assert list(report.ranking[f"mean_{key}"]) == pytest.approx(list(expected))
    assert set(report.results["metric"]) == {key} and report.results["uar"].isna().all()
    for text in (
        *map(report.render, WORDED_FORMS),
        (tmp_path / "report.html").read_text().split('id="errors"')[0],
    ):
        assert metric in text and "UAR" not in text


def test_a_run_is_ranked_only_by_its_own_metric(table, tmp_path):
    big, small = (rows.assign(source="source") for _, rows in table.groupby("upstream"))
    by_uar, by_f1 = (
        matrix_run(tmp_path / "by_uar", big),
        matrix_run(tmp_path / "by_f1", small, metric="macro_f1"),
    )
    assert set(build_report([big, by_f1]).results["metric"]) == {"ccc", "macro_f1"}
    with pytest.raises(UserError, match=r"by_uar.*--set metric=macro_f1"):
        build_report([by_f1, by_uar])
    with pytest.raises(UserError, match=r"by_f1.*--set metric=accuracy"):
        build_report([by_f1], metric="accuracy")
