"""A score on a corpus that the model has seen is shown, and counts for nothing."""

import pandas as pd
import pytest

import benchmark
from tests.report.made_up import made_up_matrix
from tests.report.tables import (
    kinds,
    matrix_run,
    predictions,
    prose,
    remarks,
    run_folder,
    values,
)
from tests.report.test_figures import draw

SIZES = {"danish": (60, 6), "berlin": (60, 6)}
READERS = {"berlin": {"corpus": "emodb"}}


def table():
    return predictions(("big", "mid", "small"), ("L", "LR", "ADA"), **SIZES)


@pytest.mark.parametrize("name", ["berlin", "Emo-DB"])
def test_it_is_as_if_the_cells_were_absent(name, tmp_path):
    seen = {"big": {"trained_on": [name]}}
    flagged = run_folder(tmp_path / "flagged", table(), corpora=READERS, upstreams=seen)
    absent = run_folder(tmp_path / "absent", table().query("upstream != 'big' or corpus != 'berlin'"))
    ours, theirs = (benchmark.compare(run, baseline="small/L") for run in (flagged, absent))
    pd.testing.assert_frame_equal(ours.ranking, theirs.ranking)
    pd.testing.assert_frame_equal(ours.comparisons, theirs.comparisons)
    counted = ours.results.query("not trained_on").drop(columns="trained_on").reset_index(drop=True)
    pd.testing.assert_frame_equal(counted, theirs.results)
    assert set(ours.ranking["upstream"]) == {"mid", "small"}


def test_every_format_flags_it_when_another_run_declares_it(tmp_path):
    rows = table()
    silent = run_folder(tmp_path / "silent", rows.query("corpus == 'berlin'"), corpora=READERS)
    declares = {"big": {"trained_on": ["emodb"]}}
    other = run_folder(tmp_path / "other", rows.query("corpus == 'danish'"), upstreams=declares)
    report = benchmark.compare([silent, other])
    flagged = report.results.query("trained_on")
    assert set(zip(flagged["upstream"], flagged["corpus"], flagged["marker"], strict=True)) == {
        ("big", "berlin", "")
    }
    top = report.results.query("corpus == 'berlin' and attribute == 'arousal'").nlargest(1, "ccc").iloc[0]
    assert top["trained_on"]  # so it would be bold
    score = f"({top['ccc']:.3f})".replace("0.", ".")
    for form in "terminal", "markdown", "latex":
        assert f" {score} " in prose(report, form)
    [remark] = remarks(report, "seen_corpus")
    assert {(cell.upstream, cell.corpus) for cell in remark.cells} == {("big", "berlin")}


def test_the_page_diagnoses_only_what_counts(tmp_path):
    rows, seen = predictions(("big", "small"), ("L",), **SIZES), {"big": {"trained_on": ["berlin"]}}
    draw([run_folder(tmp_path / "run", rows, upstreams=seen)], tmp_path / "out")
    errors = (tmp_path / "out/report.html").read_text().split('id="errors"')[1].split("</details>")[0]
    assert ["big / L" in part for part in errors.split("<h3>")[1:]] == [True, False]  # danish and berlin
    assert len(pd.read_csv(tmp_path / "out/diagnostics.csv").query("upstream == 'big'")) == 6


def test_with_every_cell_seen_there_is_no_ranking(tmp_path):
    seen = {"big": {"trained_on": ["danish"]}}
    run = run_folder(tmp_path / "run", predictions(("big",), ("L",), danish=(40, 4)), upstreams=seen)
    assert kinds(benchmark.compare(run, out=tmp_path / "out")) >= {"nothing_scored", "seen_corpus"}


def test_ready_made_models_move_no_other_systems_mean(tmp_path):
    systems = [("one", "ready-made"), ("two", "ready-made"), ("ours", "L")]
    rows = made_up_matrix(["a", "b"], systems, clips=40)
    rows.loc[rows["upstream"] != "ours", "naturalness_pred"] = None
    models = {name: {"ready_made": True} for name in ("one", "two")}
    joint = benchmark.compare(matrix_run(tmp_path / "joint", rows, upstreams=models))
    alone = benchmark.compare(matrix_run(tmp_path / "alone", rows.query("upstream == 'ours'")))
    pd.testing.assert_frame_equal(joint.ranking, alone.ranking)
    assert set(joint.results.query("upstream == 'one'")["attribute"]) == {"emotion"}
    assert set(joint.comparisons.query("kind == 'unranked'")["upstream"]) == {"one", "two"}


def test_a_model_that_has_seen_a_corpus_does_not_take_it_from_the_ranking(tmp_path):
    rows, seen = predictions(("big", "small"), ("L",), **SIZES), {"big": {"trained_on": ["berlin"]}}
    report = benchmark.compare(run_folder(tmp_path / "run", rows, upstreams=seen))
    assert report.ranking[["upstream", "cells"]].values.tolist() == [["small", 6]]
    assert values(report, "gap_on_shared_cells", "best", "shared") == [("small / L", 3)]


@pytest.mark.parametrize(
    ("developed_on", "named"), [(["emodb", "ravdess"], {"berlin"}), (["ravdess"], set())]
)
def test_a_method_that_was_developed_on_a_ranked_corpus_is_named(tmp_path, developed_on, named):
    about = {"ADA": {"developed_on": developed_on}}
    run = run_folder(tmp_path / "run", table(), corpora=READERS, strategies=about, format=3, pairings=[])
    report = benchmark.compare(run)
    cells = [cell for remark in remarks(report, "developed_on") for cell in remark.cells]
    assert {(cell.strategy, cell.corpus) for cell in cells} == {("ADA", corpus) for corpus in named}
