import numpy as np
import pytest

from benchmark.scoring.collapse import has_collapsed

CLIPS = np.arange(400)
SPEAKERS = CLIPS // 40
FOLD = SPEAKERS % 2
NOISE = np.random.default_rng(0).normal(size=(3, 400))
RATINGS, CLASSES = 0.5 + 0.16 * NOISE[2], CLIPS % 5.0


def one_in(clips):
    return (CLIPS % clips == 0).astype(float)[None]


@pytest.mark.parametrize(
    ("predictions", "classes", "expected"),
    [
        (0.5 + 0.023 * NOISE, False, False),
        (0.5 + 0.017 * NOISE, False, True),
        (0.5 + NOISE[:2] * [[0.15], [0.001]], False, True),  # one seed of two
        (0.3 + 0.4 * FOLD + 0.001 * NOISE, False, True),  # each fold at its own point
        (np.where(one_in(7), np.nan, 0.5), False, True),
        (np.full((1, 400), np.nan), False, False),
        (one_in(10), True, False),
        (3 * one_in(40), True, True),
        (2.0 * FOLD[None], True, True),
    ],
)
def test_a_collapse_is_told_from_a_narrow_spread(predictions, classes, expected):
    assert has_collapsed(CLASSES if classes else RATINGS, predictions, SPEAKERS, classes) == expected


@pytest.mark.parametrize("speakers", [SPEAKERS, CLIPS, CLIPS // 2, 0 * CLIPS])
@pytest.mark.parametrize("labels", [CLASSES, SPEAKERS % 4.0, one_in(40)[0]])
@pytest.mark.parametrize("classes", [True, False])
def test_whoever_speaks_a_constant_has_collapsed_and_a_good_system_has_not(speakers, labels, classes):
    misheard = np.where(CLIPS == 5, 1, labels)
    assert has_collapsed(labels, np.zeros((1, 400)), speakers, classes)
    assert not has_collapsed(labels, labels[None], speakers, classes)
    assert not has_collapsed(misheard, labels[None], speakers, classes)


def test_few_clips_or_equal_labels_show_nothing():
    assert not has_collapsed(RATINGS[:15], np.zeros((1, 15)), SPEAKERS[:15], False)
    assert not has_collapsed(np.full(400, 0.3), np.full((1, 400), 0.5), SPEAKERS, False)
