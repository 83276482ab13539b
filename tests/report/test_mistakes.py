import numpy as np
import pytest

from benchmark.report.build import build_report
from tests.report.tables import WORDED_FORMS, predictions, prose, run_folder, saved


def mistakes(path):
    report = build_report([path])
    found = [line for line in report.caveats if line.startswith("Likely mistake")]
    assert all(prose(report, form).count("Likely mistake") == len(found) for form in WORDED_FORMS)
    return " ".join(found)


def test_an_attribute_that_every_system_gets_backwards(tmp_path):
    table = predictions(near=(120, 6), far=(120, 6))
    assert mistakes(saved(table, tmp_path / "p.parquet")) == ""
    far = table["corpus"] == "far"
    reversed_labels = table.assign(valence=table["valence"].mask(far, 1 - table["valence"]))
    said = mistakes(saved(reversed_labels, tmp_path / "p.parquet"))
    assert "valence on far correlates negatively" in said and "near" not in said and "arousal" not in said
    one_bad_system = table["valence_pred"].mask(table["upstream"] == "big", 1 - table["valence_pred"])
    assert mistakes(saved(table.assign(valence_pred=one_bad_system), tmp_path / "p.parquet")) == ""


def test_a_system_that_learnt_nothing_is_no_sign_of_reversed_labels(tmp_path):
    table = predictions(["u"], ["L"], seeds=1)
    table["valence_pred"] = np.random.default_rng(0).permutation(table["valence"])
    if table["valence"].corr(table["valence_pred"]) > 0:
        table["valence_pred"] = 1 - table["valence_pred"]
    assert mistakes(saved(table, tmp_path / "p.parquet")) == ""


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
def test_ratings_that_leave_much_of_the_scale_unused(tmp_path, spans, named):
    table, attributes = predictions(["u"], ["L"]), ["arousal", "valence", "dominance"]
    for name, (low, high) in zip(attributes, spans, strict=True):
        table[name] = np.interp(table[name], (table[name].min(), table[name].max()), (low, high))
    said = mistakes(saved(table, tmp_path / "p.parquet"))
    assert [name for name in attributes if name in said] == named
    assert ("declared scale unused" in said) == bool(named)


@pytest.mark.parametrize(
    ("scores", "about", "warned"),
    [
        ([0.5, 0.7, 0.2], {}, True),
        ([0.5, 0.7, 0.62], {}, False),
        ([0.5, 0.7, 0.2], {"options": {"layer": "auto"}}, False),
        ([0.5, 0.7, 0.2], {"finetune": True}, False),
    ],
)
def test_a_last_layer_far_worse_than_another(tmp_path, scores, about, warned):
    record = {
        "upstreams": {"u": {"dev_ccc_by_layer": scores}},
        "strategies": {"L": {"downstream": "regressor", **about}},
    }
    said = mistakes(run_folder(tmp_path / "run", predictions(["u"], ["L"]), **record))
    assert ("read by L, is far worse than layer 1 on source dev (CCC .200 against .700)" in said) == warned


def test_a_run_with_no_probe_is_judged_by_the_layers_that_auto_scored(tmp_path):
    strategies = {"L": {"downstream": "regressor"}, "AUTO": {"downstream": "auto", "options": {}}}
    run = run_folder(tmp_path / "run", predictions(["u"], list(strategies)), strategies=strategies)
    (run / "training.csv").write_text(
        "upstream,strategy,corpus,fold,seed,attribute,epoch,layer,metric,value\n"
        "u,AUTO,danish,0,0,arousal,,0,dev_ccc,0.7\nu,AUTO,danish,0,0,arousal,,1,dev_ccc,0.2\n"
        "u,AUTO,danish,0,0,arousal,,1,shift_share,1\n"
    )
    assert "(CCC .200 against .700)" in mistakes(run)
