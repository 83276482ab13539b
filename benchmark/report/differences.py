"""One difference of recorded settings.

It says what a gain includes, whether two runs can be joined and how they differ, and where a run departs
from the paper. A setting that a run doesn't record is absent, and never differs.
"""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

from benchmark.runs.keys import System
from benchmark.runs.load import Input
from benchmark.runs.record import StrategyRecord

Settings = dict[str, Any]
Differences = dict[str, tuple[Any, Any]]  # ours and theirs, by setting


def differences(ours: Mapping[Any, Any], theirs: Mapping[Any, Any]) -> Differences:
    shared = (key for key in ours if key in theirs)
    return {
        key: (ours[key], theirs[key]) for key in shared if _placeless(ours[key]) != _placeless(theirs[key])
    }


def _placeless(value: Any) -> Any:
    """Options without their local paths: `revision` and the hashes stand for what lies there."""
    if isinstance(value, dict):
        return {key: _placeless(each) for key, each in value.items()}
    return "" if isinstance(value, str) and Path(value).is_absolute() else value


def recorded(**settings: Any) -> Settings:
    return {key: value for key, value in settings.items() if value is not None}


def tuner_of(strategy: StrategyRecord) -> str:
    """Empty if the upstream is frozen."""
    return strategy.tuner.tuner if strategy.tuner else "full" if strategy.finetune else ""


def finetuning(run: Input, system: System) -> Settings:
    """The upstream's settings, with the tuner's laid over them."""
    if run.record is None or not (strategy := run.record.strategies[system.strategy]).finetune:
        return {}
    if any(not row.finetuned for row in run.trained.get(system, ())):  # it has no parameters
        return {}
    found = run.record.upstreams[system.upstream].finetune or {}
    if strategy.tuner:
        found = {**found, **(strategy.tuner.options or {}), **strategy.tuner.settings}
    return {f"finetune.{key}": value for key, value in found.items()}


def options(run: Input, system: System) -> Settings:
    """Those of its downstream and of its fine-tuning."""
    strategy = run.strategy(system.strategy)
    return {**(strategy.options or {}), **finetuning(run, system)} if strategy else {}
