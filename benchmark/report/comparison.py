"""Run folders and outside tables, gathered into one study."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from itertools import combinations
from pathlib import Path

import pandas as pd

from benchmark.contracts.corpus import SOURCE
from benchmark.report.roles import Baseline, Role, regressors, roles_of, unadapted
from benchmark.runs.inputs import Input, load_input
from benchmark.runs.joining import check_joinable
from benchmark.scoring.scales import off_scale
from benchmark.scoring.testset import ScoredSet, System, align
from benchmark.support.errors import UserError
from benchmark.support.wording import unique


@dataclass(frozen=True)
class Study:
    inputs: list[Input]
    predictions: pd.DataFrame
    sets: dict[str, ScoredSet]
    upstreams: list[str]
    strategies: list[str]
    corpora: list[str]
    failed: set[tuple[str, str, str]]  # upstream, strategy, corpus
    roles: dict[str, Role]
    unadapted: dict[str, Baseline]  # by adapting strategy
    origins: dict[System, Input]  # the input that knows most of each
    fixed: set[System]  # no seed would change these

    @property
    def runs(self) -> list[Input]:
        return [each for each in self.inputs if each.record]

    @property
    def baselines(self) -> dict[bool, str]:
        """The plain regressor on frozen (False) and fine-tuned (True) features: L and LR, by any name."""
        return {tuned: names[0] for tuned in (False, True) if (names := regressors(self.roles, tuned))}


def load_study(paths: Sequence[Path]) -> Study:
    if not paths:
        raise UserError("Name at least one run folder or predictions table.")
    loaded = [load_input(path) for path in dict.fromkeys(map(Path, paths))]
    inputs = [each for each, _ in loaded]
    for a, b in combinations(inputs, 2):
        check_joinable(a, b)
    runs = {str(each.path) for each in inputs if each.record}
    predictions, sets = align({str(each.path): table for each, table in loaded}, runs)
    origins = _origins(inputs)
    _check_scales(sets, origins)
    scored = [(*system, corpus) for corpus, each in sets.items() for system in each.predictions]
    missing = [
        (row["upstream"], row["strategy"], row["corpus"])
        for each in inputs
        for row in each.record.get("missing", [])
    ]

    def in_order(section: str, position: int) -> list[str]:
        present = unique(names[position] for names in scored + missing)
        declared = [name for each in inputs for name in each.section(section) if name in present]
        return unique(declared + present)

    strategies = in_order("strategies", 1)
    roles = roles_of(strategies, inputs)
    return Study(
        inputs,
        predictions,
        sets,
        upstreams=in_order("upstreams", 0),
        strategies=strategies,
        corpora=sorted(in_order("corpora", 2), key=lambda name: name != SOURCE),
        failed=set(missing) - set(scored),
        roles=roles,
        unadapted=unadapted(roles, origins),
        origins=origins,
        fixed={system for system, origin in origins.items() if origin.is_fixed(system)},
    )


def _origins(inputs: Sequence[Input]) -> dict[System, Input]:
    """A run knows more of a system than a table that repeats it, and a table with seeds than one without."""
    origins = {}
    for system in sorted({System(*names) for each in inputs for names in each.systems}):
        holders = [each for each in inputs if system in each.systems]
        origins[system] = max(holders, key=lambda each: (bool(each.record), system in each.seeded))
    return origins


def _check_scales(sets: Mapping[str, ScoredSet], origins: Mapping[System, Input]) -> None:
    """A run's own system is let through, so that it can't cost the run its report. The answer names it."""
    for corpus, scored in sets.items():
        for system in scored.predictions:
            if not origins[system].record and (mismatch := off_scale(scored, system)):
                raise UserError(
                    f"{origins[system].path}: {' / '.join(system)} is on another scale than the labels of "
                    f"'{corpus}': {mismatch}. Map both to 0..1, as (rating - lowest) / (highest - lowest), "
                    "and clip any prediction that then overshoots."
                )
