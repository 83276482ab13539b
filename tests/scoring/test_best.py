from dataclasses import replace

import numpy as np
import pytest
from scipy import stats

from benchmark.scoring.best import gaps_to_best
from benchmark.scoring.estimate import Estimate, Finetunings
from benchmark.scoring.markers import judge_column
from tests.scoring.simulation import BETTER_SLOPE, SLOPE, Scenario, draw_column, simulate_best


def means_over_speakers(table):
    """A system's score is the mean of its row, which has a value for each speaker."""
    count = table.shape[1]
    return [
        Estimate(row.mean(), (row.sum() - row) / (count - 1), np.ones(count), np.zeros(1), np.zeros(5))
        for row in table
    ]


@pytest.mark.parametrize("seed", range(5))
def test_gaps_are_scipy_s_one_sided_paired_intervals_at_bonferroni_s_level(seed):
    table = np.random.default_rng(seed).normal([[0.8], [0.79], [0.7], [0.5], [0.75]], 0.05, (5, 10))
    gaps = gaps_to_best(means_over_speakers(table), "speakers")
    remaining = [at for at, gap in enumerate(gaps) if gap.outcome != "worse"]
    assert gaps[3].outcome == "worse" and gaps[table.mean(1).argmax()].outcome == "best"
    for own, gap in enumerate(gaps):
        tests = {
            j: stats.ttest_rel(table[j], table[own], alternative="greater") for j in range(5) if j != own
        }
        lows = [each.confidence_interval(1 - 0.05 / 4).low for each in tests.values()]
        highs = [2 * (table[j] - table[own]).mean() - low for j, low in zip(tests, lows, strict=True)]
        assert gap.gap == pytest.approx(table.mean(1).max() - table[own].mean())
        assert gap.low == pytest.approx(max(0, *lows))
        assert gap.high == pytest.approx(
            max([0, *(h for j, h in zip(tests, highs, strict=True) if j in remaining)])
        )
        if gap.outcome != "best":
            assert gap.p_adjusted == pytest.approx(min(1, 4 * min(each.pvalue for each in tests.values())))
            assert (gap.p_adjusted < 0.05) == (gap.outcome == "worse")


def test_two_systems_get_the_outcome_of_their_markers():
    rng, outcomes = np.random.default_rng(0), set()
    for _ in range(20):
        scores = draw_column(Scenario(10), [SLOPE, BETTER_SLOPE], rng)
        outcome = gaps_to_best(scores, "speakers")[0].outcome
        assert outcome == judge_column(scores, "speakers")[1][0, 1]["outcome"]
        outcomes.add(outcome)
    assert outcomes == {"worse", "not significant"}


def test_a_system_that_cannot_be_tested_against_the_leader_may_still_be_ruled_out_by_another():
    table = np.random.default_rng(0).normal([[0.9], [0.8], [0.3]], 0.02, (3, 10))
    first, *rest = means_over_speakers(table)
    leader, second, last = gaps_to_best(
        [replace(first, finetunings=Finetunings(once=True)), *rest], "speakers"
    )
    assert [leader.outcome, second.outcome, last.outcome] == ["best", "untested", "worse"]
    assert np.isnan([second.low, second.high, last.high]).all() and last.rival == 1 and 0.4 < last.low < 0.5


def test_among_twelve_systems_a_gap_of_a_tenth_is_found_and_the_best_is_seldom_ruled_out():
    assert simulate_best(Scenario(10), 1, 11, 60)["power"] > 0.2
    tied = simulate_best(Scenario(10), 12, 0, 60)
    assert tied["best is ruled out"] < 0.07 and tied["coverage"] > 0.93
