"""Picks one trained system out of a run."""

from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from benchmark.contracts.corpus import SOURCE
from benchmark.runs.names import RUN, RUN_FORMAT
from benchmark.support.errors import UserError, suggest
from benchmark.support.files import read_versioned


@dataclass(frozen=True)
class Choice:
    folder: Path
    run: dict[str, Any]  # run.json
    trained: dict[str, Any]  # one of its `trained`
    seed: int

    @property
    def upstream(self) -> dict[str, Any]:
        return dict(self.run["upstreams"][self.trained["upstream"]])

    @property
    def strategy(self) -> dict[str, Any]:
        return dict(self.run["strategies"][self.trained["strategy"]])


def choose(
    folder: Path, upstream: str, strategy: str, target: str | None, seed: int | None, fold: int
) -> Choice:
    if not folder.is_dir():
        raise UserError(f"{folder} is not a run's folder.")
    run = read_versioned(folder / RUN, RUN_FORMAT)
    _require("upstream", upstream, run["upstreams"])
    _require("strategy", strategy, run["strategies"])
    found = [row for row in run["trained"] if (row["upstream"], row["strategy"]) == (upstream, strategy)]
    if target is not None:
        _require("target", target, [key for key in run["corpora"] if key != SOURCE])
    if run["strategies"][strategy].get("adapts"):
        if target is None and len(targets := run["recipe"]["targets"]) > 1:
            raise UserError(f"{strategy} has a model per target. Give --target. {suggest('', targets)}")
        if found := [row for row in found if target in (None, row["corpus"])]:
            _require("fold", str(fold), [str(row["fold"]) for row in found])
            found = [found[fold]]
    if not found:
        raise UserError(f"{upstream} with {strategy} failed in this run, so there is no model to export.")
    seed = run["recipe"]["seeds"][0] if seed is None else seed
    _require("seed", str(seed), found[0]["heads"])
    return Choice(folder, run, found[0], seed)


def _require(what: str, name: str, known: Iterable[str]) -> None:
    if name not in known:
        raise UserError(f"The run has no {what} '{name}'. {suggest(name, known)}")
