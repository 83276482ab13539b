import numpy as np
import pytest

from benchmark.scoring.collapse import has_collapsed

SPEAKERS = np.arange(400) // 40
NOISE = np.random.default_rng(0).normal(size=(2, 400))
FOLD = SPEAKERS % 2


def one_in(clips):
    return (np.arange(400) % clips == 0).astype(float)[None]


@pytest.mark.parametrize(
    ("predictions", "classes", "expected"),
    [
        (0.5 + 0.023 * NOISE, False, False),
        (0.5 + 0.017 * NOISE, False, True),
        (0.5 + NOISE * [[0.15], [0.001]], False, True),  # one seed of two
        (0.3 + 0.4 * FOLD + 0.001 * NOISE, False, True),  # each fold at its own point
        (np.where(one_in(7), np.nan, 0.5), False, True),
        (np.full((1, 400), np.nan), False, False),
        (one_in(10), True, False),
        (3 * one_in(40), True, True),
        (2.0 * FOLD[None], True, True),
    ],
)
def test_a_collapse_is_told_from_a_narrow_spread(predictions, classes, expected):
    assert has_collapsed(predictions, SPEAKERS, classes) == expected


def test_few_clips_show_nothing_and_unknown_speakers_count_as_one():
    constant = np.full((1, 30), 0.5)
    assert has_collapsed(constant, np.full(30, -1), False)
    assert not has_collapsed(constant, np.arange(30) // 2, False)
