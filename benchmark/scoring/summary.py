"""The study's two questions, tested on means over many cells: which is best, and did adaptation help.

With one source the contestants are upstreams. In a matrix they are systems.
"""

from collections.abc import Container, Mapping, Sequence
from itertools import combinations

import numpy as np
import pandas as pd

from benchmark.runs.keys import Cell, Question, System
from benchmark.scoring.estimate import Estimate, across_corpora, average
from benchmark.scoring.scores import comparison, defined
from benchmark.scoring.significance import compare, interval
from benchmark.scoring.testset import ScoredSet
from benchmark.support.grouping import grouped

ALL = "(all)"

Contestant = System  # an upstream with all its strategies has the strategy ALL
Ranked = dict[Contestant, list[Cell]]
Contrast = tuple[list[Cell], list[Cell]]


def _questions(cells: Sequence[Cell]) -> set[Question]:
    return {cell.question for cell in cells}


def _in_shared_columns(groups: Ranked) -> Ranked:
    columns = [{(cell.strategy, cell.question) for cell in cells} for cells in groups.values()]
    shared = set.intersection(*columns) if columns else set()
    return {name: [c for c in cells if (c.strategy, c.question) in shared] for name, cells in groups.items()}


def _of_whole_strategies(cells: list[Cell]) -> list[Cell]:
    """Without the strategies that lack a corpus or attribute, so that each weighs the same."""
    count = len(_questions(cells))
    by_strategy = grouped(cells, lambda cell: cell.strategy).values()
    return [cell for own in by_strategy if len(own) == count for cell in own]


def _ranked_questions(covered: Sequence[set[Question]]) -> set[Question]:
    """The most that two share, so that one with a gap or an extra target moves no other's mean."""
    candidates = {frozenset(a & b) for a, b in combinations(covered, 2)} or set(map(frozenset, covered))

    def preference(questions: frozenset[Question]) -> tuple:
        return len(questions), sum(questions <= own for own in covered), sorted(questions)

    return set(max(candidates, key=preference, default=()))


def ranked_cells(entered: Ranked, of_runs: Container[Contestant]) -> Ranked:
    """Each contestant's cells for the questions that all have, so that a gap flatters no one.

    Those in `of_runs`, if there are any, decide the questions, and a contestant that lacks one of them is
    left out. Upstreams with no strategy in common bring their own strategies.
    """
    covered = {name: _questions(cells) for name, cells in entered.items()}
    deciding = [own for name, own in covered.items() if name in of_runs] or list(covered.values())
    questions = _ranked_questions(deciding)
    complete = {
        name: [cell for cell in cells if cell.question in questions]
        for name, cells in entered.items()
        if questions and questions <= covered[name]
    }
    shared = _in_shared_columns(complete)
    chosen = shared if all(_questions(cells) == questions for cells in shared.values()) else complete
    return {name: _of_whole_strategies(cells) or cells for name, cells in chosen.items()}


def _best_first(rows: list[tuple], columns: list[str]) -> pd.DataFrame:
    table = pd.DataFrame(rows, columns=columns)
    return table.sort_values("mean_score", ascending=False, kind="stable", ignore_index=True)


def rank_upstreams(estimates: Mapping[Cell, Estimate], ranked: Ranked) -> pd.DataFrame:
    def mean(cells: Sequence[Cell]) -> float:
        return float(np.mean([estimates[cell].value for cell in cells]))

    by_upstream = grouped(defined(estimates), lambda cell: cell.upstream)
    rows = []
    for (upstream, _), cells in ranked.items():
        needed = _questions(cells)
        candidates = [cell for cell in by_upstream[upstream] if cell.question in needed]
        whole = grouped(_of_whole_strategies(candidates), lambda cell: cell.strategy)
        complete = {strategy: mean(own) for strategy, own in whole.items()}
        best = max(sorted(complete), key=complete.__getitem__, default="")
        rows.append((upstream, mean(cells), len(cells), best, complete.get(best, np.nan), "test scores"))
    columns = ["upstream", "mean_score", "cells", "best_strategy", "best_score", "best_picked_on"]
    return _best_first(rows, columns)


def overall(estimates: Mapping[Cell, Estimate], cells: list[Cell], sets: Mapping[str, ScoredSet]) -> Estimate:
    """Each tested corpus weighs the same. Its cells share speakers, so they are averaged first."""
    by_corpus = grouped(cells, lambda cell: cell.corpus)
    means = [average([estimates[cell] for cell in own]) for own in by_corpus.values()]
    return across_corpora(means, [sets[corpus].known_names for corpus in by_corpus])


def rank_systems(means: Mapping[System, Estimate], ranked: Ranked) -> pd.DataFrame:
    rows = [(*system, mean.value, *interval(mean), len(ranked[system])) for system, mean in means.items()]
    return _best_first(rows, [*System._fields, "mean_score", "ci_low", "ci_high", "cells"])


def _name(cells: list[Cell]) -> Cell:
    return Cell(*(values[0] if len(set(values)) == 1 else ALL for values in zip(*cells, strict=True)))


def compare_systems(means: Mapping[System, Estimate], ranked: Ranked, test: str) -> list[dict]:
    """Every pair is one family, so picking out the leader afterwards is safe."""
    names, pairs = {system: _name(ranked[system]) for system in means}, list(combinations(means, 2))
    tested = compare([(means[a], means[b]) for a, b in pairs], test, corrected=True)
    return [comparison("ranking", names[a], names[b], row) for (a, b), row in zip(pairs, tested, strict=True)]


def _compare_means(
    kind: str, contrasts: Sequence[Contrast], estimates: Mapping[Cell, Estimate], test: str
) -> list[dict]:
    def mean(cells: list[Cell]) -> Estimate:
        return average([estimates[cell] for cell in cells])

    tested = compare([(mean(a), mean(b)) for a, b in contrasts], test, corrected=True)
    return [comparison(kind, _name(a), _name(b), row) for (a, b), row in zip(contrasts, tested, strict=True)]


def compare_ranked(estimates: Mapping[Cell, Estimate], ranked: Ranked, test: str) -> list[dict]:
    """Every pair of upstreams on every target is one family."""
    by_corpus = [grouped(cells, lambda cell: cell.corpus) for cells in ranked.values()]
    contrasts = [(a[corpus], b[corpus]) for a, b in combinations(by_corpus, 2) for corpus in a]
    return _compare_means("ranking", contrasts, estimates, test)


def compare_adaptation(
    estimates: Mapping[Cell, Estimate], baselines: Mapping[Cell, Cell], test: str
) -> list[dict]:
    """`baselines` maps each adapted cell to the one that it is set against. Each source is tested apart."""
    scored = set(defined(estimates))
    paired = [cell for cell, baseline in baselines.items() if cell in scored and baseline in scored]
    contrasts = [
        (cells, [baselines[cell] for cell in cells])
        for cells in grouped(paired, lambda cell: (cell.transfer, cell.strategy)).values()
    ]
    return _compare_means("adaptation", contrasts, estimates, test)
