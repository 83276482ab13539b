"""Figures of what runs recorded beside their predictions: training curves and scores by layer."""

from itertools import cycle
from typing import Any

import pandas as pd
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.ticker import MaxNLocator

from benchmark.metrics import METRICS
from benchmark.report.figures.canvas import MUTED, add_key, colours, panels, short
from benchmark.report.inputs import Inputs
from benchmark.support.wording import unique

_DASHES: tuple[Any, ...] = ("-", "--", ":", "-.", (0, (7, 2)), (0, (3, 1, 1, 1, 1, 1)))


def _upstream_colours(inputs: Inputs, rows: pd.DataFrame) -> dict[str, str]:
    return colours(unique([*inputs.upstreams, *rows["upstream"]]))


def curves(rows: pd.DataFrame, inputs: Inputs) -> Figure:
    """Of one strategy: a panel for each metric, and a line for each upstream and corpus."""
    colour = _upstream_colours(inputs, rows)
    if inputs.is_matrix:  # one mean, for a line to each pairing would hide them all
        rows = rows.assign(corpus="")
    dashes = dict(zip(unique(rows["corpus"]), cycle(_DASHES)))
    metrics = unique(rows["metric"])
    figure, axes = panels(len(metrics), 4, 2.9, 2.1)
    for (metric, upstream, corpus), own in rows.groupby(["metric", "upstream", "corpus"], sort=False):
        means = own.groupby("epoch")["value"].mean()
        look: dict = {"color": colour[upstream], "linestyle": dashes[corpus], "linewidth": 1}
        axes[metrics.index(metric)].plot(means.index, means, marker="o" if len(means) <= 12 else "", **look)
    for ax, metric in zip(axes, metrics, strict=True):
        split, _, key = metric.partition("_")
        name = f"{split} {METRICS[key].name}" if key in METRICS else metric.replace("_", " ")
        ax.set(title=short(name, 30), xlabel="Epoch")
        ax.xaxis.set_major_locator(MaxNLocator(5, integer=True, min_n_ticks=1))
        ax.grid(axis="y")
    add_key(
        figure,
        {name: Line2D([], [], color=colour[name]) for name in unique(rows["upstream"])},
        {
            name: Line2D([], [], color=MUTED, linestyle=each)
            for name, each in dashes.items()
            if len(dashes) > 1
        },
    )
    return figure


def by_layer(rows: pd.DataFrame, inputs: Inputs) -> Figure | None:
    """`rows` are those of `side_tables.scores_by_layer`."""
    if rows.empty:
        return None
    colour, attributes = _upstream_colours(inputs, rows), unique(rows["attribute"])
    strategies = unique(rows["strategy"])
    figure, axes = panels(len(attributes), 3, 3.1 if len(attributes) > 1 else 5, 2.6, sharey=True)
    key = {}
    for (attribute, upstream, strategy), own in rows.groupby(
        ["attribute", "upstream", "strategy"], sort=False
    ):
        dashes = _DASHES[strategies.index(strategy) % len(_DASHES)]
        label = upstream if len(strategies) == 1 else f"{upstream} / {strategy}"
        ax = axes[attributes.index(attribute)]
        [key[label]] = ax.plot(
            own["layer"], own["value"], color=colour[upstream], linestyle=dashes, marker="o", markersize=2.5
        )
    for ax, attribute in zip(axes, attributes, strict=True):
        ax.set(
            title="All attributes" if attribute == "all" else short(attribute).capitalize(), xlabel="Layer"
        )
        ax.xaxis.set_major_locator(MaxNLocator(7, integer=True))
        ax.grid(axis="y")
    axes[0].set_ylabel("Score on held-out source speakers")
    add_key(figure, key)
    return figure
