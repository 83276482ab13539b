"""One run folder or outside table, and what it records."""

from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

import pandas as pd

from benchmark.contracts.corpus import SOURCE
from benchmark.runs.checksums import verify_checksums
from benchmark.runs.names import PREDICTIONS, RUN, RUN_FORMAT
from benchmark.runs.predictions import read_predictions
from benchmark.support.errors import UserError
from benchmark.support.files import read_versioned


@dataclass(frozen=True)
class Input:
    path: Path
    record: dict[str, Any]  # run.json; empty for a bare table
    seeds: dict[tuple[str, str, str], set[int]]  # by upstream, strategy and corpus
    synthetic: frozenset[str]
    seeded: frozenset[tuple[str, str]]  # the systems whose rows give a seed

    @cached_property
    def systems(self) -> set[tuple[str, str]]:
        return {names[:2] for names in self.seeds}

    @property
    def trained(self) -> list[dict[str, Any]]:
        return self.record.get("trained", [])

    @cached_property
    def models(self) -> dict[tuple[str, str], str]:
        """A hash of the frozen or fine-tuned upstream behind each system."""
        return {(row["upstream"], row["strategy"]): row["model"] for row in self.trained}

    @cached_property
    def hashes(self) -> dict[tuple[str, str, str], dict[int, str]]:
        """By cell and fold: of all that decides the predictions but the seed. A bare table has none."""
        found: dict[tuple[str, str, str], dict[int, str]] = {cell: {} for cell in self.seeds if self.record}
        for row in self.trained:
            folds = found.setdefault((row["upstream"], row["strategy"], row["corpus"]), {})
            folds[row["fold"]] = row.get("system", "")
        return found

    def section(self, name: str) -> dict[str, Any]:
        return self.record.get(name) or {}

    def about(self, section: str, name: str) -> dict[str, Any]:
        return self.section(section).get(name) or {}

    def in_recipe(self, section: str, name: str) -> dict[str, Any]:
        """An upstream, strategy or corpus as the recipe gave it."""
        recipe = self.section("recipe")
        if section == "corpora":
            return {SOURCE: recipe.get("source", {}), **recipe.get("targets", {})}.get(name, {})
        return next((entry for entry in recipe.get(section, []) if entry["name"] == name), {})

    def rows_of(self, system: tuple[str, str]) -> list[dict[str, Any]]:
        """The entries of `trained` for each of its corpora and folds."""
        return [row for row in self.trained if (row["upstream"], row["strategy"]) == system]

    def is_fixed(self, system: tuple[str, str]) -> bool:
        """Whether another seed would change nothing. A bare table says so by giving no seed."""
        if not self.record:
            return system not in self.seeded
        about = self.about("strategies", system[1])
        return about.get("deterministic", about.get("downstream") == "ridge")


def load_input(path: Path) -> tuple[Input, pd.DataFrame]:
    if path.name == PREDICTIONS and path.with_name(RUN).is_file():
        path = path.parent
    file = path / PREDICTIONS if path.is_dir() else path
    if not file.is_file():
        raise UserError(
            f"{file} does not exist. Name a run folder, or a Parquet or CSV table of predictions."
        )
    record = read_versioned(path / RUN, RUN_FORMAT) if (path / RUN).is_file() else {}
    verify_checksums(path, record)
    table, synthetic, seeded = read_predictions(file)
    if table.empty and not record:
        raise UserError(f"{file} has no rows. Write one for each system, seed and clip.")
    synthetic += [name for name, about in record.get("corpora", {}).items() if about.get("synthetic")]
    seeds: dict[tuple[str, str, str], set[int]] = {}
    for upstream, strategy, corpus, seed in (
        table[["upstream", "strategy", "corpus", "seed"]].drop_duplicates().values
    ):
        seeds.setdefault((upstream, strategy, corpus), set()).add(seed)
    return Input(path, record, seeds, frozenset(synthetic), seeded), table
