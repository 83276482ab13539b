"""Reads each clip's ratings and class, from one rater or from several."""

from collections import Counter
from itertools import zip_longest
from typing import Any

import numpy as np
from pandas import DataFrame

from benchmark.contracts import EMOTION
from benchmark.corpora.rows import Corpus
from benchmark.corpora.tables.cells import Cells
from benchmark.corpora.tables.formats.page import cell_text
from benchmark.corpora.tables.names import number
from benchmark.corpora.tables.raters import class_agreement, majority, rating_agreement
from benchmark.corpora.tables.votes import Cell, class_votes, ratings_in, shown
from benchmark.support.grouping import grouped
from benchmark.support.wording import counted, listing

_ROUNDING = 1e-6  # of the scale's length


def labels_of(cells: Cells, ignored: np.ndarray) -> list[list[float]]:
    """On 0..1. The labels of `ignored` rows are kept where they are valid, and are never a problem."""
    corpus = cells.corpus
    ratings = {name: _ratings(cells, name, ignored) for name in corpus.space.attributes}
    _require_scales(corpus, {name: values[~ignored] for name, values in ratings.items()})
    _drop_outside_scale(cells, ratings, ignored)
    labels = np.full((len(cells.table), len(ratings)), np.nan)
    for place, (name, values) in enumerate(ratings.items()):
        if scale := corpus.scale_of(name):
            means = DataFrame(values).mean(axis=1).to_numpy()
            labels[:, place] = ((means - scale[0]) / (scale[1] - scale[0])).clip(0, 1)
            corpus.notes += rating_agreement(name, values[~ignored])
    return labels.tolist()


def classes_of(cells: Cells) -> tuple[list[str], list[Counter[str]]]:
    """Each clip's majority, and the votes to train on."""
    corpus, column = cells.corpus, _column(cells, EMOTION)
    space = corpus.space
    votes, faults, unused = class_votes(column, corpus.spec.rename, space.classes)
    if unused:
        corpus.notes.append(f"`rename` names classes that no clip has: {listing(unused)}.")
    only_labels = space.attributes and not any(name in cells.table for name in space.attributes)
    for fault in sorted(set(faults.values())):
        cases = [(row, shown(cell)) for row, cell in enumerate(column) if faults.get(cell) == fault]
        if space.classes or only_labels:
            cells.complain(f"{EMOTION} {fault.what}", fault.remedy, cases)
            corpus.labels_ok = False
        else:
            corpus.notes.append(f"No class where {EMOTION} {fault.what}: {counted(len(cases), 'clip')}.")
    corpus.notes += class_agreement([votes[cell] for cell in column])
    classes = {cell: majority(own) for cell, own in votes.items()}
    if ties := [cell for cell in column if votes[cell] and not classes[cell]]:
        note = f"The raters tie, which leaves no majority to score against: {counted(len(ties), 'clip')}."
        if corpus.spec.votes == "shares":
            note += " A tie among a study's classes can still be trained on."
        if spelt := listing((repr(cell) for cell in ties if isinstance(cell, str)), 4):
            note += f" They have {spelt}. To keep such a name as a class, put it in `rename`."
        corpus.notes.append(note)
    if corpus.spec.votes == "majority":
        votes = {cell: Counter([name] if name else []) for cell, name in classes.items()}
    return [classes[cell] for cell in column], [votes[cell] for cell in column]


def _column(cells: Cells, label: str) -> list[Cell]:
    def tidy(cell: Any) -> Cell:
        if isinstance(cell, tuple):
            return tuple(map(tidy, cell))
        return (
            cell if isinstance(cell, frozenset) else (cell if type(cell) is str else cell_text(cell)).strip()
        )

    return list(map(tidy, cells.table[label].tolist())) if label in cells.table else [""] * len(cells.table)


def _ratings(cells: Cells, attribute: str, ignored: np.ndarray) -> np.ndarray:
    """A row for each clip and a column for each rater."""
    column = _column(cells, attribute)
    ratings = ratings_in(set(column))
    raters = list(zip_longest(*(ratings[cell] or [""] for cell in column), fillvalue=""))
    values = {text: number(text) for text in set().union(*raters)}
    if None in values.values():
        cases = ((row, text) for texts in raters for row, text in enumerate(texts) if values[text] is None)
        wrong = sorted((row, text) for row, text in cases if not ignored[row])
        remedy = "Correct or empty it, and write several ratings as [2.5, 4]"
        if cells.complain(f"{attribute} is not a number", remedy, wrong):
            cells.corpus.labels_ok = False
    return np.array([[values[text] for text in texts] for texts in raters], dtype=float).T


def _require_scales(corpus: Corpus, ratings: dict[str, np.ndarray]) -> None:
    lacking = [name for name in ratings if not corpus.scale_of(name) and not np.isnan(ratings[name]).all()]
    if not lacking:
        return
    corpus.labels_ok = False
    ranges = grouped(lacking, lambda name: f"{np.nanmin(ratings[name]):g} to {np.nanmax(ratings[name]):g}")
    found = ", and ".join(f"from {span} for {listing(names)}" for span, names in ranges.items())
    corpus.complain(
        f"no scale is declared{f' for {listing(lacking)}' if corpus.scale else ''}. Give the lowest and "
        "highest rating that a rater could choose, as in `scale: [1, 5]`, `scale: {valence: [-1, 1]}` or "
        f"--scale 1 5. These labels run {found}."
    )


def _drop_outside_scale(cells: Cells, ratings: dict[str, np.ndarray], ignored: np.ndarray) -> None:
    """Each rating on its own, since a mean could hide one that is off the scale."""
    for scale, names in grouped(ratings, cells.corpus.scale_of).items():
        if not scale:
            continue
        low, high = scale
        slack, cases = _ROUNDING * (high - low), []
        for name in names:
            values = ratings[name]
            outside = (values < low - slack) | (values > high + slack)
            for row, rater in np.argwhere(outside & ~ignored[:, None]).tolist():
                cases.append((row, f"{cells.place(row)}: {name} {values[row, rater]:g}"))
            values[outside] = np.nan
        if cases:
            cells.corpus.labels_ok = False
            cells.corpus.complain(
                f"{counted(len(cases), 'label')} outside the scale {low:g}..{high:g}. "
                "Correct `scale` or the labels; leave a missing rating empty:",
                [case for _, case in sorted(cases)],
            )
