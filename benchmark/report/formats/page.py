"""report.html: one file that needs no network and runs no script."""

from pathlib import Path
from typing import Any

import pandas as pd
import yaml
from jinja2 import Environment, PackageLoader, StrictUndefined

from benchmark.contracts import EMOTION
from benchmark.contracts.corpus import OTHERS
from benchmark.report import gains, legend
from benchmark.report.answer import answer, summaries
from benchmark.report.figures import errors as error_figures
from benchmark.report.figures import grids, learning, training
from benchmark.report.figures import scores as score_figures
from benchmark.report.figures.canvas import Gallery, styled
from benchmark.report.findings import Findings
from benchmark.report.formats.board import Board, Table, leaderboard, upright
from benchmark.report.formats.data import csv_text
from benchmark.report.numbers import decimal, p_value
from benchmark.report.published import beside_published
from benchmark.report.references import BENCHMARK, in_words
from benchmark.runs import side_tables
from benchmark.runs.keys import Cell, Transfer
from benchmark.scoring.diagnostics import (
    FEWEST_CLIPS,
    LOWEST_BASELINE,
    confusion_table,
    diagnostics,
    relative_gains,
)
from benchmark.scoring.scores import by_metric, defined
from benchmark.scoring.summary import ALL
from benchmark.support.wording import counted, listing

# What the page shows at most. The CSV files have all.
_MOST_SPEAKERS = 20
_MOST_ROWS = 600  # of a list
_MOST_DIAGNOSED = 6  # pairings of a matrix


def page(findings: Findings, folder: Path) -> dict[str, str]:
    """The text of the page and of the tables behind it, by file name. Saves the figures in `folder`."""
    lineup, board = findings.lineup, leaderboard(findings)
    warning = legend.synthetic_warning(lineup)
    gallery = Gallery(folder, synthetic=bool(warning))
    cells = defined(findings.estimates)
    losses, speakers = diagnostics(lineup.sets, cells, lineup.space.classes)
    with styled():
        drawn = {
            **(_heat_maps(findings, gallery) if lineup.is_matrix else _one_source(findings, gallery)),
            "learning": gallery.add("shots", learning.learning_curves(learning.curve_points(findings))),
            "distance": _distance(findings, gallery),
            "diagnosed": [
                _errors(findings, gallery, each, losses, speakers) for each in _diagnosed(findings)
            ],
            **_training(findings, gallery),
        }
    environment = Environment(
        loader=PackageLoader("benchmark.report"),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters.update(
        decimal=decimal, pairing=lambda row: Transfer(row.source, row.corpus), p_value=p_value, yaml=_yaml
    )
    html = environment.get_template("report.html.jinja").render(
        **drawn,
        pooled=ALL,
        title=listing(record.name for record in lineup.runs.values()) or "Leaderboard",
        findings=findings,
        board=board,
        summaries=summaries(findings),
        markers=legend.marker_key(findings),
        most_rows=_MOST_ROWS,
        most_panels=grids.MOST_PANELS,
        tables=_tables,
        warning=warning,
        legend=legend.legend(findings, board),
        answer=answer(findings),
        bold=legend.bold(lineup),
        test=legend.describe_test(findings) if findings.estimates else "",
        most_clips=error_figures.MOST_CLIPS,
        fewest_clips=FEWEST_CLIPS,
    )
    return {
        "report.html": html,
        "diagnostics.csv": csv_text(losses),
        "speakers.csv": csv_text(by_metric(speakers)),
        "confusions.csv": csv_text(confusion_table(lineup.sets, cells, lineup.space.classes)),
    }


def _tables(board: Board) -> list[Table]:
    return board.tables(96, lambda group: sum(max(len(name), 9) for name in group.columns))


def _yaml(value: object) -> str:
    return yaml.safe_dump(value, sort_keys=False, allow_unicode=True)


def _heat_maps(findings: Findings, gallery: Gallery) -> dict[str, Any]:
    pictures = {
        name: gallery.add(f"matrix-{name}", grids.matrix(findings, name)) for name in findings.attributes
    }
    return {"matrices": pictures, "intervals": None, "gain": None, "published": None}


def _one_source(findings: Findings, gallery: Gallery) -> dict[str, Any]:
    board = upright(findings)
    return {
        "matrices": {},
        "upright": board,
        "intervals": gallery.add("intervals", score_figures.intervals(findings.counted_scores, board)),
        "gain": _gain(findings, gallery),
        "published": _published(findings, gallery),
    }


def _gain(findings: Findings, gallery: Gallery) -> dict[str, Any] | None:
    baseline = findings.lineup.baselines.get(False)
    if baseline is None or (table := relative_gains(findings.counted_scores, baseline)).empty:
        return None
    return {
        "baseline": baseline,
        "pruning": gains.gain_from_pruning(findings),
        "lowest": LOWEST_BASELINE,
        "picture": gallery.add("gain", score_figures.gains(table, findings.lineup, baseline)),
        "rows": table.dropna(subset="gain"),
    }


def _distance(findings: Findings, gallery: Gallery) -> dict[str, Any] | None:
    table = training.gains_and_distances(findings)
    picture = gallery.add(
        "distance", score_figures.gain_by_distance(table, findings.lineup, findings.score_name)
    )
    return (
        {"picture": picture, "rows": table, "causes": gains.besides_adaptation(findings)} if picture else None
    )


def _published(findings: Findings, gallery: Gallery) -> dict[str, Any] | None:
    table, departures = beside_published(findings)
    if table.empty:
        return None
    return {
        "credit": f"{in_words(BENCHMARK)}, Table 1",
        "departures": departures,
        "picture": gallery.add("published", score_figures.against_published(table, bool(departures))),
        "values": table.set_index(list(Cell._fields))["published"].to_dict(),
    }


def _diagnosed(findings: Findings) -> list[Transfer]:
    """One for each corpus: in a matrix, from all the others if there is such a row, or else from another."""
    lineup = findings.lineup
    chosen: dict[str, Transfer] = {}
    uncounted = set(findings.uncounted)
    transfers = dict.fromkeys(cell.transfer for cell in defined(findings.estimates) if cell not in uncounted)
    for transfer in sorted(transfers, key=lambda each: (each.source != OTHERS, each in lineup.seen)):
        chosen.setdefault(transfer.corpus, transfer)
    shown = [chosen[corpus] for corpus in lineup.corpora if corpus in chosen]
    return shown[:_MOST_DIAGNOSED] if lineup.is_matrix else shown


def _errors(
    findings: Findings, gallery: Gallery, transfer: Transfer, losses: pd.DataFrame, speakers: pd.DataFrame
) -> dict[str, Any]:
    seen = [upstream for upstream, corpus in findings.lineup.trained_on if corpus == transfer.corpus]
    cells, speakers = (
        table[
            (table["source"] == transfer.source)
            & (table["corpus"] == transfer.corpus)
            & ~table["upstream"].isin(seen)
        ]
        for table in (losses, speakers)
    )
    rated, classed = cells[cells["attribute"] != EMOTION], cells[cells["attribute"] == EMOTION]
    scored, classes = findings.lineup.sets[transfer.corpus], findings.lineup.space.classes
    units = legend.units(scored) if scored.speaker_names else "speakers unknown"
    sizes = speakers.groupby("speaker")["n"].max().nlargest(_MOST_SPEAKERS).sort_index()
    means = speakers.groupby(["upstream", "strategy", "speaker"])["score"].mean()
    figures = {
        "losses": error_figures.losses(rated) if len(rated) else None,
        "predictions": error_figures.predicted_against_true(scored, rated) if len(rated) else None,
        "confusions": grids.confusion(scored, classed, classes) if len(classed) else None,
        "speakers": error_figures.by_speaker(speakers, cells),
    }
    return {
        **dict.fromkeys(figures),
        **{kind: gallery.add(f"{kind}-{transfer}", figure) for kind, figure in figures.items() if figure},
        "name": str(transfer),
        "size": f"{counted(scored.clips, 'clip')}; {units}",
        "cells": cells,
        "rated": rated,
        "classed": classed,
        "speaker_sizes": sizes.to_dict(),
        "speaker_scores": means.dropna().to_dict(),
    }


def _training(findings: Findings, gallery: Gallery) -> dict[str, Any]:
    rows, lineup = side_tables.read_training(findings.lineup.inputs), findings.lineup
    layers = side_tables.scores_by_layer(rows)
    return {
        "layers": gallery.add("layers", training.by_layer(layers, lineup)),
        "layer_scores": layers,
        "curves": {
            strategy: gallery.add(f"training-{strategy}", training.curves(own, lineup))
            for strategy, own in side_tables.by_epoch(rows).groupby("strategy", sort=False)
        },
    }
