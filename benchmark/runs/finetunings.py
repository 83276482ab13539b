"""The fine-tunings behind a table of predictions, which go with it when it leaves its run's folder."""

import json
from collections.abc import Iterable
from typing import NamedTuple

from benchmark.runs.keys import System, Transfer
from benchmark.runs.record import Results


class Finetuning(NamedTuple):
    system: System
    transfer: Transfer
    fold: int
    model: str


def recorded(run: Results) -> frozenset[Finetuning]:
    rows = (row for row in run.trained if row.finetuned)
    return frozenset(
        Finetuning(row.entered, row.transfer, row.fold, row.identity or row.model) for row in rows
    )


def as_text(finetunings: Iterable[Finetuning]) -> str:
    """pandas copies a DataFrame's `attrs` at every step, which is slow for anything but text."""
    return json.dumps(sorted(finetunings))


def from_text(text: str) -> frozenset[Finetuning]:
    rows = json.loads(text)
    return frozenset(Finetuning(System(*system), Transfer(*way), *rest) for system, way, *rest in rows)
