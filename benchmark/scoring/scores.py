"""Every cell's score and marker, and the tests between upstreams and between strategies."""

from collections import defaultdict
from collections.abc import Container, Iterable, Mapping, Sequence

import numpy as np
import pandas as pd

from benchmark.contracts.labels import LabelSpace
from benchmark.metrics import METRICS
from benchmark.runs.keys import Cell, System, Transfer
from benchmark.scoring.estimate import FROZEN, Estimate, Finetunings, estimate, random_subsets
from benchmark.scoring.markers import judge_column
from benchmark.scoring.significance import compare, interval
from benchmark.scoring.testset import ScoredSet
from benchmark.support.grouping import grouped

FinetuningsOf = Mapping[tuple[System, Transfer], Finetunings]

COMPARISON_COLUMNS = (
    *("kind", *Cell._fields, "against_upstream", "against_strategy"),
    *("difference", "p", "p_adjusted", "outcome", "cells"),
)


def scored_cells(sets: Mapping[str, ScoredSet], space: LabelSpace) -> list[Cell]:
    """There is no cell for what a corpus doesn't rate, or for what nothing from its source predicts."""
    cells = []
    predicted: dict[str, set[str]] = defaultdict(set)
    for corpus, scored in sets.items():
        for (system, source), own in scored.predictions.items():
            predicted[source] |= {name for name, values in own.items() if not np.isnan(values).all()}
            cells += [Cell(*system, source, corpus, name, space.metric_of(name)) for name in scored.labels]
    # A source with no predictions at all keeps its cells, which then show that something went wrong.
    return [cell for cell in cells if cell.attribute in predicted[cell.source] or not predicted[cell.source]]


def estimate_cells(
    sets: Mapping[str, ScoredSet], cells: Iterable[Cell], fixed: Container[System], finetunings: FinetuningsOf
) -> dict[Cell, Estimate]:
    """`fixed` holds the systems that no seed would change."""
    subsets = {corpus: random_subsets(scored.clips) for corpus, scored in sets.items()}
    return {
        cell: estimate(
            *sets[cell.corpus].of(cell),
            sets[cell.corpus].known_speakers,
            subsets[cell.corpus],
            metric=METRICS[cell.metric],
            stochastic=cell.system not in fixed,
            finetunings=finetunings.get((cell.system, cell.transfer), FROZEN),
        )
        for cell in cells
    }


def defined(estimates: Mapping[Cell, Estimate]) -> list[Cell]:
    return [cell for cell, score in estimates.items() if not np.isnan(score.value)]


def comparison(kind: str, cell: Cell, against: System, tested: dict, cells: int = 1) -> dict:
    """A row of comparisons.csv. `cells` counts those of a mean."""
    other = {"against_upstream": against.upstream, "against_strategy": against.strategy}
    return {"kind": kind, **cell._asdict(), **other, **tested, "cells": cells}


def compare_upstreams(estimates: Mapping[Cell, Estimate], test: str) -> tuple[dict[Cell, str], list[dict]]:
    symbols: dict[Cell, str] = {}
    rows = []
    for cells in grouped(defined(estimates), lambda cell: cell._replace(upstream="")).values():
        marks, pairs = judge_column([estimates[cell] for cell in cells], test)
        symbols.update(zip(cells, marks, strict=True))
        rows += [
            comparison("upstreams", cells[i], cells[j].system, tested) for (i, j), tested in pairs.items()
        ]
    return symbols, rows


def compare_strategies(estimates: Mapping[Cell, Estimate], baselines: Sequence[str], test: str) -> list[dict]:
    """Each strategy against each baseline, and a later baseline against an earlier one."""
    rows = []
    for cells in grouped(defined(estimates), lambda cell: cell._replace(strategy="")).values():
        pairs = [
            (cell, base)
            for place, name in enumerate(baselines)
            if (base := cells[0]._replace(strategy=name)) in cells
            for cell in cells
            if cell.strategy not in baselines[: place + 1]
        ]
        tested = compare([(estimates[a], estimates[b]) for a, b in pairs], test, corrected=test == "speakers")
        rows += [
            comparison("strategies", a, b.system, row) for (a, b), row in zip(pairs, tested, strict=True)
        ]
    return rows


def scores_table(estimates: Mapping[Cell, Estimate], symbols: Mapping[Cell, str]) -> pd.DataFrame:
    rows = [
        (*cell, score.value, *interval(score), symbols.get(cell, ""), score.clips)
        for cell, score in estimates.items()
    ]
    return pd.DataFrame(rows, columns=[*Cell._fields, "score", "ci_low", "ci_high", "marker", "n"])


def by_metric(table: pd.DataFrame) -> pd.DataFrame:
    """With the scores once more under `ccc` and `uar`, where the files of 0.2.0 have them."""
    table = table.copy()
    for metric in "uar", "ccc":
        table.insert(
            table.columns.get_loc("score") + 1, metric, table["score"].where(table["metric"] == metric)
        )
    return table
