"""An entry: one system's sums on the suite, and what it takes to repeat them. Anyone may have written it."""

import json
from pathlib import Path
from typing import Annotated

import numpy as np
from pydantic import Field, StringConstraints, ValidationError

from benchmark.board.sums import Strict, Sums
from benchmark.board.tracks import Suite
from benchmark.support.errors import Problems, UserError

ENTRY_FORMAT = 1
MOST_BYTES = 300_000
LONGEST_NAME = 60
SHIPPED = Path(__file__).with_name("entries")

Name = Annotated[str, StringConstraints(strip_whitespace=True, min_length=1, max_length=LONGEST_NAME)]
Text = Annotated[str, StringConstraints(max_length=500)]


class Cost(Strict):
    """None stands for what was not measured."""

    parameters: Annotated[int, Field(ge=0, le=10**15)] | None = None
    time: Annotated[float, Field(ge=1e-6, le=1e9)] | None = None  # as a multiple of the suite's reference
    device: Text = ""


class Entry(Strict):
    format: int = ENTRY_FORMAT
    suite: int
    name: Name
    command: Annotated[str, StringConstraints(max_length=4000)]  # that repeats it
    upstream: Text
    checkpoint: Text | None = None
    revision: Text | None = None
    plugin: Text  # 'version N' of a built-in upstream, and a hash of any other's source
    strategy: Name = "AUTO"
    options: Text = ""  # a hash of the upstream's and the strategy's options, and of the strategy's code
    stochastic: bool = False  # the seed matters, so one seed allows no test
    finetuned: bool = False  # anew with each seed
    trained_on: list[Text] | None = None  # corpora that it had seen before. None if that is not stated
    lacks: list[Name] = Field(default=[])  # corpora of the suite that could not be had
    versions: dict[Name, int | Text]  # of the code that decided its numbers
    release: Name  # of ser-benchmark
    precision: Text = ""
    cost: Cost = Cost()
    cells: dict[Name, Sums]

    @property
    def system(self) -> tuple[str | None, ...]:
        """Two entries of one system should have the same scores."""
        return self.upstream, self.checkpoint, self.plugin, self.strategy, self.options

    @property
    def shared_versions(self) -> dict[str, int | str]:
        """Of the code that all entries use, whatever their strategies."""
        return {
            key: own for key, own in self.versions.items() if key not in ("strategy", "tuner", "finetuning")
        }

    def is_partial(self, suite: Suite) -> bool:
        return self.cells.keys() != suite.cells.keys()

    def to_json(self) -> str:
        """With a line for each field and each cell, so that it can be read and compared."""

        def lines(fields: dict, indent: str) -> str:
            compact = json.JSONEncoder(separators=(",", ":")).encode
            return ",\n".join(f"{indent}{compact(key)}: {compact(value)}" for key, value in fields.items())

        fields = self.model_dump()
        cells = lines(fields.pop("cells"), "  ")
        return f'{{\n{lines(fields, " ")},\n "cells": {{\n{cells}\n }}\n}}\n'


def read_entry(path: Path, suite: Suite) -> Entry:
    if not path.is_file():
        raise UserError(f"{path} is not a file. Give entries as `benchmark enter` wrote them.")
    with path.open("rb") as file:
        return parse_entry(file.read(MOST_BYTES + 1), suite, str(path))


def parse_entry(data: bytes, suite: Suite, origin: str) -> Entry:
    if len(data) > MOST_BYTES:
        raise UserError(f"{origin} is over {MOST_BYTES // 1000} KB, which no entry is.")
    _check_versions(data, suite, origin)
    problems = Problems()
    try:
        entry = Entry.model_validate_json(data, strict=True)
    except ValidationError as error:
        places = {".".join(map(str, each["loc"][:3]))[:120]: each["msg"] for each in error.errors()}
        faults = [f"{place}: {message}".removeprefix(": ") for place, message in places.items()]
    else:
        faults = _faults(entry, suite)
    if faults:
        problems.add(f"{origin} is not a valid entry:", faults)
    problems.refuse()
    return entry


def _check_versions(data: bytes, suite: Suite, origin: str) -> None:
    """Before all else, which a later format or another suite may lay out otherwise."""
    try:
        content = json.loads(data)
        format, version = content["format"], content["suite"]
    except (ValueError, KeyError, TypeError, RecursionError):
        format = version = None
    if not (type(format) is int and type(version) is int and format > 0):
        raise UserError(f"{origin} is damaged, or is not an entry that `benchmark enter` wrote.")
    if format > ENTRY_FORMAT:
        raise UserError(f"{origin} has format {format}. Upgrade ser-benchmark to open it.")
    if version != suite.version:
        remedy = "Upgrade ser-benchmark" if version > suite.version else "Enter its model again"
        raise UserError(
            f"{origin} is of suite {version}, and this board is of suite {suite.version}. {remedy}."
        )


def _faults(entry: Entry, suite: Suite) -> list[str]:
    faults = [] if entry.cells else ["it has no cell"]
    faults += [
        f"lacks: the suite has no corpus '{name}'" for name in entry.lacks if name not in suite.corpora
    ]
    for name, sums in entry.cells.items():
        if (cell := suite.cells.get(name)) is None:
            faults.append(f"{name}: the suite has no such cell")
        elif fault := sums.fault(cell.metric, cell.speakers, np.array(cell.labels)):
            faults.append(f"{name}: {fault}")
    return faults
