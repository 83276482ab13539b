"""The study's two questions, tested on means over many cells: which upstream, and did adaptation help."""

from collections.abc import Container, Mapping, Sequence
from itertools import combinations

import numpy as np
import pandas as pd

from benchmark.contracts.corpus import SOURCE
from benchmark.scoring.estimate import Estimate, average
from benchmark.scoring.scores import Cell, comparison, defined, grouped
from benchmark.scoring.significance import compare

ALL = "(all)"
RANKING_COLUMNS = ("upstream", "mean_ccc", "cells", "best_strategy", "best_ccc", "best_picked_on")

Contrast = tuple[list[Cell], list[Cell]]
TestColumn = tuple[str, str]  # a corpus and an attribute


def _in_shared_columns(groups: Mapping[str, list[Cell]]) -> dict[str, list[Cell]]:
    columns = [{cell[1:] for cell in cells} for cells in groups.values()]
    shared = set.intersection(*columns) if columns else set()
    return {name: [cell for cell in cells if cell[1:] in shared] for name, cells in groups.items()}


def _of_whole_strategies(cells: list[Cell]) -> list[Cell]:
    """Without the strategies that lack a corpus or attribute, so that each weighs the same."""
    count = len({cell[2:] for cell in cells})
    by_strategy = grouped(cells, lambda cell: cell.strategy).values()
    return [cell for own in by_strategy if len(own) == count for cell in own]


def _ranked_tests(covered: Mapping[str, set[TestColumn]]) -> set[TestColumn]:
    """The most that two upstreams share, so that one with a gap or an extra target moves no other's mean."""
    candidates = [a & b for a, b in combinations(covered.values(), 2)] or list(covered.values())

    def preference(tests: set[TestColumn]) -> tuple:
        return len(tests), sum(tests <= own for own in covered.values()), sorted(tests)

    return max(candidates, key=preference, default=set())


def rankable_cells(estimates: Mapping[Cell, Estimate]) -> list[Cell]:
    cells = defined(estimates)
    return [cell for cell in cells if cell.corpus != SOURCE] or cells


def ranked_cells(estimates: Mapping[Cell, Estimate], of_runs: Container[str]) -> dict[str, list[Cell]]:
    """Each upstream's cells in the target columns that all have, so that a gap flatters no one.

    The upstreams in `of_runs`, if there are any, decide the targets and attributes, and an upstream that
    lacks one of those is left out. Upstreams with no strategy in common bring their own strategies.
    """
    by_upstream = grouped(rankable_cells(estimates), lambda cell: cell.upstream)
    covered = {name: {cell[2:] for cell in cells} for name, cells in by_upstream.items()}
    tests = _ranked_tests({name: own for name, own in covered.items() if name in of_runs} or covered)
    complete = {
        name: [cell for cell in cells if cell[2:] in tests]
        for name, cells in by_upstream.items()
        if tests and tests <= covered[name]
    }
    shared = _in_shared_columns(complete)
    chosen = shared if {cell[2:] for cells in shared.values() for cell in cells} == tests else complete
    return {name: _of_whole_strategies(cells) or cells for name, cells in chosen.items()}


def ranking(estimates: Mapping[Cell, Estimate], ranked: Mapping[str, list[Cell]]) -> pd.DataFrame:
    def mean(cells: Sequence[Cell]) -> float:
        return float(np.mean([estimates[cell].value for cell in cells]))

    by_upstream = grouped(defined(estimates), lambda cell: cell.upstream)
    rows = []
    for upstream, cells in ranked.items():
        needed = {cell[2:] for cell in cells}
        candidates = [cell for cell in by_upstream[upstream] if cell[2:] in needed]
        whole = grouped(_of_whole_strategies(candidates), lambda cell: cell.strategy)
        complete = {strategy: mean(own) for strategy, own in whole.items()}
        best = max(sorted(complete), key=complete.__getitem__, default="")
        rows.append((upstream, mean(cells), len(cells), best, complete.get(best, np.nan), "test scores"))
    table = pd.DataFrame(rows, columns=list(RANKING_COLUMNS))
    return table.sort_values("mean_ccc", ascending=False, kind="stable", ignore_index=True)


def _compare_means(
    kind: str, contrasts: Sequence[Contrast], estimates: Mapping[Cell, Estimate], test: str
) -> list[dict]:
    def mean(cells: list[Cell]) -> Estimate:
        return average([estimates[cell] for cell in cells])

    def name(cells: list[Cell]) -> Cell:
        return Cell(*(values[0] if len(set(values)) == 1 else ALL for values in zip(*cells, strict=True)))

    tested = compare([(mean(a), mean(b)) for a, b in contrasts], test, corrected=True)
    return [comparison(kind, name(a), name(b), row) for (a, b), row in zip(contrasts, tested, strict=True)]


def compare_ranked(
    estimates: Mapping[Cell, Estimate], ranked: Mapping[str, list[Cell]], test: str
) -> list[dict]:
    """Every pair on every target is one family, so picking out the leader afterwards is safe."""
    by_corpus = [grouped(cells, lambda cell: cell.corpus) for cells in ranked.values()]
    contrasts = [(a[corpus], b[corpus]) for a, b in combinations(by_corpus, 2) for corpus in a]
    return _compare_means("ranking", contrasts, estimates, test)


def compare_adaptation(
    estimates: Mapping[Cell, Estimate], unadapted: Mapping[str, str], test: str
) -> list[dict]:
    """`unadapted` maps each adapting strategy to the regressor that it is set against."""
    scored = dict.fromkeys(defined(estimates))
    paired = [
        cell
        for cell in scored
        if cell.strategy in unadapted and cell._replace(strategy=unadapted[cell.strategy]) in scored
    ]
    contrasts = [
        (cells, [cell._replace(strategy=unadapted[cell.strategy]) for cell in cells])
        for cells in grouped(paired, lambda cell: (cell.corpus, cell.strategy)).values()
    ]
    return _compare_means("adaptation", contrasts, estimates, test)
