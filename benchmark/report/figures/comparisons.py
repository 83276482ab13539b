"""The paper's comparisons: gains over L, gain against distance, and our scores against its own."""

from collections.abc import Mapping

import numpy as np
import pandas as pd
from matplotlib.figure import Figure
from matplotlib.patches import Patch

from benchmark.report.analysis import Analysis
from benchmark.report.baselines import pruned
from benchmark.report.figures.canvas import MUTED, add_key, colours, dot, name_ticks, panels, shapes, short
from benchmark.runs.keys import Cell
from benchmark.runs.side_tables import read_distances
from benchmark.scoring.diagnostics import absolute_gains, relative_gains
from benchmark.support.wording import unique

_PRUNED: dict = {"hatch": "////", "edgecolor": "white", "linewidth": 0}


def _offsets(count: int) -> np.ndarray:
    """Side by side within one tick."""
    return (np.arange(count) - (count - 1) / 2) * min(0.76 / count, 0.3)


def gains(analysis: Analysis, baseline: str) -> Figure | None:
    """As in the paper's Figure 2."""
    inputs, table = analysis.inputs, relative_gains(analysis.counted_results, baseline)
    if table["gain"].isna().all():
        return None
    corpora = [name for name in inputs.corpora if name in set(table["corpus"])]
    colour = colours([name for name in inputs.strategies if name in set(table["strategy"])])
    upstreams = unique(table["upstream"])
    cut = pruned(inputs)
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
                if (upstream, strategy) in cut:
                    bar.set(**_PRUNED)
        ax.axhline(0, color=MUTED, linewidth=0.6)
        ax.grid(axis="y")
        ax.set_title(short(corpus))
        name_ticks(ax, upstreams, (figure.get_figwidth() - 1) / columns)
        if place % columns == 0:
            ax.set_ylabel(f"Gain over {short(baseline, 12)} (%)")
    hatching = {"includes pruning": Patch(facecolor=MUTED, **_PRUNED)} if cut else {}
    add_key(figure, {name: Patch(color=each) for name, each in colour.items()}, hatching)
    return figure


def _gains_and_distances(analysis: Analysis) -> pd.DataFrame:
    """Each adapting strategy's change in mean score, beside the distance in the model that it was given."""
    parts = []
    for run, record in analysis.inputs.runs.items():
        distances = read_distances(run)
        for name, strategy in record.strategies.items():
            # Another run may have fine-tuned the same upstream in another way.
            own = distances[
                distances["upstream"].isin([each.upstream for each in run.systems if each.strategy == name])
            ]
            if len(own) and name in analysis.baselines and not strategy.tuner:  # a tuner's is not measured
                change = absolute_gains(analysis.counted_results, name, analysis.baselines[name].strategy)
                parts.append(change.assign(finetuned=strategy.finetune).merge(own))
    return (
        pd.concat(parts).dropna().drop_duplicates(["upstream", "strategy", "source", "corpus"])
        if parts
        else pd.DataFrame()
    )


def gain_by_distance(analysis: Analysis) -> Figure | None:
    inputs, table = analysis.inputs, _gains_and_distances(analysis)
    if table.empty or table["corpus"].nunique() < 2:  # one target shows no trend
        return None
    colour, shape = colours(unique(table["corpus"])), shapes(inputs.upstreams)
    figure, axes = panels(table["strategy"].nunique(), 3, 3.8, 2.9, sharey=True)
    for ax, strategy in zip(axes, unique(table["strategy"]), strict=True):
        for upstream, own in table[table["strategy"] == strategy].groupby("upstream", sort=False):
            own = own.sort_values("distance")
            if not inputs.is_matrix:  # a line across sources would join unlike things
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
        baseline = analysis.baselines[strategy]
        aside = "\n(not adaptation alone)" if baseline.includes else ""
        ax.set(
            title=f"{short(strategy)} against {short(baseline.strategy)}{aside}",
            xlabel="Distance from source",
        )
    for ax in axes[::3]:
        ax.set_ylabel(f"Change in mean {analysis.score_name}")
    add_key(
        figure,
        {name: Patch(color=each) for name, each in colour.items()},
        {name: dot(shape=shape[name]) for name in unique(table["upstream"])},
    )
    return figure


def against_published(analysis: Analysis, published: Mapping[Cell, float], departs: bool) -> Figure | None:
    table = analysis.results.assign(published=[published.get(cell, np.nan) for cell in analysis.estimates])
    table = table.dropna(subset=["score", "published"])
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
