"""Scores for groups of a corpus's clips, and tests of the gaps between them."""

from collections.abc import Container, Mapping, Sequence
from dataclasses import replace
from itertools import combinations

import numpy as np
import pandas as pd

from benchmark.contracts import EMOTION
from benchmark.metrics import METRICS, within_labelled
from benchmark.runs.keys import Cell, System
from benchmark.scoring.estimate import FROZEN, Estimate, across_corpora, all_of, average, estimate
from benchmark.scoring.scores import FinetuningsOf, comparison
from benchmark.scoring.significance import compare, interval, interval_as_tuned
from benchmark.scoring.summary import pooled_name
from benchmark.scoring.testset import ScoredSet
from benchmark.support.grouping import grouped

Members = dict[str, np.ndarray]  # for each group, which of a corpus's clips are in it

_COLUMNS = (
    *(*Cell._fields, "group", "score", "ci_low", "ci_high", "n", "speakers"),
    *("against_group", "difference", "p_adjusted"),
)


def gap(a: Estimate, b: Estimate, speakers: Sequence[str]) -> Estimate:
    """a - b, for one system on two groups of a corpus with these speakers.

    A speaker is left out of both at once. So the gap is paired where the groups share their speakers, and
    its variance is the sum of theirs where they share none.
    """
    difference = a.value - b.value
    if np.isnan(difference):
        return replace(a, value=difference)
    return across_corpora([_times(a, 2), _times(b, -2)], [speakers, speakers])


def _times(score: Estimate, factor: float) -> Estimate:
    return replace(
        score,
        value=factor * score.value,
        left_out=factor * score.left_out,
        seed_errors=factor * score.seed_errors,
        step=abs(factor) * score.step,
    )


def judge_gaps(gaps: Sequence[Estimate]) -> list[dict]:
    """One family of tests against 0."""
    return compare([(each, _times(each, 0)) for each in gaps], "speakers", corrected=True)


def classes_in(labels: np.ndarray, clips: np.ndarray) -> set[float]:
    return set(labels[clips & ~np.isnan(labels)].tolist())


class _Split:
    """One system's cells for one corpus and attribute, split into groups. A score is their mean."""

    def __init__(
        self,
        cells: Sequence[Cell],
        scored: ScoredSet,
        members: Members,
        stochastic: bool,
        finetunings: FinetuningsOf,
    ) -> None:
        self.name = pooled_name(cells)
        self._cells, self._scored, self._stochastic = cells, scored, stochastic
        self._finetunings = all_of([finetunings.get((each.system, each.transfer), FROZEN) for each in cells])
        self._labels = scored.labels[self.name.attribute]
        rated = {group: clips & ~np.isnan(self._labels) for group, clips in members.items()}
        self._members = {group: clips for group, clips in rated.items() if clips.any()}
        self.scores = {group: self._score(clips) for group, clips in self._members.items()}
        untestable = {group: np.isnan(interval_as_tuned(score)[0]) for group, score in self.scores.items()}
        # The best first, among those that can be tested.
        self.order = sorted(self.scores, key=lambda group: (untestable[group], -self.scores[group].value))

    def _score(self, clips: np.ndarray) -> Estimate:
        labels, speakers = np.where(clips, self._labels, np.nan), self._scored.known_speakers
        metric, one_subset = METRICS[self.name.metric], np.zeros(len(labels), int)
        predictions = (self._scored.of(cell)[1] for cell in self._cells)
        if metric.of_classes:  # or each class that the group lacks would add an F1 of 0
            predictions = (within_labelled(labels, own) for own in predictions)
        return average(
            [
                estimate(
                    labels,
                    own,
                    speakers,
                    one_subset,
                    metric=metric,
                    stochastic=self._stochastic,
                    finetunings=self._finetunings,
                )
                for own in predictions
            ]
        )

    def gap(self, *groups: str) -> Estimate:
        """Scores over different classes can't be compared, so theirs is over the classes that both have."""
        a, b = (self.scores[group] for group in groups)
        if self.name.attribute == EMOTION:
            ours, theirs = (classes_in(self._labels, self._members[group]) for group in groups)
            if ours.isdisjoint(theirs):
                return replace(a, value=np.nan)
            if ours != theirs:
                shared = np.isin(self._labels, list(ours & theirs))
                a, b = (self._score(self._members[group] & shared) for group in groups)
        return gap(a, b, self._scored.known_names)

    def rows(self, tested: Mapping[tuple[str, str], dict]) -> list[tuple]:
        rows, best = [], self.order[0] if self.order else ""
        for group, score in self.scores.items():
            clips, test = self._members[group], tested.get((group, best))
            known = self._scored.known_speakers[clips]
            sizes = int(clips.sum()), len(np.unique(known[known >= 0]))
            against = (best, test["difference"], test["p_adjusted"]) if test else ("", np.nan, np.nan)
            rows.append((*self.name, group, score.value, *interval(score), *sizes, *against))
        return rows


def compare_groups(
    kind: str,
    units: Sequence[Sequence[Cell]],
    sets: Mapping[str, ScoredSet],
    members: Mapping[str, Members],
    fixed: Container[System],
    finetunings: FinetuningsOf,
) -> tuple[pd.DataFrame, list[dict]]:
    """A row for each unit and group, and a test for each pair of groups. A system's tests are one family.

    A unit is a cell, or several that differ only in their source.
    """
    rows, comparisons = [], []
    for system, own in grouped(units, lambda cells: cells[0].system).items():
        splits = [
            _Split(cells, sets[cells[0].corpus], members[cells[0].corpus], system not in fixed, finetunings)
            for cells in own
        ]
        pairs = [(split, worse, better) for split in splits for better, worse in combinations(split.order, 2)]
        tests = judge_gaps([split.gap(worse, better) for split, worse, better in pairs])
        by_split: dict[_Split, dict] = {split: {} for split in splits}
        for (split, worse, better), test in zip(pairs, tests, strict=True):
            by_split[split][worse, better] = test
        for cells, (split, tested) in zip(own, by_split.items(), strict=True):
            rows += split.rows(tested)
            comparisons += [
                comparison(kind, split.name, system, test, len(cells)) | {"group": a, "against_group": b}
                for (a, b), test in tested.items()
            ]
    return pd.DataFrame(rows, columns=list(_COLUMNS)), comparisons
