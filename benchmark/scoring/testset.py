"""Tables of predictions, lined up clip by clip. Whatever would make a comparison unfair is refused."""

from collections import defaultdict
from collections.abc import Container, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np
import pandas as pd

from benchmark.contracts import EMOTION
from benchmark.contracts.corpus import SOURCE
from benchmark.contracts.labels import LabelSpace, predicted, probability
from benchmark.corpora.tables.names import RECORDING
from benchmark.runs.keys import Cell, System
from benchmark.support.errors import UserError

_SAME = 1e-3  # values saved with three decimals are still the same values

ByLabel = dict[str, np.ndarray]  # for each attribute, and `emotion`, whose values are the classes' numbers


@dataclass(frozen=True)
class ScoredSet:
    """The labelled clips of one corpus, in the order of their ids."""

    labels: ByLabel  # of those that the corpus has
    speakers: np.ndarray  # numbered from 0: the named ones, then one for each clip without a speaker
    speaker_names: list[str]
    predictions: dict[tuple[System, str], ByLabel]  # by system and source: seeds x clips
    ids: Sequence[str] = ()
    # Likewise, seeds x clips x classes. NaN where a table gives none.
    probabilities: dict[tuple[System, str], np.ndarray] = field(default_factory=dict)

    @property
    def clips(self) -> int:
        return len(self.speakers)

    @cached_property
    def known_speakers(self) -> np.ndarray:
        """-1 for a clip with no speaker, or only a recording: one person may speak in many recordings."""
        people = [number for number, name in enumerate(self.speaker_names) if not name.startswith(RECORDING)]
        return np.where(np.isin(self.speakers, people), self.speakers, -1)

    @property
    def known_names(self) -> list[str]:
        """By number in `known_speakers`, and then an empty name for the unknown."""
        return [*self.speaker_names[: self.known_speakers.max(initial=-1) + 1], ""]

    def of(self, cell: Cell) -> tuple[np.ndarray, np.ndarray]:
        """A cell's labels and predictions."""
        return self.labels[cell.attribute], self.predictions[cell.system, cell.source][cell.attribute]


@dataclass(frozen=True, eq=False)
class _Block:
    """One seed of one system from one source, in one table."""

    origin: str
    system: System
    source: str
    seed: int
    rows: np.ndarray

    def __str__(self) -> str:
        source = "" if self.source == SOURCE else f"from {self.source}, "
        return f"{self.system} ({source}seed {self.seed}) in {self.origin}"


def align(
    tables: Mapping[str, pd.DataFrame], runs: Container[str], space: LabelSpace
) -> tuple[pd.DataFrame, dict[str, ScoredSet]]:
    """All rows, less repeated systems, and each corpus's set. `tables` is keyed by where each came from.

    Where tables agree only up to rounding, the values of those in `runs` are used.
    """
    table = pd.concat(tables.values(), ignore_index=True)
    by_corpus = defaultdict(list)
    start = 0
    for origin, part in tables.items():
        groups = part.groupby(["corpus", "upstream", "strategy", "source", "seed"], sort=False).indices
        for key, rows in sorted(groups.items(), key=lambda item: item[1][0]):
            corpus, upstream, strategy, source, seed = key
            by_corpus[corpus].append(_Block(origin, System(upstream, strategy), source, seed, rows + start))
        start += len(part)
    aligner = _Aligner(table, space)
    sets = {corpus: aligner.scored_set(corpus, blocks, runs) for corpus, blocks in by_corpus.items()}
    return table if aligner.kept.all() else table[aligner.kept].reset_index(drop=True), sets


def _as_numbers(column: pd.Series, label: str, space: LabelSpace) -> np.ndarray:
    """With a last NaN, which row -1 picks."""
    if label == EMOTION:
        codes, names = pd.factorize(column)
        return np.array([*map(space.classes.index, names), np.nan])[np.append(codes, -1)]
    return np.append(column.to_numpy(float), np.nan)


class _Aligner:
    def __init__(self, table: pd.DataFrame, space: LabelSpace) -> None:
        self.space = space
        self.clips, self.ids = pd.factorize(table["id"], sort=True)
        speakers, self.speaker_names = pd.factorize(table["speaker"], sort=True)
        self.speakers = np.append(speakers, -1)
        # The last entry is for a speaker of -1.
        self.is_person = np.array([not name.startswith(RECORDING) for name in self.speaker_names] + [False])
        self.labels = {name: _as_numbers(table[name], name, space) for name in space.scored}
        self.predictions = {name: _as_numbers(table[predicted(name)], name, space) for name in space.scored}
        given = table.reindex(range(len(table) + 1), columns=list(map(probability, space.classes)))
        self.probabilities = given.apply(pd.to_numeric, errors="coerce").to_numpy(np.float32)
        self.rated = np.zeros(len(table) + 1, bool)
        for labels in self.labels.values():
            self.rated |= ~np.isnan(labels)
        self.kept = np.ones(len(table), bool)

    def scored_set(self, corpus: str, given: Sequence[_Block], runs: Container[str]) -> ScoredSet:
        rated = {block: self._rated_rows(corpus, block) for block in given}
        clips = np.unique(np.concatenate([self.clips[own] for own in rated.values()]))
        # The first block's values are used, so the order of rows and inputs must not choose it.
        blocks = sorted(given, key=lambda b: (b.origin not in runs, b.system, b.source, b.seed, b.origin))
        rows = {block: np.full(len(clips), -1) for block in blocks}  # -1 for a clip that the block lacks
        for block, own in rated.items():
            rows[block][np.searchsorted(clips, self.clips[own])] = own
        shared = {name: self._shared_labels(corpus, rows, name) for name in self.space.scored}
        labels = {name: own for name, own in shared.items() if not np.isnan(own).all()}
        speakers = self._shared_speakers(corpus, rows)
        named, numbers = np.unique(speakers[speakers >= 0], return_inverse=True)
        groups = len(named) + np.cumsum(speakers < 0) - 1
        groups[speakers >= 0] = numbers
        stacked = self._stack_seeds(corpus, rows)
        stacked = {(block.system, block.source): stacked[block.system, block.source] for block in given}
        return ScoredSet(
            labels,
            groups,
            list(self.speaker_names[named]),
            {
                key: {name: each[own] for name, each in self.predictions.items()}
                for key, own in stacked.items()
            },
            self.ids[clips],
            {key: self.probabilities[own] for key, own in stacked.items()},
        )

    def _examples(self, rows: np.ndarray) -> str:
        names = self.ids[self.clips[rows[:3]]]
        return ", ".join(map(repr, names)) + (", ..." if len(rows) > 3 else "")

    def _rated_rows(self, corpus: str, block: _Block) -> np.ndarray:
        rows = block.rows[np.argsort(self.clips[block.rows])]
        again = rows[1:][np.diff(self.clips[rows]) == 0]
        if len(again):
            repeated = again[np.unique(self.clips[again], return_index=True)[1]]
            raise UserError(
                f"{block} has more than one row for {len(repeated)} clip(s) of '{corpus}': "
                f"{self._examples(repeated)}. Keep one row a clip, or tell them apart in a 'seed' or "
                "'source' column."
            )
        return rows[self.rated[rows]]

    def _shared_labels(self, corpus: str, rows: Mapping[_Block, np.ndarray], name: str) -> np.ndarray:
        """A block that has neither labels nor predictions of this name takes no part."""
        first, shared = None, np.empty(0)
        for block, own in rows.items():
            labels = self.labels[name][own]
            if np.isnan(labels).all() and np.isnan(self.predictions[name][block.rows]).all():
                continue
            if first is None:
                first, shared = block, labels
            elif len(differ := np.flatnonzero(_differ(shared, labels))):
                ours, theirs = rows[first][differ], own[differ]
                self._check_clips(corpus, {first: ours[theirs < 0], block: theirs[ours < 0]})
                values = (self._shown(each[differ[0]], name) for each in (shared, labels))
                raise UserError(
                    f"{first} and {block} have different {name} labels for {len(differ)} clip(s) of "
                    f"'{corpus}': {self._examples(theirs)} (the first: {' against '.join(values)}). "
                    f"Use the same labels{'' if name == EMOTION else ', on 0..1'}."
                )
        return shared

    def _shown(self, value: float, name: str) -> str:
        if np.isnan(value):
            return "none"
        return self.space.classes[int(value)] if name == EMOTION else f"{value:g}"

    def _check_clips(self, corpus: str, unshared: Mapping[_Block, np.ndarray]) -> None:
        if only := [
            f"Only {b} has {len(own)}: {self._examples(own)}." for b, own in unshared.items() if len(own)
        ]:
            raise UserError(
                f"{' and '.join(map(str, unshared))} were scored on different labelled clips of '{corpus}'. "
                f"{' '.join(only)} Score both on the same ids, or give the corpora different names."
            )

    def _shared_speakers(self, corpus: str, rows: Mapping[_Block, np.ndarray]) -> np.ndarray:
        """From the block that knows most. Others may use other names, but not another grouping."""
        by_block = {block: self.speakers[own] for block, own in rows.items()}
        best = max(by_block, key=lambda b: (self.is_person[by_block[b]].sum(), (by_block[b] >= 0).sum()))
        shared = by_block[best]
        for block, speakers in by_block.items():
            if np.array_equal(shared, speakers):
                continue
            both = np.flatnonzero(
                (shared >= 0) & (speakers >= 0) & (self.is_person[shared] == self.is_person[speakers])
            )
            differ = both[pd.factorize(shared[both])[0] != pd.factorize(speakers[both])[0]]
            if len(differ):
                raise UserError(
                    f"{best} and {block} group the clips of '{corpus}' into different speakers, "
                    f"starting at {self._examples(rows[block][differ[:1]])}. Use the same speakers, "
                    "or drop the 'speaker' column from one table."
                )
        return shared

    def _stack_seeds(
        self, corpus: str, rows: Mapping[_Block, np.ndarray]
    ) -> dict[tuple[System, str], np.ndarray]:
        """The table's rows for each system and source, as seeds x clips."""
        seen: dict[tuple[System, str], dict[int, _Block]] = defaultdict(dict)
        for block, own in rows.items():
            earlier = seen[block.system, block.source].setdefault(block.seed, block)
            if earlier is not block:
                if any(_differ(each[rows[earlier]], each[own]).any() for each in self.predictions.values()):
                    raise UserError(
                        f"{earlier} and {block} have the same name but different predictions for "
                        f"'{corpus}'. Give one of them another upstream or strategy name."
                    )
                self.kept[block.rows] = False
        return {key: np.stack([rows[seeds[seed]] for seed in sorted(seeds)]) for key, seeds in seen.items()}


def _differ(a: np.ndarray, b: np.ndarray) -> np.ndarray:
    return (np.abs(a - b) > _SAME) | (np.isnan(a) != np.isnan(b))
