"""What is entered: from the arguments of `enter` to the suite's recipes, and back to a command."""

import json
import os
import shlex
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self

import benchmark
from benchmark.board import suite
from benchmark.board.entry import LONGEST_NAME
from benchmark.plugins import notebook, registry
from benchmark.plugins.options import option_names
from benchmark.recipe.load import load_recipe
from benchmark.recipe.overrides import Overrides
from benchmark.recipe.schema import PrecisionChoice, Recipe, UpstreamSpec
from benchmark.recipe.spelling import check_options
from benchmark.recipe.yaml_files import parse
from benchmark.support.errors import BrokenPlugin, UserError
from benchmark.support.importing import import_reference
from benchmark.support.source import located
from benchmark.support.wording import listing, unique

_STRATEGY = "strategy."
_USE_INSTEAD = {
    "name": "Use --name.",
    "upstream": "Name it after `benchmark enter`.",
    "precision": "Use --precision.",
    **dict.fromkeys(
        ("strategy", "strategies", "strategy.name", "strategy.downstream", "strategy.upstreams"),
        "Use --strategy, and --set strategy.OPTION=VALUE.",
    ),
    "strategy.shots": "No entry is given a label of its targets.",
}


@dataclass(frozen=True)
class Entrant:
    name: str
    upstream: dict[str, Any]  # as an entry of `upstreams`
    strategy: str
    options: list[tuple[str, Any]]  # the upstream's, and under `strategy.` the strategy's
    precision: PrecisionChoice

    @classmethod
    def of(
        cls, upstream: str, name: str | None, strategy: str, options: Overrides, precision: PrecisionChoice
    ) -> Self:
        pairs = list(options.items() if isinstance(options, Mapping) else options)
        entry = _upstream_entry(upstream, dict(pairs).get("revision"))
        default = Path(entry.get("checkpoint") or entry["upstream"].rpartition(":")[2]).name
        if not 0 < len(name := (default if name is None else name).strip()) <= LONGEST_NAME:
            raise UserError(f"Give a --name of 1 to {LONGEST_NAME} characters.")
        for key, _ in pairs:
            _refuse_fixed(key, entry["upstream"])
        return cls(name, {"name": name, **entry}, _with_class("downstream", strategy), pairs, precision)

    def recipes(self) -> dict[str, Recipe]:
        changes: list[tuple[str, Any]] = [("strategies.0", self.strategy)]
        for key, value in self.options:
            section = "strategies" if key.startswith(_STRATEGY) else "upstreams"
            changes.append((f"{section}.0.{key.removeprefix(_STRATEGY)}", value))
        keys = {"upstreams": [self.upstream], "precision": self.precision}
        recipes = {part: load_recipe(suite.part_of(part, **keys), changes) for part in suite.PARTS}
        check_options(recipes[suite.RATED])
        return recipes

    def command(self, recorded: dict[str, Any]) -> str:
        """From the recipe as a run records it, in which a hub's checkpoint is pinned to its commit."""
        upstream, strategy = recorded["upstreams"][0], recorded["strategies"][0]
        words = ["benchmark", "enter", portable(upstream["upstream"]), "--name", self.name]
        if strategy["name"] != "AUTO":
            is_file = registry.is_file(self.strategy)
            words += ["--strategy", portable(strategy["downstream"] if is_file else self.strategy)]
        settings = _assignments(upstream, ["checkpoint", *self._keys(of_strategy=False), "revision"])
        settings += [_STRATEGY + each for each in _assignments(strategy, self._keys(of_strategy=True))]
        words += [word for setting in settings for word in ("--set", setting)]
        return shlex.join(words + ([] if self.precision == "auto" else ["--precision", self.precision]))

    def strategy_name(self, recorded: dict[str, Any]) -> str:
        """With its options, so that a changed AUTO does not pass for AUTO."""
        strategy = recorded["strategies"][0]
        unshown = [key for key in self._keys(of_strategy=True) if key != "per_speaker"]
        options = ", ".join(_assignments(strategy, unshown))
        name = f"{strategy['name']} ({options})" if options else strategy["name"]
        return name if len(name) <= LONGEST_NAME else name[: LONGEST_NAME - 3] + "..."

    def _keys(self, *, of_strategy: bool) -> list[str]:
        own = (key for key, _ in self.options if key.startswith(_STRATEGY) == of_strategy)
        return [_first_part(key.removeprefix(_STRATEGY)) for key in own]


def portable(value: Any) -> Any:
    """With each path cut to its last part, as if it lay in the working folder."""
    if isinstance(value, dict):
        return {key: portable(item) for key, item in value.items()}
    if isinstance(value, list):
        return [*map(portable, value)]
    if isinstance(value, str) and notebook.is_reference(value):
        return f"./FILE.py:{value.rpartition(':')[2]}"
    return f"./{Path(value).name}" if isinstance(value, str) and Path(value).is_absolute() else value


def _assignments(entry: dict[str, Any], keys: list[str]) -> list[str]:
    return [f"{key}={_as_yaml(portable(entry[key]))}" for key in unique(keys) if entry.get(key) is not None]


def _as_yaml(value: Any) -> str:
    try:
        is_plain = isinstance(value, str) and parse(value, "") == value
    except UserError:
        is_plain = False
    return value if is_plain else json.dumps(value, ensure_ascii=False)


def _first_part(key: str) -> str:
    return key.partition(".")[0].removesuffix("+").strip()


def _refuse_fixed(key: str, upstream: str) -> None:
    first = _STRATEGY * key.startswith(_STRATEGY) + _first_part(key.removeprefix(_STRATEGY))
    of_recipe = first in {*Recipe.model_fields, "clip_list", "mix"} - {*UpstreamSpec.model_fields}
    if of_recipe and first in (option_names("upstream", upstream) or ()):
        return
    if of_recipe or first in _USE_INSTEAD:
        remedy = _USE_INSTEAD.get(first, "For a study of your own, use `benchmark run`.")
        raise UserError(f"--set {key}: it can't be set, since all entries are made alike. {remedy}")


def _upstream_entry(given: str, revision: Any) -> dict[str, Any]:
    given = _with_class("upstream", given)
    is_plugin = given in registry.installed("upstream") or registry.is_file(given)
    path = Path(given).expanduser()
    if is_plugin or notebook.is_reference(given) or not ("/" in given or path.is_dir()):
        registry.locate("upstream", given)
        return {"upstream": given}
    checkpoint = os.path.abspath(path) if path.exists() else given  # noqa: PTH100, as a link keeps its name
    kind = registry.load("upstream", "hf").model_type_of(checkpoint, revision and str(revision))
    family = kind.removesuffix("-audio")  # of data2vec
    is_ours = registry.is_built_in("upstream", family)
    takes = getattr(registry.load("upstream", family), "model_types", ()) if is_ours else ()
    return {"upstream": family if kind in takes else "hf", "checkpoint": checkpoint}


def _with_class(kind: registry.Kind, given: str) -> str:
    """'mine.py:Class' for 'mine.py', if it defines one plugin of that kind."""
    if not given.endswith(".py"):
        return given
    if not (path := Path(given).expanduser().resolve()).is_file():
        raise UserError(f"There is no file {path}.")
    try:
        names = import_reference(f"{path}:__dict__")
    except (Exception, SystemExit) as error:
        raise BrokenPlugin(f"{given} can't be imported: {located(error)}") from error
    base = getattr(benchmark, kind.title())
    own = [
        name
        for name, value in names.items()
        if isinstance(value, type) and issubclass(value, base) and value.__module__ == names["__name__"]
    ]
    if not own:
        raise UserError(f"{given} defines no subclass of benchmark.{base.__name__}.")
    if len(own) > 1:
        raise UserError(f"{given} defines {listing(own)}. Name one, as in {given}:{own[-1]}.")
    return f"{given}:{own[0]}"
