"""Tables of predictions, lined up clip by clip. Whatever would make a comparison unfair is refused."""

from collections.abc import Container, Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import pandas as pd

from benchmark.contracts import ATTRIBUTES
from benchmark.runs.names import PREDICTED
from benchmark.support.errors import UserError

RECORDING = "recording:"  # starts the `speaker` of a clip of which only the recording is known
_SAME = 1e-3  # values saved with three decimals are still the same values


class System(NamedTuple):
    upstream: str
    strategy: str


@dataclass(frozen=True)
class ScoredSet:
    """The labelled clips of one corpus, in the order of their ids."""

    labels: np.ndarray  # clips x attributes
    speakers: np.ndarray  # numbered from 0: the named ones, then one for each clip without a speaker
    speaker_names: list[str]
    predictions: dict[System, np.ndarray]  # seeds x clips x attributes

    @property
    def known_speakers(self) -> np.ndarray:
        """-1 for a clip with no speaker, or only a recording: one person may speak in many recordings."""
        people = [number for number, name in enumerate(self.speaker_names) if not name.startswith(RECORDING)]
        return np.where(np.isin(self.speakers, people), self.speakers, -1)


@dataclass(frozen=True, eq=False)
class _Block:
    """One seed of one system, from one table."""

    origin: str
    system: System
    seed: int
    rows: np.ndarray

    def __str__(self) -> str:
        return f"{self.system.upstream} / {self.system.strategy} (seed {self.seed}) in {self.origin}"


def align(
    tables: Mapping[str, pd.DataFrame], runs: Container[str]
) -> tuple[pd.DataFrame, dict[str, ScoredSet]]:
    """All rows, less repeated systems, and each corpus's set. `tables` is keyed by where each came from.

    Where tables agree only up to rounding, the values of those in `runs` are used.
    """
    table = pd.concat(tables.values(), ignore_index=True)
    by_corpus: dict[str, list[_Block]] = {}
    start = 0
    for origin, part in tables.items():
        groups = part.groupby(["corpus", "upstream", "strategy", "seed"], sort=False).indices
        for (corpus, upstream, strategy, seed), rows in sorted(groups.items(), key=lambda item: item[1][0]):
            block = _Block(origin, System(upstream, strategy), seed, rows + start)
            by_corpus.setdefault(corpus, []).append(block)
        start += len(part)
    aligner = _Aligner(table)
    sets = {corpus: aligner.scored_set(corpus, blocks, runs) for corpus, blocks in by_corpus.items()}
    return table if aligner.kept.all() else table[aligner.kept].reset_index(drop=True), sets


class _Aligner:
    def __init__(self, table: pd.DataFrame) -> None:
        self.clips, self.ids = pd.factorize(table["id"], sort=True)
        self.speakers, self.speaker_names = pd.factorize(table["speaker"], sort=True)
        # The last entry is for a speaker of -1.
        self.is_person = np.array([not name.startswith(RECORDING) for name in self.speaker_names] + [False])
        self.labels = table[list(ATTRIBUTES)].to_numpy(float)
        self.predictions = table[list(PREDICTED)].to_numpy(float)
        self.rated = ~np.isnan(self.labels).all(axis=1)
        self.kept = np.ones(len(table), bool)

    def scored_set(self, corpus: str, given: Sequence[_Block], runs: Container[str]) -> ScoredSet:
        rated = {block: self._rated_rows(corpus, block) for block in given}
        for block, own in rated.items():
            self._check_clips(corpus, given[0], rated[given[0]], block, own)
        # The first block's values are used, so the order of rows and inputs must not choose it.
        blocks = sorted(given, key=lambda b: (b.origin not in runs, b.system, b.seed, b.origin))
        rows = [rated[block] for block in blocks]
        labels = [self._shared_labels(corpus, blocks, rows, column) for column in range(len(ATTRIBUTES))]
        speakers = self._shared_speakers(corpus, blocks, rows)
        named, numbers = np.unique(speakers[speakers >= 0], return_inverse=True)
        groups = len(named) + np.cumsum(speakers < 0) - 1
        groups[speakers >= 0] = numbers
        stacked = self._stack_seeds(corpus, blocks, rows)
        predictions = {block.system: stacked[block.system] for block in given}
        return ScoredSet(np.stack(labels, axis=1), groups, list(self.speaker_names[named]), predictions)

    def _examples(self, clips: np.ndarray) -> str:
        return ", ".join(repr(name) for name in self.ids[clips[:3]]) + (", ..." if len(clips) > 3 else "")

    def _rated_rows(self, corpus: str, block: _Block) -> np.ndarray:
        rows = block.rows[np.argsort(self.clips[block.rows])]
        clips = self.clips[rows]
        if len(repeated := np.unique(clips[1:][clips[1:] == clips[:-1]])):
            raise UserError(
                f"{block} has more than one row for {len(repeated)} clip(s) of '{corpus}': "
                f"{self._examples(repeated)}. Keep one row a clip, or tell them apart in a 'seed' column."
            )
        return rows[self.rated[rows]]

    def _check_clips(
        self, corpus: str, first: _Block, first_rows: np.ndarray, block: _Block, rows: np.ndarray
    ) -> None:
        ours, theirs = self.clips[first_rows], self.clips[rows]
        if not np.array_equal(ours, theirs):
            sides = ((first, np.setdiff1d(ours, theirs)), (block, np.setdiff1d(theirs, ours)))
            only = [f"Only {who} has {len(own)}: {self._examples(own)}." for who, own in sides if len(own)]
            raise UserError(
                f"{first} and {block} were scored on different labelled clips of '{corpus}'. "
                f"{' '.join(only)} Score both on the same ids, or give the corpora different names."
            )

    def _shared_labels(
        self, corpus: str, blocks: Sequence[_Block], rows: Sequence[np.ndarray], column: int
    ) -> np.ndarray:
        first, shared = None, np.full(len(rows[0]), np.nan)
        for block, own in zip(blocks, rows, strict=True):
            labels = self.labels[own, column]
            if np.isnan(labels).all() and np.isnan(self.predictions[own, column]).all():
                continue
            if first is None:
                first, shared = block, labels
            elif len(differ := np.flatnonzero(_differ(shared, labels))):
                raise UserError(
                    f"{first} and {block} have different {ATTRIBUTES[column]} labels for {len(differ)} "
                    f"clip(s) of '{corpus}': {self._examples(self.clips[own[differ]])} (the first: "
                    f"{shared[differ[0]]:g} against {labels[differ[0]]:g}). Use the same labels, on 0..1."
                )
        return shared

    def _shared_speakers(
        self, corpus: str, blocks: Sequence[_Block], rows: Sequence[np.ndarray]
    ) -> np.ndarray:
        """From the block that knows most. Others may use other names, but not another grouping."""
        known = [(self.is_person[self.speakers[own]].sum(), (self.speakers[own] >= 0).sum()) for own in rows]
        best = known.index(max(known))
        shared = self.speakers[rows[best]]
        for block, own in zip(blocks, rows, strict=True):
            speakers = self.speakers[own]
            if np.array_equal(shared, speakers):
                continue
            both = np.flatnonzero(
                (shared >= 0) & (speakers >= 0) & (self.is_person[shared] == self.is_person[speakers])
            )
            differ = both[pd.factorize(shared[both])[0] != pd.factorize(speakers[both])[0]]
            if len(differ):
                raise UserError(
                    f"{blocks[best]} and {block} group the clips of '{corpus}' into different speakers, "
                    f"starting at {self._examples(self.clips[own[differ[:1]]])}. Use the same speakers, "
                    "or drop the 'speaker' column from one table."
                )
        return shared

    def _stack_seeds(
        self, corpus: str, blocks: Sequence[_Block], rows: Sequence[np.ndarray]
    ) -> dict[System, np.ndarray]:
        seen: dict[System, dict[int, tuple[_Block, np.ndarray]]] = {}
        for block, own in zip(blocks, rows, strict=True):
            seeds = seen.setdefault(block.system, {})
            earlier, predictions = seeds.setdefault(block.seed, (block, self.predictions[own]))
            if earlier is not block:
                if _differ(predictions, self.predictions[own]).any():
                    raise UserError(
                        f"{earlier} and {block} have the same name but different predictions for "
                        f"'{corpus}'. Give one of them another upstream or strategy name."
                    )
                self.kept[block.rows] = False
        return {
            system: np.stack([seeds[seed][1] for seed in sorted(seeds)]) for system, seeds in seen.items()
        }


def _differ(a: np.ndarray, b: np.ndarray) -> np.ndarray:
    return (np.abs(a - b) > _SAME) | (np.isnan(a) != np.isnan(b))
