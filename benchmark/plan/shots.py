"""The adaptation clips that come with their labels. Only here does a target's label reach a step."""

from dataclasses import dataclass, replace

import numpy as np

from benchmark.contracts.labels import LabelSpace
from benchmark.corpora.experiments import Split
from benchmark.plan.sources import SourceRows
from benchmark.support.hashing import digest


@dataclass(frozen=True, eq=False)
class Shots:
    """Those of the drawn clips that have a label of the study."""

    rows: SourceRows
    positions: np.ndarray  # in the adaptation set

    @property
    def key(self) -> str:
        return digest(self.rows.key, self.rows.speakers.tobytes(), self.positions.tobytes())


class ShotPool:
    """An adaptation set with its labels. No step refers to it."""

    def __init__(self, ordered: Split, space: LabelSpace) -> None:
        """The clips must be in an order that no label has decided."""
        self._rows = SourceRows.in_given_order(ordered, space)
        self._labelled = ~np.isnan(self._rows.labels).all(axis=1)

    @property
    def has_labels(self) -> bool:
        return bool(self._labelled.any())

    def draw(self, count: int, seed: int) -> Shots:
        """The start of one shuffle, so that a smaller draw lies within a larger one."""
        drawn = np.sort(np.random.default_rng(seed).permutation(len(self._labelled))[:count])
        positions = drawn[self._labelled[drawn]]
        rows = self._rows.take(positions)
        return Shots(replace(rows, speakers=np.unique(rows.speakers, return_inverse=True)[1]), positions)
