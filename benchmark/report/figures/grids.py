"""Heat maps: a matrix's scores, and confusions between classes."""

from collections.abc import Container, Mapping, Sequence
from math import ceil

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

from benchmark.contracts import EMOTION
from benchmark.metrics import METRICS
from benchmark.report.analysis import Analysis
from benchmark.report.figures.canvas import INK, PAGE_WIDTH, panels, short
from benchmark.report.formats.board import COLLAPSED
from benchmark.report.numbers import decimal
from benchmark.runs.keys import Cell, System
from benchmark.scoring.diagnostics import confusions, row_shares
from benchmark.scoring.testset import ScoredSet

MOST_PANELS = 12
_MOST_NUMBERED = 12  # columns; more are too small for their figures


def _heat_maps(
    grids: Mapping[System, np.ndarray],
    rows: Sequence[str],
    columns: Sequence[str],
    names: tuple[str, str, str],
    collapsed: Container[tuple[System, str, str]] = (),  # by row and column
) -> Figure:
    """A panel for each system. `names` are those of the rows, the columns and the values, which reach 1."""
    numbered = len(columns) <= _MOST_NUMBERED
    square = 0.36 if numbered else 0.13
    width, height = max(square * len(columns) + 0.2, 1.9), square * 0.8 * len(rows) + 0.3
    abreast = max(int((PAGE_WIDTH - 2) / width), 1)
    abreast = ceil(len(grids) / ceil(len(grids) / abreast))
    figure, axes = panels(len(grids), abreast, width, height)
    figure.set_size_inches(min(abreast * width + 2, PAGE_WIDTH), figure.get_figheight() + 0.6)
    size = 8 if numbered else 6
    for place, (ax, (system, grid)) in enumerate(zip(axes, grids.items(), strict=True)):
        mesh = ax.pcolormesh(grid, cmap="Blues", vmin=0, vmax=1, rasterized=not numbered)
        for row, column in np.argwhere(~np.isnan(grid)) if numbered else ():
            value = grid[row, column]
            colour = "white" if value > 0.6 else INK
            ax.text(
                column + 0.5,
                row + 0.5,
                decimal(value, places=2)
                + (COLLAPSED if (system, rows[row], columns[column]) in collapsed else ""),
                color=colour,
                ha="center",
                va="center",
                size=7.5,
                in_layout=False,
            )
        ax.set(xticks=[], yticks=[], ylim=(len(rows), 0))
        ax.set_title(short(str(system), int(width / 0.07)))
        ax.spines[:].set_visible(False)
        ax.tick_params(length=0, labelsize=size)
        if place % abreast == 0:
            ax.set_yticks(np.arange(len(rows)) + 0.5, [short(name, 16) for name in rows])
            ax.set_ylabel(names[0])
        if place >= len(grids) - abreast:
            slant: dict = {
                "rotation": 40 if numbered else 90,
                "ha": "right",
                "va": "center",
                "rotation_mode": "anchor",
            }
            ax.set_xticks(np.arange(len(columns)) + 0.5, [short(name, 16) for name in columns], **slant)
            ax.set_xlabel(names[1])
    figure.colorbar(
        mesh, ax=axes, label=names[2], aspect=12 * ceil(len(grids) / abreast), pad=0.02
    ).outline.set_visible(False)
    return figure


def matrix(analysis: Analysis, attribute: str) -> Figure | None:
    """The ranking's leaders come first."""
    inputs = analysis.inputs
    scores = analysis.counted_results.query("attribute == @attribute").dropna(subset="score")
    if scores.empty:
        return None
    sources = [name for name in inputs.sources if (scores["source"] == name).any()]
    corpora = [name for name in inputs.corpora if (scores["corpus"] == name).any()]
    by_system = {System(*names): own for names, own in scores.groupby(list(System._fields), sort=False)}
    ranked = analysis.ranking.ranked
    shown = [system for system in dict.fromkeys([*ranked, *by_system]) if system in by_system][:MOST_PANELS]
    grids = {
        system: by_system[system]
        .pivot(index="source", columns="corpus", values="score")
        .reindex(index=sources, columns=corpora)
        .to_numpy()
        for system in shown
    }
    value = f"{short(attribute).capitalize()} {METRICS[inputs.space.metric_of(attribute)].name}"
    collapsed = {(cell.system, *cell.transfer) for cell in analysis.collapsed if cell.attribute == attribute}
    return _heat_maps(grids, sources, corpora, ("Trained on", "Tested on", value), collapsed)


def confusion(scored: ScoredSet, cells: pd.DataFrame, classes: Sequence[str]) -> Figure:
    """Of the systems with the highest scores."""
    grids = {}
    for row in cells.nlargest(MOST_PANELS, "score").itertuples():
        cell = Cell(row.upstream, row.strategy, row.source, row.corpus, EMOTION, row.metric)
        grids[cell.system] = row_shares(confusions(*scored.of(cell), len(classes)))
    return _heat_maps(grids, classes, classes, ("Labelled", "Predicted", "Share of the row's clips"))
