"""A metric is sums that add up over speakers, and a score from those sums."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass

import numpy as np

from benchmark.contracts import EMOTION
from benchmark.scoring.confusion import balanced_sizes, class_sums, uar_from_sums
from benchmark.scoring.moments import ccc_from_sums, group_sums


@dataclass(frozen=True)
class Metric:
    name: str
    # From labels, predictions by seed, each clip's group and the number of groups, to (..., seeds, groups).
    sums: Callable[[np.ndarray, np.ndarray, np.ndarray, int], np.ndarray]
    score: Callable[[np.ndarray], np.ndarray]  # from sums to (seeds, groups)
    sizes: Callable[[np.ndarray], np.ndarray]  # from sums to the clips that each group counts for
    lowest: float  # the highest is 1
    counts_clips: bool  # and so moves in steps

    @property
    def column(self) -> str:
        return self.name.lower()


CCC = Metric("CCC", group_sums, ccc_from_sums, lambda sums: sums[0, 0], lowest=-1, counts_clips=False)
UAR = Metric("UAR", class_sums, uar_from_sums, balanced_sizes, lowest=0, counts_clips=True)
METRICS = (CCC, UAR)


def metric_of(attribute: str) -> Metric:
    return UAR if attribute == EMOTION else CCC


def score_name(attributes: Iterable[str]) -> str:
    """What to call these attributes' scores together. A mean of CCC and UAR is neither."""
    names = {metric_of(attribute).name for attribute in attributes} or {CCC.name}
    return names.pop() if len(names) == 1 else "score"
