"""The adaptation clips that come with their labels. Only here does a target's label reach a step."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from benchmark.contracts.labels import LabelSpace, Mix
from benchmark.corpora.splits.experiments import Split
from benchmark.plan.sources import SourceRows
from benchmark.recipe.schema import StrategySpec
from benchmark.support.errors import UserError
from benchmark.support.hashing import digest
from benchmark.support.wording import counted

_MEASURING_SHOTS = 10  # fewer would be a guess


@dataclass(frozen=True, eq=False)
class Shots:
    """Drawn from the adaptation clips that have a label of the study."""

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

    def __len__(self) -> int:
        """How many clips have a label of the study."""
        return int(self._labelled.sum())

    def draw(self, count: int, seed: int) -> Shots:
        """The start of one shuffle, so that a smaller draw lies within a larger one."""
        shuffled = np.random.default_rng(seed).permutation(len(self._labelled))
        positions = np.sort(shuffled[self._labelled[shuffled]][:count])
        rows = self._rows.take(positions)
        return Shots(replace(rows, speakers=np.unique(rows.speakers, return_inverse=True)[1]), positions)


def draw_shots(
    pool: ShotPool | None, strategy: StrategySpec, corpus: str, seeds: Sequence[int]
) -> dict[int, Shots]:
    """A strategy's shots for each seed, if the corpus can supply them."""
    if not pool:
        remedy = (
            "A separate `adapt` set is always unlabelled. List those clips in the corpus's own table"
            if pool is None
            else "Label them, and check that any ratings lie within `scale`"
        )
        raise UserError(
            f"strategies.{strategy.name}: `shots` needs labels, and the clips that {corpus} adapts on "
            f"have none of the study's. {remedy}."
        )
    count = len(pool) if strategy.shots == "all" else strategy.shots
    if count > len(pool):
        raise UserError(
            f"strategies.{strategy.name}: `shots: {count}` is more than the "
            f"{counted(len(pool), 'labelled clip')} that {corpus} has to adapt on, outside the fold that is "
            "tested. Ask for fewer, or for `all`."
        )
    return {seed: pool.draw(count, seed) for seed in seeds}


def believed_mix(stated: Mix | None, shots: Shots | None) -> Mix | None:
    """A stated mix stands, as the labelled clips may have been picked. With none, enough shots measure it."""
    if stated or not shots:
        return stated
    counts = np.nansum(shots.rows.labels[:, shots.rows.space.class_columns], 0, float)
    if counts.sum() < _MEASURING_SHOTS:
        return None
    counts += 1  # a class with no shot may still occur
    return tuple((counts / counts.sum()).tolist())
