import numpy as np
import pytest
from scipy import stats
from sklearn import metrics

from benchmark.scoring.confusion import accuracy, confusions, macro_f1
from benchmark.scoring.estimate import across_corpora, estimate, random_subsets
from benchmark.scoring.metrics import UAR
from benchmark.scoring.significance import interval, speakers_test
from tests.scoring.simulation import Scenario, simulate

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning", "error::RuntimeWarning")


def uar(labels, predictions, speakers):
    labels, predictions = np.asarray(labels, float), np.atleast_2d(predictions).astype(float)
    return estimate(labels, predictions, np.asarray(speakers), random_subsets(len(labels)), metric=UAR)


def drawn(seed, speakers=6, clips=60):
    rng = np.random.default_rng(seed)
    labels = rng.choice([0, 2, 3], clips, p=[0.6, 0.3, 0.1])
    return (
        labels,
        np.where(rng.random(clips) < 0.5, labels, rng.integers(0, 5, clips)),
        np.arange(clips) % speakers,
    )


@pytest.mark.parametrize("seed", range(5))
def test_scores_equal_scikit_learn_s_even_where_a_speaker_takes_a_class_away(seed):
    labels, predictions, speakers = drawn(seed)
    labels[0] = 4
    score = uar([*labels, np.nan], [*predictions, np.nan], [*speakers, 0])
    assert score.value == pytest.approx(metrics.balanced_accuracy_score(labels, predictions))
    without = [
        metrics.balanced_accuracy_score(labels[speakers != k], predictions[speakers != k]) for k in range(6)
    ]
    assert list(score.left_out) == pytest.approx(without) and score.clips == 60
    counts = confusions(labels * 1.0, predictions[None], 6)
    assert (counts[0] == metrics.confusion_matrix(labels, predictions, labels=range(6))).all()
    assert macro_f1(counts) == pytest.approx(metrics.f1_score(labels, predictions, average="macro"))
    assert accuracy(counts) == pytest.approx(metrics.accuracy_score(labels, predictions))


def test_a_missing_prediction_leaves_uar_undefined():
    assert np.isnan(uar([0, 1, 1], [0, 1, np.nan], [0, 0, 1]).value)


def test_with_balanced_speakers_the_interval_is_student_s():
    labels, speakers = np.arange(160) % 4, np.arange(160) // 20
    predictions = np.where(np.random.default_rng(0).random(160) < 0.6, labels, 0)
    by_speaker = (labels == predictions).reshape(8, 20).mean(axis=1)
    expected = stats.ttest_1samp(by_speaker, 0).confidence_interval()
    assert interval(uar(labels, predictions, speakers)) == pytest.approx(tuple(expected))


def test_speakers_that_tie_prove_nothing():
    labels, speakers = np.arange(16) % 2, np.arange(16) // 8
    perfect, one_wrong_each = (
        uar(labels, labels, speakers),
        uar(labels, labels ^ (np.arange(16) % 8 == 0), speakers),
    )
    assert speakers_test(perfect, one_wrong_each)[1] > 0.2
    assert interval(perfect)[0] < 0.5 and interval(perfect)[1] == 1


def test_a_mean_over_corpora_adds_their_variances_but_gains_nothing_from_a_copy():
    a, b = uar(*drawn(0)), uar(*drawn(1, speakers=10))

    def variance(score):
        return (len(score.left_out) - 1) * score.left_out.var()

    apart = across_corpora([a, b], [list("abcdef"), list("0123456789")])
    assert variance(apart) == pytest.approx((variance(a) + variance(b)) / 4)
    assert interval(across_corpora([a, a], [list("abcdef")] * 2)) == pytest.approx(interval(a))


def test_equal_systems_are_seldom_marked():
    rates = simulate(Scenario(6, class_mix=(0.7, 0.15, 0.1, 0.05)), 150)
    assert rates["speakers", "false marker, 2 systems"] < 0.07 and rates["speakers", "coverage"] > 0.92
