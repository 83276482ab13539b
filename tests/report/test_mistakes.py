import numpy as np
import pytest

from benchmark.report.build import build_report
from tests.report.tables import (
    kinds,
    predictions,
    remarks,
    run_folder,
    saved,
    trained,
    values,
)


def mistakes(path):
    return kinds(build_report([path]), "mistake")


def test_an_attribute_that_every_system_gets_backwards(tmp_path):
    table = predictions(near=(120, 6), far=(120, 6))
    assert mistakes(saved(table, tmp_path / "p.parquet")) == set()
    far = table["corpus"] == "far"
    reversed_labels = table.assign(valence=table["valence"].mask(far, 1 - table["valence"]))
    [remark] = remarks(build_report([reversed_labels]), "reversed_scale")
    assert {(cell.corpus, cell.attribute) for cell in remark.cells} == {("far", "valence")}
    one_bad_system = table["valence_pred"].mask(table["upstream"] == "big", 1 - table["valence_pred"])
    assert mistakes(saved(table.assign(valence_pred=one_bad_system), tmp_path / "p.parquet")) == set()


def test_a_system_that_learnt_nothing_is_no_sign_of_reversed_labels(tmp_path):
    table = predictions(["u"], ["L"], seeds=1)
    table["valence_pred"] = np.random.default_rng(0).permutation(table["valence"])
    if table["valence"].corr(table["valence_pred"]) > 0:
        table["valence_pred"] = 1 - table["valence_pred"]
    assert mistakes(saved(table, tmp_path / "p.parquet")) == set()


@pytest.mark.parametrize(
    ("spans", "named"),
    [
        ([(0, 4 / 6)] * 3, ["arousal", "valence", "dominance"]),  # 1..5 declared as 1..7
        ([(0.5, 1)] * 3, ["arousal", "valence", "dominance"]),  # 0..1 declared as -1..1
        ([(0, 1), (0, 0.2), (0, 1)], ["valence"]),  # one column on 0..1 among others on 0..5
        ([(0, 1), (0, 1), (0.4, 0.6)], ["dominance"]),
        ([(0.07, 0.83), (0.17, 0.87), (0.1, 0.83)], []),  # means of many raters
    ],
)
def test_ratings_that_leave_much_of_the_scale_unused(spans, named):
    table, attributes = predictions(["u"], ["L"]), ["arousal", "valence", "dominance"]
    for name, (low, high) in zip(attributes, spans, strict=True):
        table[name] = np.interp(table[name], (table[name].min(), table[name].max()), (low, high))
    assert values(build_report([table]), "unused_scale", "attribute") == named


@pytest.mark.parametrize(
    ("scores", "about", "warned"),
    [
        ([0.5, 0.7, 0.2], {}, True),
        ([0.5, 0.7, 0.56], {}, False),
        ([0.5, 0.7, 0.54], {}, True),
        ([0.5, 0.7, 0.2], {"layers_read": [1]}, False),
        ([0.5, 0.7, 0.2], {"finetuned": True}, False),
    ],
)
def test_a_last_layer_far_worse_than_another(tmp_path, scores, about, warned):
    table, upstreams = predictions(["u"], ["L"]), {"u": {"dev_scores_by_layer": {"source": scores}}}
    rows = [row | {"layers_read": [2]} | about for row in trained(table)]
    run = run_folder(tmp_path / "run", table, format=2, pairings=[], upstreams=upstreams, trained=rows)
    found = values(build_report([run]), "poor_last_layer", "strategies", "layer", "best", "last")
    assert found == [(["L"], 1, 0.7, scores[-1])] * warned


def rescaled(tmp_path, labels, predicted, shrink=1, shift=0):
    """A good system whose arousal is rated on one span and predicted on another."""
    table = predictions(["u"], ["L"], danish=(300, 10))
    table["arousal_pred"] = 0.5 + shift + shrink * (table["arousal_pred"] - 0.5)
    for name, (low, high) in ("arousal", labels), ("arousal_pred", predicted):
        table[name] = low + (high - low) * table[name]
    return saved(table, tmp_path / "p.parquet")


@pytest.mark.parametrize(
    ("labels", "predicted", "shrink"),
    [
        ((0, 1), (-1, 1), 0.3),
        ((0, 1), (-0.5, 0.5), 0.6),
        ((1, 7), (1, 5), 1),
        ((1, 5), (1, 7), 1),
        ((0.45, 0.55), (0, 1), 1),
    ],
)
def test_an_outside_system_that_follows_the_labels_at_a_distance(tmp_path, labels, predicted, shrink):
    [remark] = remarks(build_report([rescaled(tmp_path, labels, predicted, shrink)]), "distant_predictions")
    assert [cell.attribute for cell in remark.cells] == ["arousal"]


@pytest.mark.parametrize(
    ("span", "shrink", "shift"), [((0, 1), 0.1, 0), ((0, 1), 1, 0.22), ((0, 1), 0.3, -0.2), ((1, 7), 0.1, 0)]
)
def test_a_shrunken_or_shifted_system_is_no_mistake(tmp_path, span, shrink, shift):
    assert mistakes(rescaled(tmp_path, span, span, shrink, shift)) == set()


def test_a_distant_system_that_learnt_nothing_is_no_sign_of_another_scale(tmp_path):
    table = predictions(["u"], ["L"])
    table["arousal_pred"] = 0.02 * table["arousal"] + np.random.default_rng(0).uniform(0, 0.1, len(table))
    assert mistakes(saved(table, tmp_path / "p.parquet")) == set()


@pytest.mark.parametrize("span", [(0, 1), (1, 7), (-1, 1)])
def test_labels_beyond_0_to_1_get_a_caveat(tmp_path, span):
    found = remarks(build_report([rescaled(tmp_path, span, span)]), "labels_off_scale")
    assert [cell.attribute for remark in found for cell in remark.cells] == ["arousal"] * (span != (0, 1))
