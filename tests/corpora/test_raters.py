"""Raters in columns and in rows, and their agreement."""

from collections import Counter

import numpy as np
import pytest
from sklearn.metrics import recall_score

from benchmark.corpora.tables import raters
from benchmark.corpora.tables.columns import rater_columns
from tests.corpora.helpers import loaded, manifest, refusal

IN_COLUMNS = [
    "path,speaker,arousal_1,arousal_2,arousal_3,Emotion (rater 1),Emotion (rater 2),Emotion (rater 3)",
    "a.wav,ann,1,2,3,sad,Sadness,W",
    "b.wav,bob,5,,4,W,,angry",
    "c.wav,bob,3,3,3,sad,W,calm",
]
IN_ROWS = [
    "path,speaker,Annotator,arousal,emotion,id,took",
    *("a.wav,ann,x,1,sad,1,4", "b.wav,bob,x,5,W,2,5", "a.wav,,y,2,Sadness,3,6", "a.wav,ann,z,3,W,4,7"),
    *("b.wav,bob,z,4,angry,5,8", "c.wav,bob,z,3,calm,6,9", "c.wav,bob,x,3,sad,7,1", "c.wav,bob,y,3,W,8,2"),
]


def read(folder, lines, **keys):
    return loaded(**manifest(folder, *lines, rename={"W": "anger"}, **keys).model_dump())


@pytest.mark.parametrize("lines", [IN_COLUMNS, IN_ROWS])
def test_the_mean_and_the_majority(tmp_path, lines):
    corpus = read(tmp_path, lines)
    assert [(row.id, row.speaker, row.labels[0], row.emotion) for row in corpus.rows] == [
        ("a.wav", "ann", 0.25, "sadness"),
        ("b.wav", "bob", 0.875, "anger"),
        ("c.wav", "bob", 0.5, ""),
    ]
    notes = " ".join(corpus.notes)
    assert any("tie" in note and "1 clip" in note for note in corpus.notes)
    assert "agreement on arousal: Krippendorff's alpha is 0.65, over 3 clips with 2.7 raters" in notes


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ("a.wav,ann,x,2,sad,9,1", "'x' rates this clip twice"),
        ("a.wav,bob,w,2,sad,9,1", "one clip has the speaker 'bob' and 'ann'"),
        ("a.wav,ann,w,7,sad,9,1", "line 2, 4, 5 and 10: arousal 7"),
    ],
)
def test_rows_that_cannot_be_united(tmp_path, line, cause):
    assert cause in refusal(read, tmp_path, [*IN_ROWS, line])


@pytest.mark.parametrize(
    ("headers", "are_raters"),
    [
        (["arousal1", "Arousal 2"], True),
        (["R1_arousal", "rater2Arousal"], True),
        (["arousal_rater_a", "Arousal [annotator B]"], True),
        (["arousal_1"], False),
        (["arousal_mean", "arousal_std"], False),
        (["arousal_0_1", "arousal_1_5"], False),
    ],
)
def test_which_headers_are_raters(headers, are_raters):
    assert rater_columns(headers, ["arousal"]) == (headers if are_raters else [])


def alpha_by_pairs(clips, distance):
    """Krippendorff's definition: pairs within clips, against all pairs."""
    values = [value for clip in clips for value in clip]
    observed = sum(distance(a, b) / (len(clip) - 1) for clip in clips for a in clip for b in clip)
    return 1 - observed / (sum(distance(a, b) for a in values for b in values) / (len(values) - 1))


@pytest.mark.parametrize("seed", range(3))
def test_agreement_against_its_definitions(seed):
    rng = np.random.default_rng(seed)
    ratings = (rng.normal(size=(30, 1)) + rng.normal(size=(30, 4)) + rng.normal(size=4)).round()
    cronbach = 4 / 3 * (1 - ratings.var(axis=0).sum() / ratings.sum(axis=1).var())
    assert raters.ccc_ceiling(ratings) == pytest.approx(cronbach**0.5)
    decided = [clip for clip in ratings[:, :3].astype(str).tolist() if len(set(clip)) < 3]
    winners = [max(clip, key=clip.count) for clip in decided for _ in clip]
    uar = recall_score(winners, np.ravel(decided), labels=sorted(set(winners)), average="macro")
    assert raters.rater_uar(list(map(Counter, decided))) == pytest.approx(uar)
    ratings[:, 2:][rng.random((30, 2)) < 0.4] = np.nan
    clips = [clip[~np.isnan(clip)].tolist() for clip in ratings]
    assert raters.interval_alpha(ratings) == pytest.approx(alpha_by_pairs(clips, lambda a, b: (a - b) ** 2))
    votes = [Counter(map(str, clip)) for clip in clips]
    nominal = alpha_by_pairs([list(clip.elements()) for clip in votes], lambda a, b: a != b)
    assert raters.nominal_alpha(votes) == pytest.approx(nominal)


def test_the_ceiling_is_what_a_model_that_knew_the_truth_would_score():
    rng = np.random.default_rng(0)
    truth = rng.normal(size=20_000)
    ratings = truth[:, None] + 1.5 * rng.normal(size=(len(truth), 5))
    ratings[:, 1:][rng.random((len(truth), 4)) < 0.5] = np.nan
    best = np.corrcoef(truth, np.nanmean(ratings, axis=1))[0, 1]
    assert raters.ccc_ceiling(ratings) == pytest.approx(best, abs=0.01)


def test_an_acted_class_is_no_vote(tmp_path):
    lines = ["path,rater,arousal,emotion", "a.wav,x,1,sad", "a.wav,y,2,sad", "b.wav,x,4,W", "b.wav,y,4,W"]
    notes = " ".join(read(tmp_path, lines).notes)
    assert "agreement on arousal" in notes and "agreement on emotion" not in notes
