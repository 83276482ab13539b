"""report.html: one file that needs no network and runs no script."""

from pathlib import Path
from typing import Any

import pandas as pd
import yaml
from jinja2 import Environment, PackageLoader, StrictUndefined

from benchmark.report import answer, credit, legend
from benchmark.report.figures import errors as error_figures
from benchmark.report.figures import scores as score_figures
from benchmark.report.figures import training
from benchmark.report.figures.canvas import Gallery, styled
from benchmark.report.findings import Findings
from benchmark.report.formats.board import Board, Group, decimal, leaderboard
from benchmark.report.formats.data import csv_text
from benchmark.report.published import CREDIT, beside_published
from benchmark.runs import recorded
from benchmark.scoring.diagnostics import FEWEST_CLIPS, LOWEST_BASELINE, diagnostics, relative_gains
from benchmark.scoring.scores import Cell, defined
from benchmark.scoring.summary import ALL
from benchmark.support.wording import counted, listing

_MOST_SPEAKERS = 20  # in the page's table; speakers.csv has all


def page(findings: Findings, folder: Path) -> dict[str, str]:
    """The text of the page and of the tables behind it, by file name. Saves the figures in `folder`."""
    study, board, upright = findings.study, leaderboard(findings), Board(findings)
    warning = legend.synthetic_warning(study)
    gallery = Gallery(folder, synthetic=bool(warning))
    losses, speakers = diagnostics(study.sets, defined(findings.estimates))
    with styled():
        drawn = {
            "intervals": gallery.add("intervals", score_figures.intervals(findings.results, upright)),
            "gain": _gain(findings, gallery),
            "distance": _distance(findings, gallery),
            "published": _published(findings, gallery),
            "corpora": [_corpus(findings, gallery, name, losses, speakers) for name in study.corpora],
            **_training(findings, gallery),
        }
    environment = Environment(
        loader=PackageLoader("benchmark.report"),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters.update(decimal=decimal, p_value=_p_value, yaml=_yaml)
    html = environment.get_template("report.html.jinja").render(
        **drawn,
        pooled=ALL,
        title=listing(run.record.get("name", run.path.name) for run in study.runs) or "Leaderboard",
        findings=findings,
        board=board,
        upright=upright,
        bands=_bands,
        warning=warning,
        legend=legend.legend(findings, board),
        answer=answer,
        bold=legend.BOLD,
        test=legend.describe_test(findings) if findings.estimates else "",
        most_clips=error_figures.MOST_CLIPS,
        fewest_clips=FEWEST_CLIPS,
    )
    return {"report.html": html, "diagnostics.csv": csv_text(losses), "speakers.csv": csv_text(speakers)}


def _bands(board: Board) -> list[list[Group]]:
    return board.bands(96, lambda group: sum(max(len(name), 9) for name in group.columns))


def _p_value(p: float) -> str:
    return "–" if pd.isna(p) else "<.001" if p < 0.001 else decimal(p)


def _yaml(value: object) -> str:
    return yaml.safe_dump(value, sort_keys=False, allow_unicode=True)


def _gain(findings: Findings, gallery: Gallery) -> dict[str, Any] | None:
    baseline = findings.study.baselines.get(False)
    if baseline is None or (table := relative_gains(findings.results, baseline)).empty:
        return None
    return {
        "baseline": baseline,
        "pruning": credit.credit_for_pruning(findings),
        "lowest": LOWEST_BASELINE,
        "picture": gallery.add("gain", score_figures.gains(table, findings.study, baseline)),
        "values": table.set_index(["upstream", "strategy", "corpus"])["gain"].dropna().to_dict(),
    }


def _distance(findings: Findings, gallery: Gallery) -> dict[str, Any] | None:
    table = training.gains_and_distances(findings)
    picture = gallery.add("distance", score_figures.gain_by_distance(table, findings.study))
    return (
        {"picture": picture, "rows": table, "causes": credit.besides_adaptation(findings)}
        if picture
        else None
    )


def _published(findings: Findings, gallery: Gallery) -> dict[str, Any] | None:
    table, departures = beside_published(findings)
    if table.empty:
        return None
    return {
        "credit": CREDIT,
        "departures": departures,
        "picture": gallery.add("published", score_figures.against_published(table, bool(departures))),
        "values": table.set_index(list(Cell._fields))["published"].to_dict(),
    }


def _corpus(
    findings: Findings, gallery: Gallery, name: str, losses: pd.DataFrame, speakers: pd.DataFrame
) -> dict[str, Any]:
    cells, speakers = losses[losses["corpus"] == name], speakers[speakers["corpus"] == name]
    if cells.empty:
        return {"name": name, "cells": cells}
    scored = findings.study.sets[name]
    units = legend.units(scored) if scored.speaker_names else "speakers unknown"
    sizes = speakers.groupby("speaker")["n"].max().nlargest(_MOST_SPEAKERS).sort_index()
    means = speakers.groupby(["upstream", "strategy", "speaker"])["ccc"].mean()
    return {
        "name": name,
        "size": f"{counted(len(scored.labels), 'clip')}; {units}",
        "cells": cells,
        "losses": gallery.add(f"losses-{name}", error_figures.losses(cells)),
        "scatter": gallery.add(f"predictions-{name}", error_figures.predicted_against_true(scored, cells)),
        "speakers": gallery.add(f"speakers-{name}", error_figures.by_speaker(speakers, cells)),
        "speaker_sizes": sizes.to_dict(),
        "speaker_scores": means.dropna().to_dict(),
    }


def _training(findings: Findings, gallery: Gallery) -> dict[str, Any]:
    rows, study = recorded.read_training(findings.study.inputs), findings.study
    layers = recorded.scores_by_layer(rows)
    return {
        "layers": gallery.add("layers", training.by_layer(layers, study)),
        "layer_scores": layers,
        "curves": {
            strategy: gallery.add(f"training-{strategy}", training.curves(own, study))
            for strategy, own in recorded.by_epoch(rows).groupby("strategy", sort=False)
        },
    }
