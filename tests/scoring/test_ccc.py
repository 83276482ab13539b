import numpy as np
import pytest
from scipy import stats

from benchmark import metrics
from benchmark.report.paper import published_table
from benchmark.scoring.diagnostics import ccc_losses, relative_gains


def lin(x, y):
    """Lin's own form, through Pearson's r."""
    return 2 * stats.pearsonr(x, y)[0] * x.std() * y.std() / (x.var() + y.var() + (x.mean() - y.mean()) ** 2)


def ccc(labels, predictions):
    labels, predictions = np.asarray(labels, float), np.asarray(predictions, float)
    return metrics.ccc(metrics.moment_sums(labels, predictions[None], np.zeros(len(labels), int), 1)).item()


def causes(labels, predictions):
    parts = ccc_losses(metrics.moment_sums(labels, predictions[None], np.zeros(len(labels), int), 1))
    return {name: value.item() for name, value in parts.items()}


@pytest.mark.parametrize("seed", range(20))
def test_ccc_is_lins_and_its_losses_make_up_the_rest(seed):
    rng = np.random.default_rng(seed)
    x = rng.normal(rng.normal(0, 5), 0.2, rng.integers(3, 500))
    y = rng.normal() * (x - x.mean()) + rng.normal(x.mean() + rng.normal(0, 0.2), 0.1, len(x))
    assert ccc(x, y) == pytest.approx(lin(x, y), abs=1e-10)
    parts = causes(x, y)
    assert parts["pearson"] == pytest.approx(stats.pearsonr(x, y)[0])
    assert parts["lost_to_offset"] == pytest.approx(lin(x, y - y.mean() + x.mean()) - lin(x, y))
    assert sum(value for name, value in parts.items() if name.startswith("lost")) == pytest.approx(
        1 - lin(x, y)
    )


@pytest.mark.parametrize(
    ("cause", "spoil"),
    [
        ("lost_to_offset", lambda x: x + 0.3),
        ("lost_to_scale", lambda x: 0.5 + (x - 0.5) / 3),
        ("lost_to_correlation", lambda x: np.roll(x, 3)),
        ("lost_to_correlation", lambda x: np.full_like(x, 0.3)),
    ],
)
def test_a_single_fault_gets_all_the_blame(cause, spoil):
    x = np.linspace(0, 1, 20)
    assert causes(x, spoil(x))[cause] == pytest.approx(1 - ccc(x, spoil(x)))


@pytest.mark.parametrize(
    ("labels", "predictions"),
    [([], []), ([0.2], [0.3]), ([0.1] * 3, [0.1] * 3), ([0.1] * 3, [0, 1, 2]), ([0, 1, 2], [0, np.nan, 2])],
)
def test_undefined(labels, predictions):
    assert np.isnan(ccc(labels, predictions))


def test_unlabelled_clips_are_left_out_and_a_constant_prediction_scores_zero():
    assert ccc([0, np.nan, 1, np.nan], [0, 0.7, 1, np.nan]) == 1
    assert ccc([0, 0.3, 1], [0.1] * 3) == 0


def paper_scores():
    return published_table().rename(columns={"ccc": "score"}).assign(source="source")


def test_the_papers_largest_gain():
    gains = relative_gains(paper_scores(), "L").set_index(["upstream", "strategy", "corpus"])["gain"]
    assert round(gains["hubert", "ADA", "vam"], 1) == 37.4


@pytest.mark.parametrize("low", [0.01, 0, -0.3, np.nan])
def test_no_gain_over_a_baseline_near_zero(low):
    table = paper_scores().query("upstream in ('hubert', 'wavlm') and corpus == 'vam'").copy()
    table.loc[
        table.query("upstream == 'hubert' and strategy == 'L' and attribute == 'valence'").index, "score"
    ] = low
    gains = relative_gains(table, "L")
    assert list(gains["gain"].isna()) == list(gains["upstream"] == "hubert")


def test_gain_is_over_the_attributes_that_a_corpus_rates():
    table = paper_scores().query("upstream == 'hubert' and corpus == 'vam'").copy()
    table.loc[table["attribute"] != "arousal", "score"] = np.nan
    assert relative_gains(table, "L").set_index("strategy")["gain"]["ADA"] == pytest.approx(
        100 * (379 / 297 - 1)
    )
