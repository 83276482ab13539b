"""Figures of the scores: intervals, gains, gain against distance, and ours against the paper's."""

import numpy as np
import pandas as pd
from matplotlib.figure import Figure
from matplotlib.patches import Patch

from benchmark.report.figures.canvas import MUTED, add_key, colours, dot, name_ticks, panels, shapes, short
from benchmark.report.formats.board import Board
from benchmark.report.lineup import Lineup
from benchmark.scoring.metrics import metric_of
from benchmark.support.wording import unique

_PRUNED: dict = {"hatch": "////", "edgecolor": "white", "linewidth": 0}


def _offsets(count: int) -> np.ndarray:
    """Side by side within one tick."""
    return (np.arange(count) - (count - 1) / 2) * min(0.76 / count, 0.3)


def intervals(results: pd.DataFrame, board: Board) -> Figure | None:
    if results["score"].isna().all():
        return None
    colour, shape = colours(board.rows), shapes(board.rows)
    groups, attributes = board.groups, unique(results["attribute"])
    ratios = [len(group.columns) + 0.5 for group in groups]
    width = sum(ratios) * (0.45 + 0.1 * len(colour)) / len(groups)
    figure, axes = panels(
        len(groups) * len(attributes),
        len(groups),
        width,
        1.8,
        sharey="row",
        sharex="col",
        width_ratios=ratios,
    )
    cells = results.set_index(["upstream", "corpus", "attribute", "strategy"]).to_dict("index")
    for place, ax in enumerate(axes):
        attribute, group = attributes[place // len(groups)], groups[place % len(groups)]
        for upstream, offset in zip(colour, _offsets(len(colour)), strict=True):
            rows = [cells.get((upstream, group.title, attribute, name), {}) for name in group.columns]
            score, low, high = (
                [row.get(key, np.nan) for row in rows] for key in ("score", "ci_low", "ci_high")
            )
            x = np.arange(len(rows)) + offset
            ax.vlines(x, low, high, color=colour[upstream], linewidth=1.1, alpha=0.75)
            ax.plot(x, score, shape[upstream], color=colour[upstream], markersize=3.5)
        ax.grid(axis="y")
        ax.locator_params(axis="y", nbins=5)
        inches = (figure.get_figwidth() - 1) * (len(group.columns) + 0.5) / sum(ratios)
        if place < len(groups):
            ax.set_title(short(group.title, max(int(inches / 0.08), 6)))
        if place >= len(axes) - len(groups):
            name_ticks(ax, group.columns, inches)
        ax.tick_params(axis="x", length=0)
        if group is groups[0]:
            ax.set_ylabel(f"{short(attribute).capitalize()} {metric_of(attribute).name}")
    # An interval from very few speakers may reach -1, and would flatten the rest.
    floor = min(results["score"].min(), 0) - 0.1
    for ax in axes:
        ax.set_ylim(bottom=max(ax.get_ylim()[0], floor))
    add_key(figure, {name: dot(colour[name], shape[name]) for name in colour})
    return figure


def gains(table: pd.DataFrame, lineup: Lineup, baseline: str) -> Figure | None:
    if table["gain"].isna().all():
        return None
    corpora = [name for name in lineup.corpora if name in set(table["corpus"])]
    colour = colours([name for name in lineup.strategies if name in set(table["strategy"])])
    upstreams = unique(table["upstream"])
    pruned = lineup.pruned
    width = min(max(0.18 * len(upstreams) * (len(colour) + 0.5), 2), 9)
    columns = min(max(int(13 / width), 1), len(corpora))
    figure, axes = panels(len(corpora), columns, width, 2.6, sharey=True)
    gain = table.set_index(["corpus", "strategy", "upstream"])["gain"].to_dict()
    for place, (ax, corpus) in enumerate(zip(axes, corpora, strict=True)):
        for strategy, offset in zip(colour, _offsets(len(colour)), strict=True):
            heights = [gain.get((corpus, strategy, upstream), np.nan) for upstream in upstreams]
            x = np.arange(len(upstreams)) + offset
            bars = ax.bar(x, heights, min(0.76 / len(colour), 0.3) * 0.92, color=colour[strategy])
            for bar, upstream in zip(bars, upstreams, strict=True):
                if (upstream, strategy) in pruned:
                    bar.set(**_PRUNED)
        for x, upstream in enumerate(upstreams):
            if table.loc[(table["corpus"] == corpus) & (table["upstream"] == upstream), "gain"].isna().all():
                ax.text(
                    x,
                    0.5,
                    "not shown",
                    transform=ax.get_xaxis_transform(),
                    rotation=90,
                    ha="center",
                    va="center",
                    color=MUTED,
                )
        ax.axhline(0, color=MUTED, linewidth=0.6)
        ax.grid(axis="y")
        ax.set_title(short(corpus))
        name_ticks(ax, upstreams, (figure.get_figwidth() - 1) / columns)
        if place % columns == 0:
            ax.set_ylabel(f"Gain over {short(baseline, 12)} (%)")
    label = "includes pruning" if all(pruning.of for pruning in pruned.values()) else "may include pruning"
    hatching = {label: Patch(facecolor=MUTED, **_PRUNED)} if pruned else {}
    add_key(figure, {name: Patch(color=each) for name, each in colour.items()}, hatching)
    return figure


def gain_by_distance(table: pd.DataFrame, lineup: Lineup, score_name: str) -> Figure | None:
    if table.empty:
        return None
    colour, shape = colours(unique(table["corpus"])), shapes(lineup.upstreams)
    figure, axes = panels(table["strategy"].nunique(), 3, 3.8, 2.9, sharey=True)
    for ax, strategy in zip(axes, unique(table["strategy"]), strict=True):
        for upstream, own in table[table["strategy"] == strategy].groupby("upstream", sort=False):
            own = own.sort_values("distance")
            if not lineup.is_matrix:  # a line across sources would join unlike things
                ax.plot(own["distance"], own["gain"], color="#c3cad1", linewidth=0.8, zorder=1)
            ax.scatter(
                own["distance"],
                own["gain"],
                30,
                [colour[name] for name in own["corpus"]],
                marker=shape[upstream],
            )
        ax.axhline(0, color=MUTED, linewidth=0.6)
        ax.grid(axis="y")
        baseline = lineup.unadapted[strategy]
        aside = (
            ""
            if baseline.isolates_adaptation
            else f"\n({'not' if baseline.includes else 'perhaps not'} adaptation alone)"
        )
        ax.set(
            title=f"{short(strategy)} against {short(baseline.name)}{aside}", xlabel="Distance from source"
        )
    for ax in axes[::3]:
        ax.set_ylabel(f"Change in mean {score_name}")
    add_key(
        figure,
        {name: Patch(color=each) for name, each in colour.items()},
        {name: dot(shape=shape[name]) for name in unique(table["upstream"])},
    )
    return figure


def against_published(table: pd.DataFrame, departs: bool) -> Figure | None:
    table = table.dropna(subset="score")
    if table.empty:
        return None
    colour, attributes = colours(unique(table["corpus"])), unique(table["attribute"])
    figure, axes = panels(len(attributes), 3, 3.1, 3.1, sharex=True, sharey=True)
    for ax, attribute in zip(axes, attributes, strict=True):
        own = table[table["attribute"] == attribute]
        ax.axline((0.4, 0.4), slope=1, color=MUTED, linewidth=0.6, zorder=0)
        ax.scatter(own["published"], own["score"], 14, [colour[name] for name in own["corpus"]], linewidths=0)
        ax.set(title=attribute.capitalize(), xlabel="Published CCC (Naini et al., 2024)")
    axes[0].set_ylabel("CCC here (set-up differs from the paper)" if departs else "CCC here")
    add_key(figure, {name: dot(each) for name, each in colour.items()})
    return figure
