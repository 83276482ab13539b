import io
import json

import pandas as pd
import pytest

from benchmark.report.analysis import analyse
from benchmark.report.build import build_report
from benchmark.report.figures import grids
from benchmark.report.inputs import gather
from tests.report.made_up import made_up_matrix
from tests.report.tables import (
    WORDED_FORMS,
    kinds,
    predictions,
    prose,
    remarks,
    run_folder,
    saved,
)


def test_a_collapsed_cell_is_flagged_in_every_format(tmp_path):
    table = predictions(upstreams=["big"], strategies=["LR", "ADA"])
    healthy = build_report([run_folder(tmp_path / "healthy", table)])
    assert not healthy.results["collapsed"].any() and "collapsed" not in kinds(healthy)

    table.loc[table["strategy"] == "ADA", "valence_pred"] = 0.5
    run = run_folder(tmp_path / "run", table)
    report = build_report([run], run)
    for rows in pd.read_csv(io.StringIO(report.render("csv"))), json.loads(report.render("json"))["results"]:
        flagged = pd.DataFrame(rows).query("collapsed")
        assert flagged[["strategy", "attribute"]].to_numpy().tolist() == [["ADA", "valence"]]
    for form in WORDED_FORMS:
        assert prose(report, form).count(".000!") == (form != "json")
    assert ".000!" in (run / "report.html").read_text("utf-8")
    assert remarks(report, "collapsed")[0].cells == [("big", "ADA", "source", "danish", "valence", "ccc")]


@pytest.mark.parametrize("attribute", ["emotion", "naturalness"])
def test_a_heat_map_flags_only_the_collapsed_square(attribute, tmp_path):
    table = made_up_matrix(["a", "b"], [("big", "L")])
    table.loc[(table["source"] == "a") & (table["corpus"] == "b"), "emotion_pred"] = "anger"
    figure = grids.matrix(analyse(gather([saved(table, tmp_path / "own.csv")]), None), attribute)
    flagged = [
        (text.get_text(), text.get_position()) for text in figure.axes[0].texts if "!" in text.get_text()
    ]
    assert flagged == ([(".25!", (1.5, 0.5))] if attribute == "emotion" else [])


def test_folds_of_recordings_may_each_collapse_to_a_point_of_their_own(tmp_path):
    table = predictions(upstreams=["big"], strategies=["ADA"])
    table["valence_pred"] = table["speaker"].isin(["s0", "s1", "s2"]).map({True: 0.4, False: 0.6})
    table["speaker"] = "recording:" + table["speaker"]
    analysis = analyse(gather([saved(table, tmp_path / "own.csv")]), None)
    assert [cell.attribute for cell in analysis.collapsed] == ["valence"]


@pytest.mark.parametrize("speakers", ["emotion", "id"])
def test_the_flag_does_not_depend_on_who_speaks(speakers, tmp_path):
    table = made_up_matrix(["a", "b"], [("perfect", "L"), ("constant", "L")])
    table["emotion_pred"] = table["emotion"].where(table["upstream"] == "perfect", "anger")
    table["speaker"] = table[speakers]
    results = build_report([saved(table, tmp_path / "own.csv")]).results.query("attribute == 'emotion'")
    assert results["collapsed"].tolist() == (results["upstream"] == "constant").tolist()
