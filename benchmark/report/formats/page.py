"""report.html: one file that needs no network and runs no script."""

from collections.abc import Sequence
from functools import partial
from math import ceil, floor
from pathlib import Path
from typing import Any

import pandas as pd
import yaml

from benchmark.contracts import EMOTION
from benchmark.contracts.corpus import OTHERS
from benchmark.metrics import CLASS_METRICS, METRICS
from benchmark.report import paper
from benchmark.report.analysis import Analysis
from benchmark.report.baselines import plain_regressors
from benchmark.report.figures import comparisons, grids, scores, training
from benchmark.report.figures.canvas import Gallery, styled
from benchmark.report.formats import board, tables
from benchmark.report.formats.data import csv_text
from benchmark.report.formats.html import template
from benchmark.report.numbers import decimal, p_value, span
from benchmark.report.references import BENCHMARK, in_words
from benchmark.report.remarks import sentences
from benchmark.runs import side_tables
from benchmark.runs.keys import Transfer
from benchmark.runs.remark import Remark
from benchmark.scoring.diagnostics import LOWEST_BASELINE, confusion_table, diagnostics, share_columns
from benchmark.scoring.scores import by_metric
from benchmark.scoring.summary import ALL
from benchmark.support.wording import listing

# What the page shows at most. The CSV files have all.
_MOST_ROWS = 600  # of a list
_MOST_DIAGNOSED = 6  # pairings of a matrix


def page(analysis: Analysis, remarks: Sequence[Remark], folder: Path) -> dict[str, str]:
    """The text of the page and of the tables behind it, by file name. Saves the figures in `folder`."""
    inputs, classes = analysis.inputs, analysis.inputs.space.classes
    gallery = Gallery(folder, synthetic=bool(sentences(remarks, "warning")))
    losses, speakers = diagnostics(inputs.sets, analysis.scored, classes)
    with styled():
        drawn = _figures(analysis, gallery) | _beside_the_paper(analysis, gallery)
        drawn["errors"] = [_errors(analysis, gallery, each, losses) for each in _diagnosed(analysis)]
    report = template(
        "benchmark.report",
        "report.html.jinja",
        decimal=decimal,
        p_value=p_value,
        pairing=lambda row: Transfer(row.source, row.corpus),
        yaml=partial(yaml.safe_dump, sort_keys=False, allow_unicode=True),
    )
    leaderboard, ranked = board.leaderboard(analysis), analysis.ranking.table
    html = report.render(
        **drawn,
        analysis=analysis,
        name=listing(record.name for record in inputs.runs.values()) or "Leaderboard",
        said=partial(sentences, remarks),
        ranking=tables.ranking_table(analysis),
        verdicts=tables.verdicts(ranked),
        axes={
            "mean": _axis(ranked[["mean_score", "ci_low", "ci_high"]]),
            "gap": _axis(ranked[["gap", "gap_high"]]),
        },
        board=leaderboard,
        board_title=board.title(analysis),
        bands=leaderboard.tables(96, lambda group: sum(max(len(name), 9) for name in group.columns)),
        legend=[board.marker_key(analysis), board.bold_key(analysis), *board.legend(analysis, leaderboard)],
        asked=tables.asked_tables(analysis),
        class_metrics={key: METRICS[key].name for key in CLASS_METRICS},
        share_columns=share_columns,
        span=span,
        pooled=ALL,
        most_rows=_MOST_ROWS,
        most_panels=grids.MOST_PANELS,
        lowest_baseline=LOWEST_BASELINE,
        credit=in_words(BENCHMARK),
    )
    return {
        "report.html": html,
        "diagnostics.csv": csv_text(losses),
        "speakers.csv": csv_text(by_metric(speakers)),
        "confusions.csv": csv_text(confusion_table(inputs.sets, analysis.scored, classes)),
    }


def _axis(values: pd.DataFrame) -> tuple[float, float]:
    """Its ends, in tenths."""
    if values.empty:
        return 0, 1
    low = floor(10 * values.min(axis=None))
    return low / 10, max(ceil(10 * values.max(axis=None)), low + 1) / 10


def _figures(analysis: Analysis, gallery: Gallery) -> dict[str, Any]:
    inputs, history = analysis.inputs, side_tables.read_training(analysis.inputs.given)
    return {
        "ranking_figure": gallery.add("ranking", scores.ranking(analysis)),
        "matrices": {
            name: picture
            for name in analysis.attributes
            if inputs.is_matrix and (picture := gallery.add(f"matrix-{name}", grids.matrix(analysis, name)))
        },
        "shots": gallery.add("shots", scores.learning_curves(analysis)),
        "layers": gallery.add("layers", training.by_layer(side_tables.scores_by_layer(history), inputs)),
        "curves": {
            strategy: gallery.add(f"training-{strategy}", training.curves(own, inputs))
            for strategy, own in side_tables.by_epoch(history).groupby("strategy", sort=False)
        },
    }


def _beside_the_paper(analysis: Analysis, gallery: Gallery) -> dict[str, Any]:
    inputs = analysis.inputs
    frozen = None if inputs.is_matrix else plain_regressors(inputs).get(False)
    published = paper.published_scores(inputs, analysis.estimates)
    clips = {name: scored.clips for name, scored in inputs.sets.items()}
    of_the_paper = (record for record in inputs.runs.values() if record.recipe.get("published"))
    departures = [item for record in of_the_paper for item in paper.departures(record, clips).items()]
    return {
        "frozen": frozen,
        "gain": frozen and gallery.add("gain", comparisons.gains(analysis, frozen)),
        "distance": gallery.add("distance", comparisons.gain_by_distance(analysis)),
        "published": published,
        "departures": departures,
        "against_published": gallery.add(
            "published", comparisons.against_published(analysis, published, bool(departures))
        ),
    }


def _diagnosed(analysis: Analysis) -> list[Transfer]:
    """One for each corpus: in a matrix, from all the others if there is such a row, or else from another."""
    inputs = analysis.inputs
    chosen: dict[str, Transfer] = {}
    transfers = dict.fromkeys(cell.transfer for cell in analysis.scored if cell not in analysis.uncounted)
    for transfer in sorted(transfers, key=lambda each: (each.source != OTHERS, each in inputs.seen)):
        chosen.setdefault(transfer.corpus, transfer)
    shown = [chosen[corpus] for corpus in inputs.corpora if corpus in chosen]
    return shown[:_MOST_DIAGNOSED] if inputs.is_matrix else shown


def _errors(analysis: Analysis, gallery: Gallery, transfer: Transfer, losses: pd.DataFrame) -> dict[str, Any]:
    inputs = analysis.inputs
    seen = [upstream for upstream, corpus in inputs.trained_on if corpus == transfer.corpus]
    cells = losses[(losses["source"] == transfer.source) & (losses["corpus"] == transfer.corpus)]
    cells = cells[~cells["upstream"].isin(seen)]
    rated, classed = cells[cells["attribute"] != EMOTION], cells[cells["attribute"] == EMOTION]
    figure = (
        grids.confusion(inputs.sets[transfer.corpus], classed, inputs.space.classes) if len(classed) else None
    )
    return {
        "name": str(transfer),
        "rated": rated.to_dict("records"),
        "classed": classed.to_dict("records"),
        "confusions": gallery.add(f"confusions-{transfer}", figure),
    }
