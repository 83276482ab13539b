"""Multiple comparisons with the best (Hsu, 1984; Edwards and Hsu, 1983), with Bonferroni's critical values.

To rule a system out takes only its own comparisons, and each on one side, which is why this finds far more
than a correction over all pairs. The systems that remain include the best with 95% confidence.
"""

from collections.abc import Sequence
from itertools import combinations
from typing import NamedTuple

import numpy as np

from benchmark.scoring.estimate import Estimate
from benchmark.scoring.significance import ALPHA, TESTS


class Gap(NamedTuple):
    """How far a system lies behind the best one, with a 95% interval. NaN where no test could be made."""

    gap: float
    low: float  # over 0 if it is ruled out as the best
    high: float
    outcome: str  # best (the highest score), worse (ruled out), not significant, or untested
    rival: int  # the place of the system that is most clearly ahead of it
    p: float  # of those two, on both sides
    p_adjusted: float


def gaps_to_best(scores: Sequence[Estimate], test: str) -> list[Gap]:
    count, values = len(scores), np.array([score.value for score in scores])
    # Never below 1, so that two systems get the usual two-sided test, as their markers do.
    correction = max((count - 1) / 2, 1)
    behind, leader = values - values[:, None], int(values.argmax())  # how far a row lies behind a column
    differences, tested, margins = {}, np.zeros((count, count)), np.zeros((count, count))
    for i, j in combinations(range(count), 2):
        differences[i, j] = differences[j, i] = each = TESTS[test](scores[i], scores[j])
        tested[j, i], tested[i, j] = each.value, -each.value  # over subsets, it is not quite `behind`
        margins[i, j] = margins[j, i] = each.margin(ALPHA / correction)
    lows = np.nanmax(np.minimum(tested - margins, behind), axis=1)
    highs = np.maximum(tested + margins, behind)[:, lows <= 0].max(axis=1)
    gaps = []
    for i in range(count):
        ahead = [j for j in range(count) if behind[i, j] > 0 and margins[i, j] > 0]
        rival = max(ahead, key=lambda j: tested[i, j] / margins[i, j], default=leader)
        p = np.nan if i == leader else differences[i, rival].p
        untested = np.isnan(margins[i, leader])
        outcome = "worse" if lows[i] > 0 else "untested" if untested else "not significant"
        low = np.nan if np.isnan(highs[i]) and not lows[i] else lows[i]
        adjusted = np.minimum(p * correction, 1)
        gaps.append(
            Gap(behind[i, leader], low, highs[i], "best" if i == leader else outcome, rival, p, adjusted)
        )
    return gaps
