import json

import numpy as np
import pytest

from benchmark import UserError
from benchmark.report.build import build_report
from tests.report.made_up import CLASSES, made_up_matrix
from tests.report.tables import matrix_run, prose, saved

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
        assert [each for each in ("CCC", "UAR", "score") if f"mean {each}" in prose(report)] == [name]
        assert f"mean_{name.lower()}" in json.loads(report.render("json"))["ranking"][0]


def test_what_a_corpus_lacks_takes_no_rows_and_is_stated(table, report_of):
    in_b = table["corpus"] == "b"
    table.loc[in_b, "naturalness"] = np.nan
    table.loc[in_b & (table["emotion"] == "sadness"), "emotion"] = None
    report = report_of(table)
    assert report.results.query("corpus == 'b'")[["attribute", "n"]].values.tolist() == [["emotion", 180]] * 2
    assert "No labels of naturalness in b." in prose(report) and "No test clips of sadness in b:" in prose(
        report
    )


def test_what_a_source_lacks_is_stated(tmp_path):
    table = made_up_matrix(["a", "b"], SYSTEMS[:1], clips=20)
    report = build_report(
        [matrix_run(tmp_path / "run", table, unlearnt={"a": ["anger"], "b": ["naturalness"]})]
    )
    said = "No training clips of anger in a: test clips of that class count as errors in UAR."
    assert said in prose(report) and said in report.caveats
    assert set(report.results.query("source == 'b'")["attribute"]) == {"emotion"}
    assert "No training labels of naturalness for a from b" in prose(report)


def test_a_corpus_without_classes_is_named_once(tmp_path):
    table = made_up_matrix(["a", "b"], SYSTEMS[:1], clips=20)
    table["emotion"] = table["emotion"].mask(table["corpus"] == "a")
    said = prose(build_report([matrix_run(tmp_path / "run", table, unlearnt={"a": CLASSES})]))
    assert "No labels of emotion in a." in said and "No training" not in said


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
    assert "and so not cross-corpus: a." in prose(report)


def test_predictions_in_other_words_than_the_labels_are_refused(table, report_of):
    with pytest.raises(UserError, match=r"no class in emotion_pred \(0 and 1"):
        report_of(table.assign(emotion_pred=table["seed"]))


def test_swapped_classes_are_named_and_confused_ones_are_not(table, report_of):
    swap, in_b = {"anger": "happiness", "happiness": "anger"}, table["corpus"] == "b"
    [said] = report_of(
        table.assign(emotion=table["emotion"].mask(in_b, table["emotion"].replace(swap)))
    ).caveats
    assert said.startswith("Likely mistake: anger and happiness look swapped in b or in the source:")
    coin = np.random.default_rng(0).choice(list(swap), len(table))
    for guess in coin, "anger":
        confused = table["emotion_pred"].mask(table["emotion"].isin(swap), guess)
        assert report_of(table.assign(emotion_pred=confused)).caveats == []
