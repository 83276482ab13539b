from functools import partial

import numpy as np
import pytest
import torch
from scipy import stats
from sklearn import metrics
from sklearn.calibration import calibration_curve

from benchmark import LabelSpace, task_scores
from benchmark.metrics import CLASS_METRICS, METRICS
from benchmark.scoring.diagnostics import calibration_error, confusions
from benchmark.scoring.estimate import across_corpora, estimate, random_subsets
from benchmark.scoring.significance import interval, speakers_test
from tests.scoring.simulation import Scenario, simulate

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning", "error::RuntimeWarning")


def scored(labels, predictions, speakers, metric="uar"):
    labels, predictions = np.asarray(labels, float), np.atleast_2d(predictions).astype(float)
    return estimate(
        labels, predictions, np.asarray(speakers), random_subsets(len(labels)), metric=METRICS[metric]
    )


def drawn(seed, speakers=6, clips=60):
    rng = np.random.default_rng(seed)
    labels = rng.choice([0, 2, 3], clips, p=[0.6, 0.3, 0.1])
    return (
        labels,
        np.where(rng.random(clips) < 0.5, labels, rng.integers(0, 5, clips)),
        np.arange(clips) % speakers,
    )


REFERENCES = {
    "uar": metrics.balanced_accuracy_score,
    "macro_f1": partial(metrics.f1_score, average="macro"),
    "accuracy": metrics.accuracy_score,
}


@pytest.mark.parametrize("metric", CLASS_METRICS)
@pytest.mark.parametrize("seed", range(5))
def test_scores_equal_scikit_learn_s_even_where_a_speaker_takes_a_class_away(seed, metric):
    labels, predictions, speakers = drawn(seed)
    labels[0], predictions[1] = 4, 5
    score = scored([*labels, np.nan], [*predictions, np.nan], [*speakers, 0], metric)
    assert score.value == pytest.approx(REFERENCES[metric](labels, predictions))
    without = [REFERENCES[metric](labels[speakers != k], predictions[speakers != k]) for k in range(6)]
    assert list(score.left_out) == pytest.approx(without) and score.clips == 60
    counts = confusions(labels * 1.0, predictions[None], 6)
    assert (counts[0] == metrics.confusion_matrix(labels, predictions, labels=range(6))).all()


@pytest.mark.parametrize("metric", CLASS_METRICS)
def test_dev_clips_are_scored_by_the_study_s_metric_on_their_majorities(metric):
    rng = np.random.default_rng(0)
    votes, logits = rng.multinomial(4, [0.6, 0.3, 0.1, 0], 80) / 4, rng.normal(size=(2, 80, 4))
    votes[:5] = np.nan
    decided = (votes == votes.max(1, keepdims=True)).sum(1) == 1
    assert 40 < decided.sum() < 75
    scores = task_scores(LabelSpace((), tuple("abcd"), metric), torch.tensor(logits), torch.tensor(votes))
    expected = [REFERENCES[metric](votes[decided].argmax(1), seed[decided].argmax(1)) for seed in logits]
    assert scores[:, 0].tolist() == pytest.approx(expected)


@pytest.mark.parametrize("metric", CLASS_METRICS)
def test_a_missing_prediction_leaves_the_score_undefined(metric):
    assert np.isnan(scored([0, 1, 1], [0, 1, np.nan], [0, 0, 1], metric).value)


def test_calibration_error_is_the_mean_gap_of_scikit_learn_s_reliability_curve():
    rng = np.random.default_rng(0)
    probabilities, labels = rng.dirichlet([0.5] * 4, 500), rng.integers(0, 4, 500)
    confidence, right = probabilities.max(1), probabilities.argmax(1) == labels
    observed, stated = calibration_curve(right, confidence, n_bins=10)
    counts = np.histogram(confidence, np.linspace(0, 1, 11))[0]
    expected = np.average(abs(observed - stated), weights=counts[counts > 0])
    assert calibration_error(labels * 1.0, probabilities) == pytest.approx(expected)
    assert np.isnan(
        [calibration_error(labels * 1.0, probabilities * x) for x in (np.nan, 100, [1, 1, 1, np.nan])]
    ).all()


def test_with_balanced_speakers_the_interval_is_student_s():
    labels, speakers = np.arange(160) % 4, np.arange(160) // 20
    predictions = np.where(np.random.default_rng(0).random(160) < 0.6, labels, 0)
    by_speaker = (labels == predictions).reshape(8, 20).mean(axis=1)
    expected = stats.ttest_1samp(by_speaker, 0).confidence_interval()
    assert interval(scored(labels, predictions, speakers)) == pytest.approx(tuple(expected))


def test_speakers_that_tie_prove_nothing():
    labels, speakers = np.arange(16) % 2, np.arange(16) // 8
    perfect, one_wrong_each = (
        scored(labels, labels, speakers),
        scored(labels, labels ^ (np.arange(16) % 8 == 0), speakers),
    )
    assert speakers_test(perfect, one_wrong_each).p > 0.2
    assert interval(perfect)[0] < 0.5 and interval(perfect)[1] == 1


def test_a_mean_over_corpora_adds_their_variances_but_gains_nothing_from_a_copy():
    a, b = scored(*drawn(0)), scored(*drawn(1, speakers=10))

    def variance(score):
        return (len(score.left_out) - 1) * score.left_out.var()

    apart = across_corpora([a, b], [list("abcdef"), list("0123456789")])
    assert variance(apart) == pytest.approx((variance(a) + variance(b)) / 4)
    assert interval(across_corpora([a, a], [list("abcdef")] * 2)) == pytest.approx(interval(a))


@pytest.mark.parametrize("metric", CLASS_METRICS)
def test_equal_systems_are_seldom_marked(metric):
    rates = simulate(Scenario(6, class_mix=(0.7, 0.15, 0.1, 0.05), metric=metric), 150)
    assert rates["speakers", "false marker, 2 systems"] < 0.07 and rates["speakers", "coverage"] > 0.92
