"""The adaptation clips that come with their labels. Only here does a target's label reach a step."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from benchmark.contracts.labels import Mix
from benchmark.corpora.splits.clip_sets import LabelledClips
from benchmark.recipe.schema import StrategySpec
from benchmark.support.errors import UserError
from benchmark.support.hashing import digest
from benchmark.support.wording import counted

_MEASURING_SHOTS = 10  # fewer would be a guess


@dataclass(frozen=True, eq=False)
class Shots:
    """Drawn from the adaptation clips that have a label of the study."""

    rows: LabelledClips
    positions: np.ndarray  # in the adaptation set

    @property
    def key(self) -> str:
        return digest(self.rows.key, self.rows.speakers.tobytes(), self.positions.tobytes())


def draw(pool: LabelledClips, count: int, seed: int) -> Shots:
    """The start of one shuffle, so that a smaller draw lies within a larger one."""
    shuffled = np.random.default_rng(seed).permutation(len(pool.clips))
    positions = np.sort(shuffled[_has_label(pool)[shuffled]][:count])
    rows = pool.take(positions)
    return Shots(replace(rows, speakers=np.unique(rows.speakers, return_inverse=True)[1]), positions)


def _has_label(pool: LabelledClips) -> np.ndarray:
    return np.asarray(~np.isnan(pool.labels).all(axis=1))


def draw_shots(
    pool: LabelledClips | None, strategy: StrategySpec, corpus: str, seeds: Sequence[int]
) -> dict[int, Shots]:
    """A strategy's shots for each seed, if the corpus can supply them."""
    if pool is None or not (labelled := int(_has_label(pool).sum())):
        remedy = (
            "A separate `adapt` set is always unlabelled. List those clips in the corpus's own table"
            if pool is None
            else "Label them, and check that any ratings lie within `scale`"
        )
        raise UserError(
            f"strategies.{strategy.name}: `shots` needs labels, and the clips that {corpus} adapts on "
            f"have none of the study's. {remedy}."
        )
    count = labelled if strategy.shots == "all" else strategy.shots
    if count > labelled:
        raise UserError(
            f"strategies.{strategy.name}: `shots: {count}` is more than the "
            f"{counted(labelled, 'labelled clip')} that {corpus} has to adapt on, outside the fold that is "
            "tested. Ask for fewer, or for `all`."
        )
    return {seed: draw(pool, count, seed) for seed in seeds}


def believed_mix(stated: Mix | None, shots: Shots | None) -> Mix | None:
    """A stated mix stands, as the labelled clips may have been picked. With none, enough shots measure it."""
    if stated or not shots:
        return stated
    shares = shots.rows.labels[:, shots.rows.space.class_columns]
    leads = shares == shares.max(axis=1, keepdims=True, initial=0)
    counts = leads[leads.sum(axis=1) == 1].sum(axis=0, dtype=float)  # of majorities, as those are scored
    if counts.sum() < _MEASURING_SHOTS:
        return None
    counts += 1  # a class with no shot may still occur
    return tuple((counts / counts.sum()).tolist())
