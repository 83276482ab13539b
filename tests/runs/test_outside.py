"""Outside tables, read in the terms of the runs beside them."""

import json

import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from benchmark import UserError, compare
from benchmark.cli.runs import report as report_command
from benchmark.report.build import build_report
from benchmark.runs.load import load_inputs
from tests.report.made_up import CLASSES, made_up_matrix
from tests.report.tables import kinds, matrix_run, predictions, prose, run_folder, saved, values


@pytest.fixture
def table():
    return made_up_matrix(["a", "b"], [("big", "L")], clips=40).query("source != corpus")


@pytest.fixture
def joined(tmp_path):
    def report(run, outside):
        return build_report([saved(outside.assign(upstream="mine"), tmp_path / "mine.csv"), run])

    return report


def scores(report, upstream):
    return report.results.query("upstream == @upstream").drop(columns="upstream").to_csv(index=False)


def test_a_word_for_no_class_is_an_empty_cell(table, tmp_path):
    def results(label, guess):
        edited = table.assign(
            emotion=table["emotion"].mask(table["id"] == "1", label),
            emotion_pred=table["emotion_pred"].mask((table["id"] == "2") & (table["corpus"] == "a"), guess),
        )
        return build_report([saved(edited, tmp_path / "p.csv")]).render("csv")

    assert results("xxx", "unknown") == results(None, None)


@pytest.mark.parametrize("name", ["Naturalness", "Voice quality"])
def test_an_attribute_is_spelt_as_the_run_spells_it(table, tmp_path, joined, name):
    table = table.rename(columns=lambda column: column.replace("naturalness", name))
    run = matrix_run(tmp_path / "run", table)
    about = {b"benchmark": json.dumps({"attributes": [name]})}
    pq.write_table(pa.table(table).replace_schema_metadata(about), run / "predictions.parquet")
    report = joined(run, table)
    assert scores(report, "mine") == scores(report, "big") and name in scores(report, "mine")
    copy = saved(table, tmp_path / "copy.csv")
    assert build_report([run, copy]).render("csv") == build_report([run]).render("csv")


def test_labels_outside_the_runs_classes_are_not_scored(table, tmp_path, joined):
    other = table["id"] == "1"
    table = table.assign(emotion_pred=table["emotion_pred"].mask(other, "boredom"))
    run = matrix_run(tmp_path / "run", table.assign(emotion=table["emotion"].mask(other)))
    report = joined(run, table.assign(emotion=table["emotion"].mask(other, "bored")))
    assert scores(report, "mine") == scores(report, "big") and "boredom" not in prose(report)
    with pytest.raises(UserError, match="happiness against joy"):
        joined(run, table.replace("happiness", "joy"))


@pytest.mark.parametrize("extra", [{"emotion_pred": "anger"}, {"source": "MSP-Podcast"}, {"source": ""}])
def test_descriptive_columns_change_nothing(tmp_path, joined, extra):
    table = predictions(["big"], ["L"])
    run = run_folder(tmp_path / "run", table)
    assert prose(joined(run, table.assign(**extra))) == prose(joined(run, table))


def test_a_system_trained_on_a_target_is_not_taken_for_one_trained_on_the_source(tmp_path, joined):
    table = predictions(["big"], ["L"], near=(40, 4), far=(40, 4))
    report = joined(run_folder(tmp_path / "run", table), table.assign(source="near"))
    assert list(report.ranking["upstream"]) == ["big"]
    assert values(report, "other_source", "system", "sources", "ranked") == [
        ("mine / L", ["near"], ["source"])
    ]


def test_a_table_with_no_source_beside_a_matrix_is_told_to_add_one(table, tmp_path, joined):
    sourceless = table.query("source == 'others'").drop(columns="source")
    said = kinds(joined(matrix_run(tmp_path / "run", table), sourceless))
    assert "other_source" in said and "unranked" not in said


def test_a_table_alone_says_that_it_cannot_know_what_was_trained_on(tmp_path):
    table = predictions(["big"], ["L"])
    assert "no_record" in kinds(build_report([saved(table, tmp_path / "p.csv")]))
    assert "no_record" not in kinds(build_report([run_folder(tmp_path / "run", table)]))


@pytest.mark.parametrize("labels", [{"classes": ["anger", "neutral"]}, {"attributes": ["arousal"]}])
def test_runs_on_other_labels_are_refused_by_naming_them(table, tmp_path, labels):
    ours = matrix_run(tmp_path / "ours", table)
    theirs = matrix_run(tmp_path / "theirs", table.assign(upstream="small"), data={"a": "other"})
    (theirs / "run.json").write_text(json.dumps(json.loads((theirs / "run.json").read_text()) | labels))
    with pytest.raises(UserError, match=f"`{next(iter(labels))}`"):
        build_report([ours, theirs])


@pytest.mark.parametrize(
    "bare",
    [
        lambda t: t.drop(columns=["speaker", "emotion", "naturalness"]),
        lambda t: t.drop(columns="naturalness").rename(columns={"naturalness_pred": "Predicted Naturalness"}),
        lambda t: t.assign(emotion=None, naturalness=t["naturalness"].mask(t["corpus"] == "a")),
    ],
)
def test_labels_that_another_input_has_need_not_be_repeated(table, tmp_path, joined, bare):
    for lender in (matrix_run(tmp_path / "run", table), table):
        report = joined(lender, bare(table.replace({"emotion_pred": {"anger": "ANG"}})[::-1]))
        assert scores(report, "mine") == scores(report, "big")


@pytest.mark.parametrize(
    ("change", "said"),
    [
        (lambda t: t.assign(id=t["id"] + ".wav"), "none of its ids.*'0.wav'"),
        (lambda t: t.replace({"corpus": {"a": "aa"}}), "no labels for 'aa'.*Did you mean 'a'"),
        (lambda t: t.query("id != '7'"), "different labelled clips"),
        (lambda t: t.assign(emotion_pred="2"), "no class in emotion_pred"),
        (lambda t: t.assign(valence_pred=0.5), "no column named valence, and no other input"),
    ],
)
def test_a_table_that_finds_no_labels_is_refused(table, tmp_path, joined, change, said):
    with pytest.raises(UserError, match=said):
        joined(matrix_run(tmp_path / "run", table), change(table.drop(columns=["emotion", "naturalness"])))


@pytest.fixture
def perfect():
    clips = {"id": range(16), "speaker": sorted(["Nan", "Ann"] * 8), "emotion": CLASSES * 4}
    return pd.DataFrame(clips).assign(upstream="u", strategy="s", corpus="c", emotion_pred=CLASSES * 4)


def uar(table, **options):
    return compare(table, **options).results["uar"].item()


@pytest.mark.parametrize("name", ["joy", "excited", "LABEL_1", "1"])
def test_a_stray_predicted_name_is_refused_until_it_is_renamed(perfect, tmp_path, name):
    stray = perfect.replace({"emotion_pred": {"happiness": name}})
    with pytest.raises(UserError, match=r"--rename \S+=happiness"):
        uar(stray)
    assert uar(stray, rename={name: "happy"}) == 1 and uar(stray, rename={name: name}) == 0.75
    with pytest.raises(UserError, match="hapiness"):
        uar(stray, rename={name: "hapiness"})
    run = matrix_run(
        tmp_path / "run", perfect.assign(upstream="ours", source="source", seed=0).astype({"id": str})
    )
    with pytest.raises(UserError, match="--rename"):
        compare([run, stray.drop(columns="emotion")])
    assert list(compare([run, stray.drop(columns="emotion")], rename={name: "hap"}).results["uar"]) == [1, 1]


def test_a_stray_name_is_found_in_one_clip_and_in_one_corpus(perfect):
    with pytest.raises(UserError, match="'angr'"):
        uar(perfect.assign(emotion_pred=["angr", *perfect["emotion"][1:]]))
    other = perfect.assign(corpus="d").replace({"emotion": {"happiness": "joy"}})
    with pytest.raises(UserError, match=r"'happiness'.* 'd'"):
        compare(pd.concat([perfect, other]))


def test_an_emotion_that_the_corpus_lacks_is_an_error(perfect):
    assert uar(perfect.assign(emotion_pred=["fear", *perfect["emotion"][1:]])) == 15 / 16


def test_the_command_renames(perfect, tmp_path, capsys, no_figures):
    numbered = saved(perfect.assign(emotion_pred=[0.0, 1.0, 2.0, 3.0] * 4), tmp_path / "p.csv")
    report_command([numbered], tmp_path / "out", rename=["0=ang, 1=hap", "2=neu", "3=sad"])
    assert pd.read_csv(tmp_path / "out/results.csv")["uar"].item() == 1
    with pytest.raises(UserError, match="OLD=NEW"):
        report_command([numbered], tmp_path / "out", rename=["joy"])


@pytest.mark.parametrize("name", ["p.csv", "p.parquet"])
def test_cells_are_read_as_in_a_manifest(perfect, tmp_path, name):
    def read(**columns):
        return compare(saved(perfect.assign(**columns), tmp_path / name))

    votes = [[each, each, "fear"] for each in perfect["emotion"]]
    report = read(emotion=[["anger", "sad"], *votes[1:]], emotion_pred=[each[:1] for each in votes])
    assert report.results[["uar", "n"]].values.tolist() == [[1, 15]]
    assert set(report.predictions["speaker"]) == {"Nan", "Ann"}
    assert read(emotion=["anger:sad", *perfect["emotion"][1:]]).results["n"].item() == 15
    for column, cell in [
        ("emotion", {"anger": 1}),
        ("emotion", [0, 1, 0]),
        ("emotion_pred", ["anger", "sadness"]),
        ("emotion_pred", {"label": "anger", "score": 0.9}),
    ]:
        with pytest.raises(UserError, match=f"(line 2|row 1): {column} "):
            read(**{column: [cell] * 16})


@pytest.mark.parametrize("suffix", [".csv", ".parquet"])
def test_probabilities_follow_their_classes(perfect, tmp_path, suffix):
    given = perfect.assign(**{"P_Angry": "0,5", "p_happiness": 0.25, "p_joy": 0.125, "p_value": 1})
    (table,) = load_inputs([saved(given, tmp_path / f"p{suffix}")], {"joy": "happy"}).values()
    assert table.filter(regex="^p_").iloc[0].to_dict() == {
        "p_anger": 0.5,
        "p_happiness": 0.375,
        "p_value": "1",
    }


@pytest.mark.parametrize("suffix", [".csv", ".parquet"])
def test_headers_are_matched_alike_in_every_format(perfect, tmp_path, suffix):
    spelt = {"speaker": "SpeakerID", "emotion": "Emotion (majority)", "emotion_pred": "PredictedEmotion"}
    report = compare(saved(perfect.rename(columns=spelt), tmp_path / f"p{suffix}"))
    assert report.results["uar"].item() == 1 and set(report.predictions["speaker"]) == {"Nan", "Ann"}


def test_an_input_says_whether_it_states_a_metric(perfect, tmp_path):
    about = {b"benchmark": json.dumps({"metric": "macro_f1"})}
    pq.write_table(pa.table(perfect).replace_schema_metadata(about), tmp_path / "p.parquet")
    run = run_folder(tmp_path / "run", perfect, metric="accuracy")
    found = [(each.metric, each.space.metric) for each in load_inputs([perfect, tmp_path / "p.parquet", run])]
    assert found == [(None, "uar"), ("macro_f1", "macro_f1"), ("accuracy", "accuracy")]
