"""The results for other programs: CSV and JSON."""

import json
from collections.abc import Sequence

import pandas as pd

from benchmark.report.analysis import Analysis
from benchmark.report.formats.board import leaderboard, legend, marker_key
from benchmark.report.remarks import sentence, sentences
from benchmark.runs.layout import RUN_FORMAT
from benchmark.runs.remark import Remark
from benchmark.scoring.scores import by_metric
from benchmark.support.escape import spreadsheet_text


def csv_text(table: pd.DataFrame) -> str:
    safe = table.map(lambda value: spreadsheet_text(value) if isinstance(value, str) else value)
    return safe.to_csv(index=False, lineterminator="\n")


def _records(table: pd.DataFrame) -> list[dict]:
    return table.astype(object).where(table.notna(), None).to_dict("records")


def json_text(analysis: Analysis, remarks: Sequence[Remark]) -> str:
    document = {
        "format": RUN_FORMAT,
        "significance": analysis.test,
        "synthetic": " ".join(sentences(remarks, "warning")) or None,
        "markers": marker_key(analysis) or None,
        "baseline": analysis.baseline and analysis.baseline._asdict(),
        "legend": [*legend(analysis, leaderboard(analysis)), *sentences(remarks, "note")],
        "results": _records(analysis.results),
        "failed": [
            system._asdict() | transfer._asdict() for system, transfer in sorted(analysis.inputs.failed)
        ],
        "comparisons": _records(analysis.comparisons),
        "ranking": _records(analysis.ranking.named_table),
        "by": analysis.groups and analysis.groups.membership.column,
        "groups": analysis.groups and _records(by_metric(analysis.groups.scores)),
        "references": analysis.inputs.references,
        "answer": sentences(remarks, "mistake", "answer", "caveat"),
        "remarks": [
            {
                **each.model_dump(mode="json"),
                "cells": [cell._asdict() for cell in each.cells],
                "text": sentence(each),
            }
            for each in remarks
        ],
    }
    return json.dumps(document, indent=2, allow_nan=False) + "\n"
