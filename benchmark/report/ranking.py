"""The systems in order of their mean score, and each one's gap to the best."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from itertools import combinations, product

import pandas as pd

from benchmark.metrics import score_name
from benchmark.report.inputs import Inputs
from benchmark.runs.keys import Cell, Question, System
from benchmark.scoring import scores, summary
from benchmark.scoring.estimate import Estimate
from benchmark.scoring.significance import interval
from benchmark.support.grouping import grouped

_GAP = ("gap", "gap_low", "gap_high")
_COLUMNS = (*System._fields, "mean_score", "ci_low", "ci_high", "cells", "shots", "against_best", *_GAP)


@dataclass(frozen=True)
class Ranking:
    table: pd.DataFrame  # the best first. Systems compete only with those that had as many shots
    entered: summary.Entries  # each system's cells that could be ranked
    ranked: summary.Entries  # those behind its mean, in the table's order
    untested: set[Question]  # in the means, but not in the gaps or the tests
    comparisons: list[dict]
    metrics: set[str]

    @property
    def questions(self) -> list[Question]:
        return list(next(iter(self.ranked.values()), ()))

    @property
    def cells(self) -> list[Cell]:
        return [cell for own in self.ranked.values() for cell in own.values()]

    @property
    def score_name(self) -> str:
        return score_name(self.metrics)

    @property
    def named_table(self) -> pd.DataFrame:
        """As in ranking.csv, where a mean is named for its metric."""
        metric = next(iter(self.metrics)) if len(self.metrics) == 1 else "score"
        return self.table.rename(columns={"mean_score": f"mean_{metric}"})


def contending(inputs: Inputs, cells: list[Cell]) -> list[Cell]:
    """The cross-corpus cells, unless the study trained for none."""
    unseen = [cell for cell in cells if cell.transfer not in inputs.seen]
    return unseen if any(cell.system not in inputs.one_row for cell in unseen) else cells


def _deciding(inputs: Inputs, uncounted: Iterable[Cell]) -> set[System]:
    """Those whose cells the ranking is over: the first of these groups that has any system.

    So a model that lacks some cells never moves the others' means.
    """
    of_runs = {system for run in inputs.runs for system in run.systems}
    counted_everywhere = of_runs - {cell.system for cell in uncounted if cell.transfer not in inputs.seen}
    trained_here = counted_everywhere - inputs.ready_made
    return trained_here or counted_everywhere or of_runs


def rank(
    inputs: Inputs, estimates: Mapping[Cell, Estimate], uncounted: set[Cell], means: summary.Means
) -> Ranking:
    cells = [cell for cell in contending(inputs, scores.defined(estimates)) if cell not in uncounted]
    entered = summary.entries(cells, inputs.one_row)
    ranked = summary.ranked_entries(entered, _deciding(inputs, uncounted))
    comparisons = means.compare("ranking", combinations(ranked, 2), ranked)
    comparisons += means.compare(
        "unranked", product([s for s in entered if s not in ranked], ranked), entered
    )

    mean = {system: means.of(own.values()) for system, own in ranked.items()}
    shots = {system: inputs.shots.get(system.strategy, 0) for system in ranked}
    ranked = {system: ranked[system] for system in sorted(ranked, key=lambda s: (shots[s], -mean[s].value))}
    rows, untested = [], set[Question]()
    for rivals in grouped(ranked, shots.__getitem__).values():
        tests = means.against_best({system: ranked[system] for system in rivals})
        comparisons += [test for test in tests if test["outcome"] != "best"]
        if len(rivals) > 1 and tests[0]["cells"] < len(answers := ranked[rivals[0]]):
            untested |= set(answers) - set(means.testable(answers))
        for system, test in zip(rivals, tests, strict=True):
            score = mean[system].value, *interval(mean[system])
            rows.append(
                (*system, *score, len(ranked[system]), shots[system], test["outcome"], *map(test.get, _GAP))
            )
    first = next(iter(ranked.values()), {})
    metrics = {question.metric for question in first} or set(map(inputs.space.metric_of, inputs.space.scored))
    return Ranking(
        pd.DataFrame(rows, columns=list(_COLUMNS)), entered, ranked, untested, comparisons, metrics
    )
