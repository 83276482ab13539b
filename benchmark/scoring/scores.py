"""Every cell's score and marker, and the tests between upstreams and between strategies."""

from collections import defaultdict
from collections.abc import Callable, Container, Hashable, Iterable, Mapping, Sequence
from typing import NamedTuple, TypeVar

import numpy as np
import pandas as pd

from benchmark.contracts import ATTRIBUTES
from benchmark.scoring.estimate import Estimate, estimate, random_subsets
from benchmark.scoring.markers import judge_column
from benchmark.scoring.significance import compare, interval
from benchmark.scoring.testset import ScoredSet, System

Key = TypeVar("Key", bound=Hashable)


class Cell(NamedTuple):
    upstream: str
    strategy: str
    corpus: str
    attribute: str

    @property
    def system(self) -> System:
        return System(self.upstream, self.strategy)


RESULT_COLUMNS = (*Cell._fields, "ccc", "ci_low", "ci_high", "marker", "n")
COMPARISON_COLUMNS = (
    *("kind", *Cell._fields, "against_upstream", "against_strategy"),
    *("difference", "p", "p_adjusted", "outcome"),
)


def grouped(cells: Iterable[Cell], key: Callable[[Cell], Key]) -> dict[Key, list[Cell]]:
    groups = defaultdict(list)
    for cell in cells:
        groups[key(cell)].append(cell)
    return dict(groups)


def estimate_cells(sets: Mapping[str, ScoredSet], fixed: Container[System]) -> dict[Cell, Estimate]:
    """An attribute that no system predicts for a labelled clip gets no cells, unless that is all three.

    `fixed` holds the systems that no seed would change.
    """
    columns = [
        column
        for column in range(len(ATTRIBUTES))
        if any(
            not np.isnan(each[..., column]).all() for s in sets.values() for each in s.predictions.values()
        )
    ]
    estimates = {}
    for corpus, scored in sets.items():
        subsets, speakers = random_subsets(len(scored.labels)), scored.known_speakers
        for system, predictions in scored.predictions.items():
            for column in columns or range(len(ATTRIBUTES)):
                estimates[Cell(*system, corpus, ATTRIBUTES[column])] = estimate(
                    scored.labels[:, column],
                    predictions[..., column],
                    speakers,
                    subsets,
                    stochastic=system not in fixed,
                )
    return estimates


def defined(estimates: Mapping[Cell, Estimate]) -> list[Cell]:
    return [cell for cell, score in estimates.items() if not np.isnan(score.value)]


def comparison(kind: str, cell: Cell, against: Cell, tested: dict) -> dict:
    other = {"against_upstream": against.upstream, "against_strategy": against.strategy}
    return {"kind": kind, **cell._asdict(), **other, **tested}


def compare_upstreams(estimates: Mapping[Cell, Estimate], test: str) -> tuple[dict[Cell, str], list[dict]]:
    symbols: dict[Cell, str] = {}
    rows = []
    for cells in grouped(defined(estimates), lambda cell: cell[1:]).values():
        marks, pairs = judge_column([estimates[cell] for cell in cells], test)
        symbols.update(zip(cells, marks, strict=True))
        rows += [comparison("upstreams", cells[i], cells[j], tested) for (i, j), tested in pairs.items()]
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
        rows += [comparison("strategies", *pair, row) for pair, row in zip(pairs, tested, strict=True)]
    return rows


def results_table(estimates: Mapping[Cell, Estimate], symbols: Mapping[Cell, str]) -> pd.DataFrame:
    rows = [
        (*cell, score.value, *interval(score), symbols.get(cell, ""), int(score.sizes.sum()))
        for cell, score in estimates.items()
    ]
    return pd.DataFrame(rows, columns=list(RESULT_COLUMNS))
