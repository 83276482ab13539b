"""Reads run.json in every format that was released."""

from pathlib import Path
from typing import Any

from pydantic import ValidationError

from benchmark.contracts.corpus import SOURCE
from benchmark.runs.names import RUN, RUN_FORMAT
from benchmark.runs.record import Record
from benchmark.support.errors import UserError
from benchmark.support.files import read_versioned


def read_record(folder: Path) -> Record:
    content = read_versioned(folder / RUN, RUN_FORMAT)
    try:
        return Record.model_validate(_from_format_1(content) if content["format"] == 1 else content)
    except (ValidationError, KeyError, TypeError, AttributeError):
        raise UserError(f"{folder / RUN} is damaged, or was not written by ser-benchmark.") from None


def _from_format_1(run: dict[str, Any]) -> dict[str, Any]:
    """It had one source and the paper's attributes, which are the defaults of the fields that it lacks."""
    tested = [key for key, corpus in run["corpora"].items() if key != SOURCE or corpus["clips"].get("test")]
    for row in run["trained"]:
        row["adapted"] = run["strategies"][row["strategy"]]["adapts"]
    return {**run, "pairings": [{"corpus": key} for key in tested]}
