"""The recipe as a run records it, so that it can be run again from any folder."""

from typing import Any

from pydantic_core import to_jsonable_python

from benchmark.plan.systems import Strategy, Systems
from benchmark.plugins.plugin import Plugin
from benchmark.recipe.schema import Recipe
from benchmark.recipe.strategies import TUNING

Options = dict[str, Any]


def replayable(recipe: Recipe, systems: Systems) -> Options:
    """With the commit that each hub checkpoint was at, and with the plugins' paths made absolute."""
    written = recipe.model_dump(mode="json")
    models = {entry["name"]: entry for entry in [*written["upstreams"], *written.get("models", [])]}
    for model in systems.pretrained:
        models[model.name].update(model.plugin.pinning)
        _anchor(models[model.name], _paths(model.plugin))
    strategies = {entry["name"]: entry for entry in written["strategies"]}
    for strategy in systems.strategies:
        _anchor_strategy(strategies[strategy.name], written["heads"], strategy)
    return written


def _anchor_strategy(entry: Options, heads: Options, strategy: Strategy) -> None:
    paths = _paths(strategy.plugin)
    tuners_paths = _paths(strategy.tuner) if strategy.tuner else {}
    _anchor(entry, paths)
    _anchor(heads, {name: path for name, path in paths.items() if name not in strategy.spec.options})
    if isinstance(entry["finetune"], dict):
        _anchor(entry["finetune"], tuners_paths)
    for key, path in (paths | {TUNING + name: path for name, path in tuners_paths.items()}).items():
        if key in strategy.setting:
            given = to_jsonable_python(strategy.setting[key])
            entry["sweep"][key] = [path if value == given else value for value in entry["sweep"][key]]


def _paths(plugin: Plugin) -> Options:
    """The options that hold a path, as it got them. Only its signature tells which those are."""
    return {
        name: to_jsonable_python(value, fallback=str)
        for name, value in plugin.options.items()
        if plugin.paths(name)
    }


def _anchor(written: Options, paths: Options) -> None:
    written.update({name: path for name, path in paths.items() if name in written})
