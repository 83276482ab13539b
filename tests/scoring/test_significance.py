from dataclasses import replace
from functools import partial
from itertools import combinations, permutations, product

import numpy as np
import pytest
from scipy import stats

from benchmark.scoring.estimate import Estimate, Finetunings, average, estimate, random_subsets
from benchmark.scoring.markers import judge_column, markers
from benchmark.scoring.significance import compare, holm, interval, speakers_test, subsets_test
from tests.scoring.simulation import SLOPE, Scenario, draw_column, simulate, simulate_finetuning
from tests.scoring.test_ccc import lin


def two_systems(speakers, seeds=(3, 3), seed=0):
    rng = np.random.default_rng(seed)
    labels = rng.random(len(speakers))
    systems = [0.7 * labels + rng.normal(0, 0.2, (count, len(labels))) for count in seeds]
    subsets = random_subsets(len(labels))
    return labels, systems, [estimate(labels, system, speakers, subsets) for system in systems]


def mean_ccc(labels, system, keep):
    return np.mean([lin(labels[keep], row[keep]) for row in system])


@pytest.mark.parametrize(("clips", "count"), [(947, 5), (1427, 5), (4198, 20), (5427, 20)])
def test_subsets_agrees_with_scipy(clips, count):
    subsets = random_subsets(clips)
    assert len(np.bincount(subsets)) == count and np.ptp(np.bincount(subsets)) <= 1
    labels, systems, scores = two_systems(np.arange(clips) % 7)
    expected = stats.ttest_rel(*([mean_ccc(labels, s, subsets == k) for k in range(count)] for s in systems))
    assert subsets_test(*scores).p == pytest.approx(expected.pvalue)


def test_the_partition_never_changes():
    assert list(random_subsets(10)) == [2, 3, 4, 4, 1, 1, 2, 3, 0, 0]


def test_speakers_with_one_seed_is_a_t_test_of_jackknife_pseudo_values():
    speakers = np.arange(160) % 8
    labels, (a, b), scores = two_systems(speakers, seeds=(1, 1))
    whole = mean_ccc(labels, a, speakers >= 0) - mean_ccc(labels, b, speakers >= 0)
    without = np.array(
        [mean_ccc(labels, a, speakers != k) - mean_ccc(labels, b, speakers != k) for k in range(8)]
    )
    t = whole / stats.sem(8 * whole - 7 * without)
    assert speakers_test(*scores).p == pytest.approx(2 * stats.t.sf(abs(t), 7))


def test_speakers_with_identical_speakers_is_welchs_test_over_seeds():
    labels, systems, _ = two_systems(np.zeros(30, int), seeds=(3, 5))
    speakers = np.repeat(np.arange(4), 30)
    scores = [estimate(np.tile(labels, 4), np.tile(s, 4), speakers, random_subsets(120)) for s in systems]
    expected = stats.ttest_ind(*([lin(labels, row) for row in s] for s in systems), equal_var=False)
    assert speakers_test(*scores).p == pytest.approx(expected.pvalue)


def tuned(scores, *models, once=False):
    return [
        replace(s, finetunings=Finetunings(frozenset(m), once)) for s, m in zip(scores, models, strict=True)
    ]


@pytest.mark.parametrize(
    ("other", "reference"), [("abc", stats.ttest_rel), ("def", partial(stats.ttest_ind, equal_var=False))]
)
def test_seeds_are_paired_where_they_share_their_fine_tunings(other, reference):
    labels, systems, _ = two_systems(np.zeros(30, int))
    speakers = np.repeat(np.arange(4), 30)
    scores = [estimate(np.tile(labels, 4), np.tile(s, 4), speakers, random_subsets(120)) for s in systems]
    expected = reference(*([lin(labels, row) for row in s] for s in systems))
    assert speakers_test(*tuned(scores, "abc", other)).p == pytest.approx(expected.pvalue)


def test_a_mean_that_includes_a_lone_fine_tuning_is_tested_only_against_one_on_the_same():
    *_, frozen = two_systems(np.arange(100) % 5)
    a, b, c = (average([frozen[0], each]) for each in tuned([*frozen, frozen[1]], "a", "a", "c", once=True))
    assert speakers_test(a, b) == speakers_test(*(average([frozen[0], each]) for each in frozen))
    assert np.isnan([speakers_test(a, c).p, speakers_test(frozen[1], a).p, *interval(a)]).all()


def test_two_fine_tunings_that_agree_by_chance_are_seldom_told_from_an_equal_frozen_system():
    rates = simulate_finetuning(Scenario(24, seeds=2, class_mix=(0.25,) * 4), "-a", 300)
    assert max(rates["false marker"], rates["a winner is named"]) < 0.07 and rates["coverage"] > 0.93


def test_one_speaker_gives_no_test_and_no_interval():
    *_, scores = two_systems(np.zeros(100, int))
    marks, pairs = judge_column(scores, "speakers")
    assert marks == ["", ""] and pairs[0, 1]["outcome"] == "untested"
    assert np.isnan(interval(scores[0])).all()


@pytest.mark.parametrize("test", [speakers_test, subsets_test])
def test_a_system_does_not_differ_from_itself(test):
    *_, (score, _) = two_systems(np.arange(100) % 5, seeds=(1, 1))
    assert test(score, score).p == 1


def test_a_perfect_system_has_an_interval():
    labels = np.linspace(0, 1, 50)
    assert interval(estimate(labels, labels[None], np.arange(50) % 5, random_subsets(50))) == pytest.approx(
        (1, 1)
    )


def test_subsets_that_contradict_the_whole_set_decide_nothing():
    def score(value, by_subset):
        return Estimate(value, np.zeros(2), np.ones(2), np.zeros(1), np.array(by_subset))

    [row] = compare([(score(0.6, [0.1, 0.11, 0.1]), score(0.5, [0.5] * 3))], "subsets", corrected=False)
    assert row["p"] < 0.05 and row["outcome"] == "not significant"


def test_holm():
    assert holm([0.04, np.nan, 0.01, 0.03, 0.9]) == pytest.approx(
        [0.09, np.nan, 0.04, 0.09, 0.9], nan_ok=True
    )


@pytest.mark.parametrize("count", [1, 2, 3, 4, 5])
def test_the_legend_is_true_for_every_pattern_of_significance(count):
    scores = np.random.default_rng(count).permutation(count)
    pairs = list(combinations(np.argsort(-scores), 2))
    for pattern in product([False, True], repeat=len(pairs)):
        better = np.zeros((count, count), bool)
        for pair, significant in zip(pairs, pattern, strict=True):
            better[pair] = significant
        levels = [("", "*", "†").index(mark) for mark in markers(scores, better)]
        assert all(better[i, j] for i, j in permutations(range(count), 2) if levels[i] > levels[j])
        assert 0 in levels and (1 in levels or 2 not in levels)
        cut = any(better[np.ix_(scores >= k, scores < k)].all() for k in range(1, count))
        assert any(levels) == cut


def test_markers_go_to_the_highest_and_lowest_cuts_and_skip_undefined_scores():
    scores = np.array([0.2, np.nan, 0.8, 0.4, 0.6])
    assert markers(scores, scores[:, None] > scores) == ["", "", "†", "*", "*"]


@pytest.mark.parametrize(
    "scenario",
    [
        Scenario(6),
        Scenario(50, clips=10),
        Scenario(10, size_spread=1),
        Scenario(10, seeds=1, seed_effect=0, stochastic=False),
    ],
    ids=["6", "50", "unequal", "fixed"],
)
def test_speakers_is_calibrated_and_subsets_is_not(scenario):
    rates = simulate(scenario, 400)
    assert rates["speakers", "false marker, 2 systems"] <= 0.07 < rates["subsets", "false marker, 2 systems"]
    assert rates["speakers", "false marker, 4 systems"] <= 0.07
    assert 0.92 <= rates["speakers", "coverage"] <= 0.98
    assert rates["speakers", "power"] > 0.25


@pytest.mark.parametrize("lack", [{"seeds": 1}, {"unknown": 6}, {"unknown": 1}])
def test_what_the_test_cannot_see_gets_no_marker_and_no_interval(lack):
    rng = np.random.default_rng(0)
    column = draw_column(Scenario(6, clips=700, **lack), [0.9, 0.3], rng)
    assert judge_column(column, "speakers")[0] == ["", ""] and np.isnan(interval(column[0])).all()
    assert judge_column(column, "subsets")[0] == ["*", ""]
    assert not average([replace(column[0], lacks_seeds=False, lacks_speakers=False), column[1]]).testable


def test_a_few_clips_with_no_speaker_count_as_one_speaker_s():
    speakers = np.append(np.arange(980) % 7, np.full(20, 7))
    *_, named = two_systems(speakers)
    *_, unnamed = two_systems(np.where(speakers == 7, -1, speakers))
    assert speakers_test(*unnamed).p == pytest.approx(speakers_test(*named).p)


def test_two_speakers_give_one_degree_of_freedom_however_many_seeds():
    labels, systems, _ = two_systems(np.zeros(30, int), seeds=(5, 5))
    speakers = np.repeat([0, 1], 30)
    tested = speakers_test(
        *(estimate(np.tile(labels, 2), np.tile(s, 2), speakers, random_subsets(60)) for s in systems)
    )
    t = stats.ttest_ind(*([lin(labels, row) for row in s] for s in systems), equal_var=False).statistic
    assert tested.p == pytest.approx(2 * stats.t.sf(abs(t), 1), rel=1e-4)


def test_the_test_of_means_over_cells_is_calibrated():
    rng = np.random.default_rng(0)
    columns = (draw_column(Scenario(8), [SLOPE] * 6, rng) for _ in range(500))
    rate = np.mean([speakers_test(average(cells[:3]), average(cells[3:])).p < 0.05 for cells in columns])
    assert 0.01 <= rate <= 0.07


@pytest.mark.parametrize("seed_spread", [0.3, 1, 3, 10])
def test_two_seeds_against_a_fixed_system_hold_the_level(seed_spread):
    """The speakers' standard error is 1, and `seed_spread` is the seeds'."""
    rng, sizes, false = np.random.default_rng(0), np.ones(100), 0
    fixed = Estimate(0, 0 * sizes, sizes, np.zeros(1), np.zeros(5))
    for _ in range(1000):
        gaps, seeds = rng.normal(0, 10, 100), rng.normal(0, seed_spread * np.sqrt(2), 2)
        errors = (seeds - seeds.mean()) / np.sqrt(2)
        seeded = Estimate(gaps.mean() + seeds.mean(), (gaps.sum() - gaps) / 99, sizes, errors, np.zeros(5))
        false += speakers_test(seeded, fixed).p < 0.05
    assert false <= 55


@pytest.mark.parametrize("copies", [1, 2, 3])
def test_two_seeds_against_a_fixed_system_meet_each_variance_s_own_critical_value(copies):
    sizes, left_out = np.ones(5), np.array([-0.01, 0, 0, 0, 0.01])
    gap = np.hypot(stats.t.isf(0.015, 4) * np.sqrt(4 * left_out.var()), stats.t.isf(0.015, 1) * 0.005)
    seeded = Estimate(gap, left_out, sizes, np.array([0.005, -0.005]) / np.sqrt(2), np.zeros(5))
    fixed = Estimate(0, 0 * sizes, sizes, np.zeros(copies), np.zeros(5))
    assert speakers_test(seeded, fixed).p == speakers_test(fixed, seeded).p == pytest.approx(0.03)
    assert speakers_test(seeded, fixed).margin(0.03) == pytest.approx(gap)
