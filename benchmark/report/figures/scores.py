"""Scores with their intervals: the ranking, and each method against its number of shots."""

import pandas as pd
from matplotlib.figure import Figure

from benchmark.contracts.corpus import OTHERS
from benchmark.metrics import METRICS
from benchmark.recipe.strategies import without_shots
from benchmark.report.analysis import Analysis
from benchmark.report.figures.canvas import MUTED, add_key, colours, dot, panels, shapes, short
from benchmark.report.formats.tables import systems
from benchmark.report.inputs import Inputs
from benchmark.scoring.estimate import average
from benchmark.scoring.significance import interval
from benchmark.support.grouping import grouped
from benchmark.support.hashing import digest
from benchmark.support.wording import unique

_DODGE = 0.06  # of the gap between two ticks, so that the lines' intervals don't hide one another


def ranking(analysis: Analysis) -> Figure | None:
    """For a paper. The page draws the same in HTML, which fits any screen."""
    table = analysis.ranking.table
    if table.empty:
        return None
    figure, axes = panels(2, 2, 3.4, 0.2 * len(table) + 0.2, sharey=True)
    colour = [MUTED if outcome == "worse" else "#0072b2" for outcome in table["against_best"]]
    plotted = {
        f"Mean {analysis.ranking.score_name}": ("mean_score", "ci_low", "ci_high"),
        "Gap to the best (grey: ruled out)": ("gap", "gap_low", "gap_high"),
    }
    for ax, (label, (value, low, high)) in zip(axes, plotted.items(), strict=True):
        ax.hlines(table.index, table[low], table[high], colour)
        ax.scatter(table[value], table.index, 16, colour, zorder=3)
        ax.set(xlabel=label, ylim=(len(table) - 0.5, -0.5))
        ax.grid(axis="x")
    axes[0].set_yticks(table.index, [short(name, 40) for name in systems(table)])
    return figure


def _curve_points(analysis: Analysis) -> pd.DataFrame:
    """In a matrix they are from all the other corpora, or without that row the mean over single sources."""
    inputs, methods = analysis.inputs, _methods(analysis.inputs)
    cells = [cell for cell in analysis.scored if cell.strategy in methods and cell not in analysis.uncounted]
    cells = [cell for cell in cells if cell.transfer not in inputs.seen]
    cells = [cell for cell in cells if cell.source == OTHERS] or cells
    rows = []
    lines = grouped(cells, lambda cell: (cell.upstream, methods[cell.strategy], cell.corpus, cell.attribute))
    for line, own in lines.items():
        points = grouped(own, lambda cell: inputs.shots.get(cell.strategy, 0))
        sources = set.intersection(*({cell.source for cell in point} for point in points.values()))
        if len(points) < 2 or not sources:
            continue
        for shots in sorted(points):
            score = average([analysis.estimates[cell] for cell in points[shots] if cell.source in sources])
            rows.append((*line, shots, score.value, *interval(score)))
    columns = ["upstream", "method", "corpus", "attribute", "shots", "score", "ci_low", "ci_high"]
    return pd.DataFrame(rows, columns=columns)


def _methods(inputs: Inputs) -> dict[str, str]:
    """One name for the strategies that differ in nothing but their shots."""
    known, methods = inputs.known_strategies, dict[str, str]()
    defining = {"downstream", "finetune", "tuner", "options", "per_speaker"}
    alike = grouped(known, lambda name: digest(known[name].model_dump(include=defining)))
    for names in alike.values():
        by_shots = {inputs.shots.get(name, 0): name for name in reversed(names)}
        if len(by_shots) > 1:
            fewest = by_shots[min(by_shots)]
            stem = without_shots(fewest, min(by_shots))
            methods |= dict.fromkeys(by_shots.values(), fewest if stem in methods.values() else stem)
    return methods


def learning_curves(analysis: Analysis) -> Figure | None:
    points = _curve_points(analysis)
    if points.empty:
        return None
    points = points.assign(line=points["method"])
    if points["upstream"].nunique() > 1:
        points["line"] = points["upstream"] + " / " + points["method"]
    lines, ticks = unique(points["line"]), sorted(set(points["shots"]))
    colour, shape = colours(lines), shapes(lines)
    by_panel = points.groupby(["attribute", "corpus"], sort=False)
    attributes, corpora = unique(points["attribute"]), unique(points["corpus"])
    order = sorted(by_panel.groups, key=lambda key: (attributes.index(key[0]), corpora.index(key[1])))
    columns = min(len(corpora), 5) if len(corpora) > 1 else 3
    figure, axes = panels(len(order), columns, 2.9, 2.4, sharey=True)
    for ax, (attribute, corpus) in zip(axes, order, strict=True):
        for line, own in by_panel.get_group((attribute, corpus)).groupby("line", sort=False):
            x = own["shots"].map(ticks.index) + _DODGE * (lines.index(line) - (len(lines) - 1) / 2)
            ax.vlines(x, own["ci_low"], own["ci_high"], color=colour[line], linewidth=1, alpha=0.45)
            ax.plot(x, own["score"], color=colour[line], marker=shape[line])
        ax.set_xticks(range(len(ticks)), [f"{tick:,}" for tick in ticks])
        metric = METRICS[analysis.inputs.space.metric_of(attribute)]
        ax.set_title(f"{short(corpus, 16)}: {short(attribute, 12)} {metric.name}")
        ax.set_xlabel("Labelled target clips")
        ax.grid(axis="y")
    # An interval from very few speakers may reach -1, and would flatten the rest.
    axes[0].set_ylim(bottom=max(axes[0].get_ylim()[0], points["score"].min() - 0.15))
    add_key(figure, {line: dot(colour[line], shape[line]) for line in lines})
    return figure
