"""The scores against scikit-learn on the clips, and the tests against a jackknife by hand."""

import numpy as np
import pytest
from sklearn.metrics import f1_score, recall_score

from benchmark.board import text
from benchmark.board.entry import Entry
from benchmark.board.scores import Scores
from benchmark.board.standings import Standings
from benchmark.board.sums import surviving
from benchmark.scoring.significance import speakers_test
from tests.board.made_up import CLIPS, LAYOUT, SUITE, clips, entry, predictions


def cell_score(track, labels, predicted):
    if track == "attributes":
        covariance = np.cov(labels, predicted, bias=True)[0, 1]
        return 2 * covariance / (labels.var() + predicted.var() + (labels.mean() - predicted.mean()) ** 2)
    score = f1_score if track == "everyday" else recall_score
    return score(labels, predicted, labels=range(4), average="macro")


def by_hand(predicted, cells=SUITE.counted, without_speaker=None):
    tracks = {}
    for cell in cells:
        (track, _, _), (labels, speakers) = LAYOUT[cell], clips(cell)
        kept = speakers != without_speaker
        tracks.setdefault(track, []).append(cell_score(track, labels[kept], predicted[cell][kept]))
    return np.mean([np.mean(scores) for scores in tracks.values()])


def scores(made):
    return Scores(made.name, made, SUITE)


def test_the_score_is_the_mean_of_four_tracks_without_urdu():
    own, predicted = scores(entry("a")), predictions(0.5)
    assert own.overall.value == pytest.approx(by_hand(predicted, set(LAYOUT) - {"urdu"}))
    assert own.track("urdu") == pytest.approx(by_hand(predicted, ["urdu"]))


def test_one_answer_for_every_clip_is_no_better_than_chance_in_any_track():
    own = scores(entry("constant", None))
    assert own.track("stability") == own.track("new_corpus") == 0.25
    assert own.track("attributes") == pytest.approx(0, abs=1e-6)
    assert own.overall.value < scores(entry("weak", 0.1)).overall.value


def test_an_answer_counts_for_stability_only_if_it_is_right_before_and_after_the_change():
    labels = clips("two, noise")[0]
    clean, changed = np.where(labels == 0, 1, labels), np.where(labels == 2, 3, labels)
    own = scores(entry("a", predicted={"two, noise": surviving(clean, changed)}))
    assert own.track("stability") == 0.5


def test_a_speaker_is_left_out_of_all_their_tracks_at_once_and_corpora_are_independent():
    a, b = predictions(0.6, 1), predictions(0.5, 2)
    groups = {("two, adapted", "two, heard"): 12, ("three, arousal", "three, valence"): 8}
    variance = 0
    for (cells, count), weight in zip(groups.items(), (2 / 3, 1 / 3), strict=True):
        gaps = [by_hand(a, cells, str(each)) - by_hand(b, cells, str(each)) for each in range(count)]
        variance += weight**2 * (count - 1) * np.var(gaps)
    cells = [cell for own in groups for cell in own]
    tested = speakers_test(*(scores(entry("x", predicted=each)).mean(cells) for each in (a, b)))
    assert tested.value == pytest.approx(by_hand(a, cells) - by_hand(b, cells))
    assert tested.parts[0][0] == pytest.approx(variance)


def test_equally_good_entries_whose_luck_follows_the_speaker_are_seldom_told_apart():
    def one(seed):
        rng = np.random.default_rng(seed)
        skills = {corpus: rng.uniform(0.2, 0.8, 12) for corpus in SUITE.corpora}
        predicted = {}
        for cell, (_, corpus, speakers) in LAYOUT.items():
            labels = clips(cell)[0]
            right = rng.random(len(labels)) < np.repeat(skills[corpus][speakers], CLIPS)
            predicted[cell] = np.where(right, labels, rng.permutation(labels))
        return scores(entry(str(seed), predicted=predicted)).overall

    p = np.array([speakers_test(one(2 * each), one(2 * each + 1)).p for each in range(100)])
    assert (p < 0.05).mean() < 0.09 and (p < 0.5).mean() > 0.35


def test_the_order_and_the_tests_of_a_given_entry():
    shipped = [entry("weak", 0.2), entry("strong", 0.9), entry("twin", 0.5, 1)]
    standings = Standings(SUITE, shipped, [entry("mine", 0.5, 2)])
    assert [row.scores.name for row in standings.rows][::3] == ["strong", "weak"]
    assert [(row.place, row.against_best) for row in standings.rows][:2] == [(1, "best"), (2, "worse")]
    (placing,) = standings.placings
    outcomes = {match.rival: match.outcome for match in placing.matches}
    assert outcomes == {"strong": "worse", "twin": "not significant", "weak": "better"}
    assert standings.rows[placing.place - 1].scores.name == "mine" and placing.repeat is None


@pytest.mark.parametrize(
    ("fields", "left"),
    [
        ({"without": ["three, arousal", "one, adapted"]}, {"three, arousal", "one, adapted"}),
        ({"trained_on": ["IEMOCAP", "CREMA-D"]}, {"two, adapted", "two, heard", "two, noise"}),
    ],
)
def test_a_partial_entry_or_one_that_saw_a_corpus_has_no_place_and_is_compared_on_the_rest(fields, left):
    standings = Standings(SUITE, [entry("whole", 0.3)], [entry("mine", 0.9, 1, **fields)])
    assert [(row.scores.name, row.place) for row in standings.rows] == [("whole", 1), ("mine", None)]
    (match,), shared = standings.placings[0].matches, set(SUITE.counted) - left
    expected = len(shared), by_hand(predictions(0.9, 1), shared), by_hand(predictions(0.3), shared)
    assert (match.cells, match.score, match.rival_score) == pytest.approx(expected)


def test_entries_that_share_no_cell_are_not_compared():
    only = [entry(cell, without=set(LAYOUT) - {cell}) for cell in ("urdu", "two, heard", "three, arousal")]
    assert [placing.matches for placing in Standings(SUITE, [], only).placings] == [[], [], []]


def test_one_seed_of_a_system_that_varies_is_not_tested():
    (placing,) = Standings(SUITE, [entry("a", 0.1)], [entry("b", 0.9, stochastic=True)]).placings
    assert placing.matches[0].outcome == "untested"


@pytest.mark.parametrize(("moved", "within"), [(0, True), (1, True), (30, False)])
def test_a_repeat_is_held_to_the_tolerance_in_every_track(moved, within):
    predicted = predictions(0.5)
    predicted["urdu"][:moved] = clips("urdu")[0][:moved]
    again = entry("again", predicted=predicted, upstream="fbank")
    repeat = Standings(SUITE, [entry("other"), entry("fbank")], [again]).placings[0].repeat
    assert (repeat.of.name, repeat.within_tolerance) == ("fbank", within)
    assert repeat.gap == pytest.approx(by_hand(predicted, ["urdu"]) - by_hand(predictions(0.5), ["urdu"]))


def test_an_entry_that_is_a_little_better_on_every_track_is_no_repeat():
    first, better = entry("a", 0.5), entry("b", 0.55, upstream="a")
    gap = Standings(SUITE, [first], [better]).placings[0].repeat.gap
    repeat = Standings(SUITE.model_copy(update={"tolerance": gap}), [first], [better]).placings[0].repeat
    assert repeat.score_gap == pytest.approx(by_hand(predictions(0.55)) - by_hand(predictions(0.5)))
    assert not repeat.within_tolerance


@pytest.mark.parametrize(
    ("fields", "flags"),
    [({}, 0), ({"versions": {"extraction": 0}}, 1), ({"versions": {}}, 1), ({"trained_on": None}, 1)],
)
def test_an_entry_of_other_code_or_of_unknown_training_is_flagged(fields, flags):
    caveats = text.caveats(Standings(SUITE, [entry("shipped")], [entry("mine", **fields)]))
    assert sum(sentence.startswith("mine") for sentence in caveats) == flags


def test_no_entry_takes_an_earlier_ones_name_and_one_file_has_one_row():
    shipped = entry("fbank", 0.1)
    given = [
        entry("FBANK", 0.9),
        entry("ｆbank", 0.8),
        entry("fbank (2)", 0.7),
        Entry(**shipped.model_dump()),
    ]
    names = [row.scores.name for row in Standings(SUITE, [shipped], given).rows]
    assert names == ["FBANK (2)", "ｆbank (3)", "fbank (2) (2)", "fbank"]
